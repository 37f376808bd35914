package lower

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// Short names for use in patterns. Comments call these operators Q and DQ.
const (
	q  = quant.QuantizeOp
	dq = quant.DequantizeOp
)

// paramsOf reads two operands of a lowered node as the constant scale and zero point of uint8 codes.
func paramsOf(scale, zeroPoint *graph.Value) (quant.Params, bool) {
	return quant.Scheme{Type: tensor.Uint8, Scale: scale, ZeroPoint: zeroPoint}.Params()
}

// withParams returns data followed by the two operands that [paramsOf] reads.
func withParams(p quant.Params, data ...*graph.Value) []*graph.Value {
	s := p.Scheme()
	return append(data, s.Scale, s.ZeroPoint)
}

// quantizesBy returns the parameters of n, if that quantizes to uint8 with one constant scale.
func quantizesBy(n *graph.Node) (quant.Params, bool) {
	t, ok := quant.Read(n)
	if !ok || !quant.Quantizes(n) || t.Type != tensor.Uint8 {
		return quant.Params{}, false
	}
	return t.Params()
}

// errNotPerTensor is the reason for leaving alone a node of which [quantizesBy] reports false.
var errNotPerTensor = passes.Decline("the result is not uint8, with one constant scale")

// codesOf returns the uint8 codes that v is dequantized from with one constant scale, and their parameters.
func codesOf(b graph.Builder, v *graph.Value) (*graph.Value, quant.Params, bool) {
	t, ok := quant.Source(v)
	if !ok {
		return nil, quant.Params{}, false
	}
	p, ok := t.Params()
	if !ok {
		return nil, quant.Params{}, false
	}
	return unsigned(b, t.Codes), p, true
}

// single reports whether v is known to have exactly one element.
func single(v *graph.Value) bool {
	shape, ok := v.Type().Shape()
	return ok && shape.Len() == 1
}

// usable reports whether a derived scale, and its reciprocal, are normal numbers.
func usable(scale float32) bool {
	size := max(scale, -scale)
	return size > 0x1p-126 && size < 0x1p126
}

// unsigned returns 8-bit codes, or their zero point, as uint8.
func unsigned(b graph.Builder, v *graph.Value) *graph.Value {
	switch {
	case v.Type().DType == tensor.Uint8:
		return v
	case v.Producer().Is(dialect.FlipSign):
		return v.Producer().Input(0)
	case v.Const() == nil:
		return b.Op(dialect.FlipSign, v)
	}
	flipped := v.Const().Cast(tensor.Uint8)
	for i := range flipped.Bytes() {
		flipped.Bytes()[i] += quant.SignedOffset
	}
	return graph.Constant(v.Name(), flipped)
}

func code(v uint8) *graph.Value { return graph.Constant("", tensor.Scalar(v)) }

// withInput returns n's inputs, with one of them replaced or added.
func withInput(n *graph.Node, i int, v *graph.Value) []*graph.Value {
	inputs := n.Inputs()
	inputs = append(inputs, make([]*graph.Value, max(0, i+1-len(inputs)))...)
	inputs[i] = v
	return inputs
}
