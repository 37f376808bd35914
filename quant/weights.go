package quant

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Weights is a quantized tensor whose codes, scales and zero points are all constants. It is never empty.
type Weights struct{ Tensor }

// Stored returns the weights that v, which may be nil, is dequantized from.
func Stored(v *graph.Value) (Weights, bool) {
	t, ok := Source(v)
	if !ok || !t.Constant() || t.Codes.Const() == nil || t.Codes.Const().Len() == 0 {
		return Weights{}, false
	}
	return Weights{t}, true
}

// StoredBehind is like [Stored], but looks through any nodes that only rearrange v's elements. It reports whether the
// elements of v are in the order in which they are stored.
func StoredBehind(v *graph.Value) (w Weights, inOrder, ok bool) {
	inOrder = true
	for n := v.Producer(); n.Moves() == graph.Rearranges; n = v.Producer() {
		inOrder = inOrder && n.Op().View
		v = n.Input(0)
	}
	w, ok = Stored(v)
	return w, inOrder, ok
}

// Data returns the codes.
func (w Weights) Data() *tensor.Tensor { return w.Codes.Const() }

// Scales returns the scales, which the caller must not change.
func (w Weights) Scales() []float32 { return tensor.Data[float32](w.Scale.Const()) }

// ZeroPoints returns the zero points: one for each scale, or a single one for all.
func (w Weights) ZeroPoints() *tensor.Tensor {
	if w.ZeroPoint == nil {
		return tensor.New(w.Type)
	}
	return w.ZeroPoint.Const()
}

// RowScales takes the codes, in order, as rows of the given length, and returns the scale of each. It reports false if
// a row may have several.
func (w Weights) RowScales(length int) ([]float32, bool) {
	run := w.Data().Len() // of consecutive codes that have one scale
	switch w.Granularity {
	case PerTensor:
	case PerChannel:
		run = w.Data().Shape()[w.Axis+1:].Len()
	default:
		return nil, false
	}
	if length <= 0 || run%length != 0 {
		return nil, false
	}
	scales, rows := w.Scales(), make([]float32, w.Data().Len()/length)
	for row := range rows {
		rows[row] = scales[row*length/run%len(scales)]
	}
	return rows, true
}
