package plan

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/tensor"
)

func TestCandidatesComeCheapestFirst(t *testing.T) {
	for _, c := range []struct {
		target Target
		want   []Precision
		codes  tensor.DType
	}{
		{CPU(), []Precision{Static, Dynamic, Weights, Float}, tensor.Uint8},
		{TensorRT(), []Precision{Static, Weights, Float}, tensor.Int8},
	} {
		var got []Precision
		candidates, last := c.target.Candidates(), -1.0
		for _, candidate := range candidates {
			cost := candidate.Cost.Of(0.1, 0.1)
			if cost <= last {
				t.Errorf("%s: %v costs %g, after one that costs %g", c.target.Name, candidate.Precision, cost, last)
			}
			got, last = append(got, candidate.Precision), cost
		}
		if !slices.Equal(got, c.want) || candidates[0].Activations.Type != c.codes {
			t.Errorf("%s has %v, the first with %v", c.target.Name, got, candidates[0].Activations)
		}
	}
}
