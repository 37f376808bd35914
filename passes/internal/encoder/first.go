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
	Run:  keepTokens("keep-first-tokens", firstToken),
}

// KeepLastTokens does the same for each sequence's last token, as far as the last attention. That is where a decoder's
// choice of the next token comes from.
var KeepLastTokens = passes.Pass{
	Name: "keep-last-tokens",
	Doc:  "Compute only the last token of each sequence where no other is read.",
	Run:  keepTokens("keep-last-tokens", lastToken),
}

// The indices of the tokens that can be kept alone.
const firstToken, lastToken = 0, -1

func keepTokens(rule string, token int) func(context.Context, *graph.Graph, *passes.Env) error {
	return func(_ context.Context, g *graph.Graph, env *passes.Env) error {
		narrowed := map[*graph.Node][]int{}
		wantsOne := func(u graph.Use) bool { return readsToken(u, token) || slices.Contains(narrowed[u.Node], u.Index) }
		nodes := slices.Collect(g.Nodes())
		for _, n := range slices.Backward(nodes) {
			inputs := tokenInputs(n)
			if n.Is(dialect.Attention) && token == firstToken {
				inputs = []int{dialect.AttentionQ}
			}
			if inputs != nil && allUses(n, wantsOne) && env.Allow(rule, n) {
				narrowed[n] = inputs
			}
		}
		for _, n := range nodes {
			b := graph.Before(n)
			for _, i := range narrowed[n] {
				if v := n.Input(i); narrowed[v.Producer()] == nil {
					n.SetInput(i, selecting(b, v, func(v *graph.Value) *graph.Value { return oneAlong(b, v, 1, token) }))
				}
			}
			for _, i := range []int{dialect.AttentionMask, dialect.AttentionKeep} {
				if n.Is(dialect.Attention) && narrowed[n] != nil && n.Input(i) != nil {
					n.SetInput(i, oneAlong(b, n.Input(i), 2, token))
				}
			}
			if err := b.Err(); err != nil {
				return err
			}
		}
		return nil
	}
}

func allUses(n *graph.Node, holds func(graph.Use) bool) bool {
	return !slices.ContainsFunc(n.Outputs(), func(v *graph.Value) bool {
		return slices.ContainsFunc(v.Uses(), func(u graph.Use) bool { return !holds(u) })
	})
}

// oneAlong returns one index of an axis of v, and keeps the axis.
func oneAlong(b graph.Builder, v *graph.Value, axis, index int) *graph.Value {
	if v.Type().Dim(axis) == graph.Fixed(1) {
		return v
	}
	return b.With(graph.Attrs{"axis": axis}).Op("Gather", v, b.Ints(index))
}
