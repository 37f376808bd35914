package quantize

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/plan"
)

const (
	// rankingWork is what measuring the harm of every site may take.
	rankingWork = 6e11
	// minProbes is the least number of samples that it is measured on. Fewer would fit the plan to their oddities.
	minProbes = 4
)

// telling returns the samples to measure harms on: those with the largest part in some output's error.
func (s *Search) telling(check Check) []*reference {
	unchecked := func(r *reference) bool { return check.shares[r] == nil }
	samples := slices.DeleteFunc(slices.Concat(s.heldOut, s.seen), unchecked)
	weight := map[*reference]float64{}
	for output, level := range check.bound {
		total := math.SmallestNonzeroFloat64
		for _, r := range samples {
			total += check.shares[r][output]
		}
		for _, r := range samples {
			weight[r] += check.shares[r][output] / total * level
		}
	}
	slices.SortStableFunc(samples, func(a, b *reference) int { return cmp.Compare(weight[b], weight[a]) })
	return samples[:min(len(samples), max(minProbes, s.affordable(rankingWork/float64(1+len(s.sites)))))]
}

// cost returns what a step gives up against the top rung, as a share of the model's time and size.
func (s *Search) cost(at step) float64 {
	const each = 0.002 // makes fewer steps better than more, and stands for conversions at the site's edges
	site := s.sites[at.site]
	macs, weights := float64(site.macs)/s.macs, float64(site.weights())/s.weights
	return [...]float64{
		plan.Static:  0,
		plan.Dynamic: each + macs/8,
		plan.Weights: 2*each + macs,
		plan.Float:   2*each + macs + 2*weights + s.traffic(at.site),
	}[at.precision]
}

// traffic returns the share of the model's time that a cheap site adds when its elements are four times as wide.
func (s *Search) traffic(site int) float64 {
	const work = 48 // for each element
	return work * float64(s.sites[site].elements) / s.macs
}

// harm returns the noise that one step causes alone.
func (s *Search) harm(ctx context.Context, at step) (noise, error) {
	if n, ok := s.harms[at]; ok {
		return n, nil
	}
	if role := s.sites[at.site].Role; at.precision == plan.Float || role == graph.Clamp || role == graph.Movement {
		return make(noise, len(s.Outputs())), nil // the rounding around such nodes is their neighbours'
	}
	alone := slices.Repeat(Choice{{precision: plan.Float}}, len(s.sites))
	alone[at.site] = decision{precision: at.precision, group: s.Target.MinGroup}
	session, err := s.open(ctx, alone, s.Runtime)
	if err == nil {
		s.harms[at], _, err = compare(ctx, session, s.probes)
	}
	return s.harms[at], err
}

// standing returns the harm to an output of each site of c.
func (s *Search) standing(ctx context.Context, c Choice, output int) (harms []float64, total float64, err error) {
	harms = make([]float64, len(c))
	for i, d := range s.connect(c) {
		n, err := s.harm(ctx, step{i, d.precision})
		if err != nil {
			return nil, 0, err
		}
		harms[i], total = n[output], total+n[output]
		s.progress("ranking layers", i+1, len(c))
	}
	return harms, total, nil
}

func (s *Search) reason(harm noise, output int) string {
	name := s.Outputs()[output].Name
	if harm == nil {
		return fmt.Sprintf("output %q was over budget", name)
	}
	return fmt.Sprintf("on its best rung, it alone limits output %q to %.1f dB", name, measure.Decibels(harm[output]))
}
