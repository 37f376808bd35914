package encoder_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/passtest"
)

// Each of these gives scores that an additive mask alone, or a guess at how large scores are, would get wrong.
func TestMasksAreFusedExactly(t *testing.T) {
	const causal = "bool[5,5] {1,0,0,0,0, 1,1,0,0,0, 1,1,1,0,0, 1,1,1,1,0, 1,1,1,1,1}"
	const padding = "n = Sub(1, ones); pad = Mul(n, -1e4); "
	for name, body := range map[string]string{
		"a causal fill, then padding": padding + "a = Where(" + causal + ", raw, -1e4); scores = Add(a, pad)",
		"padding, then a causal fill": padding + "a = Add(raw, pad); scores = Where(" + causal + ", a, -1e4)",
		"a fill that is then scaled": "a = Where(" + causal + ", raw, -3e38); b = Mul(a, 0.125); " +
			"pad = Where(real, 0, -1e38); scores = Add(b, pad)",
		"scores that outweigh the mask": padding + "a = Mul(raw, 65536); scores = Add(a, pad)",
		"scores below the fill":         "a = Mul(raw, 65536); scores = Where(real, a, -1e4)",
	} {
		t.Run(name, func(t *testing.T) {
			in := inputs{"q": noise(1, 5, 5, 8), "k": noise(2, 5, 5, 8), "v": noise(3, 5, 5, 8), "mask": awkward}
			c := passtest.Case{Graph: text(operands, heads+body+mixed), Inputs: in, MinSQNR: 60}
			if g := passtest.Run(t, c, canonical.Pipeline()...); len(nodesOf(g, dialect.Attention)) != 1 {
				t.Errorf("it was not fused:\n%v", g)
			}
		})
	}
}

func TestMasksBroadcastSizesThatAreOneOnlyInARun(t *testing.T) {
	const model = `graph(q: float32[b,i,4], k: float32[b,j,4], v: float32[b,n,4], mask: float32[c,m,n]) {
		kt = Transpose(k) {perm: [0, 2, 1]}  raw = MatMul(q, kt)  scores = Add(raw, mask)
		p = Softmax(scores)  y = MatMul(p, v)  return y }`
	for _, s := range [][3]int{{2, 1, 5}, {2, 3, 1}, {1, 1, 1}} {
		in := inputs{
			"q": noise(1, s[0], s[1], 4), "k": noise(2, s[0], s[2], 4), "v": noise(3, s[0], 5, 4), "mask": noise(4, 2, 3, 5),
		}
		g := passtest.Run(t, passtest.Case{Graph: model, Inputs: in}, canonical.Pipeline()...)
		if len(nodesOf(g, dialect.Attention)) != 1 {
			t.Errorf("it was not fused:\n%v", g)
		}
	}
}
