// Package emit adds the nodes that the expansions of operators and the passes have in common.
package emit

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// Like adds a node that has n's name, operator, attributes and number of outputs, and the given inputs.
func Like(b graph.Builder, n *graph.Node, inputs ...*graph.Value) *graph.Node {
	return b.Named(n.Name()).With(n.Attrs()).Node(n.Op().Name, len(n.Outputs()), inputs...)
}

// Transpose returns x with its axes in the given order: x itself, if that is the order that they have.
func Transpose(b graph.Builder, x *graph.Value, perm ...int) *graph.Value {
	if slices.IsSorted(perm) {
		return x
	}
	return b.With(graph.Attrs{"perm": perm}).Op("Transpose", x)
}

// Swap returns the permutation that exchanges two of so many axes.
func Swap(rank, i, j int) []int {
	perm := make([]int, rank)
	for axis := range perm {
		perm[axis] = axis
	}
	perm[i], perm[j] = j, i
	return perm
}
