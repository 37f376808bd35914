package spatial

import (
	"cmp"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var maxUnpoolOp = &graph.Op{
	Name: "MaxUnpool", Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1), Static: []int{2},
	Attrs: window.Attrs(nil), Required: []string{"kernel_shape"},
	Infer: inferMaxUnpool, Prepare: split.ByPrecision(maxUnpool[float32], maxUnpool[float64]),
}

func inferMaxUnpool(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, indices, stated := in[0], in[1], in[2]
	w, err := window.Of(n, nil)
	if err != nil {
		return nil, err
	}
	dims := make([]graph.Dim, 2+len(w.Kernel))
	for axis := range dims {
		dims[axis] = x.Dim(axis)
	}
	err = cmp.Or(
		rule.Floating(x), rule.Choice(n, "auto_pad", "NOTSET"), rule.Shaped("the input", x, dims...),
		rule.DType("the indices", indices, tensor.Int64), rule.Shaped("the indices", indices, dims...),
		rule.DType("output_shape", stated, tensor.Int64), rule.Shaped("output_shape", stated, graph.Fixed(len(dims))),
	)
	if err != nil {
		return nil, err
	}
	if stated.Present() {
		return rule.One(x.DType, elemsOf(stated, len(dims)))
	}
	for i, taps := range w.Kernel {
		pooled, known := dims[2+i].Size()
		dims[2+i] = graph.Dim{}
		if known {
			dims[2+i] = graph.Fixed((pooled-1)*w.Strides[i] + (taps-1)*w.Dilations[i] + 1 - w.Before[i] - w.After[i])
		}
	}
	return rule.One(x.DType, dims)
}

// elemsOf returns what is known of the elements of a vector that has so many.
func elemsOf(vector graph.Operand, count int) []graph.Dim {
	dims := make([]graph.Dim, count)
	known, _ := vector.Elems()
	copy(dims, known)
	return dims
}

func maxUnpool[T split.Float](_ *graph.Node, c *graph.Call) (graph.Step, error) {
	x, indices, y := tensor.Data[T](c.In[0]), tensor.Data[int64](c.In[1]), tensor.Data[T](c.Out[0])
	return func() error {
		clear(y)
		for i, at := range indices {
			if at < 0 || at >= int64(len(y)) {
				return &graph.ElementError{Input: 1, Err: fmt.Errorf("index %d is out of range for %v", at, c.Out[0])}
			}
			y[at] = x[i]
		}
		return nil
	}, nil
}
