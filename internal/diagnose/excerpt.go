package diagnose

import (
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// maxExcerpt bounds the elements that are kept of one result, since those of all the layers are held at once.
const maxExcerpt = 1 << 15

// An excerpt is all of a float32 tensor's elements, or enough of them to measure an error on.
type excerpt struct {
	shape    tensor.Shape
	elements []float32
	added    []float32 // to each of them before a Relu, if any are
}

// excerptOf takes the same places from all tensors of one shape. Its stride shares no factor with the tensor's length,
// and so with no axis, which would make it skip whole channels or columns.
func excerptOf(t *tensor.Tensor) excerpt {
	data := tensor.Data[float32](t)
	stride := 1 + len(data)/(maxExcerpt+1)
	for gcd(stride, len(data)) > 1 {
		stride++
	}
	e := excerpt{shape: slices.Clone(t.Shape()), elements: make([]float32, 0, 1+len(data)/stride)}
	for i := 0; i < len(data); i += stride {
		e.elements = append(e.elements, data[i])
	}
	return e
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
