package quantize

import (
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
)

// cost returns what an option gives up against the cheapest candidate, as a share of the model's time and size.
func (s *Search) cost(o option) float64 {
	site := s.sites[o.site]
	cost := o.Cost.Of(float64(s.profile.macs[site])/s.macs, float64(site.weights())/s.weights)
	if !o.Integer() {
		cost += s.traffic(o.site)
	}
	return cost
}

// traffic returns the share of the model's time that a cheap site adds when its elements are four times as wide.
func (s *Search) traffic(site int) float64 {
	const work = 48 // for each element
	return work * float64(s.profile.elements[s.sites[site]]) / s.macs
}

// sensitivity returns the noise that one option causes with all else in float.
func (s *Search) sensitivity(ctx context.Context, o option) (noise, error) {
	if n, ok := s.measured[o]; ok {
		return n, nil
	}
	if role := s.sites[o.site].Role; o.Candidate == s.float || role == graph.Clamp || role == graph.Movement {
		return make(noise, len(s.Outputs())), nil // the rounding around such nodes is their neighbours'
	}
	alone := slices.Repeat(Choice{{Candidate: s.float}}, len(s.sites))
	alone[o.site] = decision{Candidate: o.Candidate, group: s.target.MinGroup}
	n, err := s.evaluator.Probe(ctx, alone, *s.first)
	if err == nil {
		s.measured[o] = n
	}
	return n, err
}

// sensitivities returns the noise that each site of c causes in an output.
func (s *Search) sensitivities(ctx context.Context, c Choice, output int) (each []float64, total float64, err error) {
	each = make([]float64, len(c))
	for i, d := range s.connect(c) {
		n, err := s.sensitivity(ctx, option{i, d.Candidate})
		if err != nil {
			return nil, 0, err
		}
		each[i], total = n[output], total+n[output]
		s.progress.report("ranking layers", i+1, len(c))
	}
	return each, total, nil
}

// reason says why a site was moved, given the noise that its cheapest candidate causes, if that is known.
func (s *Search) reason(alone noise, output int) string {
	name := s.Outputs()[output].Name
	if alone == nil {
		return fmt.Sprintf("output %q was over budget", name)
	}
	return fmt.Sprintf("quantizing only this layer gives %.1f dB on %q", measure.Decibels(alone[output]), name)
}
