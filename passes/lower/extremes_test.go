package lower

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

func TestExtremeConstantsKeepTheResult(t *testing.T) {
	passtest.RunFile(t, "testdata/extremes.txt", passtest.Case{MinSQNR: oneStep}, Pipeline()...)
}

func TestLongProductOfActivationsDoesNotOverflow(t *testing.T) {
	const depth = 70000
	codes := tensor.Of(slices.Repeat([]uint8{255, 254}, depth))
	const text = `graph(a: uint8[2,k], b: uint8[k,2]) {
		l = DequantizeLinear(a, 0.03)
		r = DequantizeLinear(b, 0.03)
		y = MatMul(l, r)
		return y
	}`
	passtest.Run(t, passtest.Case{
		Graph: text, MinSQNR: 10, // the four sums vary little, and float32 rounds so long a sum
		Inputs: map[string]*tensor.Tensor{"a": codes.Reshape(2, depth), "b": codes.Reshape(depth, 2)},
	}, Pipeline()...)
}
