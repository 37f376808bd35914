package stateful

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/lengths"
)

// The passes here let attention be recognized in the step of a model that counts its positions from the length of the
// past, and finds its heads by a size of -1. Shape rules alone can't tell that Range(past, past+1) has one element.

// knowing returns a pass of one rule that may ask about lengths.
func knowing(
	name, doc, match string, rewrite func(*passes.Match, *lengths.Analysis) (*graph.Value, error),
) passes.Pass {
	return onDecoder(name, doc, func(ctx context.Context, g *graph.Graph, env *passes.Env, ports *decoding.Ports) error {
		known := lengths.Analyze(ctx, g, ports)
		return passes.Rewrite(name, doc, passes.Rule{
			Name: name, Match: match,
			Rewrite: func(m *passes.Match) (*graph.Value, error) { return rewrite(m, known) },
		}).Run(ctx, g, env)
	})
}

// gatherPositions rewrites
//
//	table[past : past+1]  to  Gather(table, [past])
//
// Past the table's end, where the slice would be empty and the token lost, the run then fails.
var gatherPositions = knowing("gather-positions", "Look up the one row that is sliced from a table of positions.",
	"Slice(table, start, end, axis, step?)",
	func(m *passes.Match, known *lengths.Analysis) (*graph.Value, error) {
		start, _ := known.Elems(m.Value("start"))
		end, _ := known.Elems(m.Value("end"))
		axis, _ := m.Value("axis").Operand().Ints()
		step, _ := m.Value("step").Operand().Ints()
		_, fixed := m.Value("table").Type().Shape()
		if !fixed || len(start) != 1 || len(axis) != 1 || m.Value("step") != nil && !slices.Equal(step, []int{1}) {
			return nil, nil
		}
		if offset := start[0].Plus(lengths.Past, -1); !offset.IsConstant() || offset.Constant < 0 ||
			!slices.Equal(end, []lengths.Affine{start[0].Plus(lengths.Number(1), 1)}) {
			return nil, nil
		}
		return m.With(graph.Attrs{"axis": axis[0]}).Op("Gather", m.Value("table"), m.Value("start")), nil
	})

// pinRanges rewrites
//
//	Range(past, past+1, 1)  to  Unsqueeze(past)
var pinRanges = knowing("pin-ranges", "Give a fixed shape to each range of one position.", "Range(start, _, _)",
	func(m *passes.Match, known *lengths.Analysis) (*graph.Value, error) {
		if shape, _ := known.Shape(m.Root.Output(0)); !slices.Equal(shape, []lengths.Affine{lengths.Number(1)}) {
			return nil, nil
		}
		return m.Op("Reshape", m.Value("start"), m.Ints(1)), nil
	})

// undoReshapes removes the detour by which older models return their attention weights too.
var undoReshapes = knowing("undo-reshapes", "Remove each reshape that a second one undoes.", "Reshape(Reshape(x, _), _)",
	func(m *passes.Match, known *lengths.Analysis) (*graph.Value, error) {
		from, ok := known.Shape(m.Value("x"))
		if to, _ := known.Shape(m.Root.Output(0)); !ok || len(to) == 0 || !slices.Equal(from, to) {
			return nil, nil
		}
		return m.Value("x"), nil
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
