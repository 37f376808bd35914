// Package measure compares a model's results with a reference.
package measure

import (
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// Ceiling is the SQNR, in dB, that stands for an exact match. Its negative stands for no match at all. Both are finite,
// so that they can be averaged and written as JSON.
const Ceiling = 300

// An Error accumulates the difference between a reference and an approximation of it. The zero Error has seen nothing.
type Error struct {
	count      float64
	origin     float64 // the first element; sums are taken about it, so that a large mean costs no precision
	sum, power float64 // of the reference
	noise      float64
	worst      float64
	broken     bool // an infinity or a NaN was on one side only
}

// Add takes in a reference and its approximation, which must have the same type and shape.
func (e *Error) Add(want, got *tensor.Tensor) error {
	if got == nil || want.DType() != got.DType() || !slices.Equal(want.Shape(), got.Shape()) {
		e.broken = true
		return fmt.Errorf("got %v, want %v", got, want)
	}
	if want.DType() == tensor.Float32 {
		AddSlices(e, tensor.Data[float32](want), tensor.Data[float32](got))
	} else {
		AddSlices(e, tensor.Data[float64](want.Cast(tensor.Float64)), tensor.Data[float64](got.Cast(tensor.Float64)))
	}
	return nil
}

// AddSample is [Error.Add] that returns the pair's own squared error and count, and whether it could be compared.
func (e *Error) AddSample(want, got *tensor.Tensor) (squared, count float64, ok bool) {
	before := *e
	e.noise, e.broken = 0, false
	_ = e.Add(want, got) // it sets broken
	squared, count, ok = e.noise, e.count-before.count, !e.broken
	e.noise, e.broken = e.noise+before.noise, e.broken || before.broken
	return squared, count, ok
}

// AddSlices is [Error.Add] for elements.
func AddSlices[T float32 | float64](e *Error, want, got []T) {
	for i := range want {
		w, g := float64(want[i]), float64(got[i])
		if !(math.Abs(w) <= math.MaxFloat64 && math.Abs(g) <= math.MaxFloat64) {
			e.broken = e.broken || w != g && (!math.IsNaN(w) || !math.IsNaN(g))
			continue
		}
		if e.count == 0 {
			e.origin = w
		}
		e.count++
		e.sum += w - e.origin
		e.power += (w - e.origin) * (w - e.origin)
		e.noise += (w - g) * (w - g)
		if d := math.Abs(w - g); d > e.worst {
			e.worst = d
		}
	}
}

// Count returns the number of finite elements seen.
func (e *Error) Count() int { return int(e.count) }

// Worst returns the greatest absolute difference.
func (e *Error) Worst() float64 { return e.worst }

// Signal returns the reference's variance, or its power if it is constant.
func (e *Error) Signal() float64 {
	if variance := (e.power - e.sum*e.sum/e.count) / e.count; variance > 0 {
		return variance
	}
	return e.origin * e.origin
}

// Ratio returns the mean squared error over [Error.Signal].
func (e *Error) Ratio() float64 {
	if e.broken {
		return FromDecibels(-Ceiling)
	}
	if e.noise == 0 {
		return 0
	}
	return min(e.noise/e.count/max(e.Signal(), 1e-12), FromDecibels(-Ceiling))
}

// SQNR returns [Error.Ratio] as a signal-to-noise ratio in dB.
func (e *Error) SQNR() float64 { return Decibels(e.Ratio()) }

// Decibels turns a ratio of noise to signal into an SQNR.
func Decibels(ratio float64) float64 { return min(-10*math.Log10(ratio), Ceiling) }

// FromDecibels is the inverse of [Decibels].
func FromDecibels(sqnr float64) float64 { return math.Pow(10, -sqnr/10) }
