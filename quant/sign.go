package quant

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A Sign says how far a value reaches below zero, and so how many codes a [PerRow] scheme spends there.
type Sign uint8

// The signs, each of which says more than the last.
const (
	// Signed is any value.
	Signed Sign = iota
	// Skewed is one whose positive side is usually the longer by far, as after a GELU. No value is clipped.
	Skewed
	// Unsigned is one that is never negative.
	Unsigned
)

// RowZeroPoint is the zero point of [Signed] rows.
const RowZeroPoint uint8 = 128

// ZeroPoint returns that of rows with this sign: 128, 64 or 0.
func (s Sign) ZeroPoint() uint8 { return RowZeroPoint - RowZeroPoint/2*uint8(s) }

// SignOf returns the sign of rows that have a constant zero point, or none. It reports false if no sign has that one.
func SignOf(zeroPoint *graph.Value) (Sign, bool) {
	for s := range Unsigned + 1 {
		if t := zeroPoint.Const(); t != nil && t.Equal(tensor.Scalar(s.ZeroPoint())) {
			return s, true
		}
	}
	return Signed, zeroPoint == nil
}

// PerRowFrom returns the format for values of this sign, whose rows are all the axes from the given one on.
func (s Sign) PerRowFrom(axis int) Scheme {
	return Scheme{
		Type: tensor.Uint8, Granularity: PerRow, Axis: axis,
		ZeroPoint: graph.Constant("", tensor.Scalar(s.ZeroPoint())),
	}
}

// PerRowFrom is [Sign.PerRowFrom] for any value.
func PerRowFrom(axis int) Scheme { return Signed.PerRowFrom(axis) }

// rowZeroPoint returns the optional input of the operators of a [PerRow] scheme.
func (s Scheme) rowZeroPoint() *graph.Value {
	if sign, _ := SignOf(s.ZeroPoint); sign == Signed {
		return nil
	}
	return s.ZeroPoint
}
