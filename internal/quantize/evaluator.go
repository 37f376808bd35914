package quantize

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
)

// An Evaluator measures choices for a [Search].
type Evaluator interface {
	// Check measures the graph that c describes.
	Check(ctx context.Context, c Choice) (Check, error)
	// Probe measures c as it stands, connected or not, on the few samples that had the most error in a check.
	Probe(ctx context.Context, c Choice, worstOf Check) (noise, error)
}

// noise is the ratio of error to signal in each output of the graph.
type noise []float64

// worst returns the index of the output with the most noise.
func (n noise) worst() int { return slices.Index(n, slices.Max(n)) }

// A Check is the measured error of one choice, on the held-out samples and on some of the others. The first figure is
// honest but, with few samples, unsteady; the second shows at least the error that no fitting could remove.
type Check struct {
	measured noise // the worse of the two, output by output
	// bound is what is held to the budget. It adds a standard error over the samples, so that a model whose
	// error comes from a few odd samples keeps more in reserve than one whose error is even.
	bound noise
	// shares has each sample's part in the error of each output.
	shares map[*evaluate.Reference]noise
	// MACPercent is the share of the multiply-adds that integer kernels did.
	MACPercent float64
}

// SQNR returns that of the worst output, in dB, and the output's index.
func (c Check) SQNR() (db float64, output int) {
	return measure.Decibels(slices.Max(c.measured)), c.measured.worst()
}

// within reports whether no output is over a budget of noise.
func (c Check) within(budget float64) bool { return slices.Max(c.bound) <= budget }

// Trials is the Evaluator that builds, lowers and runs each choice.
type Trials struct {
	*Builder
	References
	Engine
}

const (
	// EnoughSamples is how many it takes to show a model's odd cases. With fewer, more is kept in reserve.
	EnoughSamples = 32
	// checkWork is what one check may take beyond the held-out samples.
	checkWork = 64e9
	// rankingWork is what probing every site may take.
	rankingWork = 6e11
	// minProbes is the least number of samples in a probe. Fewer would fit the plan to their oddities.
	minProbes = 4
)

// open returns a session of the lowered graph that c describes as it stands, connected or not.
func (t Trials) open(ctx context.Context, c Choice, options runtime.Options) (*runtime.Session, error) {
	g, env := t.graph.Clone(), &passes.Env{Limits: t.Env.Limits, Watch: passes.Watch{Verify: t.Env.Watch.Verify}}
	if err := slices.Concat(passes.Pipeline{t.insertion(c)}, t.Lower).Run(ctx, g, env); err != nil {
		return nil, err
	}
	return runtime.NewSession(ctx, g, options)
}

// Check implements [Evaluator].
func (t Trials) Check(ctx context.Context, c Choice) (Check, error) {
	outputs := len(t.Outputs())
	check := Check{measured: make(noise, outputs), bound: make(noise, outputs), shares: map[*evaluate.Reference]noise{}}
	var profile measure.Profile
	options := t.Runtime
	options.Trace = profile.Add
	session, err := t.open(ctx, t.connect(c), options)
	if err != nil {
		return check, err
	}
	var all []noise
	for _, samples := range [][]*evaluate.Reference{t.heldOut, spreadOver(t.seen, t.profile.affordable(checkWork))} {
		total, shares, err := compare(ctx, session, samples)
		if err != nil {
			return check, err
		}
		for output, v := range total {
			check.measured[output] = max(check.measured[output], v)
		}
		for i, r := range samples {
			check.shares[r] = shares[i]
		}
		all = append(all, shares...)
	}
	caution := max(1, EnoughSamples/float64(t.profile.samples+len(t.heldOut)))
	for output, v := range check.measured {
		check.bound[output] = v * (1 + caution*relativeError(all, output))
	}
	check.MACPercent = profile.IntegerPercent()
	return check, nil
}

// Probe implements [Evaluator].
func (t Trials) Probe(ctx context.Context, c Choice, worstOf Check) (noise, error) {
	session, err := t.open(ctx, c, t.Runtime)
	if err != nil {
		return nil, err
	}
	total, _, err := compare(ctx, session, t.worstSamples(worstOf))
	return total, err
}

// worstSamples returns those with the largest part in some output's error.
func (t Trials) worstSamples(check Check) []*evaluate.Reference {
	unchecked := func(r *evaluate.Reference) bool { return check.shares[r] == nil }
	samples := slices.DeleteFunc(slices.Concat(t.heldOut, t.seen), unchecked)
	weight := map[*evaluate.Reference]float64{}
	for output, level := range check.bound {
		total := math.SmallestNonzeroFloat64
		for _, r := range samples {
			total += check.shares[r][output]
		}
		for _, r := range samples {
			weight[r] += check.shares[r][output] / total * level
		}
	}
	slices.SortStableFunc(samples, func(a, b *evaluate.Reference) int { return cmp.Compare(weight[b], weight[a]) })
	return samples[:min(len(samples), max(minProbes, t.profile.affordable(rankingWork/float64(1+len(t.sites)))))]
}

// relativeError returns the standard error of the mean of the samples' shares, over that mean. It is at most 1.
func relativeError(shares []noise, output int) float64 {
	column := make([]float64, len(shares))
	for i, share := range shares {
		column[i] = share[output]
	}
	if mean, deviation := stat.MeanStdDev(column, nil); len(column) > 1 && mean > 0 {
		return stat.StdErr(deviation, float64(len(column))) / mean
	}
	return 0
}

// spreadOver returns at most count of the samples, evenly spread.
func spreadOver(samples []*evaluate.Reference, count int) (some []*evaluate.Reference) {
	for i, r := range samples {
		if spread(i, count, len(samples)) {
			some = append(some, r)
		}
	}
	return some
}

// compare returns the noise of a session's outputs, and each sample's share of it.
func compare(ctx context.Context, s *runtime.Session, samples []*evaluate.Reference) (noise, []noise, error) {
	var shares []noise
	tally, results := evaluate.NewTally(s.Outputs()), evaluate.Tensors{}
	for _, r := range samples {
		if err := s.RunInto(ctx, r.Inputs, results); err != nil {
			return nil, nil, fmt.Errorf("the quantized model on %s: %w", r.Name, err)
		}
		share, err := tally.Add(r, results)
		if err != nil {
			return nil, nil, err
		}
		shares = append(shares, share)
	}
	return tally.Noise(), shares, nil
}
