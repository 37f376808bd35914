// Package simplify removes nodes that do nothing, and gives one spelling to what exporters spell in several ways.
package simplify

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// Identities removes nodes whose result is one of their inputs.
var Identities = passes.Rewrite("remove-identities", "Remove nodes that return their input.",
	identity("no-op", "*(x, ...)", func(m *passes.Match) bool {
		noOp := m.Root.Op().NoOp
		return noOp != nil && noOp(m.Root)
	}),
	neutralOperand,
	identity("same-shape", "*(x, ...)", func(m *passes.Match) bool {
		return (m.Root.Op().View || m.Root.Moves() == graph.Repeats) && keepsShape(m)
	}),
	viewOfView,
)

// identity returns the rule that replaces a match by x, if the condition holds.
func identity(name, pattern string, holds func(*passes.Match) bool) passes.Rule {
	return passes.Rule{Name: name, Match: pattern, Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if holds(m) {
			return m.Value("x"), nil
		}
		return nil, nil
	}}
}

var neutralOperand = passes.Rule{
	Name:  "neutral-operand",
	Match: "(Add|Sub(x, c:0) | Mul|Div|Pow(x, c:1))",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x := m.Value("x")
		if m.Data("c").Rank() > max(0, x.Type().Rank()) {
			return nil, passes.Decline("the constant %v may add axes to %v", m.Data("c"), x.Type())
		}
		return x, nil
	},
}

// keepsShape reports whether the root's result provably has the shape of x.
func keepsShape(m *passes.Match) bool {
	from, fromFixed := m.Proven(m.Value("x")).Shape()
	to, toFixed := m.Proven(m.Root.Output(0)).Shape()
	return fromFixed && toFixed && slices.Equal(from, to)
}

var viewOfView = passes.Rule{
	Name:  "view-of-view",
	Match: "*(inner:&*(x, ...), ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if !m.Root.Op().View || !m.Producer("inner").Op().View {
			return nil, nil
		}
		shape, fixed := m.Proven(m.Root.Output(0)).Shape()
		if !fixed || shape.Len() == 0 {
			return nil, passes.Decline("no Reshape is known to give %v", m.Root.Output(0).Type())
		}
		return m.Op("Reshape", m.Value("x"), m.Ints(shape...)), nil
	},
}
