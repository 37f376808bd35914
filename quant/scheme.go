// Package quant says how tensors are quantized. It is the one reader and the one emitter of the nodes that quantize
// and dequantize, so no other package needs to know how ONNX spells them.
//
// A quantized tensor is integers, called codes, and a [Scheme] that gives their real values:
//
//	real = (code - zero point) * scale
package quant

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A Granularity says which elements of a tensor share a scale.
type Granularity uint8

// The granularities.
const (
	PerTensor  Granularity = iota // all of them
	PerChannel                    // those with the same index along the scheme's axis
	PerBlock                      // each run of the scheme's block size along its axis
	PerRow                        // those that differ only from the axis on; the scales are found at run time
)

func (g Granularity) String() string {
	return [...]string{PerTensor: "per tensor", PerChannel: "per channel", PerBlock: "per block", PerRow: "per row"}[g]
}

// A Scheme says how a float32 tensor is quantized. Without its scale, it is a format that a quantizer has yet to fit to
// some data.
type Scheme struct {
	// Type is the element type of the codes, which gives their bits and their signedness.
	Type        tensor.DType
	Granularity Granularity
	// Axis is unused by [PerTensor]. A scheme that was read from a graph counts it from the start if the rank is known,
	// except that [PerRow] counts it from the end.
	Axis int
	// Block is the size of a block, for [PerBlock].
	Block int
	// Scale is float32, and ZeroPoint has the codes' type. A nil ZeroPoint stands for zeros.
	Scale, ZeroPoint *graph.Value
}

// String describes the format, as in "int8 per channel".
func (s Scheme) String() string {
	if s.Granularity == PerBlock {
		return fmt.Sprintf("%v %v of %d", s.Type, s.Granularity, s.Block)
	}
	return fmt.Sprintf("%v %v", s.Type, s.Granularity)
}

// Bits returns the width of a code.
func (s Scheme) Bits() int { return s.Type.Bits() }

// Constant reports whether the scales and the zero points are known before a run.
func (s Scheme) Constant() bool {
	return s.Scale.Const() != nil && (s.ZeroPoint == nil || s.ZeroPoint.Const() != nil)
}

// Symmetric reports whether every zero point is known to be 0.
func (s Scheme) Symmetric() bool {
	zero, shared := s.SharedZeroPoint()
	return shared && zero == 0
}

// SharedZeroPoint returns the zero point, if it is a constant that is the same for every element.
func (s Scheme) SharedZeroPoint() (int, bool) {
	if s.ZeroPoint == nil {
		return 0, true
	}
	if s.ZeroPoint.Const() == nil || s.ZeroPoint.Const().Len() == 0 {
		return 0, false
	}
	zeros := s.ZeroPoint.Const().Ints()
	for _, zero := range zeros {
		if zero != zeros[0] {
			return 0, false
		}
	}
	return zeros[0], true
}

// Along reports whether the scale varies along no axis but the given one.
func (s Scheme) Along(axis int) bool {
	return s.Granularity == PerTensor || s.Granularity == PerChannel && s.Axis == axis
}

// A Tensor is a quantized value of a graph.
type Tensor struct {
	Codes *graph.Value
	Scheme
}
