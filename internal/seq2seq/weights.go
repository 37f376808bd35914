package seq2seq

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// KeepingWeights returns a canonical pipeline that folds no factor into weights, except in the encoder of a chain.
// Whether a factor can be folded depends on the graph, so the files of one decoder would come to have unlike weights.
func KeepingWeights(canonical passes.Pipeline) passes.Pipeline {
	kept := slices.Clone(canonical)
	for i, pass := range canonical {
		if pass.Name != "fold-affine" {
			continue
		}
		kept[i].Run = func(ctx context.Context, g *graph.Graph, env *passes.Env) error {
			stages, own := Stages(g), *env
			own.Watch.Allow = func(rule string, root *graph.Node) bool {
				return (stages[root] == Encoding || !root.Is("Mul", "Div")) && env.Allow(rule, root)
			}
			return pass.Run(ctx, g, &own)
		}
	}
	return kept
}
