package lower

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// RecognizeRows undoes the expansions by which QuantizeRows and DequantizeRows are written to a file.
var RecognizeRows = passes.Rewrite("recognize-rows", "Recognize quantization with a range for each row.",
	quantizeRows("quantize-rows", quant.Signed, "Div(peaks:ReduceMax(Abs(x), #axes), 127)"),
	quantizeRows("quantize-unsigned-rows", quant.Unsigned, "Div(peaks:ReduceMax(Abs(x), #axes), 255)"),
	quantizeRows("quantize-skewed-rows", quant.Skewed,
		"Max(Div(peaks:ReduceMax(x, #axes), 191), Div(troughs:ReduceMin(x, #others), -64))"),
	passes.Rule{
		Name:  "dequantize-rows",
		Match: "Mul(&" + dq + "(q:" + quant.QuantizeRowsOp + "(...), 1, #zero), scales)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			rows, ok := quant.Read(m.Producer("q"))
			if !ok || m.Value("scales") != rows.Scale || !rows.ZeroPoint.Const().Equal(m.Data("zero")) {
				return nil, passes.Decline("the rows were quantized with another scale or zero point")
			}
			return rows.Real(m.Builder), nil
		},
	},
)

// quantizeRows returns the rule for rows of a sign, whose steps have the given pattern.
func quantizeRows(name string, sign quant.Sign, step string) passes.Rule {
	return passes.Rule{
		Name:  name,
		Match: fmt.Sprintf("%s(Div(x, scales:&Max(%s, 7.888609052210118e-31)), 1, %d)", q, step, sign.ZeroPoint()),
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if sign == quant.Skewed && (!m.Data("others").Equal(m.Data("axes")) || m.Producer("troughs").Int("keepdims") == 0) {
				return nil, passes.Decline("the two ends are not those of the same rows")
			}
			axis, ok := trailingAxes(m.Data("axes").Ints(), m.Value("x").Type().Rank())
			unsigned := quant.ConvertsPerTensor(m.Root) && m.Root.Output(0).Type().DType == tensor.Uint8
			if !ok || !unsigned || m.Producer("peaks").Int("keepdims") == 0 {
				return nil, passes.Decline("the codes are not uint8, with a scale for each run of the last axes")
			}
			b := graph.Before(m.Producer("scales")) // they may be read before the codes are
			rows := sign.PerRowFrom(axis).Quantize(b, m.Value("x"))
			m.Replace(m.Value("scales"), rows.Scale)
			return rows.Codes, b.Err()
		},
	}
}

// trailingAxes returns the first of axes, if they are all those from it on. The rank is -1 if it is unknown.
func trailingAxes(axes []int, rank int) (first int, ok bool) {
	for i, axis := range axes {
		if axis >= 0 && rank >= 0 {
			axes[i] -= rank
		}
	}
	slices.Sort(axes)
	return -len(axes), len(axes) > 0 && axes[0] == -len(axes) && axes[len(axes)-1] == -1
}
