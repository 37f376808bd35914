package rule

import "github.com/qcompile/qcompile/graph"

// AlongAxis is the [graph.Op.Axes] of an operator that works along the one axis in its attribute "axis".
func AlongAxis(n *graph.Node) (graph.AxisUse, bool) {
	return graph.AxisUse{Along: []int{n.Int("axis")}, Attr: "axis"}, true
}

// FromAxis is the [graph.Op.Axes] of an operator that works along the axis in its attribute "axis" and all later ones.
func FromAxis(n *graph.Node) (graph.AxisUse, bool) {
	rank := n.Input(0).Type().Rank()
	first, err := graph.Axis(n.Int("axis"), rank)
	return graph.AxisUse{Along: Span(first, rank)}, err == nil
}

// ListedAxes describes a node that works along the axes that an input lists or, without it, along the first count.
func ListedAxes(n *graph.Node, input, count int) (graph.AxisUse, bool) {
	axes := Span(0, count)
	if list := n.Input(input); list != nil {
		axes, _ = list.Operand().Ints()
	}
	return graph.AxisUse{Along: axes, Input: input}, len(axes) > 0
}

// Span returns the integers from start up to end.
func Span(start, end int) []int {
	var ints []int
	for i := start; i < end; i++ {
		ints = append(ints, i)
	}
	return ints
}

// Through returns the [graph.Op.Scaling] of a pointwise operator that passes on a factor from each set of inputs.
func Through(sets ...[]int) func(*graph.Node) graph.Scaling {
	return func(*graph.Node) graph.Scaling { return graph.Scaling{Through: sets} }
}

// Mixing returns the scaling of a node that passes on a factor from input 0, unless it differs along one of the axes.
func Mixing(axes []int) graph.Scaling { return graph.Scaling{Through: [][]int{{0}}, Mixed: axes} }
