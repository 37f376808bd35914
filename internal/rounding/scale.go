package rounding

import (
	"math"

	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
)

// A bound limits the sum of the weights of either sign in each of some adjacent columns, in the order of rounding.
type bound struct {
	size  int
	limit float32
}

func boundOf(group int) bound {
	if group == 0 {
		return bound{1, math.MaxInt8}
	}
	return bound{group, gemm.SafeSum}
}

const (
	// caution is how many times over the error of shrinking is counted. It is sure to happen and bound to few inputs,
	// which new data may drive harder than the samples did.
	caution = 2
	// leastKept is the share of its scale that a row's largest weight is sure of.
	leastKept = 0.25
)

// A peak is the weights of one sign in one group, which would have to shrink at a small enough scale.
type peak struct {
	scale float64 // the least at which they needn't
	cost  float64 // of the square of what the scale falls short of that
}

// scale returns the one with the least expected error for a row. A smaller scale rounds all weights more finely, and
// has the largest groups shrink.
func (t *tile) scale(row []float32) float64 {
	largest := float64(vec.MaxAbs(row)) / math.MaxInt8
	if largest == 0 {
		return 0
	}
	least, rounding := largest*leastKept, 0.0
	t.peaks = t.peaks[:0]
	for i := range t.factors {
		f := &t.factors[i]
		w := t.errors[:len(f.columns)]
		gather(w, row, f.columns, 1)
		var sum float32
		for _, cost := range f.cost {
			sum += cost
		}
		rounding += f.unit * float64(sum) / 12
		t.findPeaks(w, f, least)
	}
	if rounding == 0 { // no product was seen, so nothing is worth shrinking for
		for _, p := range t.peaks {
			least = max(least, p.scale)
		}
		return least
	}
	// The error is convex in the scale and piecewise quadratic, so Newton's method climbs to its least in a few steps.
	for scale, peaks := least, t.peaks; ; {
		pull, stiffness, kept := 0.0, rounding, peaks[:0]
		for _, p := range peaks {
			if p.scale > scale {
				pull, stiffness, kept = pull+p.cost*p.scale, stiffness+p.cost, append(kept, p)
			}
		}
		if pull/stiffness <= scale {
			return scale
		}
		scale, peaks = pull/stiffness, kept
	}
}

// findPeaks adds those of one block's weights that need more than the least scale.
func (t *tile) findPeaks(w []float32, f *factor, least float64) {
	limit := float64(t.limit)
	for first := 0; first < len(w); first += t.size {
		group := w[first : first+t.size]
		var sum, magnitude float64
		for _, v := range group {
			sum, magnitude = sum+float64(v), magnitude+math.Abs(float64(v))
		}
		// The side with the lesser sum seldom offends too.
		total := (magnitude + math.Abs(sum)) / 2
		if total <= least*limit {
			continue
		}
		// Members share the shrinking by how little each costs, except those that are too small to give much.
		sign, give := float32(math.Copysign(1, sum)), float32(0)
		for k, v := range group {
			if sign*v >= float32(total/10) {
				give += 1 / f.cost[first+k]
			}
		}
		if give > 0 {
			t.peaks = append(t.peaks, peak{total / limit, caution * f.unit * limit * limit / float64(give)})
		}
	}
}

// gather sets dst to some columns of a row, times a factor. Those beyond its end are 0.
func gather(dst, row []float32, columns []int, factor float32) {
	for i, k := range columns {
		dst[i] = 0
		if k < len(row) {
			dst[i] = row[k] * factor
		}
	}
}
