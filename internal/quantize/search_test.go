package quantize

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/plan"
)

// additive is an Evaluator for which each site adds a known noise.
type additive struct {
	noise          func(site int, p plan.Precision) float64
	checks, probes int
}

func (a *additive) total(c Choice) noise {
	total := 0.0
	for i, d := range c {
		if d.Precision != plan.Float {
			total += a.noise(i, d.Precision)
		}
	}
	return noise{total}
}

func (a *additive) Check(_ context.Context, c Choice) (Check, error) {
	a.checks++
	return Check{measured: a.total(c), bound: a.total(c)}, nil
}

func (a *additive) Probe(_ context.Context, c Choice, _ Check) (noise, error) {
	a.probes++
	return a.total(c), nil
}

func (a *additive) Terms() []evaluate.Term { return []evaluate.Term{{Output: "y"}} }

// Local tells nothing, so that all must be found by probing.
func (a *additive) Local(context.Context, Check) (map[option]float64, error) { return nil, nil }

func (a *additive) Effort() (probes, checks int) { return 96, 24 }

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
