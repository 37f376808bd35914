package vec

import "math"

// sumRun bounds how many terms are added in float32, so that the error of a long sum does not grow with its length.
const sumRun = 4096

// Sum returns the sum of x.
func Sum(x []float32) float32 {
	var total float64
	for ; len(x) > sumRun; x = x[sumRun:] {
		total += float64(sum(x[:sumRun]))
	}
	return float32(total + float64(sum(x)))
}

func sumGo(x []float32) float32 {
	var total float64
	for _, v := range x {
		total += float64(v)
	}
	return float32(total)
}

// Dot returns the sum of x[i]*y[i].
func Dot(x, y []float32) float32 {
	sameLength(len(x), len(y))
	var total float64
	for ; len(x) > sumRun; x, y = x[sumRun:], y[sumRun:] {
		total += float64(dot(x[:sumRun], y[:sumRun]))
	}
	return float32(total + float64(dot(x, y)))
}

func dotGo(x, y []float32) float32 {
	var total float64
	for i, v := range x {
		total += float64(v) * float64(y[i])
	}
	return float32(total)
}

// SumSquares returns the sum of the squares of x.
func SumSquares(x []float32) float32 { return Dot(x, x) }

// MinMax returns the least and the greatest element of x: +Inf and -Inf if there is none, and NaN twice if any is NaN.
func MinMax(x []float32) (lo, hi float32) { return minMax(x) }

func minMaxGo(x []float32) (lo, hi float32) {
	lo, hi = float32(math.Inf(1)), float32(math.Inf(-1))
	for _, v := range x {
		lo, hi = min(lo, v), max(hi, v)
	}
	return lo, hi
}

// MaxAbs returns the greatest magnitude in x: 0 if there is none, and NaN if any is NaN.
func MaxAbs(x []float32) float32 { return maxAbs(x) }

// Finite reports whether x has no NaN and no infinity.
func Finite(x []float32) bool { return maxAbs(x) <= math.MaxFloat32 }

func maxAbsGo(x []float32) float32 {
	var peak float32
	for _, v := range x {
		peak = max(peak, v, -v)
	}
	return peak
}
