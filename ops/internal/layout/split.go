package layout

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
)

var splitOp = &graph.Op{
	Name: "Split", Inputs: rule.Between(1, 2), Outputs: rule.Between(1, graph.Many), Static: []int{1},
	Attrs: graph.Attrs{"axis": 0, "num_outputs": 0},
	Infer: inferSplit, Quantize: quantizeMovement, Moves: graph.Selects, Axes: rule.AlongAxis,
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		steps := make([]graph.Step, len(c.Out))
		for i, place := range places(n, c.In[0], c.Out) {
			steps[i] = strided.Copy(c, strided.Of(c.Out[i]), place)
		}
		return split.Sequence(steps...), nil
	}),
}

func inferSplit(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	if err := integers("split", in[1]); err != nil {
		return nil, err
	}
	if x.Unranked {
		return slices.Repeat([]graph.Type{x.Type}, len(n.Outputs())), nil
	}
	axis, err := graph.Axis(n.Int("axis"), x.Rank())
	if err != nil {
		return nil, err
	}
	sizes, err := partSizes(n, x.Dims[axis], in[1])
	types := make([]graph.Type, len(sizes))
	for i, size := range sizes {
		types[i] = graph.Type{DType: x.DType, Dims: with(x.Dims, axis, size)}
	}
	return types, err
}

// partSizes returns a size for each output of a Split node.
func partSizes(n *graph.Node, whole graph.Dim, given graph.Operand) ([]graph.Dim, error) {
	count := len(n.Outputs())
	if sizes, ok := given.Elems(); ok || given.Data != nil {
		if !ok {
			sizes = graph.Dims(given.Data.Ints()...)
		}
		total := graph.Fixed(0)
		for _, size := range sizes {
			total = sum(total, size)
		}
		if _, ok := graph.Unify(total, whole); !ok || len(sizes) != count {
			return nil, fmt.Errorf("split is %v, want %d sizes that add up to %v", sizes, count, whole)
		}
		return sizes, nil
	}
	if n.Has("num_outputs") && n.Int("num_outputs") != count {
		return nil, fmt.Errorf("num_outputs is %d, but there are %d outputs", n.Int("num_outputs"), count)
	}
	sizes := make([]graph.Dim, count)
	if size, fixed := whole.Size(); fixed && !given.Present() {
		each := (size + count - 1) / count
		for i := range sizes {
			sizes[i] = graph.Fixed(max(0, min(each, size-i*each)))
		}
	}
	return sizes, nil
}
