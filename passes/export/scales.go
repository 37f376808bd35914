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
		for _, n := range slices.Collect(g.Walk()) {
			w, ok := quant.Stored(n.Output(0))
			if !ok || w.Granularity != quant.PerBlock {
				continue
			}
			halves := w.Scale.Const().Cast(tensor.Float16)
			if !halves.Cast(tensor.Float32).Equal(w.Scale.Const()) {
				continue
			}
			if err := castFrom(graph.Constant(w.Scale.Name(), halves), w.Scale); err != nil {
				return err
			}
		}
		return nil
	},
}

// castFrom replaces scales with a Cast of halves. Each graph that reads them gets its own, since ONNX Runtime refuses a
// nested product whose scales come from outside.
func castFrom(halves, scales *graph.Value) error {
	casts := map[*graph.Graph]*graph.Value{}
	for _, u := range slices.Clone(scales.Uses()) {
		if casts[u.Graph] == nil {
			first := slices.Collect(u.Graph.Nodes())[0]
			b := graph.Before(first).Named(halves.Name() + "_cast").With(graph.Attrs{"to": int(tensor.Float32)})
			casts[u.Graph] = b.Op("Cast", halves)
			if err := b.Err(); err != nil {
				return err
			}
		}
		u.Set(casts[u.Graph])
	}
	return nil
}
