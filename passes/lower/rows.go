package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// RecognizeRows undoes the expansions by which QuantizeRows and DequantizeRows are written to a file.
var RecognizeRows = passes.Rewrite("recognize-rows", "Recognize quantization with a range for each row.",
	quantizeRows("quantize-rows", "127", "128", quant.PerRowFrom),
	quantizeRows("quantize-unsigned-rows", "255", "0", quant.UnsignedRowsFrom),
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

// quantizeRows returns the rule for a scheme that has so many steps above its zero point.
func quantizeRows(name, steps, zero string, scheme func(axis int) quant.Scheme) passes.Rule {
	return passes.Rule{
		Name: name,
		Match: q + "(Div(x, scales:&Max(Div(peaks:ReduceMax(Abs(x), #axes), " + steps + "), 7.888609052210118e-31))," +
			" 1, " + zero + ")",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			axis, ok := trailingAxes(m.Data("axes").Ints(), m.Value("x").Type().Rank())
			unsigned := quant.ConvertsPerTensor(m.Root) && m.Root.Output(0).Type().DType == tensor.Uint8
			if !ok || !unsigned || m.Producer("peaks").Int("keepdims") == 0 {
				return nil, passes.Decline("the codes are not uint8, with a scale for each run of the last axes")
			}
			b := graph.Before(m.Producer("scales")) // they may be read before the codes are
			rows := scheme(axis).Quantize(b, m.Value("x"))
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
