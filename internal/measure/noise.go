package measure

import (
	"math/rand/v2"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Noise returns seeded tensors for the inputs, with free as each size that isn't fixed. Floats are in [-1, 1], bytes
// take their whole range, and other integers are 0 or 1, which suits indices and masks.
func Noise(inputs []*graph.Value, free int, seed uint64) map[string]*tensor.Tensor {
	random := rand.New(rand.NewPCG(seed, 0))
	sample := map[string]*tensor.Tensor{}
	for _, v := range inputs {
		t := v.Type()
		shape := make([]int, len(t.Dims))
		for i, d := range t.Dims {
			size, fixed := d.Size()
			shape[i] = size
			if !fixed {
				shape[i] = free
			}
		}
		x := tensor.New(tensor.Float32, shape...)
		for i, data := 0, tensor.Data[float32](x); i < len(data); i++ {
			switch {
			case t.DType.IsFloat():
				data[i] = 2*random.Float32() - 1
			case t.DType == tensor.Uint8:
				data[i] = float32(random.IntN(256))
			case t.DType == tensor.Int8:
				data[i] = float32(random.IntN(256) - 128)
			default:
				data[i] = float32(random.IntN(2))
			}
		}
		sample[v.Name()] = x.Cast(t.DType)
	}
	return sample
}
