package graph

import (
	"fmt"
	"slices"
)

// A Node applies an operator to values. Its operator and attributes are fixed: to change them, build another node.
type Node struct {
	name       string
	op         *Op
	attrs      Attrs
	inputs     []edge
	outputs    []*Value
	bodies     []*Graph
	graph      *Graph // nil once removed
	prev, next *Node
}

// Name returns n's name. Like a value's, it is a label.
func (n *Node) Name() string { return n.name }

// SetName renames n.
func (n *Node) SetName(name string) { n.name = name }

// Op returns n's operator.
func (n *Node) Op() *Op { return n.op }

// Is reports whether n, which may be nil, applies one of the named operators.
func (n *Node) Is(ops ...string) bool { return n != nil && slices.Contains(ops, n.op.Name) }

// Graph returns the graph that n is in, or nil if n has been removed.
func (n *Node) Graph() *Graph { return n.graph }

// Prev returns the node before n in its graph, or nil if n is the first.
func (n *Node) Prev() *Node {
	if n.prev.op == nil {
		return nil
	}
	return n.prev
}

// Input returns input i, or nil if it is omitted.
func (n *Node) Input(i int) *Value {
	if i >= len(n.inputs) {
		return nil
	}
	return n.inputs[i].value
}

// Inputs returns a new slice of n's inputs, with nil for each omitted one.
func (n *Node) Inputs() []*Value {
	values := make([]*Value, len(n.inputs))
	for i, e := range n.inputs {
		values[i] = e.value
	}
	return values
}

// SetInput makes v input i of n. A nil v omits it.
func (n *Node) SetInput(i int, v *Value) {
	for len(n.inputs) <= i {
		n.inputs = append(n.inputs, edge{})
	}
	Use{n.graph, n, i}.Set(v)
}

// Output returns output i, or nil if n has fewer.
func (n *Node) Output(i int) *Value {
	if i >= len(n.outputs) {
		return nil
	}
	return n.outputs[i]
}

// Outputs returns n's outputs, none of which is nil. The caller must not change the slice.
func (n *Node) Outputs() []*Value { return n.outputs }

// Bodies returns the graphs nested directly in n, in the order of their attributes' names.
func (n *Node) Bodies() []*Graph { return n.bodies }

// Captures returns the values from outside n that its bodies read, constants aside.
func (n *Node) Captures() []*Value {
	var captures []*Value
	for _, body := range n.bodies {
		captures = append(captures, body.Captures()...)
	}
	return captures
}

// Unused reports whether nothing reads any output of n.
func (n *Node) Unused() bool {
	return !slices.ContainsFunc(n.outputs, func(v *Value) bool { return len(v.uses) > 0 })
}

// Remove takes n, which must be unused, out of its graph.
func (n *Node) Remove() {
	if n.graph == nil {
		return
	}
	n.detach()
	n.unlink()
	n.graph = nil
}

// detach drops every use within n.
func (n *Node) detach() {
	for i := range n.inputs {
		n.SetInput(i, nil)
	}
	for _, body := range n.bodies {
		for i := range body.outputs {
			Use{Graph: body, Index: i}.Set(nil)
		}
		for inner := range body.Nodes() {
			inner.detach()
		}
	}
}

// unlink leaves n.next alone, so that an iteration that stands on n can go on.
func (n *Node) unlink() { n.prev.next, n.next.prev = n.next, n.prev }

func (n *Node) linkBefore(next *Node) {
	n.prev, n.next = next.prev, next
	n.prev.next, next.prev = n, n
}

// String describes n for a message, as in: Conv node "stem".
func (n *Node) String() string {
	name := n.name
	if name == "" && len(n.outputs) > 0 {
		name = n.outputs[0].name
	}
	return fmt.Sprintf("%s node %q", n.op.Name, name)
}
