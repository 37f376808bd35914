package layout

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var shapeOp = &graph.Op{
	Name: "Shape", Inputs: one, Outputs: one, Attrs: graph.Attrs{"start": 0, "end": math.MaxInt}, ShapeOnly: true,
	Axes: func(n *graph.Node) (graph.AxisUse, bool) {
		return graph.AxisUse{Along: chosenAxes(n, firstAxes(n.Input(0).Type().Rank()))}, true
	},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if in[0].Unranked {
			return ofRank(tensor.Int64, 1)
		}
		return rule.One(tensor.Int64, graph.Dims(len(chosenAxes(n, in[0].Dims))))
	},
	Track: func(n *graph.Node, in []graph.Operand) []graph.Dim { return chosenAxes(n, in[0].Dims) },
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		return store(c.Out[0], chosenAxes(n, c.In[0].Shape())...), nil
	}),
}

// chosenAxes returns the part of a shape that a Shape node asks for.
func chosenAxes[T any](n *graph.Node, shape []T) []T {
	start, count := clampSlice(len(shape), n.Int("start"), n.Int("end"), 1)
	return shape[start : start+count]
}

var sizeOp = &graph.Op{
	Name: "Size", Inputs: one, Outputs: one, ShapeOnly: true,
	Infer: func(*graph.Node, []graph.Operand) ([]graph.Type, error) { return ofRank(tensor.Int64, 0) },
	Track: func(_ *graph.Node, in []graph.Operand) []graph.Dim {
		return []graph.Dim{elementCount(in[0].Type).dim()}
	},
	Prepare: perShape(func(_ *graph.Node, c *graph.Call) (graph.Step, error) {
		return store(c.Out[0], c.In[0].Len()), nil
	}),
}

func elementCount(t graph.Type) monomial {
	if t.Unranked {
		return productOf(graph.Dim{})
	}
	return productOf(t.Dims...)
}

func store(out *tensor.Tensor, values ...int) graph.Step {
	dst := tensor.Data[int64](out)
	return func() error {
		for i, v := range values {
			dst[i] = int64(v)
		}
		return nil
	}
}
