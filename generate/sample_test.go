package generate

import (
	"math"
	"testing"
)

func TestDrawsFollowTheOptions(t *testing.T) {
	probabilities := []float64{0.05, 0.15, 0.5, 0, 0.3}
	for name, c := range map[string]struct {
		o    Options
		want [5]float64 // in proportion
	}{
		"greedy":              {Options{TopK: 3}, [5]float64{2: 1}},
		"plain":               {Options{Temperature: 1}, [5]float64(probabilities)},
		"cool":                {Options{Temperature: 0.5}, [5]float64{0.0025, 0.0225, 0.25, 0, 0.09}},
		"frozen":              {Options{Temperature: 1e-300}, [5]float64{2: 1}},
		"top-k":               {Options{Temperature: 1, TopK: 2}, [5]float64{2: 0.5, 4: 0.3}},
		"top-k past the end":  {Options{Temperature: 1, TopK: math.MaxInt}, [5]float64(probabilities)},
		"top-p":               {Options{Temperature: 1, TopP: 0.85}, [5]float64{1: 0.15, 2: 0.5, 4: 0.3}},
		"top-p within top-k":  {Options{Temperature: 1, TopK: 2, TopP: 0.6}, [5]float64{2: 1}},
		"penalty":             {Options{Temperature: 1, RepetitionPenalty: 2}, [5]float64{0.05, 0.15, 0.25, 0, 0.3}},
		"penalty when greedy": {Options{RepetitionPenalty: 2}, [5]float64{4: 1}},
	} {
		const draws = 10000
		s, logits, counts := newSampler(c.o), make([]float32, 5), [5]float64{}
		for range draws {
			for id, p := range probabilities {
				logits[id] = float32(math.Log(p))
			}
			id, err := s.choose(logits, []int{2, 2})
			must(t, err)
			counts[id]++
		}
		total := c.want[0] + c.want[1] + c.want[2] + c.want[3] + c.want[4]
		for id, count := range counts {
			if want := c.want[id] / total; math.Abs(count/draws-want) > 0.015 || want == 0 && count > 0 {
				t.Errorf("%s: token %d has a share of %v, want %v", name, id, count/draws, want)
			}
		}
	}
}

func TestPenaltyLowersPositiveLogits(t *testing.T) {
	if id, _ := newSampler(Options{RepetitionPenalty: 2}).choose([]float32{3, 2}, []int{0}); id != 1 {
		t.Errorf("got token %d", id)
	}
}

func TestLogitsMustBeNumbers(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1)} {
		if _, err := newSampler(Options{}).choose([]float32{1, float32(bad), 2}, nil); err == nil {
			t.Errorf("%v is accepted", bad)
		}
	}
}
