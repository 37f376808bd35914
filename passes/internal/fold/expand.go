// Package fold has the passes that know no arithmetic identities: they evaluate, merge, expand and inline nodes.
package fold

import (
	"context"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// Expand leaves only operators that the runtime can evaluate.
var Expand = passes.Pass{
	Name: "expand",
	Doc:  "Replace composite operators by simpler ones.",
	Run: func(ctx context.Context, g *graph.Graph, env *passes.Env) error {
		unrefused := *env
		unrefused.Watch.Allow = nil // a composite operator can't run otherwise
		return passes.Rewrite("", "", expansion).Run(ctx, g, &unrefused)
	},
}

var expansion = passes.Rule{
	Name:  "expand",
	Match: "*(...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		op := m.Root.Op()
		if op.Expand == nil || op.Prepare != nil || op.View {
			return nil, nil
		}
		results, err := op.Expand(m.Builder, m.Root)
		if err == nil {
			replaceAll(m, results)
		}
		return nil, err
	},
}

// replaceAll replaces each used output of the root.
func replaceAll(m *passes.Match, results []*graph.Value) {
	for i, v := range m.Root.Outputs() {
		if len(v.Uses()) > 0 {
			m.Replace(v, results[i])
		}
	}
}
