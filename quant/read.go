package quant

import (
	"cmp"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// The operators that convert between real values and codes.
const (
	// QuantizeOp(x, scale, zeroPoint?) and DequantizeOp(codes, scale, zeroPoint?) are ONNX's.
	QuantizeOp   = "QuantizeLinear"
	DequantizeOp = "DequantizeLinear"

	// QuantizeRowsOp(x, zeroPoint?) gives uint8 codes, and each row's scale. A row is all the axes from the attribute axis
	// on. The scales have x's rank, and a size of 1 along those axes. The zero point is that of a [Sign], and is left out
	// for [Signed]. A scale is at least 2⁻¹⁰⁰, and otherwise maxabs/127 for Signed, max(max/191, min/-64) for [Skewed],
	// and maxabs/255 for [Unsigned].
	QuantizeRowsOp = "qcompile.QuantizeRows"
	// DequantizeRowsOp(codes, scales, zeroPoint?) undoes it.
	DequantizeRowsOp = "qcompile.DequantizeRows"
)

// Quantizes reports whether n, which may be nil, turns real values into codes.
func Quantizes(n *graph.Node) bool { return n.Is(QuantizeOp, QuantizeRowsOp) }

// Dequantizes reports whether n, which may be nil, turns codes into real values.
func Dequantizes(n *graph.Node) bool { return n.Is(DequantizeOp, DequantizeRowsOp) }

// Read returns the codes that n makes or reads, and their scheme. It reports false for a node that neither quantizes
// nor dequantizes, whose arithmetic is not in float32, or whose granularity is not known before a run.
func Read(n *graph.Node) (Tensor, bool) {
	switch {
	case n.Is(QuantizeOp):
		if precision := tensor.DType(n.Int("precision")); precision != 0 && precision != tensor.Float32 {
			return Tensor{}, false
		}
		return readLinear(n, n.Output(0), n.Input(0))
	case n.Is(DequantizeOp):
		return readLinear(n, n.Input(0), n.Output(0))
	case n.Is(QuantizeRowsOp):
		return readRows(n.Output(0), n.Output(1), n.Input(1))
	case n.Is(DequantizeRowsOp):
		return readRows(n.Input(0), n.Input(1), n.Input(2))
	}
	return Tensor{}, false
}

// ConvertsPerTensor reports whether n, which may be nil, converts between float32 and 8 bits with one scale.
func ConvertsPerTensor(n *graph.Node) bool {
	t, ok := Read(n)
	return ok && t.Granularity == PerTensor && t.Bits() == 8
}

// Source returns the quantized tensor that v, which may be nil, is dequantized from.
func Source(v *graph.Value) (Tensor, bool) {
	if !Dequantizes(v.Producer()) {
		return Tensor{}, false
	}
	return Read(v.Producer())
}

func readLinear(n *graph.Node, codes, reals *graph.Value) (Tensor, bool) {
	t := Tensor{codes, Scheme{Type: codes.Type().DType, Scale: n.Input(1), ZeroPoint: n.Input(2)}}
	if reals.Type().DType != tensor.Float32 || t.Scale.Type().DType != tensor.Float32 || n.CheckOperands() != nil {
		return Tensor{}, false
	}
	scales, fixed := t.Scale.Type().Shape()
	switch {
	case !fixed:
		return Tensor{}, false
	case scales.Len() == 1:
		return t, true
	case n.Int("block_size") > 0:
		t.Granularity, t.Block = PerBlock, n.Int("block_size")
	default:
		t.Granularity = PerChannel
	}
	t.Axis = n.Int("axis")
	if t.Axis < 0 && !codes.Type().Unranked {
		t.Axis += codes.Type().Rank()
	}
	return t, true
}

// readRows takes a row to be as many of the last axes as the scales are known not to vary along.
func readRows(codes, scales, zero *graph.Value) (Tensor, bool) {
	if scales == nil {
		return Tensor{}, false
	}
	t := Tensor{codes, PerRowFrom(0)}
	t.Scale, t.ZeroPoint = scales, cmp.Or(zero, t.ZeroPoint)
	if found := scales.Producer(); found.Is(QuantizeRowsOp) {
		t.Axis = min(0, found.Int("axis"))
	}
	for t.Axis > -scales.Type().Rank() && scales.Type().Dim(t.Axis-1) == graph.Fixed(1) {
		t.Axis--
	}
	return t, true
}
