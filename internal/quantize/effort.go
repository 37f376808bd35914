package quantize

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// These bound the work of a search. A pass is one float run of all the samples. The other stages take about five
// passes, and a search that overruns a few more checks, so quantizing stays within 30.
const (
	checkWork                    = 64e9   // of the samples in one check that are not held out
	probeWork                    = 2e9    // of the samples in one probe, unless that leaves too few
	probePasses, checkPasses     = 11, 7  // for all the probes, and for all the checks
	leastPassWork                = 1.4e10 // however small the model: about 10 s for them all
	openNodeWork, openWeightWork = 2e6, 100
)

// affordable returns how many trials, each of so many runs, take the work of so many passes.
func (t Trials) affordable(passes, runs float64) int {
	run, open := t.profile.runWork(), 0.0
	for _, s := range t.sites {
		open += openNodeWork + openWeightWork*float64(s.weights())
	}
	return int(passes * max(float64(t.Samples)*run, leastPassWork) / (open + runs*run))
}

// Checks implements [Evaluator].
func (t Trials) Checks() int {
	return min(max(t.affordable(checkPasses, float64(len(t.checked()))), 6), 32)
}

// Probes implements [Evaluator]. Where samples differ in size, the largest have the most error.
func (t Trials) Probes(first Check) int {
	var sizes []float64
	for _, r := range t.References {
		sizes = append(sizes, float64(1+r.Bytes()))
	}
	slices.Sort(sizes)
	count := t.probeSize(first)
	runs := float64(count) * stat.Mean(sizes[max(len(sizes)-count, 0):], nil) / stat.Mean(sizes, nil)
	return min(max(t.affordable(probePasses, runs), 24), 160)
}

// probeSize returns the number of samples in a probe. Fewer would fit the plan to their oddities, unless a check shows
// them all to fare alike.
func (t Trials) probeSize(c Check) int {
	const most, leastFrames, alike = 32, 8, 0.6 // the last is their standard deviation over their mean
	least := min(max(t.Samples/8, 2), 4)
	if term := c.bound.worst(); c.stdErr[term]*math.Sqrt(float64(len(c.samples))) < alike*c.measured[term] {
		least = 2
	}
	if len(t.State) > 0 {
		least = leastFrames
	}
	return max(least, int(min(probeWork/t.profile.runWork(), most)))
}
