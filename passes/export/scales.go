package export

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// halveScales rewrites the scales of weights in blocks, if float16 holds them exactly:
//
//	scales  to  Cast(float16 scales)
//
// In float32 they would be a fifth of a 4-bit file. Runtimes fold the Cast when they open it, as canonicalizing does.
var halveScales = passes.Pass{
	Name: "halve-scales", Doc: "Store the scales of blocks in float16.",
	Run: func(_ context.Context, g *graph.Graph, _ *passes.Env) error {
		nodes := slices.Collect(g.Nodes())
		for _, n := range slices.Collect(g.Walk()) {
			w, ok := quant.Stored(n.Output(0))
			if !ok || w.Granularity != quant.PerBlock {
				continue
			}
			halves := w.Scale.Const().Cast(tensor.Float16)
			if !halves.Cast(tensor.Float32).Equal(w.Scale.Const()) {
				continue
			}
			name := w.Scale.Name()
			b := graph.Before(nodes[0]).Named(name + "_cast").With(graph.Attrs{"to": int(tensor.Float32)})
			scales := b.Op("Cast", graph.Constant(name, halves))
			if err := b.Err(); err != nil {
				return err
			}
			w.Scale.ReplaceWith(scales)
		}
		return nil
	},
}
