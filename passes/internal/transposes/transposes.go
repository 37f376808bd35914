// Package transposes chooses the order of each tensor's axes so that as few bytes as possible are transposed.
//
// Lowering leaves each convolution between two transposes, to channels last and back. Most operators in between can
// work in either order, and where they all change, the transposes meet and cancel.
package transposes

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// Merge never adds to the bytes that are transposed.
var Merge = passes.Rewrite("merge-transposes", "Join consecutive transposes, and drop those that change nothing.",
	passes.Rule{Name: "merge-transposes", Match: "Transpose(_)", Rewrite: func(m *passes.Match) (*graph.Value, error) {
		return merged(m.Builder, m.Root)
	}},
	passes.Rule{Name: "squeeze-first", Match: "Squeeze(t:Transpose(x), #axes)", Rewrite: squeezeFirst},
)

// merged returns a simpler form of what the Transpose node n computes, or nil, as a rule does.
func merged(b graph.Builder, n *graph.Node) (*graph.Value, error) {
	x := n.Input(0)
	outer, inner := permutationOf(n), permutationOf(x.Producer())
	if outer == nil || inner == nil && !outer.identity() {
		return nil, nil
	}
	if inner != nil && x.Consumer() == nil && outer.free(x.Type()) &&
		!inner.then(outer).free(x.Producer().Input(0).Type()) {
		return nil, passes.Decline("it moves no element, and the transpose before it has other readers")
	}
	return outer.apply(b, x), nil
}

// squeezeFirst moves a transpose past a Squeeze, to where it can meet others.
func squeezeFirst(m *passes.Match) (*graph.Value, error) {
	p := permutationOf(m.Producer("t"))
	if p == nil || m.Data("axes").Len() == 0 {
		return nil, passes.Decline("which axes it drops is not known before a run")
	}
	axes := p.move(m.Data("axes").Ints()...)
	return p.without(axes).apply(m.Builder, m.Op("Squeeze", m.Value("x"), m.Ints(axes...))), nil
}

// ToViews comes last, since [propagation] learns from these transposes too which order a value is wanted in.
var ToViews = passes.Rewrite("transposes-to-views", "Replace transposes that move only axes of size 1 by views.",
	passes.Rule{Name: "transpose-to-view", Match: "Transpose(x)", Rewrite: toView})

func toView(m *passes.Match) (*graph.Value, error) {
	x, y := m.Value("x"), m.Root.Output(0)
	p := permutationOf(m.Root)
	if p == nil || !p.free(x.Type()) {
		return nil, nil
	}
	if p.identity() {
		return x, nil
	}
	if shape, ok := m.Proven(y).Shape(); ok && shape.Len() > 0 {
		return m.Op("Reshape", x, m.Ints(shape...)), nil
	}
	return m.Op("Unsqueeze", m.Op("Squeeze", x, m.Ints(unitAxes(x.Type())...)), m.Ints(unitAxes(y.Type())...)), nil
}

func unitAxes(t graph.Type) []int {
	var axes []int
	for axis, d := range t.Dims {
		if d == graph.Fixed(1) {
			axes = append(axes, axis)
		}
	}
	return axes
}
