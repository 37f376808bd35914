package quantize

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
)

// An Evaluator measures choices for a [Search].
type Evaluator interface {
	// Terms returns what is held to the budget. A noise has an element for each.
	Terms() []evaluate.Term
	// Check measures the graph that c describes.
	Check(ctx context.Context, c Choice) (Check, error)
	// Probe measures c as it stands, connected or not, on the few samples that had the most error in a check. It scales
	// the reading of each term to stand for all the samples.
	Probe(ctx context.Context, c Choice, worstOf Check) ([]reading, error)
	// Local returns the relative noise that each option adds where it rounds, on those samples.
	Local(ctx context.Context, worstOf Check) (map[option]float64, error)
	// Probes returns how many, in all, are worth their time. It may depend on what the first check shows.
	Probes(first Check) int
	// Checks returns the same of checks.
	Checks() int
}

// Trials is the Evaluator that builds, lowers and runs each choice.
type Trials struct {
	*Builder
	*evaluate.Judge
	Engine     Engine
	References []*evaluate.Reference
	// Samples counts all that were given, and HeldOut those to which nothing was fitted.
	Samples, HeldOut int
	// Untimed keeps [Trials.Verify] from timing the model, for which it would open the float one again.
	Untimed bool
	// thorough has each check run all the references, whatever that takes.
	thorough bool
}

// checked returns the references that a check runs: those that are held out, and as many others as it can afford.
func (t Trials) checked() (some []*evaluate.Reference) {
	if t.thorough || len(t.State) > 0 {
		return t.References
	}
	others := slices.DeleteFunc(slices.Clone(t.References), func(r *evaluate.Reference) bool { return r.HeldOut })
	affordable := int(min(max(2, checkWork/t.profile.runWork()), float64(len(others))))
	for _, r := range t.References {
		if r.HeldOut || spread(slices.Index(others, r), affordable, len(others)) {
			some = append(some, r)
		}
	}
	return some
}

// CheckAll has later checks run all the references. It reports whether that is more than they did.
func (t *Trials) CheckAll() bool {
	more := len(t.checked()) < len(t.References)
	t.thorough = true
	return more
}

// witnesses returns how many of the samples could show what new data does to the model. Those that set a static range
// can't exceed it.
func (t Trials) witnesses() int {
	static := func(s *site) bool { return s.multiplies() && !s.openEnded && s.candidates[0].Calibrated() }
	if slices.ContainsFunc(t.sites, static) {
		return t.HeldOut
	}
	return t.Samples
}

// probed returns the samples with the most error in a check. Of a stream, they are the frames up to the worst.
func (t Trials) probed(c Check) (some []*evaluate.Reference) {
	order := c.worstSamples()
	count := min(t.probeSize(c), len(order))
	if len(t.State) > 0 {
		return c.samples[max(0, order[0]+1-count):][:count]
	}
	for _, i := range order[:count] {
		some = append(some, c.samples[i])
	}
	return some
}

// trialEnv returns the environment of the passes over a trial graph, which the user does not watch.
func (t Trials) trialEnv() passes.Env {
	return passes.Env{Limits: t.Engine.Env.Limits, Watch: passes.Watch{Verify: t.Engine.Env.Watch.Verify}}
}

// Open takes over a canonical graph, and returns a session of its lowered form. trace may be nil.
func (t Trials) Open(ctx context.Context, g *graph.Graph, trace func(runtime.Event)) (*runtime.Session, error) {
	if err := t.Engine.Lower.Run(ctx, g, new(t.trialEnv())); err != nil {
		return nil, err
	}
	options := t.Engine.Runtime
	options.Trace = trace
	return runtime.NewSession(ctx, g, options)
}

// A viewer is shown a model's results for a reference. It must not keep them.
type viewer func(r *evaluate.Reference, results evaluate.Tensors)

// runEach runs a session on references in turn.
func (t Trials) runEach(ctx context.Context, s *runtime.Session, references []*evaluate.Reference, see viewer) error {
	runner := t.NewRunner(s)
	for _, r := range references {
		results, err := runner.Run(ctx, r)
		if err != nil {
			return fmt.Errorf("the quantized model: %w", err)
		}
		see(r, results)
	}
	return nil
}

// replay takes over a canonical graph, and runs it on references with the source's decisions. see may be nil.
func (t Trials) replay(
	ctx context.Context, g *graph.Graph, references []*evaluate.Reference, see viewer,
) (Check, error) {
	if err := t.Cut(g); err != nil {
		return Check{}, err
	}
	var profile measure.Profile
	session, err := t.Open(ctx, g, profile.Add)
	if err != nil {
		return Check{}, err
	}
	check := Check{Tally: t.NewTally(), samples: references}
	err = t.runEach(ctx, session, references, func(r *evaluate.Reference, results evaluate.Tensors) {
		check.losses = append(check.losses, check.Tally.Add(r, results))
		check.steady = append(check.steady, t.SteadyLosses(r, results))
		if see != nil {
			see(r, results)
		}
	})
	check.MACPercent = profile.IntegerPercent()
	return check, err
}

// Check implements [Evaluator].
func (t Trials) Check(ctx context.Context, c Choice) (Check, error) {
	g, err := t.Build(ctx, c, t.trialEnv())
	if err != nil {
		return Check{}, err
	}
	check, err := t.replay(ctx, g, t.checked(), nil)
	if err == nil {
		check.conclude(t.Samples, t.witnesses())
	}
	return check, err
}

// Probe implements [Evaluator].
func (t Trials) Probe(ctx context.Context, c Choice, worstOf Check) ([]reading, error) {
	g, err := t.build(ctx, c, t.trialEnv())
	if err != nil {
		return nil, err
	}
	probe, err := t.replay(ctx, g, t.probed(worstOf), nil)
	if err != nil {
		return nil, err
	}
	probed := func(r *evaluate.Reference) bool { return slices.Contains(probe.samples, r) }
	readings := make([]reading, len(worstOf.measured))
	for term, whole := range worstOf.measured {
		for g, share := range (reading{
			plain:  probe.loss(term, probed).Sum / worstOf.loss(term, probed).Sum,
			steady: evaluate.SteadyShare(probe.steadyLoss(term, probed) / worstOf.steadyLoss(term, probed)),
		}) {
			if share < math.Inf(1) {
				readings[term][g] = share * whole
			}
		}
	}
	return readings, nil
}
