// Package stateful has the pipeline that turns a decoder into the graph that generates text.
//
// Unlike the other pipelines it changes the graph's interface, and keeps the results only of the runs that generating
// makes: one sequence, with no padding, whose tokens are numbered from 0. Its result is ready to lower, not to write:
//
//	(input_ids, attention_mask, position_ids, past…) → (logits, present…)
//
// becomes, where every cache can be written in place,
//
//	(input_ids, position_ids, past_length) → (the logits of the last token)
//
// The decoder of an encoder-decoder, from [decoding.Join], also keeps its input of the encoder's new rows, and gains
// one for the number of earlier ones.
//
// The package is no stable API.
package stateful

import (
	"cmp"
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/tensor"
)

// Pipeline returns the passes, around those of a canonical pipeline.
func Pipeline(canonical passes.Pipeline) passes.Pipeline {
	return slices.Concat(
		passes.Pipeline{keepAllLogits, plainGroupQuery, oneToken, gatherPositions, countFromZero, undoReshapes},
		canonical,
		passes.Pipeline{headsFromBatch, lastLogits, cacheInPlace, oneSequence, fold.Common, fold.Constants},
	)
}

// onDecoder returns a pass that is given the graph's ports.
func onDecoder(
	name, doc string, run func(context.Context, *graph.Graph, *passes.Env, *decoding.Ports) error,
) passes.Pass {
	return passes.Pass{Name: name, Doc: doc, Run: func(ctx context.Context, g *graph.Graph, env *passes.Env) error {
		ports, err := decoding.FindPart(g.Inputs(), g.Outputs())
		if err != nil {
			return err
		}
		return run(ctx, g, env, ports)
	}}
}

var keepAllLogits = passes.Pass{
	Name: "keep-all-logits",
	Doc:  "Fix the input by which some exports choose how many tokens have logits.",
	Run: func(_ context.Context, g *graph.Graph, _ *passes.Env) error {
		if v := decoding.Input(g, decoding.LogitsToKeep); v != nil {
			zero := tensor.New(v.Type().DType, slices.Repeat([]int{1}, len(v.Type().Dims))...)
			v.ReplaceWith(graph.Constant(v.Name(), zero))
			g.RemoveInput(v)
		}
		return nil
	},
}

// lastLogits only asks for the last token. Lowering then moves that choice up through the layers before it.
var lastLogits = onDecoder("last-logits", "Return only the caches, and the logits of the last token.",
	func(_ context.Context, g *graph.Graph, _ *passes.Env, ports *decoding.Ports) error {
		b, logits := g.Append(), decoding.Output(g, decoding.Logits).Value
		if logits.Type().Rank() == 3 && logits.Type().Dim(1) != graph.Fixed(1) {
			logits = b.With(graph.Attrs{"axis": 1}).Op("Gather", logits, b.Ints(-1))
		}
		outputs := []graph.Output{{Name: decoding.Logits, Value: logits}}
		for _, c := range ports.Caches {
			outputs = append(outputs, decoding.Output(g, c.Present))
		}
		g.SetOutputs(outputs...)
		return b.Err()
	})

// oneSequence has types say what the rewrites before it took for granted.
var oneSequence = passes.Pass{
	Name: "one-sequence",
	Doc:  "Fix the batch at one sequence, once the caches are state.",
	Run: func(_ context.Context, g *graph.Graph, _ *passes.Env) error {
		ids := decoding.Input(g, decoding.IDs)
		if decoding.Input(g, decoding.PastLength) == nil || ids == nil {
			return nil
		}
		setTokens(g, cmp.Or(ids.Type().Dim(1), graph.Symbol("tokens")))
		return nil
	},
}

// setTokens has the types of g's inputs say that a run has so many tokens, of one sequence.
func setTokens(g *graph.Graph, tokens graph.Dim) {
	for _, name := range []string{decoding.IDs, decoding.Positions, decoding.CachePosition} {
		if v := decoding.Input(g, name); v != nil {
			dims := append(slices.Repeat(graph.Dims(1), v.Type().Rank()-1), tokens)
			v.ReplaceWith(g.AddInput(name, graph.Type{DType: v.Type().DType, Dims: dims}))
			g.RemoveInput(v)
		}
	}
}
