package broadcast_test

import (
	"math/rand/v2"
	"testing"

	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

// spelled returns x's elements broadcast to a shape, one index at a time.
func spelled(x *tensor.Tensor, to tensor.Shape) []int {
	from, elements, out := x.Shape(), x.Ints(), make([]int, to.Len())
	strides := from.Strides()
	for i := range out {
		at := 0
		for rest, back := i, 1; back <= len(from); rest, back = rest/to[len(to)-back], back+1 {
			at += rest % to[len(to)-back] % from[len(from)-back] * strides[len(from)-back]
		}
		out[i] = elements[at]
	}
	return out
}

// operand returns random elements under a shape that broadcasts to the given one.
func operand(r *rand.Rand, d tensor.DType, to tensor.Shape) *tensor.Tensor {
	shape := append(tensor.Shape{}, to[r.IntN(2)*r.IntN(len(to)+1):]...)
	for axis := range shape {
		if r.IntN(3) == 0 {
			shape[axis] = 1
		}
	}
	elements, limit := make([]int64, shape.Len()), int64(1000)
	if d == tensor.Bool {
		limit = 2
	}
	for i := range elements {
		elements[i] = r.Int64N(limit)
	}
	return tensor.Of(elements).Reshape(shape...).Cast(d)
}

func TestRandomBroadcasts(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	f32, i16 := tensor.Float32, tensor.Int16
	for _, op := range []struct {
		name  string
		types []tensor.DType
		apply func(a, b, c int) int
	}{
		{"Sub", []tensor.DType{f32, f32}, func(a, b, _ int) int { return a - b }},
		{"Sub", []tensor.DType{i16, i16}, func(a, b, _ int) int { return a - b }},
		{"Sum", []tensor.DType{f32, f32, f32}, func(a, b, c int) int { return a + b + c }},
		{"Where", []tensor.DType{tensor.Bool, f32, f32}, func(a, b, c int) int { return a*b + (1-a)*c }},
	} {
		// The large shapes are cut into tiles across rows, along them, and both.
		for _, shape := range []tensor.Shape{{}, {7}, {2, 3, 4, 5}, {2, 2, 3, 2, 2, 3}, {2, 130, 129}, {2, 16385}} {
			for range 10 {
				var in []*tensor.Tensor
				var result tensor.Shape
				for _, d := range op.types {
					in = append(in, operand(r, d, shape))
					result = broadcast.Shape(result, in[len(in)-1].Shape())
				}
				a, b, c := spelled(in[0], result), spelled(in[1], result), spelled(in[len(in)-1], result)
				want := make([]int64, len(a))
				for i := range want {
					want[i] = int64(op.apply(a[i], b[i], c[i]))
				}
				got, err := opstest.Op(op.name, nil, 1, in...)
				if err == nil {
					err = opstest.Tolerance{}.Compare(got[0], tensor.Of(want).Reshape(result...).Cast(op.types[1]))
				}
				if err != nil {
					t.Fatal(op.name, in, err)
				}
			}
		}
	}
}
