package split

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/tensor"
)

// Tensor returns a tensor in scratch memory.
func Tensor(c *graph.Call, d tensor.DType, shape ...int) *tensor.Tensor {
	size, err := tensor.Shape(shape).Bytes(d)
	if err != nil {
		panic(err) // the runtime turns it into the node's error, as it does for scratch that it can't afford
	}
	t, _ := tensor.FromBytes(d, shape, c.Scratch(size))
	return t
}

// Unsigned returns an 8-bit tensor as uint8. For int8 that is a copy with 128 added, which the returned step makes.
func Unsigned(c *graph.Call, t *tensor.Tensor) (*tensor.Tensor, graph.Step) {
	if t.DType() == tensor.Uint8 {
		return t, nil
	}
	u := Tensor(c, tensor.Uint8, t.Shape()...)
	return u, Range(c, t.Len(), 1, func(start, end, _ int) { vec.FlipSign(u.Bytes()[start:end], t.Bytes()[start:end]) })
}
