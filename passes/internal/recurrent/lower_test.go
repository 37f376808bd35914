package recurrent_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes/internal/recurrent"
	"github.com/qcompile/qcompile/passes/passtest"
)

// quantized is a bidirectional layer as the quantizer writes it, and the start of the next. The cases edit its text.
const quantized = `graph(x: float32[steps,batch,5], h0: float32[2,batch,2]) {
	xq = QuantizeLinear(x, 0.008, uint8[] {128})
	xd = DequantizeLinear(xq, 0.008, uint8[] {128})
	hq = QuantizeLinear(h0, 0.009, uint8[] {120})
	hd = DequantizeLinear(hq, 0.009, uint8[] {120})
	scales = float32[4] {0.001, 0.002, 0.004, 0.003}
	wd = DequantizeLinear(int8[4,5] {...}, scales) {axis: 0}
	w = Reshape(wd, [2, 2, 5])
	r = DequantizeLinear(int8[2,2,2] {...}, 0.002)
	y, h = RNN(xd, w, r, float32[2,4] {...}, _, hd) {direction: "bidirectional"}
	last = Neg(h)
	t = Transpose(y) {perm: [0, 2, 1, 3]}
	v = Reshape(t, [0, 0, 4])
	q = QuantizeLinear(v, 0.01, uint8[] {100})
	z = DequantizeLinear(q, 0.01, uint8[] {100})
	return z, last
}`

func TestLayersBecomeIntegerAndHandOverCodes(t *testing.T) {
	const folded = " qcompile.IntRNN Neg Transpose Reshape DequantizeLinear"
	for name, c := range map[string]struct {
		want  string
		edits []string
	}{
		"static":                 {"QuantizeLinear" + folded, nil},
		"no range for the state": {"QuantizeLinear" + folded, []string{"_, hd)", "_, h0)"}},
		"a signed state":         {"QuantizeLinear" + folded, []string{"uint8[] {120}", "int8[] {-8}"}},
		"a range for each row": {"qcompile.QuantizeRows" + folded, []string{
			"xq = QuantizeLinear(x, 0.008, uint8[] {128})", "xq, rows = qcompile.QuantizeRows(x)",
			"DequantizeLinear(xq, 0.008, uint8[] {128})", "qcompile.DequantizeRows(xq, rows)",
		}},
		"real values read too": {
			"QuantizeLinear qcompile.IntRNN Neg Transpose Reshape QuantizeLinear DequantizeLinear",
			[]string{"return z,", "return z, t,"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := edited(t, quantized, c.edits...)
			passtest.Run(t, passtest.Case{Graph: text, WantOps: c.want, MinSQNR: 40}, recurrent.SwapLayers, recurrent.HandOverCodes)
		})
	}
}

func TestOtherFormsStayInFloat(t *testing.T) {
	for name, c := range map[string]struct {
		reason string
		edits  []string
	}{
		"a float input":         {"", []string{"RNN(xd,", "RNN(x,"}},
		"a weight's zero point": {"input 2", []string{"0.002)", "0.002, int8[] {3})"}},
		"scales along the sums": {"input 2", []string{"0.002)", "float32[2] {0.002, 0.001}) {axis: 2}"}},
	} {
		t.Run(name, func(t *testing.T) {
			text := edited(t, quantized, c.edits...)
			text = edited(t, text, "return z,", "return z, xd,")
			passtest.Run(t, passtest.Case{Graph: text, Unchanged: true, Declined: c.reason}, recurrent.SwapLayers, recurrent.HandOverCodes)
		})
	}
}
