package encoder

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
)

// KeepFirstTokens moves the choice of each sequence's first token up through the nodes that only it reads:
//
//	f(x)[:, 0]                  to  f(x[:, :1])[:, 0]
//	Attention(q, k, v)[:, 0]    to  Attention(q[:, :1], k, v)[:, 0]
//
// Of a classifier's last layer, that leaves the keys and the values.
var KeepFirstTokens = passes.Pass{
	Name: "keep-first-tokens",
	Doc:  "Compute only the first token of each sequence where no other is read.",
	Run: func(_ context.Context, g *graph.Graph, env *passes.Env) error {
		narrowed := map[*graph.Node][]int{}
		wantsFirst := func(u graph.Use) bool { return readsFirstToken(u) || slices.Contains(narrowed[u.Node], u.Index) }
		nodes := slices.Collect(g.Nodes())
		for _, n := range slices.Backward(nodes) {
			inputs := tokenInputs(n)
			if n.Is(dialect.Attention) {
				inputs = []int{dialect.AttentionQ}
			}
			if inputs != nil && allUses(n, wantsFirst) && env.Allow("keep-first-tokens", n) {
				narrowed[n] = inputs
			}
		}
		for _, n := range nodes {
			b := graph.Before(n)
			for _, i := range narrowed[n] {
				if v := n.Input(i); narrowed[v.Producer()] == nil {
					n.SetInput(i, selecting(b, v, func(v *graph.Value) *graph.Value { return firstAlong(b, v, 1) }))
				}
			}
			for _, i := range []int{dialect.AttentionMask, dialect.AttentionKeep} {
				if n.Is(dialect.Attention) && narrowed[n] != nil && n.Input(i) != nil {
					n.SetInput(i, firstAlong(b, n.Input(i), 2))
				}
			}
			if err := b.Err(); err != nil {
				return err
			}
		}
		return nil
	},
}

func allUses(n *graph.Node, holds func(graph.Use) bool) bool {
	return !slices.ContainsFunc(n.Outputs(), func(v *graph.Value) bool {
		return slices.ContainsFunc(v.Uses(), func(u graph.Use) bool { return !holds(u) })
	})
}

// firstAlong returns the first index of an axis of v, and keeps the axis.
func firstAlong(b graph.Builder, v *graph.Value, axis int) *graph.Value {
	if v.Type().Dim(axis) == graph.Fixed(1) {
		return v
	}
	return b.With(graph.Attrs{"axis": axis}).Op("Gather", v, b.Ints(0))
}
