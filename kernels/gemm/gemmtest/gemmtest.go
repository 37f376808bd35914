// Package gemmtest makes and compares the operands of tests of matrix and convolution kernels.
package gemmtest

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/qcompile/qcompile/kernels/guard"
)

// Values returns n values.
func Values[T any](n int, value func() T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = value()
	}
	return s
}

// Guarded returns n values that end at an inaccessible page.
func Guarded[T any](t testing.TB, n int, value func() T) []T { return guard.After(t, Values(n, value)) }

// Always returns a source of one value.
func Always[T any](v T) func() T { return func() T { return v } }

// Extreme returns a source of integers from lo to hi, of which half are lo or hi.
func Extreme[T uint8 | int8 | float32](rng *rand.Rand, lo, hi int) func() T {
	return func() T {
		width := hi - lo + 1
		return T(min(max(lo-width/2+rng.IntN(2*width), lo), hi))
	}
}

// Equal fails the test at the first difference between two slices. NaN equals NaN.
func Equal[T cmp.Ordered](t testing.TB, got, want []T) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	for i := range want {
		if cmp.Compare(got[i], want[i]) != 0 {
			t.Fatalf("value %d of %d: got %v, want %v", i, len(want), got[i], want[i])
		}
	}
}
