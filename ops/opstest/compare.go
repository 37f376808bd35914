package opstest

import (
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// A Tolerance lets a floating-point element differ from the wanted one by Abs + Rel * |wanted|.
type Tolerance struct{ Rel, Abs float64 }

// Rounding allows for a few roundings of float32.
var Rounding = Tolerance{Rel: 1e-5, Abs: 1e-6}

// Compare describes the first difference between two lists of tensors, if there is one. Types and shapes must be the
// same, as must integers, infinities and NaN.
func Compare(got, want []*tensor.Tensor, tolerance Tolerance) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d tensors, want %d", len(got), len(want))
	}
	for i := range want {
		if err := tolerance.Compare(got[i], want[i]); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
	}
	return nil
}

// Compare is the function [Compare] for one tensor.
func (t Tolerance) Compare(got, want *tensor.Tensor) error {
	if got == nil || got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	if !want.DType().IsFloat() {
		return firstDifference(got.Ints(), want.Ints(), func(g, w int) bool { return g == w })
	}
	wide := func(t *tensor.Tensor) []float64 { return tensor.Data[float64](t.Cast(tensor.Float64)) }
	return firstDifference(wide(got), wide(want), func(g, w float64) bool {
		near := !math.IsInf(w, 0) && math.Abs(g-w) <= t.Abs+t.Rel*math.Abs(w)
		return near || g == w || math.IsNaN(g) && math.IsNaN(w)
	})
}

func firstDifference[T any](got, want []T, same func(got, want T) bool) error {
	for i := range want {
		if !same(got[i], want[i]) {
			return fmt.Errorf("element %d is %v, want %v", i, got[i], want[i])
		}
	}
	return nil
}
