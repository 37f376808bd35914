package encoder_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/internal/encoder"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

var recognition = passes.Pipeline{
	encoder.RecognizeNorms, encoder.RecognizeGelu, encoder.RecognizeAttention, fold.Common, fold.Constants,
	encoder.DropIdleMasks,
}

// text returns a graph that returns y, from statements between semicolons.
func text(inputs, statements string) string {
	return "graph(" + inputs + ") {\n" + strings.ReplaceAll(statements, ";", "\n") + "\nreturn y\n}"
}

func nodesOf(g *graph.Graph, ops ...string) []*graph.Node {
	return slices.DeleteFunc(slices.Collect(g.Nodes()), func(n *graph.Node) bool { return !n.Is(ops...) })
}

func TestNormsAndGelu(t *testing.T) {
	passtest.RunFile(t, "testdata/norms_and_gelu.txt", passtest.Case{HideFloats: true}, recognition...)
}

const (
	operands = "q: float32[b,s,8], k: float32[b,s,8], v: float32[b,s,8], mask: int64[b,s]"
	heads    = `q4 = Reshape(q, [0, 0, 2, 4]); qh = Transpose(q4) {perm: [0, 2, 1, 3]}
		k4 = Reshape(k, [0, 0, 2, 4]); kh = Transpose(k4) {perm: [0, 2, 1, 3]}; kt = Transpose(kh) {perm: [0, 1, 3, 2]}
		v4 = Reshape(v, [0, 0, 2, 4]); vh = Transpose(v4) {perm: [0, 2, 1, 3]}
		keys = Unsqueeze(mask, [1, 2]); real = Cast(keys) {to: 9}; ones = Cast(keys) {to: 1}; raw = MatMul(qh, kt);`
	joined = "; t = Transpose(o) {perm: [0, 2, 1, 3]}; y = Reshape(t, [0, 0, 8])"
	mixed  = "; p = Softmax(scores); o = MatMul(p, vh)" + joined
)

// awkward has a full row, padding on the right, padding on the left, holes, and a row with no tokens.
var awkward = tensor.Of([]int64{1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0}, 5, 5)

func noise(seed int, shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	for i := range t.Len() {
		tensor.Data[float32](t)[i] = float32((i*i*31+i*seed*17+seed)%101)/25 - 2
	}
	return t
}

func TestAttentionForms(t *testing.T) {
	for name, body := range map[string]string{
		"one less the mask": heads +
			"a = Div(raw, 2); n = Sub(1, ones); m = Mul(n, -3.4e38); scores = Add(m, a)" + mixed,
		"scaled apart and guarded": heads + `qs = Mul(qh, 0.7); ks = Mul(kt, 0.7); a = MatMul(qs, ks)
			m = Where(real, 0, -Inf); scores = Add(a, m); p = Softmax(scores)
			bad = IsNaN(p); w = Where(bad, 0, p); o = MatMul(w, vh)` + joined,
		"filled": heads +
			"pad = Not(real); size = Shape(raw); all = Expand(pad, size); scores = Where(all, -1e9, raw)" + mixed,
		"chosen": heads + "a = Where(real, raw, -3.4e38); scores = Mul(a, 0.5)" + mixed,
		"spread over the queries": heads + `s = Shape(mask) {start: 1}; size = Concat([1, 1], s, s) {axis: 0}
			all = Expand(ones, size); n = Sub(1, all); m = Mul(n, -3.4e38); scores = Add(raw, m)` + mixed,
		"one head": `kt = Transpose(k) {perm: [0, 2, 1]}; a = MatMul(q, kt); keys = Unsqueeze(mask, [1])
			real = Cast(keys) {to: 9}; m = Where(real, 0, -3.4e38); scores = Add(a, m)
			p = Softmax(scores); y = MatMul(p, v)`,
		"standard, rank 3": heads + "y = Attention(q, k, v, real) {q_num_heads: 2, kv_num_heads: 2}",
		"standard, rank 4": heads + "o = Attention(qh, kh, vh, real)" + joined,
	} {
		t.Run(name, func(t *testing.T) {
			in := inputs{"q": noise(1, 5, 5, 8), "k": noise(2, 5, 5, 8), "v": noise(3, 5, 5, 8), "mask": awkward}
			g := passtest.Run(t, passtest.Case{Graph: text(operands, body), Inputs: in}, canonical.Pipeline()...)
			n := g.Outputs()[0].Value.Producer()
			if !n.Is(dialect.Attention) || !slices.Equal(n.Inputs()[:3], g.Inputs()[:3]) ||
				n.Input(dialect.AttentionMask).Type().String() != "float32[b,1,1,s]" || len(nodesOf(g, "MatMul")) > 0 {
				t.Errorf("want attention straight from the inputs, with a mask of keys, in\n%v", g)
			}
		})
	}
}

func TestOtherAttention(t *testing.T) {
	for name, c := range map[string]struct {
		body, declined string
		fused          int
	}{
		"position bias and a mask": {fused: 1, body: heads +
			"a = Add(raw, float32[1,2,3,3] {...}); m = Where(real, 0, -3.4e38); scores = Add(a, m)" + mixed},
		"queries and keys filled": {fused: 1, body: heads + `queries = Transpose(real) {perm: [0, 1, 3, 2]}
			a = Where(queries, raw, -1e9); scores = Where(real, a, -1e9)` + mixed},
		"a fill after a mask": {fused: 1, body: heads + `queries = Transpose(real) {perm: [0, 1, 3, 2]}
			m = Where(real, 0, -Inf); a = Add(raw, m); scores = Where(queries, a, -1e9)` + mixed},
		"a bias by key that is a product too": {fused: 1, body: heads +
			"bias = MatMul(float32[1,2,1,4] {...}, kt); scores = Add(bias, raw)" + mixed},
		"one query for many masks": {fused: 1, body: heads +
			"a = MatMul(float32[1,2,1,4] {...}, kt); scores = Add(a, float32[5,3] {...})" + mixed},
		"heads interleaved": {fused: 1, body: strings.Replace(heads,
			"q4 = Reshape(q, [0, 0, 2, 4]); qh = Transpose(q4) {perm: [0, 2, 1, 3]}",
			"q4 = Reshape(q, [0, 0, 4, 2]); qh = Transpose(q4) {perm: [0, 3, 1, 2]}", 1) +
			"scores = Mul(raw, 2)" + mixed},
		"heads merged wrongly": {fused: 1, body: heads +
			"p = Softmax(raw); o = MatMul(p, vh); y = Reshape(o, [0, -1, 8])"},
		"causal, with shared heads": {fused: 1, body: `k2 = Slice(k, [0], [4], [2]); v2 = Slice(v, [0], [4], [2])
			y = Attention(q, k2, v2) {q_num_heads: 4, kv_num_heads: 2, is_causal: 1}`},
		"over the queries": {
			body: heads + "p = Softmax(raw) {axis: 2}; o = MatMul(p, vh)" + joined, declined: "not over the keys",
		},
		"capped":      {body: heads + "scores = Tanh(raw)" + mixed, declined: "not a scaled and masked product"},
		"a mild fill": {body: heads + "scores = Where(real, raw, -3)" + mixed, fused: 1},
		"weights dropped": {
			body:     heads + "p = Softmax(raw); w = Where(real, 0, p); o = MatMul(w, vh)" + joined,
			declined: "set to 0 after the softmax",
		},
		"scores wanted": {
			body:     heads + "p = Softmax(raw); o = MatMul(p, vh); r = MatMul(raw, vh); y = Add(o, r)",
			declined: "used elsewhere",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := passtest.Run(t, passtest.Case{Graph: text(operands, c.body), Declined: c.declined},
				canonical.Pipeline()...)
			if got := len(nodesOf(g, dialect.Attention)); got != c.fused {
				t.Errorf("%d attentions were fused, want %d, in\n%v", got, c.fused, g)
			}
		})
	}
}
