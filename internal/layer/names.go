package layer

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// Rescaled is what balancing adds to the name of a value whose channels it rescales.
const Rescaled = "_balanced"

// Key returns the name under which a table keeps the statistics of an input of n. That is the value's own, with two
// exceptions. State has the range of the node that carries it, however many nodes start from the same zeros. And what
// one branch of an If sees of an outer value says nothing of what the other will.
func Key(n *graph.Node, rule graph.Quantization, input int) string {
	if _, ok := rule.Carried[input]; ok {
		return fmt.Sprintf("%s#%d", n.Name(), input)
	}
	v, g := n.Input(input), n.Graph()
	if v.Graph() == g || g.Owner() == nil {
		return v.Name()
	}
	return fmt.Sprintf("%s@%s/%d", v.Name(), g.Owner().Name(), slices.Index(g.Owner().Bodies(), g))
}

// Among reports whether one of the names is that of an operator that a file may have for n.
func Among(n *graph.Node, names []string) bool {
	switch {
	case n.Is("qcompile.Linear"):
		return slices.Contains(names, "MatMul") || slices.Contains(names, "Gemm")
	case n.Is("qcompile.LSTMP"):
		return slices.Contains(names, "LSTM")
	}
	return n.Is(names...)
}
