package evaluate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/tensor"
)

// A partition divides an output into parts of like scale, so that large elements can't hide the error in small ones.
type partition struct {
	// huge, if not 0, is the magnitude from which elements are fills, such as the -1e9 of a class that is ruled out.
	// They are the part fills, wherever they lie.
	huge float32
	// The other elements have the part of their segment along axis, which counts from the end. One size may be -1.
	axis         int
	sizes, parts []int
}

const fills = -1

const (
	// minFill is the binary exponent of the least fill, and fillGap the octaves below it in which there is no element.
	minFill, fillGap = 10, 5
	// joinedGap and indexGap are the ratios of scale that set apart the operands of a Concat, and any indices of an axis.
	joinedGap, indexGap = 4, 16
)

// partitionOf derives an output's partition from some of its values.
func partitionOf(o output, values []*tensor.Tensor) partition {
	whole := partition{huge: fillMagnitude(values)}
	if p := whole.byOperand(o, values); p.count() > 1 {
		return p
	}
	for axis := -1; len(values) > 0 && axis >= -values[0].Rank(); axis-- {
		if p := whole.byIndex(o, axis, values); p.count() > 1 {
			return p
		}
	}
	return whole
}

// count returns the number of parts, fills aside.
func (p partition) count() int { return 1 + slices.Max(append([]int{0}, p.parts...)) }

// fillMagnitude returns a magnitude in a wide gap between ordinary elements and huge ones, or 0 if there is no such gap.
func fillMagnitude(values []*tensor.Tensor) float32 {
	const bias = 127
	var counts [256]int // of the nonzero elements, by their biased exponent; the last has those that are not finite
	for _, t := range values {
		for _, v := range floats(t) {
			if v != 0 {
				counts[math.Float32bits(v)>>23&0xff]++
			}
		}
	}
	last := -1
	for exponent, count := range counts[:255] {
		if count == 0 {
			continue
		}
		if last >= 0 && exponent-bias >= minFill && exponent-last > fillGap {
			return float32(math.Ldexp(1, exponent-bias-1))
		}
		last = exponent
	}
	return 0
}

// byOperand groups the operands of a Concat by their standard deviations. Copies of inputs, as in a cache that grows,
// have no error, and are a part of their own.
func (p partition) byOperand(o output, values []*tensor.Tensor) partition {
	p.axis, p.sizes, p.parts = o.axis, o.sizes, indices(len(o.sizes))
	scales := make([]float64, len(o.sizes))
	for i := range scales {
		if o.copied[i] {
			continue
		}
		var e measure.Error
		for _, t := range values {
			elements := p.pick(i, t, t)
			measure.AddSlices(&e, elements, elements)
		}
		scales[i] = math.Sqrt(e.Signal())
	}
	p.parts = cluster(scales, joinedGap)
	return p
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// cluster numbers the scales from the least up, and starts a new number at each gap of that ratio.
func cluster(scales []float64, gap float64) []int {
	order, parts := indices(len(scales)), make([]int, len(scales))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scales[a], scales[b]) })
	for k := 1; k < len(order); k++ {
		parts[order[k]] = parts[order[k-1]]
		if scales[order[k]] > gap*scales[order[k-1]] {
			parts[order[k]]++
		}
	}
	return parts
}

func (p partition) isFill(v float32) bool { return p.huge > 0 && max(v, -v) >= p.huge }

// along returns the part of each index of p's axis in a shape, and the elements in a row that have one index. If the
// segments don't fit the shape, all of it is part 0.
func (p partition) along(shape tensor.Shape) (parts []int, run int) {
	at, fixed := len(shape)+p.axis, 0
	for _, size := range p.sizes {
		fixed += max(size, 0)
	}
	if p.sizes != nil && at >= 0 {
		for i, size := range p.sizes {
			if size < 0 {
				size = max(0, shape[at]-fixed)
			}
			for range size {
				parts = append(parts, p.parts[i])
			}
		}
		if len(parts) == shape[at] && shape.Len() > 0 {
			return parts, shape[at+1:].Len()
		}
	}
	return []int{0}, max(1, shape.Len())
}

// pick returns the elements of t that lie where want, which has its shape, has those of a part.
func (p partition) pick(part int, want, t *tensor.Tensor) (picked []float32) {
	parts, run := p.along(want.Shape())
	w, data := floats(want), floats(t)
	for start := 0; start < len(w); start += run {
		if part != fills && parts[start/run%len(parts)] != part {
			continue
		}
		for i := start; i < start+run; i++ {
			if p.isFill(w[i]) == (part == fills) {
				picked = append(picked, data[i])
			}
		}
	}
	return picked
}

// describe says where a part lies. It returns "" for all of an output.
func (p partition) describe(part int, shape tensor.Shape) string {
	parts, _ := p.along(shape)
	first, count := slices.Index(parts, part), 0
	for _, each := range parts {
		if each == part {
			count++
		}
	}
	axis := len(shape) + p.axis
	switch {
	case part == fills:
		return fmt.Sprintf("elements beyond ±%.0e", p.huge)
	case p.count() == 1 && p.huge > 0:
		return fmt.Sprintf("elements within ±%.0e", p.huge)
	case p.count() == 1:
		return ""
	case slices.Contains(p.sizes, -1) || count == 0:
		return fmt.Sprintf("operand %d of the Concat along axis %d", slices.Index(p.parts, part), axis)
	case count == 1:
		return fmt.Sprintf("index %d of axis %d", first, axis)
	case slices.Min(parts[first:first+count]) == slices.Max(parts[first:first+count]):
		return fmt.Sprintf("indices %d to %d of axis %d", first, first+count-1, axis)
	}
	return fmt.Sprintf("%d indices of axis %d, from %d", count, axis, first)
}

func floats(t *tensor.Tensor) []float32 { return tensor.Data[float32](t.Cast(tensor.Float32)) }
