package lower

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

func TestExtremeConstantsKeepTheResult(t *testing.T) {
	const (
		linear  = "d = DQ(x, gridA); p = qcompile.Linear(d, w, float32[4] {...}); "
		rounded = "q = Q(a, gridB); y = DQ(q, gridB)"
		mixed   = "w = DQ(int8[8,4] {...}, float32[4] {0.004, -0.002, 0, -0.001}); "
	)
	for name, nodes := range map[string]string{
		"infinite factor":     "MATRIX; " + linear + "a = Div(1, 0); b = Mul(p, a); y = Clip(b, -1, 1)",
		"negative factor":     "MATRIX; " + linear + "b = Mul(p, -2); a = Relu(b); " + rounded,
		"negative scales":     mixed + linear + "a = Relu(p); " + rounded,
		"negative scaling":    "d = DQ(x, gridA); e = Softmax(d); a = Mul(e, float32[8] {...}); " + rounded,
		"bounds out of order": "MATRIX; " + linear + "b = Clip(p, 1, -1); a = Add(b, p); " + rounded,
		"slope of zero":       "MATRIX; " + linear + "y = LeakyRelu(p) {alpha: 0}",
		"scales that overflow together": "w = DQ(int8[8,1] {0, 0, 0, 0, 0, 0, 0, 0}, 1e30); d = DQ(x, 1e30); " +
			"p = qcompile.Linear(d, w); e = DQ(x, gridA); y = Add(p, e)",
		"only subnormal weights": "d = DQ(x, 1e35); " +
			"y = qcompile.Linear(d, float32[8,1] {1e-38, 1e-38, 1e-38, 0, 0, 0, 0, 0})",
	} {
		t.Run(name, func(t *testing.T) {
			text := testCase{inputs: "ROWS", nodes: nodes}.text()
			passtest.Run(t, passtest.Case{Graph: text, MinSQNR: oneStep}, Pipeline()...)
		})
	}
}

func TestLongProductOfActivationsDoesNotOverflow(t *testing.T) {
	const depth = 70000
	codes := tensor.Of(slices.Repeat([]uint8{255, 254}, depth))
	c := testCase{inputs: "a: uint8[2,k], b: uint8[k,2]", nodes: "l = DQ(a, gridC); r = DQ(b, gridC); y = MatMul(l, r)"}
	passtest.Run(t, passtest.Case{
		Graph: c.text(), MinSQNR: 10, // the four sums vary little, and float32 rounds so long a sum
		Inputs: map[string]*tensor.Tensor{"a": codes.Reshape(2, depth), "b": codes.Reshape(depth, 2)},
	}, Pipeline()...)
}
