// Package qdq reads the QuantizeLinear and DequantizeLinear nodes that have one scale for a whole tensor, and
// recognizes those that have one for each row.
package qdq

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Single reports whether v is known to have exactly one element.
func Single(v *graph.Value) bool {
	shape, ok := v.Type().Shape()
	return ok && shape.Len() == 1
}

// Types returns the element types on the two sides of a QuantizeLinear or DequantizeLinear node.
func Types(n *graph.Node) (real, codes tensor.DType) {
	in, out := n.Input(0).Type().DType, n.Output(0).Type().DType
	if n.Is("DequantizeLinear") {
		return out, in
	}
	return in, out
}

// PerTensor reports whether n is a QuantizeLinear or DequantizeLinear between float32 and 8 bits, with one scale.
func PerTensor(n *graph.Node) bool {
	if !n.Is("QuantizeLinear", "DequantizeLinear") {
		return false
	}
	real, codes := Types(n)
	return real == tensor.Float32 && codes.Size() == 1 && n.Input(1).Type().DType == tensor.Float32 &&
		Single(n.Input(1)) && (!n.Has("precision") || n.Int("precision") != int(tensor.Float16))
}

// Grid reads a constant, positive float32 scale, and a constant zero point, which may be omitted. int8 codes have the
// zero point that they would as uint8.
func Grid(codes tensor.DType, scale, zero *graph.Value) (s float32, z uint8, ok bool) {
	if scale.Const() == nil || !Single(scale) ||
		zero != nil && (zero.Const() == nil || !Single(zero) || zero.Type().DType != codes) {
		return 0, 0, false
	}
	if s = tensor.Data[float32](scale.Const())[0]; zero != nil {
		z = zero.Const().Bytes()[0]
	}
	if codes == tensor.Int8 {
		z += 128
	}
	return s, z, s > 0 && s <= math.MaxFloat32
}
