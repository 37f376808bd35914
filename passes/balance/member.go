package balance

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
)

// A member is a value of a group.
type member struct {
	*graph.Value
	readers []*graph.Node // the layers that multiply it

	// The rest is set if the value may be quantized.

	stats       *calib.Stats
	samples     int           // that calibration saw
	channels    []calib.Range // what calibration saw, clipped as the observer clips the whole value
	room        float64       // the factor by which the observer widens the whole value, if it does
	rowPeak     float64       // if it has a range for each row, a magnitude that few rows pass; otherwise 0
	sizes       []float64     // by channel, the magnitude to allow for
	powers      []float64     // by channel
	uncertainty float64       // how far new data may pass the channels' peaks: see tailShare
}

// describe gives m its statistics, or returns why its range could not follow a change.
func (b *balancer) describe(g *group, m *member) error {
	name := m.Name()
	if _, ok := b.Table.Overrides[name]; ok {
		return fmt.Errorf("%q has an override", name)
	}
	stats := b.Table.Values[name]
	if stats == nil && m.readers == nil {
		return nil
	}
	if stats == nil || stats.Power() == 0 || stats.NonFinite() > 0 {
		return fmt.Errorf("calibration saw nothing of %q, or saw it infinite", name)
	}
	// Pooling keeps a channel's maximum, and never shows what is below its result's minimum.
	channels := stats.Channels()
	if pool := m.Consumer(); channels == nil && pool.Moves() == graph.Maximizes {
		if pooled := b.Table.Values[pool.Output(0).Name()]; pooled != nil {
			channels = pooled.Channels()
		}
	}
	if len(channels) != g.width || m.readers == nil && g.trailing == 0 { // only a layer knows a last axis for channels
		return fmt.Errorf("the table has no range for each channel of %q", name)
	}
	whole, _ := b.Table.Range(name, b.Observer)
	for _, r := range channels {
		r = calib.Range{Min: min(max(r.Min, whole.Min), 0), Max: max(min(r.Max, whole.Max), 0)}
		m.channels = append(m.channels, r)
	}
	m.stats, m.samples = stats, b.Table.Samples
	m.room = max(1, magnitude(whole)/magnitude(stats.Range()))
	static := func(n *graph.Node) bool { return b.ByRow == nil || !b.ByRow(n) }
	if m.readers != nil && !slices.ContainsFunc(m.readers, static) {
		m.rowPeak = rowPeak(stats, g.width)
	}
	return nil
}

// rowPeak returns the magnitude that one element passes in every few rows of a width.
//
// In a transformer, a few tokens have elements that are hundreds of times as large. With a range for each row, those
// cost the other tokens nothing, unless factors are set by them.
func rowPeak(stats *calib.Stats, width int) float64 {
	const few = 4
	bins, spare := stats.Bins(), stats.Count()/int64(few*width)
	size := func(b calib.Bin) float64 { return magnitude(calib.Range{Min: b.Min, Max: b.Max}) }
	slices.SortFunc(bins, func(a, b calib.Bin) int { return cmp.Compare(size(b), size(a)) })
	for _, b := range bins {
		if spare -= b.Count; spare < 0 {
			return size(b)
		}
	}
	return 0
}

// power returns the mean square of m's elements, with none past its rowPeak.
func (m *member) power() (power float64) {
	if m.rowPeak == 0 {
		return m.stats.Power()
	}
	for _, b := range m.stats.Bins() {
		size := min(math.Abs(float64(b.Min)+float64(b.Max))/2, m.rowPeak)
		power += size * size * float64(b.Count)
	}
	return power / float64(m.stats.Count())
}

// step returns the rounding step of m after factors, or that of a usual row.
func (m *member) step(factors []float32) (step float64) {
	if m.rowPeak == 0 {
		r := m.scaled(factors)
		return (float64(r.Max) - float64(r.Min)) / math.MaxUint8
	}
	for c, size := range m.sizes {
		step = max(step, size*float64(factors[c])/math.MaxInt8)
	}
	return step
}

// trim takes from each term of a rectified sum the negative tail that the other term could never make up for. That is
// often far the longest part of a channel, and no factor need make room for it.
func (g *group) trim() {
	for _, m := range g.members {
		sum := m.Consumer()
		if !sum.Is("Add") || !sum.Output(0).Consumer().Is("Relu") || m.channels == nil {
			continue
		}
		other := g.byValue[sum.Input(0)]
		if other == m {
			other = g.byValue[sum.Input(1)]
		}
		for c, r := range other.channels {
			m.channels[c].Min = max(m.channels[c].Min, -r.Max)
		}
	}
}

func magnitude(r calib.Range) float64 { return float64(max(-r.Min, r.Max)) }

// New data drives many a channel further than the samples did, and a channel that has been amplified to fill the range
// has no room for that.
const (
	// quietShare is the share of the lower quartile that every channel is taken to reach.
	quietShare = 0.5
	// margin is the share of the median that is added to every channel.
	margin = 0.1
	// tailShare scales the share of the upper decile that is added too. That share is the fourth power of the ratio of
	// a channel's peak to its root mean square, over its number of elements: large where a few rare features set the
	// peaks, as in the last stage of a classifier.
	tailShare = 0.4
	// maxHeadroom bounds that share, and the ratio of a new range to what calibration saw.
	maxHeadroom = 2
	// Elements are alike within one picture, and a feature that no sample has shows in none of them. So the share is at
	// least its own root with this many samples, more with fewer, and soon less with more.
	scarceSamples = 16
)

// tail returns the share of the upper decile by which new data may pass the peak of any channel.
func (m *member) tail() float64 {
	scarcity := min(scarceSamples/float64(m.samples), 2)
	return min(max(m.uncertainty, scarcity*scarcity*math.Sqrt(m.uncertainty)), maxHeadroom)
}

// addHeadroom widens the sizes from what was seen to what may come, and shares the value's power by them.
func (m *member) addHeadroom() {
	for _, r := range m.channels {
		m.sizes = append(m.sizes, min(magnitude(r), cmp.Or(m.rowPeak, math.Inf(1))))
	}
	live := slices.DeleteFunc(slices.Sorted(slices.Values(m.sizes)), func(size float64) bool { return size == 0 })
	if len(live) == 0 {
		live = []float64{1}
	}
	quartile, median, decile := live[len(live)/4], live[len(live)/2], live[len(live)*9/10]
	var peaks float64
	for _, size := range m.sizes {
		peaks += size * size
	}
	width := float64(len(m.sizes))
	crest := peaks / width / m.power()
	m.uncertainty = min(tailShare*crest*crest*width/float64(m.stats.Count()), maxHeadroom)
	tail := m.tail()
	for c, size := range m.sizes {
		if size == 0 {
			size = median
		}
		size = max(size, quietShare*quartile)
		m.sizes[c] = size + margin*median + tail*decile
		m.powers = append(m.powers, size*size/crest)
	}
}

// scaled returns the range of m after factors.
func (m *member) scaled(factors []float32) (r calib.Range) {
	var allowed float64
	for c, own := range m.channels {
		r = calib.Range{Min: min(r.Min, own.Min*factors[c]), Max: max(r.Max, own.Max*factors[c])}
		allowed = max(allowed, m.sizes[c]*float64(factors[c]))
	}
	headroom := float32(m.room * min(max(allowed/magnitude(r), 1), maxHeadroom))
	return calib.Range{Min: r.Min * headroom, Max: r.Max * headroom}
}
