package quant

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Params is the commonest scheme as plain numbers: uint8 codes with one constant scale and zero point.
type Params struct {
	Scale     float32
	ZeroPoint uint8
}

// SignedOffset is what is added to int8 codes, and to their zero point, to make uint8 codes of the same real values.
const SignedOffset = 128

// Params returns the numbers of an 8-bit scheme that has one constant, positive scale. For int8 they are those that
// the codes have once [SignedOffset] is added.
func (s Scheme) Params() (Params, bool) {
	if s.Granularity != PerTensor || s.Bits() != 8 || !s.Constant() {
		return Params{}, false
	}
	if s.Scale.Type().DType != tensor.Float32 || s.Scale.Const().Len() != 1 ||
		s.ZeroPoint != nil && s.ZeroPoint.Type().DType != s.Type {
		return Params{}, false
	}
	zero, ok := s.SharedZeroPoint()
	if s.Type == tensor.Int8 {
		zero += SignedOffset
	}
	scale := tensor.Data[float32](s.Scale.Const())[0]
	return Params{scale, uint8(zero)}, ok && scale > 0 && scale <= math.MaxFloat32
}

// Scheme returns p as a scheme, with new constants.
func (p Params) Scheme() Scheme {
	return Scheme{
		Type:      tensor.Uint8,
		Scale:     graph.Constant("", tensor.Scalar(p.Scale)),
		ZeroPoint: graph.Constant("", tensor.Scalar(p.ZeroPoint)),
	}
}

// Range returns the real values of the least and the greatest code.
func (p Params) Range() (least, greatest float32) {
	zero := int(p.ZeroPoint)
	return float32(-zero) * p.Scale, float32(math.MaxUint8-zero) * p.Scale
}
