package layer

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// Rescaled is what balancing adds to the name of a value whose channels it rescales.
const Rescaled = "_balanced"

// UniqueNames is [graph.Graph.UniqueNames], with layers first in line. A rewrite gives one name to all the nodes that
// it adds, and plans and tables must find the layer under the name that it has in the source model.
func UniqueNames(g *graph.Graph) {
	claimed := map[string]bool{}
	for n := range g.Walk() {
		if n.Name() != "" && Rule(n).Role == graph.Layer {
			claimed[n.Name()] = true
		}
	}
	for n := range g.Walk() {
		if claimed[n.Name()] && Rule(n).Role != graph.Layer {
			n.SetName(n.Name() + "/" + n.Op().Name)
		}
	}
	g.UniqueNames()
}

// Rule returns how n, which may be nil, is quantized: the zero Quantization if it isn't.
func Rule(n *graph.Node) graph.Quantization {
	if n != nil && n.Op().Quantize != nil {
		if rule, err := n.Op().Quantize(n); err == nil {
			return rule
		}
	}
	return graph.Quantization{}
}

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
	if spellings := n.Op().WrittenAs; spellings != nil {
		return slices.ContainsFunc(spellings, func(name string) bool { return slices.Contains(names, name) })
	}
	return n.Is(names...)
}
