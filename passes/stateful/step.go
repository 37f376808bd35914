package stateful

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/lengths"
	"github.com/qcompile/qcompile/tensor"
)

// The passes here are for the step of an encoder-decoder. They let its attention be recognized, though it counts its
// positions from the length of the past and finds its heads by a size of -1.

// onStep returns a pass that leaves any other decoder alone.
func onStep(
	name, doc string, run func(context.Context, *graph.Graph, *passes.Env, *lengths.Analysis) error,
) passes.Pass {
	return onDecoder(name, doc, func(ctx context.Context, g *graph.Graph, env *passes.Env, ports *decoding.Ports) error {
		if !ports.Takes(decoding.NewStates) {
			return nil
		}
		return run(ctx, g, env, lengths.Analyze(ctx, g, ports))
	})
}

// stepRule is like onStep for a pass of one rule.
func stepRule(name, doc, match string, rewrite func(*passes.Match, *lengths.Analysis) *graph.Value) passes.Pass {
	return onStep(name, doc, func(ctx context.Context, g *graph.Graph, env *passes.Env, known *lengths.Analysis) error {
		return passes.Rewrite(name, doc, passes.Rule{
			Name: name, Match: match,
			Rewrite: func(m *passes.Match) (*graph.Value, error) { return rewrite(m, known), nil },
		}).Run(ctx, g, env)
	})
}

// oneToken is for a step that was traced with one token, and so may have no mask, and for one with a position bias,
// which is a table for one query. Any other reads a whole prompt in one run.
var oneToken = onStep("one-token", "Fix a step at one token, unless its scores get just a causal mask.",
	func(_ context.Context, g *graph.Graph, _ *passes.Env, known *lengths.Analysis) error {
		causal := func(v *graph.Value) bool { return known.Causal(v, dialect.AbsorbingMask) }
		for n := range g.Nodes() {
			sum := n.Input(0).Producer()
			if n.Is("Softmax") && sum.Is("Add") && slices.ContainsFunc(sum.Inputs(), causal) {
				return nil
			}
		}
		setTokens(g, graph.Fixed(1))
		return nil
	})

// gatherPositions rewrites
//
//	table[past : past+tokens]  to  Gather(table, Range(0, tokens, 1) + past)
//
// Past the table's end, where the slice would be short and tokens lost, the run then fails.
var gatherPositions = stepRule("gather-positions", "Look up the rows that are sliced from a table of positions.",
	"Slice(table, start, end, axis, step?)",
	func(m *passes.Match, known *lengths.Analysis) *graph.Value {
		start, _ := known.Elems(m.Value("start"))
		end, _ := known.Elems(m.Value("end"))
		axis, _ := m.Value("axis").Operand().Ints()
		step, _ := m.Value("step").Operand().Ints()
		_, fixed := m.Value("table").Type().Shape()
		if !fixed || len(start) != 1 || len(axis) != 1 || m.Value("start").Type().DType != tensor.Int64 ||
			m.Value("step") != nil && !slices.Equal(step, []int{1}) {
			return nil
		}
		if offset := start[0].Plus(lengths.Past, -1); !offset.IsConstant() || offset.Constant < 0 ||
			!slices.Equal(end, []lengths.Affine{start[0].Plus(known.Tokens, 1)}) {
			return nil
		}
		return m.With(graph.Attrs{"axis": axis[0]}).Op("Gather", m.Value("table"), countFrom(m, m.Value("start")))
	})

// countFromZero gives the positions of the new tokens a length that shape rules know. It rewrites
//
//	Range(past, past+tokens, 1)  to  Range(0, tokens, 1) + past
var countFromZero = stepRule("count-from-zero", "Number the new tokens from 0, and add the past.", "Range(start, _, 1)",
	func(m *passes.Match, known *lengths.Analysis) *graph.Value {
		start := m.Value("start")
		shape, _ := known.Shape(m.Root.Output(0))
		if start.Const() != nil || start.Type().DType != tensor.Int64 || start.Type().Rank() > 1 ||
			!slices.Equal(shape, []lengths.Affine{known.Tokens}) {
			return nil
		}
		return countFrom(m, start)
	})

// countFrom builds the position of each new token, given that of the first.
func countFrom(m *passes.Match, start *graph.Value) *graph.Value {
	zero, one := m.Const(tensor.Scalar[int64](0)), m.Const(tensor.Scalar[int64](1))
	tokens := m.Op("Gather", m.Op("Shape", decoding.Input(m.Graph(), decoding.IDs)), one)
	return m.Op("Add", m.Op("Range", zero, tokens, one), start)
}

// undoReshapes removes the detour by which older models return their attention weights too.
var undoReshapes = stepRule("undo-reshapes", "Remove each reshape that a second one undoes.",
	"Reshape(Reshape(x, _), _)",
	func(m *passes.Match, known *lengths.Analysis) *graph.Value {
		from, ok := known.Shape(m.Value("x"))
		if to, _ := known.Shape(m.Root.Output(0)); !ok || len(to) == 0 || !slices.Equal(from, to) {
			return nil
		}
		return m.Value("x")
	})

// headsFromBatch rewrites attention that has its heads along the batch, as older models do, to have them in its rows.
var headsFromBatch = passes.Rewrite("heads-from-batch", "Give attention the heads that it has as a batch.", passes.Rule{
	Name:  "heads-from-batch",
	Match: dialect.Attention + "(q, k, v, mask?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		batch := m.Value("q").Type().Dim(0)
		heads, _ := batch.Size()
		if heads <= 1 || m.Root.Int("heads") != 1 ||
			m.Value("k").Type().Dim(0) != batch || m.Value("v").Type().Dim(0) != batch {
			return nil, nil
		}
		rows := func(name string) *graph.Value {
			return dialect.JoinHeads(m.Builder, m.Transpose(m.Op("Unsqueeze", m.Value(name), m.Ints(0)), 0, 2, 1, 3))
		}
		attrs, mask := m.Root.Attrs(), m.Value("mask")
		attrs["heads"] = heads
		if mask != nil {
			mask = m.Transpose(mask, 1, 0, 2, 3)
		}
		y := m.With(attrs).Op(dialect.Attention, rows("q"), rows("k"), rows("v"), mask)
		return m.Op("Squeeze", dialect.SplitHeads(m.Builder, y, heads), m.Ints(0)), nil
	},
})
