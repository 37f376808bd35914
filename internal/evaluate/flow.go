package evaluate

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
)

// producers returns the nodes of g and of its bodies by the names of their first results. A name that several bodies
// have stands for none.
func producers(g *graph.Graph) map[string]*graph.Node {
	nodes := map[string]*graph.Node{}
	for n := range g.Walk() {
		name := n.Output(0).Name()
		first, taken := nodes[name]
		if !taken || n.Graph() == g {
			nodes[name] = n
		} else if first != nil && first.Graph() != g {
			nodes[name] = nil
		}
	}
	delete(nodes, "")
	return nodes
}

// ancestors returns the nodes that some of g's outputs depend on.
func ancestors(g *graph.Graph, wanted func(output string) bool) map[*graph.Node]bool {
	found := map[*graph.Node]bool{}
	for _, o := range g.Outputs() {
		if wanted(o.Name) {
			found[o.Value.Producer()] = true
		}
	}
	for _, n := range slices.Backward(slices.Collect(g.Nodes())) {
		if found[n] {
			for _, v := range slices.Concat(n.Inputs(), n.Captures()) {
				found[v.Producer()] = true
			}
		}
	}
	return found
}

// descendants returns the nodes of g that depend on the elements of some values.
func descendants(g *graph.Graph, values []*graph.Value) map[*graph.Node]bool {
	found := map[*graph.Node]bool{}
	depends := func(v *graph.Value) bool { return found[v.Producer()] || slices.Contains(values, v) }
	for n := range g.Nodes() {
		if !n.Op().ShapeOnly && slices.ContainsFunc(slices.Concat(n.Inputs(), n.Captures()), depends) {
			found[n] = true
		}
	}
	return found
}

// OnlyDeciding returns the nodes of g, a canonical form of the model, that reach its outputs through decisions alone.
func (j *Judge) OnlyDeciding(g *graph.Graph) map[*graph.Node]bool {
	decides, nodes := map[*graph.Node]bool{}, producers(g)
	for _, d := range j.decisions {
		if n := nodes[d.name]; n.Is(d.op) && len(n.Bodies()) == 0 && !n.Is("TopK") { // the others pass values on too
			decides[n] = true
		}
	}
	direct := map[*graph.Node]bool{}
	for _, o := range g.Outputs() {
		direct[o.Value.Producer()] = true
	}
	only := ancestors(g, func(string) bool { return true })
	for _, n := range slices.Backward(slices.Collect(g.Nodes())) {
		if direct[n] && !decides[n] {
			delete(only, n)
			for _, v := range slices.Concat(n.Inputs(), n.Captures()) {
				direct[v.Producer()] = direct[v.Producer()] || !n.Op().ShapeOnly
			}
		}
	}
	return only
}

// inexactValues returns the values of g that quantization can change: those whose elements depend on a layer's.
func inexactValues(g *graph.Graph) map[*graph.Value]bool {
	inexact := map[*graph.Value]bool{}
	for n := range g.Walk() {
		inherits := !n.Op().ShapeOnly &&
			slices.ContainsFunc(slices.Concat(n.Inputs(), n.Captures()), func(v *graph.Value) bool { return inexact[v] })
		results := n.Outputs()
		for _, body := range n.Bodies() { // a loop feeds them its results
			results = slices.Concat(results, body.Inputs())
		}
		for _, v := range results {
			inexact[v] = inherits || hasWeights(n) || anyInside(n, hasWeights)
		}
	}
	return inexact
}

// hasWeights reports whether n, a node of a source graph, may become a layer.
func hasWeights(n *graph.Node) bool {
	return n.Op().Filter != nil || n.Is("MatMul", "Gemm", "Einsum") || layer.Rule(n).Role == graph.Layer
}
