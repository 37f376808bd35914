package calib

import (
	"fmt"
	"iter"
	"math"
	"slices"
)

// An Observer chooses the range over which a value is quantized. Elements outside the range are clipped, and a wider
// range rounds more coarsely.
//
// The built-in observers assume 8-bit asymmetric quantization. They choose each end of the range on its own, and their
// ranges include zero.
type Observer struct {
	// Name identifies the observer in flags and summaries.
	Name string
	// Range returns a finite range for the named value. It must not change stats.
	Range func(value string, stats *Stats) Range
}

// MinMax returns the observer that clips nothing it has seen.
func MinMax() Observer {
	return Observer{"minmax", func(_ string, s *Stats) Range { return s.bounds.withZero() }}
}

// Percentile returns the observer that keeps p percent of the positive elements, and of the negative ones, unclipped.
// A typical p is 99.99; at 100 or more, nothing is clipped.
func Percentile(p float64) Observer {
	return Observer{fmt.Sprintf("percentile:%g", p), func(_ string, s *Stats) Range {
		negative, positive := s.sides()
		return Range{0 - quantile(negative, p/100), quantile(positive, p/100)}
	}}
}

// MSE returns the observer that minimizes [Stats.Noise].
func MSE() Observer {
	return Observer{"mse", func(_ string, s *Stats) Range { return leastError(s, 1) }}
}

// Auto returns the default observer, a cautious [MSE]. Rare large activations often carry the signal, and new data
// exceeds what calibration saw, so it counts clipping error eight times over.
//
// Until it has seen 10,000 nonzero elements it clips nothing, and leaves room for those that are missing: the greatest
// of n draws from an exponential tail grows as log n. That at most doubles the range.
func Auto() Observer {
	const clippingWeight, enough, maxRoom = 8, 10_000, 2
	return Observer{"auto", func(_ string, s *Stats) Range {
		n := float64(s.count - s.zeros)
		if n >= enough {
			return leastError(s, clippingWeight)
		}
		r, room := s.bounds.withZero(), float32(min(math.Log(enough)/math.Log(max(n, 1)), maxRoom))
		return Range{max(room*r.Min, -math.MaxFloat32), min(room*r.Max, math.MaxFloat32)}
	}}
}

// quantile returns the magnitude below which the given share of the elements lie.
func quantile(bins []Bin, share float64) float32 {
	var spare float64
	for _, b := range bins {
		spare += float64(b.Count)
	}
	spare *= max(1-share, 0)
	for _, b := range slices.Backward(bins) {
		if spare < float64(b.Count) {
			return b.Max - float32(spare/float64(b.Count))*(b.Max-b.Min)
		}
		spare -= float64(b.Count)
	}
	return 0
}

// limits yields the candidates for one end of a range: from greatest down to 1/256 of it, 16 to an octave.
func limits(greatest float32) iter.Seq[float32] {
	return func(yield func(float32) bool) {
		for i := 0; i <= 8*16 && greatest > 0; i++ {
			if !yield(greatest * float32(math.Exp2(-float64(i)/16))) {
				return
			}
		}
	}
}

// leastError returns the range with the least squared error, counting that of clipping weight times. The ends share a
// step size, so they take turns to move.
func leastError(s *Stats, weight float64) Range {
	negative, positive := s.sides()
	sides, full := [2][]Bin{negative, positive}, s.bounds.withZero()
	greatest := [2]float32{-full.Min, full.Max}
	best, least := greatest, squaredError(negative, positive, full)
	for turn := range 4 {
		side, ends := turn%2, best
		for ends[side] = range limits(greatest[side]) {
			clipping := clippingError(sides[0], ends[0]) + clippingError(sides[1], ends[1])
			if weight*clipping > least {
				break // it only grows from here
			}
			if cost := squaredError(negative, positive, Range{-ends[0], ends[1]}) + (weight-1)*clipping; cost < least {
				best, least = ends, cost
			}
		}
	}
	return Range{0 - best[0], best[1]}
}
