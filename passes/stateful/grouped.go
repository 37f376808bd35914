package stateful

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/lengths"
	"github.com/qcompile/qcompile/tensor"
)

// plainGroupQuery rewrites ONNX Runtime's GroupQueryAttention to the standard RotaryEmbedding and Attention. In
// general it has to place each sequence's tokens by itself; with no padding, they simply follow the past.
var plainGroupQuery = onDecoder("plain-group-query", "Spell GroupQueryAttention with standard operators.",
	func(ctx context.Context, g *graph.Graph, env *passes.Env, ports *decoding.Ports) error {
		known := lengths.Analyze(ctx, g, ports)
		return passes.Rewrite("", "", passes.Rule{
			Name: "plain-group-query",
			Match: "com.microsoft.GroupQueryAttention(" +
				"q, k?, v?, past_keys, past_values, last, total, cos?, sin?, positions?)",
			Rewrite: func(m *passes.Match) (*graph.Value, error) {
				if err := checkGroupQuery(m, known); err != nil {
					return nil, err
				}
				return plainAttention(m), nil
			},
		}).Run(ctx, g, env)
	})

func checkGroupQuery(m *passes.Match, known *lengths.Analysis) error {
	has := func(name string, axis int, size lengths.Affine) bool {
		shape, _ := known.Shape(m.Value(name))
		return axis < len(shape) && shape[axis] == size
	}
	equals := func(name string, want lengths.Affine) bool {
		got, ok := known.Integers(m.Value(name))
		return ok && got == want
	}
	positions := lengths.Past
	positions.Index[0] = 1
	n := m.Root
	switch {
	case n.Int("causal") == 0 || n.Int("smooth_softmax") == 1 || n.Int("local_window_size") == 0:
		return passes.Decline("it is not plain causal attention")
	case !has("q", 1, known.Tokens) ||
		!has("past_keys", decoding.LengthAxis, lengths.Past) || !has("past_values", decoding.LengthAxis, lengths.Past) ||
		!equals("total", known.Total) || !equals("last", known.Total.Plus(lengths.Number(1), -1)) ||
		m.Value("positions") != nil && !equals("positions", positions):
		return passes.Decline("its tokens may not come right after the past")
	}
	return nil
}

func plainAttention(m *passes.Match) *graph.Value {
	n := m.Root
	heads, shared := n.Int("num_heads"), n.Int("kv_num_heads")
	qkv := []*graph.Value{m.Value("q"), m.Value("k"), m.Value("v")}
	if qkv[1] == nil {
		width, _ := qkv[0].Type().Dim(2).Size()
		size := width / (heads + 2*shared)
		sizes := m.Ints(heads*size, shared*size, shared*size)
		qkv = slices.Clone(m.With(graph.Attrs{"axis": 2}).Node("Split", 3, qkv[0], sizes).Outputs())
	}
	if n.Int("do_rotary") != 0 {
		qkv[0], qkv[1] = rotate(m, qkv[0], heads), rotate(m, qkv[1], shared)
	}
	attrs := graph.Attrs{"q_num_heads": heads, "kv_num_heads": shared, "is_causal": 1, "softcap": n.Float("softcap")}
	if scale := n.Float("scale"); scale != 0 {
		attrs["scale"] = scale
	}
	if window := n.Int("local_window_size"); window > 0 {
		attrs["left_window_size"] = window - 1
	}
	inputs := append(qkv, nil, m.Value("past_keys"), m.Value("past_values"))
	plain := m.With(attrs).Node("Attention", len(n.Outputs()), inputs...)
	for i, present := range n.Outputs()[1:] {
		m.Replace(present, plain.Output(1+i))
	}
	return plain.Output(0)
}

// rotate turns each of x's heads by its token's position after the past.
func rotate(m *passes.Match, x *graph.Value, heads int) *graph.Value {
	scalar := func(v int) *graph.Value { return m.Const(tensor.Scalar(int64(v))) }
	size := func(v *graph.Value, axis int) *graph.Value { return m.Op("Gather", m.Op("Shape", v), scalar(axis)) }
	counted := m.Op("Unsqueeze", m.Op("Range", scalar(0), size(x, 1), scalar(1)), m.Ints(0))
	positions := m.Op("Add", counted, size(m.Value("past_keys"), decoding.LengthAxis))
	pairs, _ := m.Value("cos").Type().Dim(1).Size()
	return m.With(graph.Attrs{
		"num_heads": heads, "interleaved": m.Root.Int("rotary_interleaved"), "rotary_embedding_dim": 2 * pairs,
	}).Op("RotaryEmbedding", x, m.Value("cos"), m.Value("sin"), positions)
}
