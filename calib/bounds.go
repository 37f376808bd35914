package calib

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/kernels/vec"
)

// boundsOf returns the range of the finite elements.
func boundsOf(data []float32) Range {
	if lo, hi := vec.MinMax(data); finite(lo) && finite(hi) {
		return between(lo, hi)
	}
	r := noRange
	for _, v := range data {
		if finite(v) {
			r = r.union(between(v, v))
		}
	}
	return r
}

func finite(v float32) bool { return -math.MaxFloat32 <= v && v <= math.MaxFloat32 }

// between turns -0 into 0, so that it doesn't matter which zero came first.
func between(lo, hi float32) Range { return Range{lo + 0, hi + 0} }

// widenChannels widens each channel's range by data, in which the channels take turns with inner elements each.
func widenChannels(channels []Range, data []float32, inner int, allFinite bool) {
	width := len(channels) * inner
	if allFinite && inner < 32 { // runs this short are faster folded into one row first
		lo, hi := slices.Clone(data[:width]), slices.Clone(data[:width])
		vec.Accumulate(vec.Min, lo, data)
		vec.Accumulate(vec.Max, hi, data)
		data = append(lo, hi...)
	}
	for row := range slices.Chunk(data, width) {
		for c, r := range channels {
			channels[c] = r.union(boundsOf(row[c*inner:][:inner]))
		}
	}
}
