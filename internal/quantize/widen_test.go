package quantize

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/plan"
)

// coarser is an evaluator to which each layer with wide groups adds noise.
type coarser struct {
	*additive
	each, odd float64
}

func (e coarser) Check(_ context.Context, c Choice) (Check, error) {
	total := e.total(c)
	for _, d := range c {
		if d.Integer() && d.group == 8 {
			total[0] += e.each
		}
	}
	return Check{measured: total, expected: total, bound: total, stdErr: noise{0}, odd: noise{e.odd}}, nil
}

func TestWideGroupsArePaidForWithFurtherMoves(t *testing.T) {
	text := "graph(x: float32[4,32]) {\nh0 = Tanh(x)\n"
	for i := range 20 {
		text += fmt.Sprintf("l%d = qcompile.Linear(h%d, float32[32,32] {...})\nh%d = Softmax(l%d)\n", i, i, i+1, i)
	}
	b := calibrated(t, text+"return h20 }", plan.CPU())
	static := map[string]float64{"l3": 0.1, "l7": 0.0098}
	for _, want := range []struct {
		each, odd float64
		loop      gemm.Loop
		moved     string
		widened   bool
	}{
		{5e-5, 0, gemm.Eight, "l3 dynamic, l7 dynamic", true},
		{5e-5, 0.01, gemm.Eight, "l3 dynamic", false},
		{5e-5, 0, gemm.Dot, "l3 dynamic", false},
		{0.01, 0, gemm.Eight, "l3 dynamic", false},
	} {
		e := coarser{&additive{noise: func(site int, p plan.Precision) float64 {
			if p != plan.Static {
				return 0
			}
			return static[b.sites[site].node.Name()]
		}}, want.each, want.odd}
		s := NewSearch(b, e, nil, nil)
		c, check, err := s.Meet(t.Context(), must(b.Start(nil, nil)), 20)
		if err == nil {
			c, check, err = s.Widen(t.Context(), c, check, 20, []gemm.Loop{want.loop})
		}
		widened := slices.ContainsFunc(c, func(d decision) bool { return d.group == 8 })
		if err != nil || !check.within(0.01) || moved(b, c) != want.moved || widened != want.widened {
			t.Errorf("%+v: moved %q, widened: %v, noise %v, error %v", want, moved(b, c), widened, check.bound, err)
		}
	}
}

func TestLayersThatWaitForMemoryKeepNarrowGroups(t *testing.T) {
	for _, c := range []struct {
		rows, outputs int
		gains         bool
	}{{1, 64, true}, {1, cachedWeights / 1000, false}, {2, cachedWeights / 1000, true}} {
		text := "graph(x: float32[%d,1024]) {\ny = qcompile.Linear(x, float32[1024,%d] {...})\nreturn y }"
		b := calibrated(t, fmt.Sprintf(text, c.rows, c.outputs), plan.CPU())
		s := NewSearch(b, &additive{}, nil, nil)
		if got := s.gainsByWidening(b.sites[0], must(b.Start(nil, nil))[0]); got != c.gains {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// lucky is an evaluator whose check of narrow groups has a tenth of the noise by chance. Wide groups raise the steady
// loss by a factor.
type lucky struct {
	*additive
	factor float64
}

func (e lucky) Check(_ context.Context, c Choice) (Check, error) {
	total, steady := noise{0.0008}, 1.0
	if slices.ContainsFunc(c, func(d decision) bool { return d.group > 2 }) {
		total, steady = noise{0.008}, e.factor
	}
	return Check{measured: total, bound: total, samples: []*evaluate.Reference{{}}, steady: [][]float64{{steady}}}, nil
}

func TestALuckyFirstCheckDoesNotKeepGroupsNarrow(t *testing.T) {
	const text = "graph(x: float32[4,32]) {\ny = qcompile.Linear(x, float32[32,32] {...})\nreturn y }"
	b := calibrated(t, text, plan.CPU())
	for factor, want := range map[float64]int{1.05: 8, 1.7: 2} {
		s := NewSearch(b, lucky{new(additive), factor}, nil, nil)
		c, check, err := s.Meet(t.Context(), must(b.Start(nil, nil)), 20)
		if err == nil {
			c, _, err = s.Widen(t.Context(), c, check, 20, []gemm.Loop{gemm.Eight})
		}
		if err != nil || c[0].group != want {
			t.Errorf("with %g times the steady loss, the choice is %+v, with error %v", factor, c, err)
		}
	}
}
