// Package simplify removes nodes that do nothing, and gives one spelling to what exporters spell in several ways.
package simplify

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
)

// Identities removes nodes whose result is one of their inputs.
var Identities = passes.Rewrite("remove-identities", "Remove nodes that return their input.",
	identity("identity", "Identity|Concat(x)", func(*passes.Match) bool { return true }),
	identity("same-type", "Cast(x)", func(m *passes.Match) bool {
		return m.Value("x").Type().DType == m.Root.Output(0).Type().DType
	}),
	identity("neutral-operand", "(Add|Sub(x, c:0) | Mul|Div|Pow(x, c:1))", func(m *passes.Match) bool {
		return m.Data("c").Rank() <= max(0, m.Value("x").Type().Rank())
	}),
	identity("same-shape", "Reshape|Flatten|Squeeze|Expand|Tile(x, ...)", keepsShape),
	identity("whole-slice", "Slice(x, ...)", func(m *passes.Match) bool { return dialect.KeepsAll(m.Root) }),
	identity("no-padding", "Pad(x, #pads, ...)", func(m *passes.Match) bool { return all(m.Data("pads").Ints(), 0) }),
	identity("same-order", "Transpose(x)", func(m *passes.Match) bool {
		perm := m.Root.Ints("perm")
		return len(perm) > 0 && perm[0] == 0 && slices.IsSorted(perm)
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

func all(ints []int, want int) bool {
	return !slices.ContainsFunc(ints, func(v int) bool { return v != want })
}

// keepsShape reports whether the root's result provably has the shape of x.
func keepsShape(m *passes.Match) bool {
	from, fromFixed := m.Proven(m.Value("x")).Shape()
	to, toFixed := m.Proven(m.Root.Output(0)).Shape()
	return fromFixed && toFixed && slices.Equal(from, to)
}

var viewOfView = passes.Rule{
	Name:  "view-of-view",
	Match: "Reshape|Flatten|Squeeze|Unsqueeze(&Reshape|Flatten|Squeeze|Unsqueeze(x, ...), ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		shape, fixed := m.Proven(m.Root.Output(0)).Shape()
		if !fixed || shape.Len() == 0 {
			return nil, nil
		}
		return m.Op("Reshape", m.Value("x"), m.Ints(shape...)), nil
	},
}
