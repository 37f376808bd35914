package layout

import (
	"errors"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
)

var gatherOp = &graph.Op{
	Name: "Gather", Inputs: rule.Exactly(2), Outputs: one, Attrs: graph.Attrs{"axis": 0},
	Infer: inferGather, Track: trackGather, Quantize: quantizeGather, Moves: graph.Selects,
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		shape := c.In[0].Shape()
		axis := axisOf(n, len(shape))
		a := addressing{shape[axis+1:].Len(), shape[axis : axis+1], []int{1}, []int{c.In[1].Len()}, []int{0}}
		return gather(n, c, a, shape[:axis].Len())
	}),
}

var gatherElementsOp = &graph.Op{
	Name: "GatherElements", Inputs: rule.Exactly(2), Outputs: one, Attrs: graph.Attrs{"axis": 0}, Moves: graph.Selects,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		return []graph.Type{in[1].As(in[0].DType)}, checkElements(n, in[0], in[1])
	},
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		return gather(n, c, byElements(n, c.In[0].Shape(), c.In[1].Shape()), 1)
	}),
}

var gatherNDOp = &graph.Op{
	Name: "GatherND", Inputs: rule.Exactly(2), Outputs: one, Attrs: graph.Attrs{"batch_dims": 0}, Moves: graph.Selects,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		t, err := tupleSelection(n, in[0], in[1])
		return []graph.Type{t}, err
	},
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		return gather(n, c, byTuples(n, c.In[0].Shape(), c.In[1].Shape()), 1)
	}),
}

// gather applies an addressing to each of the equal blocks of the data.
func gather(n *graph.Node, c *graph.Call, a addressing, blocks int) (graph.Step, error) {
	table, locate, err := a.table(n, c)
	if err != nil {
		return nil, err
	}
	return split.Sequence(locate, table.Gather(c, c.Out[0].Bytes(), c.In[0].Bytes(), blocks)), nil
}

func inferGather(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	data, indices := in[0], in[1]
	if err := checkIndices(indices); err != nil {
		return nil, err
	}
	if data.Unranked || indices.Unranked {
		return rule.Unranked(data.DType)
	}
	axis, err := graph.Axis(n.Int("axis"), data.Rank())
	if err != nil {
		return nil, err
	}
	return rule.One(data.DType, slices.Concat(data.Dims[:axis], indices.Dims, data.Dims[axis+1:]))
}

func trackGather(_ *graph.Node, in []graph.Operand) []graph.Dim {
	elems, ok := in[0].Elems()
	if !ok {
		return nil
	}
	indices, _ := in[1].Ints()
	var taken []graph.Dim
	for _, index := range indices {
		taken = append(taken, graph.Type{Dims: elems}.Dim(index))
	}
	return taken
}

// minTable is the fewest elements for which an embedding table is worth storing in 8 bits.
const minTable = 1024

func quantizeGather(n *graph.Node) (graph.Quantization, error) {
	if table := n.Input(0).Const(); table == nil || table.Rank() != 2 || axisOf(n, 2) != 0 || table.Len() < minTable {
		return graph.Quantization{}, errors.New("it does not look up rows of a large constant matrix")
	}
	table := graph.Weight{Input: 0, Order: []int{0, 1}, Lead: 1, Operand: -1, Unpaired: true}
	return graph.Quantization{Role: graph.Layer, Weights: []graph.Weight{table}}, rule.Float32(n)
}
