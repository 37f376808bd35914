package evaluate

import (
	"cmp"
	"math"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// A spread describes some finite elements.
type spread struct{ count, sum, power, peak float64 }

func (s spread) plus(other spread) spread {
	return spread{s.count + other.count, s.sum + other.sum, s.power + other.power, max(s.peak, other.peak)}
}

func (s *spread) add(v float32) {
	if x := float64(v); v*0 == 0 {
		*s = s.plus(spread{1, x, x * x, math.Abs(x)})
	}
}

func (s spread) mean() float64 { return s.sum / s.count }

func (s spread) variance() float64 { return s.power/s.count - s.mean()*s.mean() }

// spreads returns that of each index of an axis, fills aside, or nil if the values differ in its size.
func (p partition) spreads(axis int, values []*tensor.Tensor) (each []spread) {
	for _, t := range values {
		at := t.Rank() + axis
		if at < 0 || each != nil && len(each) != t.Shape()[at] {
			return nil
		} else if each == nil {
			each = make([]spread, t.Shape()[at])
		}
		index := 0
		for run := range slices.Chunk(floats(t), max(1, t.Shape()[at+1:].Len())) {
			for _, v := range run {
				if !p.isFill(v) {
					each[index].add(v)
				}
			}
			index = (index + 1) % len(each)
		}
	}
	return each
}

// negligible is the share of a magnitude that is left of a channel which training has switched off.
const negligible = 1e-5

// byIndex groups the indices of an axis by their greatest magnitudes. Those under 1 count as 1, since a class that is
// never likely, or a stretch of silence, needs no more precision than the rest.
//
// The channels of a layer are each a quantity in its own unit. They are grouped however small they are, and then by
// their levels.
func (p partition) byIndex(o output, axis int, values []*tensor.Tensor) partition {
	const enough = 8 // elements, to show a channel's scale
	each := p.spreads(axis, values)
	all := pool(each, indices(len(each)))
	channels := axis == o.channels && all.count >= float64(enough*len(each))
	peaks := make([]float64, len(each))
	for i, s := range each {
		switch {
		case !channels:
			peaks[i] = max(s.peak, 1)
		case s.peak > negligible*all.peak:
			peaks[i] = s.peak
		default:
			peaks[i] = min(all.peak, 1)
		}
	}
	p.axis, p.sizes, p.parts = axis, slices.Repeat([]int{1}, len(each)), cluster(peaks, indexGap)
	if channels && o.kind != logits { // those are judged as probabilities too, which no level can flatter
		p.parts = splitLevels(each, p.parts)
	}
	return p
}

func pool(each []spread, members []int) (all spread) {
	for _, i := range members {
		all = all.plus(each[i])
	}
	return all
}

// splitLevels returns parts, with new numbers for the indices that [levels] sets apart.
func splitLevels(each []spread, parts []int) []int {
	members := make([][]int, len(parts))
	for i, part := range parts {
		members[part] = append(members[part], i)
	}
	split, next := make([]int, len(parts)), 0
	for _, part := range members {
		if len(part) == 0 {
			continue
		}
		slices.SortStableFunc(part, func(a, b int) int { return cmp.Compare(each[a].mean(), each[b].mean()) })
		for _, level := range levels(each, part) {
			for _, i := range level {
				split[i] = next
			}
			next++
		}
	}
	return split
}

// levels divides indices, which are in the order of their means, where the distance between those would pass for most
// of the signal. A few may each be a quantity of its own, such as a latitude and a longitude. Among many, a pattern is the
// model's answer, and only outliers are set apart.
func levels(each []spread, members []int) [][]int {
	const few = 4
	if len(members) > few {
		return withoutOutliers(each, members)
	}
	own := 0.0
	for _, i := range members {
		own += each[i].variance() / float64(len(members))
	}
	if pool(each, members).hides(own) {
		return slices.Collect(slices.Chunk(members, 1))
	}
	return [][]int{members}
}

// withoutOutliers cuts indices at the widest gap between their means, if the fewer hide the rest, as a class with a bias
// of -30 does.
func withoutOutliers(each []spread, members []int) [][]int {
	gap := func(k int) float64 { return each[members[k]].mean() - each[members[k-1]].mean() }
	cut := slices.MaxFunc(indices(len(members))[1:], func(a, b int) int { return cmp.Compare(gap(a), gap(b)) })
	outliers, rest := members[:cut], members[cut:]
	if len(outliers) > len(rest) {
		outliers, rest = rest, outliers
	}
	if !pool(each, members).hides(pool(each, rest).variance()) {
		return [][]int{members}
	}
	return slices.Concat(levels(each, rest), levels(each, outliers))
}

// hides reports whether s deviates far more than elements with a variance.
func (s spread) hides(variance float64) bool {
	const ratio = 4
	return variance > 0 && s.variance() > ratio*ratio*variance
}
