package layout

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

var expandOp = &graph.Op{
	Name: "Expand", Inputs: rule.Exactly(2), Outputs: one, Static: []int{1}, Moves: graph.Repeats,
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		shape, err := shapeFrom(in[0].DType, in[1])
		if err != nil {
			return nil, err
		}
		t, err := rule.Broadcast(in[0].Type, shape)
		return []graph.Type{t}, err
	},
	Track: func(_ *graph.Node, in []graph.Operand) []graph.Dim {
		elems, _ := in[0].Elems()
		return repeatTo(elems, in[1])
	},
	Prepare: perShape(func(_ *graph.Node, c *graph.Call) (graph.Step, error) {
		return strided.Copy(c, strided.Of(c.Out[0]), strided.Of(c.In[0])), nil
	}),
}

// shapeFrom returns the type whose dimensions are an operand's elements.
func shapeFrom(d tensor.DType, shape graph.Operand) (graph.Type, error) {
	dims, ok := shape.Elems()
	return graph.Type{DType: d, Dims: dims, Unranked: !ok}, perAxis("the shape", shape)
}

// repeatTo broadcasts tracked elements to a shape that gives a short vector or a scalar.
func repeatTo(elems []graph.Dim, shape graph.Operand) []graph.Dim {
	if sizes, ok := shape.Ints(); ok && len(sizes) == 1 && len(elems) == 1 {
		return slices.Repeat(elems, sizes[0])
	}
	return elems
}

var constantOfShapeOp = &graph.Op{
	Name: "ConstantOfShape", Inputs: one, Outputs: one, Static: []int{0},
	Attrs: graph.Attrs{"value": tensor.Of([]float32{0})},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		value := n.Tensor("value")
		if value.Len() != 1 {
			return nil, fmt.Errorf("value is %v, want one element", value)
		}
		t, err := shapeFrom(value.DType(), in[0])
		return []graph.Type{t}, err
	},
	Track: func(n *graph.Node, in []graph.Operand) []graph.Dim {
		return repeatTo(graph.Dims(n.Tensor("value").Ints()...), in[0])
	},
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		return strided.Copy(c, strided.Of(c.Out[0]), strided.As(n.Tensor("value"))), nil
	}),
}

var tileOp = &graph.Op{
	Name: "Tile", Inputs: rule.Exactly(2), Outputs: one, Static: []int{1}, Infer: inferTile, Moves: graph.Repeats,
	Prepare: perShape(func(_ *graph.Node, c *graph.Call) (graph.Step, error) {
		var to, from []int
		for axis, repeats := range c.In[1].Ints() {
			size := c.In[0].Shape()[axis]
			to, from = append(to, repeats, size), append(from, 1, size)
		}
		return strided.Copy(c, strided.As(c.Out[0], to...), strided.As(c.In[0], from...)), nil
	}),
}

func inferTile(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	if err := perAxis("repeats", in[1]); err != nil {
		return nil, err
	}
	repeats, ok := in[1].Elems()
	if !ok {
		return ofRank(x.DType, x.Rank())
	}
	negative := slices.ContainsFunc(repeats, func(d graph.Dim) bool { count, _ := d.Size(); return count < 0 })
	if negative || !x.Unranked && len(repeats) != x.Rank() {
		return nil, fmt.Errorf("repeats is %v, want a count for each axis of %v", repeats, x.Type)
	}
	dims := make([]graph.Dim, len(repeats))
	for i, count := range repeats {
		dims[i] = productOf(x.Dim(i), count).dim()
	}
	return rule.One(x.DType, dims)
}
