package signal

import (
	"math"
	"math/bits"
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/split"
)

// maxRadix is the largest prime factor of a length that is left to gonum, whose time grows with that factor.
const maxRadix = 100

// An fft transforms sequences of one length in place, forward, in O(n log n) time. It serves one thread.
type fft func(x []complex128)

// newFFT returns an fft. If realInput is set, it may ignore the imaginary parts.
func newFFT(c *graph.Call, n int, realInput bool) fft {
	switch {
	case n == 1:
		return func([]complex128) {}
	case !smooth(n):
		return bluestein(c, n)
	case realInput:
		return realFFT(c, n)
	}
	reserve(c, 4*n)
	plan := fourier.NewCmplxFFT(n)
	return func(x []complex128) { plan.Coefficients(x, x) }
}

// reserve has the session's limits count the float64s that gonum is about to allocate.
func reserve(c *graph.Call, count int) { split.Scratch[float64](c, count) }

// smooth reports whether n has no prime factor over [maxRadix].
func smooth(n int) bool {
	for factor := 2; factor <= maxRadix; factor++ {
		for n%factor == 0 {
			n /= factor
		}
	}
	return n == 1
}

func realFFT(c *graph.Call, n int) fft {
	reserve(c, 3*n)
	plan, samples := fourier.NewFFT(n), split.Scratch[float64](c, n)
	return func(x []complex128) {
		for i, v := range x {
			samples[i] = real(v)
		}
		plan.Coefficients(x[:n/2+1], samples)
		mirror(x)
	}
}

// mirror completes the spectrum of a real signal from its first half.
func mirror(x []complex128) {
	for k := len(x)/2 + 1; k < len(x); k++ {
		x[k] = cmplx.Conj(x[len(x)-k])
	}
}

// bluestein computes a transform of any length as a convolution with a chirp, by transforms of a power of two.
func bluestein(c *graph.Call, n int) fft {
	size := 1 << bits.Len(uint(2*n-2))
	work := split.Scratch[complex128](c, size)
	reserve(c, 2*(n+size))
	inner, chirp, filter := newFFT(c, size, false), make([]complex128, n), make([]complex128, size)
	for k := range chirp {
		chirp[k] = cmplx.Rect(1, -math.Pi*float64(k*k%(2*n))/float64(n))
		filter[k] = cmplx.Conj(chirp[k]) / complex(float64(size), 0)
		filter[(size-k)%size] = filter[k]
	}
	inner(filter)
	return func(x []complex128) {
		for k, v := range x {
			work[k] = v * chirp[k]
		}
		clear(work[n:])
		inner(work)
		for k, v := range work { // the inverse transform is the forward one between two conjugations
			work[k] = cmplx.Conj(v * filter[k])
		}
		inner(work)
		for k := range x {
			x[k] = cmplx.Conj(work[k]) * chirp[k]
		}
	}
}
