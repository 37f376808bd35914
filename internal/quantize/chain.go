package quantize

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/seq2seq"
	"github.com/qcompile/qcompile/passes"
)

// The network of an encoder-decoder is its [seq2seq.Chain]. The encoder's file is cut from the quantized chain. The
// decoder has several files, whose graphs differ, and each takes over the chain's decisions and rounded weights. So in
// the decoder nothing depends on a graph: there is no static range, and no balancing.

// manyRows reports whether s runs once on all the rows of a spectrogram. Such a layer is bound by arithmetic, so it
// takes weights in blocks only if the budget asks for them. A text has few rows, and the huge activations that blocks
// are for.
func (net *Network) manyRows(s *site) bool {
	return (s.stage == seq2seq.Encoding || s.stage == seq2seq.Projecting) &&
		decoding.Input(net.graph, decoding.Features) != nil
}

// looksUpPositions reports whether s is a table in a chain whose indices are computed, and so are no tokens. It is too
// small to be worth its noise, and a position bias in attention is fused only in float.
func (s *site) looksUpPositions() bool {
	if s.stage == 0 || s.Role != graph.Layer || !s.node.Is("Gather") {
		return false
	}
	n := s.node.Input(1).Producer()
	for n != nil && (n.Op().View || n.Is("Cast")) {
		n = n.Input(0).Producer()
	}
	return n != nil
}

// BuildDecoder takes over the canonical graph of one of the decoders of the builder's chain, and returns it quantized.
// Each layer gets the decision and the very bytes that [Builder.Build] gave the one with its weights. Any layers whose
// weights the chain lacks are quantized by themselves, and counted.
func (b *Builder) BuildDecoder(
	ctx context.Context, g *graph.Graph, c Choice, env passes.Env,
) (_ *graph.Graph, unmatched int, _ error) {
	planner := Planner{Survey(g, b.target), NewRanges(nil, b.observer, b.target)}
	own := &Builder{Planner: planner, profile: new(Profile), pool: b.pool, rounded: maps.Clone(b.rounded)}
	choice := own.Float()
	for i, s := range own.sites {
		match := slices.IndexFunc(b.sites, func(other *site) bool { return other.stage.InDecoder() && sameLayer(s, other) })
		switch {
		case match >= 0:
			choice[i] = c[match]
			own.takeRoundings(s, b.sites[match], b.rounded)
		case s.multiplies():
			choice[i] = own.cheapest(s, s.candidates)
			unmatched++
		}
	}
	g, err := own.Build(ctx, choice, env)
	return g, unmatched, err
}

// sameLayer reports whether two sites are layers of one kind, with equal weights.
func sameLayer(a, b *site) bool {
	return a.Role == graph.Layer && a.node.Op() == b.node.Op() &&
		slices.EqualFunc(a.matrices, b.matrices, func(m, n *matrix) bool {
			x, y := m.source.Const(), n.source.Const()
			return slices.Equal(m.ordered(), n.ordered()) && bytes.Equal(x.Bytes(), y.Bytes())
		})
}

// takeRoundings gives the matrices of s all the roundings that those of another builder's site have.
func (b *Builder) takeRoundings(s, from *site, roundings map[roundingKey]*rounded) {
	for key, r := range roundings {
		if i := slices.Index(from.matrices, key.matrix); i >= 0 {
			key.matrix = s.matrices[i]
			b.rounded[key] = r
		}
	}
}
