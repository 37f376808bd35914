package quantize

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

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
	shares map[*reference]noise
	// MACPercent is the share of the multiply-adds that integer kernels did.
	MACPercent float64
}

// SQNR returns that of the worst output, in dB, and the output's index.
func (c Check) SQNR() (db float64, output int) {
	return measure.Decibels(slices.Max(c.measured)), c.measured.worst()
}

// within reports whether no output is over a budget of noise.
func (c Check) within(budget float64) bool { return slices.Max(c.bound) <= budget }

// open returns a session of the lowered graph that c describes as it stands, connected or not.
func (j *Job) open(ctx context.Context, c Choice, options runtime.Options) (*runtime.Session, error) {
	g, env := j.graph.Clone(), &passes.Env{Limits: j.Env.Limits, Watch: passes.Watch{Verify: j.Env.Watch.Verify}}
	if err := slices.Concat(passes.Pipeline{j.insertion(c)}, j.Lower).Run(ctx, g, env); err != nil {
		return nil, err
	}
	return runtime.NewSession(ctx, g, options)
}

// Check measures the real lowered graph of c. The job must have been fitted.
func (j *Job) Check(ctx context.Context, c Choice) (Check, error) {
	outputs := len(j.Outputs())
	check := Check{measured: make(noise, outputs), bound: make(noise, outputs), shares: map[*reference]noise{}}
	var profile measure.Profile
	options := j.Runtime
	options.Trace = profile.Add
	session, err := j.open(ctx, j.connect(c), options)
	if err != nil {
		return check, err
	}
	var all []noise
	for _, samples := range [][]*reference{j.heldOut, spreadOver(j.seen, j.affordable(checkWork))} {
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
	caution := max(1, EnoughSamples/float64(j.fitted+len(j.heldOut)))
	for output, v := range check.measured {
		check.bound[output] = v * (1 + caution*relativeError(all, output))
	}
	check.MACPercent = profile.IntegerPercent()
	return check, nil
}

// EnoughSamples is how many it takes to show a model's odd cases. With fewer, more than one standard error is reserved.
const EnoughSamples = 32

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

// Work is counted, not timed, so that the same inputs always give the same file. Its unit is a multiply-add.
const (
	elementWork = 64     // of each element that a node writes
	stepWork    = 20_000 // of each node that runs
	checkWork   = 64e9   // what one check may take beyond the held-out samples
)

// affordable returns how many runs take about that much work: at least two.
func (j *Job) affordable(work float64) int {
	return max(2, int(min(work*float64(j.fitted)/(1+j.work), maxChecked)))
}

// spreadOver returns at most count of the samples, evenly spread.
func spreadOver(samples []*reference, count int) (some []*reference) {
	for i, r := range samples {
		if spread(i, count, len(samples)) {
			some = append(some, r)
		}
	}
	return some
}

// compare returns the noise of a session's outputs, and each sample's share of it.
func compare(ctx context.Context, s *runtime.Session, samples []*reference) (total noise, shares []noise, err error) {
	outputs, results := s.Outputs(), map[string]*tensor.Tensor{}
	errs := make([]measure.Error, len(outputs))
	for _, r := range samples {
		if err := s.RunInto(ctx, r.Inputs, results); err != nil {
			return nil, nil, fmt.Errorf("the quantized model on %s: %w", r.Name, err)
		}
		share := make(noise, len(outputs))
		for i, o := range outputs {
			before := errs[i].Squared()
			// A shape that depends on the data may differ; that counts as no agreement, and is no failure of the run.
			_ = errs[i].Add(r.mask.Real(r.outputs[o.Name]), r.mask.Real(results[o.Name]))
			share[i] = errs[i].Squared() - before
		}
		shares = append(shares, share)
	}
	for i := range errs {
		total = append(total, errs[i].Ratio())
	}
	return total, shares, nil
}

// Outputs returns the graph's outputs.
func (j *Job) Outputs() []graph.Output { return j.graph.Outputs() }
