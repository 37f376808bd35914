package quantize

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/plan"
)

// additive is an Evaluator for which each site adds a known noise.
type additive struct {
	noise          func(site int, p plan.Precision) float64
	checks, probes int
	// saturates makes the noise of the whole the root of the sum.
	saturates bool
	// chance, if set, gives the factor on the plain reading of each probe. The steady one is then exact.
	chance func() float64
	// failsAt, if not 0, is the number of the probe that returns an error.
	failsAt int
	// fewChecks has the search spend its checks at once.
	fewChecks bool
	// stdErr is the relative standard error of a check.
	stdErr float64
}

func (a *additive) total(c Choice) noise {
	total := 0.0
	for i, d := range c {
		if d.Precision != plan.Float {
			total += a.noise(i, d.Precision)
		}
	}
	if a.saturates {
		return noise{math.Sqrt(total)}
	}
	return noise{total}
}

func (a *additive) Check(_ context.Context, c Choice) (Check, error) {
	a.checks++
	return Check{measured: a.total(c), expected: a.total(c), bound: a.total(c), stdErr: noise{a.stdErr * a.total(c)[0]}}, nil
}

func (a *additive) Probe(_ context.Context, c Choice, _ Check) ([]reading, error) {
	if a.probes++; a.probes == a.failsAt {
		return nil, context.Canceled
	}
	readings := readingsOf(a.total(c))
	if a.chance != nil {
		readings[0][plain] *= a.chance()
	}
	return readings, nil
}

func (a *additive) Terms() []evaluate.Term { return []evaluate.Term{{Output: "y"}} }

// Local tells nothing, so that all must be found by probing.
func (a *additive) Local(context.Context, Check) (map[option]float64, error) { return nil, nil }

func (a *additive) Probes(Check) int {
	if a.fewChecks {
		return 0
	}
	return 96
}

func (a *additive) Checks() int {
	if a.fewChecks {
		return 1
	}
	return 24
}

func chain(t *testing.T, depth int) *Builder {
	var text strings.Builder
	text.WriteString("graph(x: float32[4,8]) {\nh0 = Tanh(x)\n")
	for i := range depth {
		fmt.Fprintf(&text, "l%d = qcompile.Linear(h%d, float32[8,8] {...})\nh%d = Softmax(l%d)\n", i, i, i+1, i)
	}
	fmt.Fprintf(&text, "return h%d\n}", depth)
	return calibrated(t, text.String(), plan.CPU())
}

// moved lists the layers that are not static.
func moved(b *Builder, c Choice) string {
	var all []string
	for _, d := range SteppedDown(b.Plan(c, b.profile)) {
		all = append(all, fmt.Sprint(d.Node, " ", d.Precision))
	}
	return strings.Join(all, ", ")
}

// sensitive gives some layers much noise at some precisions, and all else next to none.
func sensitive(b *Builder, noisy map[string][]plan.Precision) *additive {
	return &additive{noise: func(site int, p plan.Precision) float64 {
		if slices.Contains(noisy[b.sites[site].node.Name()], p) {
			return 0.1
		}
		return 1e-6
	}}
}

func TestSearchMovesEachSensitiveLayerNoFurtherThanItMust(t *testing.T) {
	b := chain(t, 6)
	e := sensitive(b, map[string][]plan.Precision{
		"l1": {plan.Static}, "l3": {plan.Static, plan.Dynamic}, "l4": {plan.Static, plan.Dynamic, plan.Weights},
	})
	c, check, err := NewSearch(b, e, nil, nil).Meet(t.Context(), must(b.Start(nil, nil)), 20)
	if got, want := moved(b, c), "l1 dynamic, l3 weights, l4 float"; err != nil || got != want || !check.within(0.01) {
		t.Errorf("got %q with noise %v and error %v, want %q", got, check.bound, err, want)
	}
}

func TestSearchKeepsTheUsersDecisions(t *testing.T) {
	b := chain(t, 3)
	e := sensitive(b, map[string][]plan.Precision{"l1": {plan.Static}})
	start := must(b.Start(&plan.Plan{Nodes: []plan.Decision{{Node: "l1", Precision: plan.Static}}}, nil))
	c, check, err := NewSearch(b, e, nil, nil).Meet(t.Context(), start, 20)
	if err != nil || strings.Contains(moved(b, c), "l1") || check.within(0.01) {
		t.Errorf("got %q with noise %v and error %v", moved(b, c), check.bound, err)
	}
}

func TestSearchRanksNothingThatIsWithinBudget(t *testing.T) {
	b := chain(t, 3)
	e := sensitive(b, nil)
	c, _, err := NewSearch(b, e, nil, nil).Meet(t.Context(), must(b.Start(nil, nil)), 20)
	if err != nil || moved(b, c) != "" || e.checks != 1 || e.probes != 0 {
		t.Errorf("moved %q, with %d checks, %d probes and error %v", moved(b, c), e.checks, e.probes, err)
	}
}

func TestProbesGrowWithTheLogarithmOfTheDepth(t *testing.T) {
	b := chain(t, 256)
	e := sensitive(b, map[string][]plan.Precision{"l77": {plan.Static}})
	c, _, err := NewSearch(b, e, nil, nil).Meet(t.Context(), must(b.Start(nil, nil)), 20)
	if err != nil || moved(b, c) != "l77 dynamic" || e.probes > 2*8+1 || e.checks > 2 {
		t.Errorf("moved %q, with %d checks, %d probes and error %v", moved(b, c), e.checks, e.probes, err)
	}
}

func TestHurriedSearchStillMeetsTheBudget(t *testing.T) {
	b := chain(t, 8)
	for allowed := range 6 {
		e := sensitive(b, map[string][]plan.Precision{"l2": {plan.Static, plan.Dynamic}, "l6": {plan.Static}})
		s := NewSearch(b, e, nil, func() bool { return e.probes >= allowed })
		c, _, err := s.Meet(t.Context(), must(b.Start(nil, nil)), 20)
		if err != nil || e.total(c)[0] > 0.01 || !s.Hurried || e.probes > allowed+1 || e.checks > 4 {
			t.Errorf("after %d probes: moved %q, with %d checks, %d probes and error %v",
				allowed, moved(b, c), e.checks, e.probes, err)
		}
	}
}

func TestSearchLearnsThatNoiseSaturates(t *testing.T) {
	// Each of the first eight layers is at 17 dB, and all of them at 12.5. The other 56 together are at 21.3.
	b, early := chain(t, 64), strings.Fields("l0 l1 l2 l3 l4 l5 l6 l7")
	e := &additive{saturates: true, noise: func(site int, p plan.Precision) float64 {
		switch {
		case !b.sites[site].multiplies() || p != plan.Static:
			return 0
		case slices.Contains(early, b.sites[site].node.Name()):
			return 4e-4
		}
		return 1e-6
	}}
	s := NewSearch(b, e, nil, nil)
	c, check, err := s.Meet(t.Context(), must(b.Start(nil, nil)), 20)
	if got := strings.Count(moved(b, c), "dynamic"); err != nil || got != 8 || !check.within(0.01) {
		t.Errorf("got %q with noise %v and error %v, want the first eight layers", moved(b, c), check.bound, err)
	}
	if got := s.ranking.models[0].additive(0.5); got != 0.25 {
		t.Errorf("half the noise is taken for %g of the sensitivity, want 0.25", got)
	}
}

func TestSteadyReadingsRankWherePlainOnesAreChance(t *testing.T) {
	b, random := chain(t, 64), rand.New(rand.NewPCG(1, 2))
	e := &additive{
		chance: func() float64 { return math.Exp(random.NormFloat64()) },
		noise: func(site int, p plan.Precision) float64 {
			switch name := b.sites[site].node.Name(); {
			case !b.sites[site].multiplies() || p != plan.Static:
				return 0
			case name == "l9" || name == "l40":
				return 0.008
			}
			return 1e-4
		},
	}
	s := NewSearch(b, e, nil, nil)
	c, _, err := s.Meet(t.Context(), must(b.Start(nil, nil)), 20)
	if got := moved(b, c); err != nil || got != "l9 dynamic, l40 dynamic" || s.ranking.models[0].gauge != steady {
		t.Errorf("moved %q, by %+v, with error %v", got, s.ranking.models[0], err)
	}
}

func TestPlainReadingsRankAnErrorThatHitsFewElements(t *testing.T) {
	var a noiseModel
	a.learn(reading{0.9, 0.001}, reading{0.1, 0.7}, reading{1, 1})
	if a.gauge != plain || a.additive(0.5) != 0.5 {
		t.Errorf("learned %+v", a)
	}
}

func TestMovedRunIsProbedAgain(t *testing.T) {
	b := chain(t, 8)
	e := sensitive(b, map[string][]plan.Precision{"l2": {plan.Static}})
	s, start := NewSearch(b, e, nil, nil), must(b.Start(nil, nil))
	check := must(s.measure(t.Context(), start))
	r := must(newRanking(t.Context(), b.Network, e, check))
	r.start(start, check, s.cost)
	if err := r.split(t.Context(), r.runs[0], 0); err != nil {
		t.Fatal(err)
	}
	c := must(b.Start(&plan.Plan{Nodes: []plan.Decision{{Node: "l2", Precision: plan.Dynamic}}}, nil))
	stale := r.rebase(c, 0, s.cost)
	if len(stale) != 1 || len(r.runs) != 2 {
		t.Fatalf("%d of %d runs are stale, want 1 of 2", len(stale), len(r.runs))
	}
	err := r.reprobe(t.Context(), stale[0], 0.01)
	if got, want := floats.Sum(r.sensitivities(r.base, 0)), e.total(r.base)[0]; err != nil || math.Abs(got/want-1) > 1e-9 {
		t.Errorf("the runs explain %g of the noise %g, with error %v", got, want, err)
	}
}

func TestAnyProbesErrorEndsTheSearch(t *testing.T) {
	b := chain(t, 16)
	for failsAt := 1; ; failsAt++ {
		e := &additive{failsAt: failsAt, noise: func(site int, p plan.Precision) float64 {
			return map[bool]float64{true: 0.02}[b.sites[site].multiplies() && p != plan.Weights]
		}}
		_, _, err := NewSearch(b, e, nil, nil).Meet(t.Context(), must(b.Start(nil, nil)), 20)
		if e.probes < failsAt {
			return
		}
		if !errors.Is(err, context.Canceled) || e.probes > failsAt {
			t.Fatalf("probe %d of %d failed, and the search gave %v", failsAt, e.probes, err)
		}
	}
}

func TestErraticNoiseGetsMoreReserve(t *testing.T) {
	b := chain(t, 64)
	for _, c := range []struct {
		saturates bool
		stdErr    float64
		more      bool
	}{{true, 0.4, true}, {true, 0.1, false}, {false, 0.4, false}} {
		each := 4e-4
		if c.saturates {
			each = 1e-5
		}
		e := &additive{saturates: c.saturates, stdErr: c.stdErr, noise: func(_ int, p plan.Precision) float64 {
			return map[plan.Precision]float64{plan.Static: each}[p]
		}}
		_, check, err := NewSearch(b, e, nil, nil).Meet(t.Context(), must(b.Start(nil, nil)), 20)
		if err != nil || (check.measured[0] <= 0.01/1.7) != c.more {
			t.Errorf("%+v: the noise is %v, with error %v", c, check.measured, err)
		}
	}
}

func TestSearchEndsSoonAfterItsChecksAreSpent(t *testing.T) {
	b := chain(t, 256)
	e := sensitive(b, map[string][]plan.Precision{"l255": {plan.Static, plan.Dynamic, plan.Weights}})
	e.fewChecks = true
	c, _, err := NewSearch(b, e, nil, nil).Meet(t.Context(), must(b.Start(nil, nil)), 20)
	const retreats = 3
	if err != nil || e.total(c)[0] > 0.01 || e.checks > 1+lateRounds+retreats || e.probes > 0 {
		t.Errorf("the noise is %v, with %d checks, %d probes and error %v", e.total(c), e.checks, e.probes, err)
	}
}

func TestSearchStepsBackUpInOneCheck(t *testing.T) {
	b := chain(t, 16)
	e := sensitive(b, map[string][]plan.Precision{"l5": {plan.Static}})
	s, start := NewSearch(b, e, nil, nil), must(b.Start(nil, nil))
	if _, _, err := s.Meet(t.Context(), start, 20); err != nil {
		t.Fatal(err)
	}
	e.checks = 0
	far := b.Float()
	for i := range far {
		far[i].reason = "it was moved"
	}
	c, _, err := s.reclaim(t.Context(), start, far, Check{measured: noise{0}, bound: noise{0}}, 0.01)
	if got := moved(b, c); err != nil || got != "l5 dynamic" || e.checks != 1 {
		t.Errorf("moved %q, with %d checks and error %v", got, e.checks, err)
	}
}
