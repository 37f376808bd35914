package quantize

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/metric"
)

// noise is the ratio of error to signal in each term of the judge.
type noise []float64

// worst returns the index of the term with the most noise.
func (n noise) worst() int { return slices.Index(n, slices.Max(n)) }

// A Check is the measured error of one model.
type Check struct {
	// Tally has the figures of all the samples together.
	Tally *evaluate.Tally
	// MACPercent is the share of the multiply-adds that integer kernels did.
	MACPercent float64
	// measured is the worse of the figures on the held-out samples and on the others. The first is honest but, with few
	// samples, unsteady; the second shows at least the error that no fitting could remove.
	measured noise
	// expected adds a reserve for the luck of the samples: other data is unlikely to pass it.
	expected noise
	// bound is what the search holds to the budget. It also keeps the worst sample near that.
	bound noise
	// stdErr is the standard error of measured.
	stdErr noise
	// odd is what an odd sample would add to expected, if the samples are too many for that to be in it already.
	odd     noise
	samples []*evaluate.Reference
	losses  [][]metric.Loss // by sample, then by term
	steady  [][]float64     // likewise: see [evaluate.Judge.SteadyLosses]
}

// Expected returns the noise in each term that other data is unlikely to pass.
func (c Check) Expected() []float64 { return c.expected }

// MeasuredSQNR returns that of the worst term, with nothing in reserve.
func (c Check) MeasuredSQNR() float64 { return measure.Decibels(slices.Max(c.measured)) }

// Reaches reports whether a search for that SQNR would accept the model.
func (c Check) Reaches(minSQNR float64) bool { return c.within(measure.FromDecibels(minSQNR)) }

// within reports whether no term is over a budget of noise.
func (c Check) within(budget float64) bool { return slices.Max(c.bound) <= budget }

const (
	// EnoughSamples is how many it takes to show a model's odd cases. With fewer, more is kept in reserve.
	EnoughSamples = 32
	// reserve is the number of standard errors by which the expected noise exceeds the measured one.
	reserve = 2
	// worstSampleRatio is how far one sample may be over the budget: 10 dB.
	worstSampleRatio = 10
)

// conclude sets the noise and its bound, for a model that was made from so many samples. A new sample fares like any of
// the witnesses among those.
func (c *Check) conclude(samples, witnesses int) {
	caution := max(reserve, EnoughSamples/float64(samples))
	for term := range c.losses[0] {
		measured := 0.0
		for _, heldOut := range []bool{true, false} {
			loss := c.loss(term, func(r *evaluate.Reference) bool { return r.HeldOut == heldOut })
			measured = max(measured, c.Tally.NoiseOf(term, loss))
		}
		_, worstSample := c.Tally.WorstSample(term)
		stdErr := measured * c.relativeError(term)
		expected := measured + caution*stdErr
		odd := measured * (oddRatio(c.losses, term) - 1) / float64(witnesses+1)
		if samples < EnoughSamples {
			expected, odd = expected+odd, 0
		}
		c.odd = append(c.odd, odd)
		expected = min(expected, measure.FromDecibels(-measure.Ceiling))
		c.measured, c.expected = append(c.measured, measured), append(c.expected, expected)
		c.bound, c.stdErr = append(c.bound, max(expected, worstSample/worstSampleRatio)), append(c.stdErr, stdErr)
	}
}

// oddMargin returns the dB that an odd sample would take from the worst term, and that are not in reserve.
func (c Check) oddMargin() float64 {
	term := c.bound.worst()
	if c.odd == nil || c.bound[term] == 0 {
		return 0
	}
	return -measure.Decibels(1 + c.odd[term]/c.bound[term])
}

// reserveForLuck raises the bound of a term whose check may be the luckiest of several. It does so the more, the fewer
// samples decide the noise.
func (c *Check) reserveForLuck(term int) {
	const leastError, slope, most = 0.1, 4, 0.7 // the first and the last are shares of the noise
	measured := c.measured[term]
	luck := min(max(slope*(c.stdErr[term]-leastError*measured), 0), most*measured)
	c.bound[term] = max(c.bound[term], c.expected[term]+luck)
}

// oddRatio returns how many times the usual noise to expect in a term of the one new sample in n+1 that is worse than
// all n. With few samples, no standard error shows that one. It is taken to be 2.5 standard deviations of their dB out,
// and at most 10 dB.
func oddRatio(samples [][]metric.Loss, term int) float64 {
	const deviations = 2.5
	var logs []float64
	for _, losses := range samples {
		if mean := losses[term].Mean(); mean > 0 && !math.IsInf(mean, 1) {
			logs = append(logs, math.Log(mean))
		}
	}
	if len(logs) < 2 {
		return worstSampleRatio
	}
	return min(math.Exp(deviations*stat.StdDev(logs, nil)), worstSampleRatio)
}

// loss adds up the losses that some of the samples have in a term.
func (c *Check) loss(term int, counts func(*evaluate.Reference) bool) (total metric.Loss) {
	for i, r := range c.samples {
		if counts(r) {
			total = total.Plus(c.losses[i][term])
		}
	}
	return total
}

// steadyLoss is [Check.loss] by the steady gauge.
func (c *Check) steadyLoss(term int, counts func(*evaluate.Reference) bool) (total float64) {
	for i, r := range c.samples {
		if counts(r) {
			total += c.steady[i][term]
		}
	}
	return total
}

// boundAfter returns c's bound, raised by as much as another check of the same samples is noisier by the steady gauge.
func (c *Check) boundAfter(other Check) noise {
	all := func(*evaluate.Reference) bool { return true }
	raised := slices.Clone(c.bound)
	for term := range raised {
		if before := c.steadyLoss(term, all); before > 0 {
			raised[term] *= max(1, evaluate.SteadyShare(other.steadyLoss(term, all)/before))
		} else {
			raised[term] = other.bound[term]
		}
	}
	return raised
}

// relativeError returns the standard error of a term's noise, over that noise. The samples' losses vary, and so does the
// variance of the signal if it has few elements.
func (c *Check) relativeError(term int) float64 {
	sums := make([]float64, len(c.losses))
	for i, losses := range c.losses {
		sums[i] = losses[term].Sum
	}
	mean, deviation := stat.MeanStdDev(sums, nil)
	relative := math.Hypot(stat.StdErr(deviation, float64(len(sums)))/mean, c.Tally.SignalError(term))
	if math.IsNaN(relative) {
		return 0
	}
	return min(relative, 1)
}

// worstSamples returns the indices of the samples, by their part in the noise of all terms, the greatest first.
func (c *Check) worstSamples() []int {
	order, weights := make([]int, len(c.samples)), make([]float64, len(c.samples))
	for term, level := range c.bound {
		total := math.SmallestNonzeroFloat64 + c.loss(term, func(*evaluate.Reference) bool { return true }).Sum
		for i := range order {
			order[i], weights[i] = i, weights[i]+c.losses[i][term].Sum/total*level
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	return order
}
