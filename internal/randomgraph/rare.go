package randomgraph

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// warp resamples an image at places of which some are outside it.
func warp(m *maker, x *graph.Value) *graph.Value {
	if x.Type().Rank() != 4 {
		return nil
	}
	grid := m.uniform(-1.2, 1.2, 1, m.between(1, 8), m.between(1, 8), 2)
	batch := m.Op("Slice", m.Op("Shape", x), m.Ints(0), m.Ints(1))
	shape := m.With(graph.Attrs{"axis": 0}).Op("Concat", batch, m.Ints(grid.Shape()[1:]...))
	return m.With(graph.Attrs{
		"mode": pick(m, "linear", "nearest"), "padding_mode": pick(m, "zeros", "border", "reflection"),
		"align_corners": m.IntN(2),
	}).Op("GridSample", x, m.Op("Expand", m.Const(grid), shape))
}

// rotate turns pairs of features, as a rotary embedding does, with tables that keep their size near 1.
func rotate(m *maker, x *graph.Value) *graph.Value {
	shape := sizes(x)
	if len(shape) != 4 || shape[3] < 2 {
		return nil
	}
	pairs := m.between(1, shape[3]/2)
	table := func() *graph.Value { return m.Const(m.uniform(-0.7, 0.7, 1, shape[2], pairs)) }
	attrs := graph.Attrs{"interleaved": m.IntN(2), "rotary_embedding_dim": 2 * pairs}
	return m.With(attrs).Op("RotaryEmbedding", x, table(), table())
}

func gatedUnit(m *maker, x *graph.Value) *graph.Value {
	return m.Op("SwiGLU", m.link(m.Op("Tanh", x)), x)
}

func normPool(m *maker, x *graph.Value) *graph.Value {
	image := sizes(x)[min(2, x.Type().Rank()):]
	if len(image) == 0 || len(image) > 2 || slices.Min(image) < 2 {
		return nil
	}
	return m.With(graph.Attrs{"kernel_shape": slices.Repeat([]int{2}, len(image))}).Op("LpPool", x)
}
