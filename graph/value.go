package graph

import (
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// A Value is a tensor in a graph: an input, the output of a node, or a constant.
type Value struct {
	name     string
	operand  Operand
	graph    *Graph // nil for a constant
	producer *Node
	uses     []Use
}

// A Use is one place where a value is read: an input of Node or, if Node is nil, an output of Graph.
type Use struct {
	Graph *Graph
	Node  *Node
	Index int
}

// Constant returns a value that always holds t, which must not change afterwards. A constant belongs to no graph:
// the nodes of one graph, and of any nested in it, may all use it.
func Constant(name string, t *tensor.Tensor) *Value {
	return &Value{name: name, operand: Operand{Type: TypeOf(t), Data: t}}
}

// Name returns v's name. Names are labels, and may be empty or repeated until [Graph.UniqueNames] is called.
func (v *Value) Name() string { return v.name }

// SetName renames v.
func (v *Value) SetName(name string) { v.name = name }

// Type returns what is known of v's element type and shape.
func (v *Value) Type() Type { return v.operand.Type }

// Operand returns all that is known of v. For nil, an omitted input, that is the zero Operand.
func (v *Value) Operand() Operand {
	if v == nil {
		return Operand{}
	}
	return v.operand
}

// Const returns v's tensor, or nil if v is nil or not a constant.
func (v *Value) Const() *tensor.Tensor { return v.Operand().Data }

// DropElements leaves the constant v with a hollow tensor, so that it no longer keeps its storage alive. It is for a
// session that has taken over v's graph: see [Op.Packs].
func (v *Value) DropElements() { v.operand.Data = v.operand.Data.Hollow() }

// Graph returns the graph that defines v, or nil for a constant.
func (v *Value) Graph() *Graph { return v.graph }

// Producer returns the node that computes v, or nil if v is nil, an input or a constant.
func (v *Value) Producer() *Node {
	if v == nil {
		return nil
	}
	return v.producer
}

// Uses returns the places that read v, nested graphs included. The slice is valid until the graph next changes.
func (v *Value) Uses() []Use { return v.uses }

// Consumer returns the node that is v's only use, or nil if there is no such node.
func (v *Value) Consumer() *Node {
	if len(v.uses) != 1 {
		return nil
	}
	return v.uses[0].Node
}

// ReplaceWith makes every use of v read w instead.
func (v *Value) ReplaceWith(w *Value) {
	for _, u := range slices.Clone(v.uses) {
		u.Set(w)
	}
}

// An edge is the far end of a use.
type edge struct {
	value *Value
	slot  int // the use's place in value.uses, which makes removing it O(1)
}

func (u Use) edge() *edge {
	if u.Node == nil {
		return &u.Graph.outputs[u.Index].edge
	}
	return &u.Node.inputs[u.Index]
}

// Set makes u read v.
func (u Use) Set(v *Value) {
	for g := u.Graph; g != nil; g = g.owner.graph {
		g.typed = false
		if g.owner == nil {
			break
		}
	}
	e := u.edge()
	if old := e.value; old != nil {
		last := old.uses[len(old.uses)-1]
		old.uses[e.slot], last.edge().slot = last, e.slot
		old.uses = old.uses[:len(old.uses)-1]
	}
	e.value = v
	if v != nil {
		e.slot = len(v.uses)
		v.uses = append(v.uses, u)
	}
}
