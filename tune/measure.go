package tune

import (
	"context"
	"slices"
	"time"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/conv"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

const (
	minRounds = 7
	// margin is the most that a choice may take of the default's time. A smaller gain is as likely to be noise.
	margin = 0.95
)

// Measure tunes a lowered graph for the shapes of the inputs, and takes about the given time.
//
// Layers are timed in place, within whole runs, since what they find in the caches matters. Each candidate takes turns
// with the default, since a machine's speed drifts.
func Measure(ctx context.Context, g *graph.Graph, inputs map[string]*tensor.Tensor, options runtime.Options,
	duration time.Duration,
) (*Tuning, error) {
	base, err := newTrial(ctx, g, Choice{}, inputs, options)
	if err != nil {
		return nil, err
	}
	t, best := &Tuning{Tier: gemm.Best().Tier().String(), Layers: map[string]Choice{}}, map[string]float64{}
	choices := candidates()
	for _, choice := range choices {
		other, err := newTrial(ctx, g, choice, inputs, options)
		if err != nil {
			return nil, err
		}
		ratios, err := race(ctx, base, other, duration/time.Duration(len(choices)))
		if err != nil {
			return nil, err
		}
		for name, ratio := range ratios {
			if earlier, ok := best[name]; ratio < margin && (!ok || ratio < earlier) {
				t.Layers[name], best[name] = choice, ratio
			}
		}
	}
	return t, nil
}

func candidates() []Choice {
	choices := []Choice{{Algorithm: conv.Winograd.String()}, {Algorithm: conv.Depthwise.String()}}
	for _, loop := range gemm.Best().Loops() {
		if loop == gemm.Float {
			continue
		}
		for _, tile := range gemm.Best().Tiles(loop) {
			choices = append(choices, Choice{conv.Patches.String(), loop.String(), tile})
		}
	}
	return choices
}

// A trial is a session in which every layer has one choice, as far as that applies to it.
type trial struct {
	session *runtime.Session
	inputs  map[string]*tensor.Tensor
	// These describe the layers in the last run, by name.
	kernels map[string]string
	times   map[string]time.Duration
}

func newTrial(ctx context.Context, g *graph.Graph, choice Choice, inputs map[string]*tensor.Tensor,
	options runtime.Options,
) (*trial, error) {
	g = g.Clone()
	if err := (passes.Pipeline{choose(func(*graph.Node) Choice { return choice })}).Run(ctx, g, nil); err != nil {
		return nil, err
	}
	t := &trial{inputs: inputs, kernels: map[string]string{}, times: map[string]time.Duration{}}
	options.Trace = func(e runtime.Event) {
		if name := e.Node.Name(); tunable(e.Node) {
			t.kernels[name] = e.Work.Kernel
			t.times[name] += e.Elapsed
		}
	}
	var err error
	if t.session, err = runtime.NewSession(ctx, g, options); err != nil {
		return nil, err
	}
	return t, t.run(ctx)
}

func (t *trial) run(ctx context.Context) error {
	clear(t.times)
	_, err := t.session.Run(ctx, t.inputs)
	return err
}

// race returns, for each layer whose kernel differs, the median of its time in other over its time in base.
func race(ctx context.Context, base, other *trial, duration time.Duration) (map[string]float64, error) {
	ratios := map[string][]float64{}
	for name, kernel := range other.kernels {
		if kernel != base.kernels[name] {
			ratios[name] = nil
		}
	}
	for round, start := 0, time.Now(); len(ratios) > 0 && (round < minRounds || time.Since(start) < duration); round++ {
		for _, t := range []*trial{base, other} {
			if err := t.run(ctx); err != nil {
				return nil, err
			}
		}
		for name := range ratios {
			ratios[name] = append(ratios[name], float64(1+other.times[name])/float64(1+base.times[name]))
		}
	}
	medians := map[string]float64{}
	for name, all := range ratios {
		slices.Sort(all)
		medians[name] = all[len(all)/2]
	}
	return medians, nil
}
