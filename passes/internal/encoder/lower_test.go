package encoder_test

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/encoder"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

var (
	removal = passes.Pipeline{encoder.CheckLengths, encoder.KeepFirstTokens, encoder.RemovePadding}
	fusion  = passes.Pipeline{encoder.MergeProjections, encoder.QuantizeEarly}
)

// layer is one layer of an encoder, from x and mask to h. The text of the number that hides a key goes before it.
const layer = `; keys = Unsqueeze(mask, [1, 2]); real = Cast(keys) {to: 9}; m = Where(real, 0, hide)
	q = qcompile.Linear(x, float32[8,8] {...}); k = qcompile.Linear(x, float32[8,8] {...})
	v = qcompile.Linear(x, float32[8,8] {...}); a = qcompile.Attention(q, k, v, m) {heads: 2, zero_empty: 1}
	r = Add(a, x); h = LayerNormalization(r, float32[8] {...});`

func TestLower(t *testing.T) {
	const weights = "u = Unsqueeze(mask, [2]); size = Shape(h); e = Expand(u, size); w = Cast(e) {to: 1};"
	for name, c := range map[string]struct {
		pooling, declined string
		rows              string // the type of the result of attention
	}{
		"first token":  {pooling: "y = Gather(h, [0]) {axis: 1}", rows: "float32[b,1,8]"},
		"first sliced": {pooling: "y = Slice(h, [0], [1], [1])", rows: "float32[b,1,8]"},
		"masked sum":   {pooling: weights + "p = Mul(h, w); y = ReduceSum(p, [1])", rows: "float32[1,?,8]"},
		"sum of padding": {
			pooling: weights + "n = Sub(1, w); p = Mul(n, h); y = ReduceSum(p, [1])", rows: "float32[1,?,8]",
		},
		"both": {
			pooling: weights + "p = Mul(h, w); s = ReduceSum(p, [1]); f = Gather(h, [0]) {axis: 1}; y = Add(s, f)",
			rows:    "float32[1,?,8]",
		},
		"plain mean":   {pooling: "y = ReduceMean(h, [1])", rows: "float32[b,s,8]", declined: "may read padded"},
		"second token": {pooling: "y = Gather(h, [1]) {axis: 1}", rows: "float32[b,s,8]", declined: "may read padded"},
		"every token":  {pooling: "y = Relu(h)", rows: "float32[b,s,8]", declined: "has the padded positions"},
		"weights from the result": {
			pooling: "f = Gather(h, [0]) {axis: 1}; w = ReduceSum(f, [2]); y = Mul(h, w)", rows: "float32[b,s,8]",
			declined: "depends on the encoder's own results",
		},
	} {
		for _, hide := range []string{"-Inf", "-3.4e38"} {
			t.Run(name+" "+hide, func(t *testing.T) {
				g := passtest.Run(t, passtest.Case{
					Graph:  text("x: float32[b,s,8], mask: int64[b,s]", "hide = float32[] {"+hide+"}"+layer+c.pooling),
					Inputs: map[string]*tensor.Tensor{"x": noise(1, 5, 5, 8), "mask": awkward}, Declined: c.declined,
				}, removal...)
				n := nodesOf(g, dialect.Attention, dialect.FusedAttention)[0]
				if n.Output(0).Type().String() != c.rows || n.Is(dialect.FusedAttention) != (c.declined == "") {
					t.Errorf("want attention to give %s, in\n%v", c.rows, g)
				}
			})
		}
	}
}

func TestOneSequenceForABatchKeepsItsPadding(t *testing.T) {
	for _, c := range []struct{ inputs, pooling, declined string }{
		{"x: float32[1,s,8], mask: int64[b,s]", "y = Gather(h, [0]) {axis: 1}", "one sequence may serve all"},
		{"x: float32[1,s,8], mask: int64[1,s], w: float32[b,s,1]", "y = Mul(h, w)", "may read padded"},
		{"x: float32[b,1,8], mask: int64[b,1], w: float32[b,s,1]", "y = Mul(h, w)", "may read padded"},
	} {
		passtest.Run(t, passtest.Case{
			Graph: text(c.inputs, "hide = float32[] {-3.4e38}"+layer+c.pooling), Declined: c.declined,
		}, encoder.RemovePadding)
	}
}

func TestATableAlongTheBatchDoesNotLimitTheLength(t *testing.T) {
	passtest.Run(t, passtest.Case{
		Graph: text("x: float32[b,s,4], z: float32[b]", `n = Size(z); r = Range(int64[] {0}, n, int64[] {1})
			g = Gather(float32[3,4] {...}, r); u = Unsqueeze(g, [1]); size = Shape(x); e = Expand(u, size)
			y = Add(x, e)`),
		Inputs: map[string]*tensor.Tensor{"x": noise(1, 3, 7, 4)}, Unchanged: true,
	}, removal...)
}

func TestFuse(t *testing.T) {
	passtest.RunFile(t, "testdata/fuse.txt", passtest.Case{}, fusion...)
}

func TestOnlyTheLastLayerIsNarrowed(t *testing.T) {
	g := passtest.Run(t, passtest.Case{Graph: text("x: float32[b,s,8]", `bias = float32[1,2,3,3] {...}
		a = qcompile.Attention(x, x, x, bias) {heads: 2}; c = qcompile.Attention(a, a, a, bias) {heads: 2}
		y = Gather(c, [0]) {axis: 1}`)}, removal...)
	var got []string
	for _, n := range nodesOf(g, dialect.Attention) {
		got = append(got, n.Output(0).Type().String())
	}
	if want := []string{"float32[b,s,8]", "float32[b,1,8]"}; !slices.Equal(got, want) {
		t.Errorf("attention gives %v, want %v", got, want)
	}
}
