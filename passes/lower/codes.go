package lower

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/qdq"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/tensor"
)

// A grid is the constant scale and zero point of uint8 codes.
type grid struct {
	scale float32
	zero  uint8
}

// gridOf reads a scale and a zero point, which may be omitted. int8 codes have the grid that they would as uint8.
func gridOf(d tensor.DType, scale, zero *graph.Value) (grid, bool) {
	s, z, ok := qdq.Grid(d, scale, zero)
	return grid{s, z}, ok
}

// usable reports whether a derived scale, and its reciprocal, are normal numbers.
func usable(scale float32) bool {
	size := max(scale, -scale)
	return size > 0x1p-126 && size < 0x1p126
}

// quantizeGrid returns the grid of n, if that is a QuantizeLinear to uint8 on one.
func quantizeGrid(n *graph.Node) (grid, bool) {
	if !n.Is("QuantizeLinear") || !qdq.PerTensor(n) || n.Output(0).Type().DType != tensor.Uint8 {
		return grid{}, false
	}
	return gridOf(tensor.Uint8, n.Input(1), n.Input(2))
}

// codesOf returns the uint8 codes that v is dequantized from, and their grid.
func codesOf(b graph.Builder, v *graph.Value) (*graph.Value, grid, bool) {
	n := v.Producer()
	if !n.Is("DequantizeLinear") || !qdq.PerTensor(n) {
		return nil, grid{}, false
	}
	g, ok := gridOf(n.Input(0).Type().DType, n.Input(1), n.Input(2))
	if !ok {
		return nil, grid{}, false
	}
	return unsigned(b, n.Input(0)), g, true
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
		flipped.Bytes()[i] += 128
	}
	return graph.Constant(v.Name(), flipped)
}

func code(v uint8) *graph.Value { return graph.Constant("", tensor.Scalar(v)) }

// operands returns data, if there is any, followed by the scale and the zero point.
func (g grid) operands(data ...*graph.Value) []*graph.Value {
	return append(data, graph.Constant("", tensor.Scalar(g.scale)), code(g.zero))
}

// withInput returns n's inputs, with one of them replaced or added.
func withInput(n *graph.Node, i int, v *graph.Value) []*graph.Value {
	inputs := n.Inputs()
	inputs = append(inputs, make([]*graph.Value, max(0, i+1-len(inputs)))...)
	inputs[i] = v
	return inputs
}
