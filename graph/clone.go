package graph

import (
	"fmt"
	"slices"
)

// Clone returns a copy of the top-level graph g that shares only its tensors.
func (g *Graph) Clone() *Graph {
	c := copier{}
	for _, v := range g.Constants() {
		c[v] = Constant(v.name, v.Const())
	}
	return c.graph(g)
}

// Inline adds a copy of g's nodes, with args for its inputs, and returns the values of its outputs. What g captures
// must be in scope where b builds.
func (b Builder) Inline(g *Graph, args ...*Value) []*Value {
	c := copier{}
	if *b.err == nil && (len(args) != len(g.inputs) || slices.Contains(args, nil)) {
		*b.err = fmt.Errorf("a graph that is inlined needs a value for each of its %d inputs", len(g.inputs))
	}
	if *b.err == nil {
		for i, v := range g.inputs {
			c[v] = args[i]
		}
		c.nodes(b, g)
	}
	results := make([]*Value, len(g.outputs))
	for i, o := range g.outputs {
		results[i] = c.value(o.value)
	}
	return results
}

// A copier maps the values that have been copied to their copies.
type copier map[*Value]*Value

func (c copier) value(v *Value) *Value {
	if copied, ok := c[v]; ok {
		return copied
	}
	return v
}

func (c copier) graph(g *Graph) *Graph {
	h := New(g.ops)
	h.fixed = g.fixed
	for _, v := range g.inputs {
		c[v] = h.AddInput(v.name, v.Type())
	}
	c.nodes(h.Append(), g)
	for _, o := range g.Outputs() {
		o.Value = c.value(o.Value)
		h.AddOutput(o)
	}
	return h
}

func (c copier) nodes(b Builder, g *Graph) {
	for n := range g.Nodes() {
		inputs, attrs := n.Inputs(), n.Attrs()
		for i, v := range inputs {
			inputs[i] = c.value(v)
		}
		for _, body := range n.bodies { // in their fixed order, which keeps use lists deterministic
			for name, attr := range n.attrs {
				if nested, ok := attr.(*Graph); ok && nested == body {
					attrs[name] = c.graph(body)
				}
			}
		}
		for i, v := range b.Named(n.name).place(n.op, attrs, len(n.outputs), inputs).outputs {
			v.name, v.operand = n.outputs[i].name, n.outputs[i].operand
			c[n.outputs[i]] = v
		}
	}
}
