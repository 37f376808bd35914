package runtime

import (
	"errors"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/tensor"
)

// errNaN is the cause of refusing a run in which a NaN would be rounded to an integer, and so pass for a number.
var errNaN = errors.New("it would quantize a NaN")

// quantizes reports whether n may round floats to 8 bits: to give such a result, or to multiply by such weights.
func quantizes(n *graph.Node) bool {
	isFloat := func(v *graph.Value) bool { return v.Operand().DType.IsFloat() && v.Const() == nil }
	isCodes := func(v *graph.Value) bool {
		return v.Operand().DType == tensor.Uint8 || v.Operand().DType == tensor.Int8
	}
	isWeights := func(v *graph.Value) bool { return isCodes(v) && v.Const() != nil }
	return !n.Is("Cast", "CastLike") && len(n.Bodies()) == 0 && slices.ContainsFunc(n.Inputs(), isFloat) &&
		(slices.ContainsFunc(n.Outputs(), isCodes) || slices.ContainsFunc(n.Inputs(), isWeights))
}

// refuseNaN checks the operands of a step that quantizes. Only a run whose inputs aren't all finite pays for that.
func (s *step) refuseNaN() error {
	if !quantizes(s.node) {
		return nil
	}
	for i, t := range s.call.In {
		if t != nil && s.node.Input(i).Const() == nil && math.IsNaN(peak(t)) {
			return &graph.ElementError{Input: i, Err: errNaN}
		}
	}
	return nil
}

// peak returns the greatest magnitude among t's elements if they are floats, which is NaN if any is.
func peak(t *tensor.Tensor) float64 {
	if !t.DType().IsFloat() {
		return 0
	}
	return float64(vec.MaxAbs(tensor.Data[float32](t.Cast(tensor.Float32))))
}

// firstNonFinite returns an input that has a NaN or else one that has an infinity, or nil.
func firstNonFinite(values []*graph.Value, tensors []*tensor.Tensor) (found *graph.Value) {
	for i, t := range tensors {
		switch p := peak(t); {
		case math.IsNaN(p):
			return values[i]
		case math.IsInf(p, 0) && found == nil:
			found = values[i]
		}
	}
	return found
}
