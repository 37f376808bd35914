package opset

import (
	"errors"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// The upgrades here go the other way: a newer opset made an operator more general than the IR's, so the general case
// is built from other operators.

// gemmOfAnyRank turns a Gemm whose first operand is not a matrix into a MatMul.
func gemmOfAnyRank(e *edit) {
	a, w, addend := e.input(0), e.input(1), e.input(2)
	if rank := a.Type().Rank(); rank == 2 || rank < 1 || w.Operand().Rank() != 2 {
		return
	}
	if take(e, "transA", 0) != 0 {
		a = swapLastAxes(e.b, a)
	}
	if take(e, "transB", 0) != 0 {
		w = swapLastAxes(e.b, w)
	}
	times := func(v *graph.Value, factor float32) *graph.Value {
		d := v.Type().DType
		if factor == 1 {
			return v
		}
		if !d.IsFloat() && float64(factor) != math.Trunc(float64(factor)) {
			e.fail(fmt.Errorf("a factor of %v for %v: %w", factor, d, errors.ErrUnsupported))
		}
		return e.b.Op("Mul", v, e.b.Const(tensor.Scalar(factor).Cast(d)))
	}
	alpha, beta := take[float32](e, "alpha", 1), take[float32](e, "beta", 1)
	e.Op, e.Inputs = "MatMul", []*graph.Value{a, w}
	e.after = func(out []*graph.Value) {
		out[0] = times(out[0], alpha)
		if addend != nil && beta != 0 {
			out[0] = e.b.Op("Add", out[0], times(addend, beta))
		}
	}
}

func swapLastAxes(b graph.Builder, v *graph.Value) *graph.Value {
	perm := make([]int, v.Type().Rank())
	for i := range perm {
		perm[i] = i
	}
	if last := len(perm) - 1; last > 0 {
		perm[last-1], perm[last] = last, last-1
	}
	return b.Transpose(v, perm...)
}

// moveAsBytes has a node move 4-bit elements as 8-bit ones.
func moveAsBytes(e *edit) {
	d := e.Inputs[0].Type().DType
	if !d.IsPacked() {
		return
	}
	for i, v := range e.Inputs {
		if v.Operand().DType == d {
			e.Inputs[i] = cast(e.b, v, d.Widened())
		}
	}
	e.after = func(out []*graph.Value) { out[0] = cast(e.b, out[0], d) }
}
