// Package graph is qcompile's intermediate representation: typed values with use lists, nodes in an order in which
// they can run, and graphs nested in nodes, which may read the values around them.
//
// Operators are values too. An [Op] holds a schema, a shape rule, an evaluation and a quantization rule, and each
// graph is made over an [OpSet]. Standard operators have the meaning of the newest ONNX opset, whatever a model's
// file used.
//
// A graph may be read by many goroutines, or changed by one.
package graph

import (
	"iter"
	"slices"
)

// A Graph is a function from tensors to tensors.
type Graph struct {
	ops     *OpSet
	owner   *Node // nil for a top-level graph
	inputs  []*Value
	fixed   []string
	outputs []output
	ring    Node // the sentinel of the circular list of nodes
	typed   bool // no use has changed, here or in a nested graph, since types were last inferred
}

// An Output is a result of a graph. Its name is part of the graph's interface, and outlives the value's.
type Output struct {
	Name  string
	Value *Value
	Type  Type // as the model's author declared it, or the zero Type
}

type output struct {
	edge
	name     string
	declared Type
}

// New returns an empty graph over the given operators. It becomes a nested graph when it is made a node's attribute.
func New(ops *OpSet) *Graph {
	g := &Graph{ops: ops}
	g.ring.prev, g.ring.next, g.ring.graph = &g.ring, &g.ring, g
	return g
}

// Ops returns the operators that g's nodes are drawn from.
func (g *Graph) Ops() *OpSet { return g.ops }

// Owner returns the node that g is nested in, or nil.
func (g *Graph) Owner() *Node { return g.owner }

// AddInput appends an input.
func (g *Graph) AddInput(name string, t Type) *Value {
	v := &Value{name: name, operand: Operand{Type: t}, graph: g}
	g.inputs = append(g.inputs, v)
	return v
}

// RemoveInput drops an input, which must be unused.
func (g *Graph) RemoveInput(v *Value) {
	g.inputs = slices.DeleteFunc(slices.Clone(g.inputs), func(input *Value) bool { return input == v })
}

// Inputs returns g's inputs. The caller must not change the slice.
func (g *Graph) Inputs() []*Value { return g.inputs }

// FixedInputs names the inputs that a model's file declares with a default value. They are constants in g, so a value
// that is given for one must be refused, not ignored. The caller must not change the slice.
func (g *Graph) FixedInputs() []string { return g.fixed }

// SetFixedInputs sets what [Graph.FixedInputs] returns.
func (g *Graph) SetFixedInputs(names []string) { g.fixed = names }

// AddOutput appends an output.
func (g *Graph) AddOutput(o Output) {
	g.outputs = append(g.outputs, output{name: o.Name, declared: o.Type})
	Use{Graph: g, Index: len(g.outputs) - 1}.Set(o.Value)
}

// SetOutputs replaces all the outputs.
func (g *Graph) SetOutputs(outputs ...Output) {
	for i := range g.outputs {
		Use{Graph: g, Index: i}.Set(nil)
	}
	g.outputs = nil
	for _, o := range outputs {
		g.AddOutput(o)
	}
}

// Return appends outputs that are named after their values.
func (g *Graph) Return(values ...*Value) {
	for _, v := range values {
		g.AddOutput(Output{Name: v.name, Value: v})
	}
}

// Outputs returns a new slice of g's outputs. To change one, see [Use.Set].
func (g *Graph) Outputs() []Output {
	outputs := make([]Output, len(g.outputs))
	for i, o := range g.outputs {
		outputs[i] = Output{o.name, o.value, o.declared}
	}
	return outputs
}

// Nodes yields g's own nodes in order. The loop may change the graph: it sees nodes that are added after the current
// one, and not those that are removed.
func (g *Graph) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for n := g.ring.next; n != &g.ring; n = n.next {
			if n.graph != nil && !yield(n) {
				return
			}
		}
	}
}

// Walk is like [Graph.Nodes], but yields the nodes nested in a node before that node.
func (g *Graph) Walk() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { g.walk(yield) }
}

func (g *Graph) walk(yield func(*Node) bool) bool {
	for n := range g.Nodes() {
		for _, body := range n.bodies {
			if !body.walk(yield) {
				return false
			}
		}
		if n.graph != nil && !yield(n) {
			return false
		}
	}
	return true
}

// reads yields each value that g, or a graph nested in it, reads, once.
func (g *Graph) reads(yield func(*Value) bool) {
	seen := map[*Value]bool{nil: true}
	visit := func(v *Value) bool {
		repeated := seen[v]
		seen[v] = true
		return repeated || yield(v)
	}
	results := func(g *Graph) bool {
		return !slices.ContainsFunc(g.outputs, func(o output) bool { return !visit(o.value) })
	}
	for n := range g.Walk() {
		if slices.ContainsFunc(n.inputs, func(e edge) bool { return !visit(e.value) }) ||
			slices.ContainsFunc(n.bodies, func(body *Graph) bool { return !results(body) }) {
			return
		}
	}
	results(g)
}

// Constants returns the constants that g and the graphs nested in it use, in order of first use.
func (g *Graph) Constants() []*Value {
	return slices.DeleteFunc(slices.Collect(g.reads), func(v *Value) bool { return v.graph != nil })
}

// Captures returns the values that g reads from the graphs around it, constants aside.
func (g *Graph) Captures() []*Value {
	return slices.DeleteFunc(slices.Collect(g.reads), func(v *Value) bool { return v.graph == nil || g.holds(v.graph) })
}

// holds reports whether inner is g or is nested in it.
func (g *Graph) holds(inner *Graph) bool {
	for inner != g && inner != nil && inner.owner != nil {
		inner = inner.owner.graph
	}
	return inner == g
}

// Prune removes the nodes that no output depends on.
func (g *Graph) Prune() {
	for n := g.ring.prev; n != &g.ring; n = n.prev {
		if n.Unused() {
			n.Remove()
			continue
		}
		for _, body := range n.bodies {
			body.Prune()
		}
	}
}

// Sort restores an order in which g's own nodes can run, after edits that made a node read a later one. It keeps the
// present order where it can.
func (g *Graph) Sort() {
	visited := map[*Node]bool{}
	var place func(n *Node)
	place = func(n *Node) {
		if n == nil || n.graph != g || visited[n] {
			return
		}
		visited[n] = true
		for _, v := range append(n.Inputs(), n.Captures()...) {
			place(v.Producer())
		}
		n.unlink()
		n.linkBefore(&g.ring)
	}
	for _, n := range slices.Collect(g.Nodes()) {
		place(n)
	}
}
