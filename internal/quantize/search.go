package quantize

import (
	"cmp"
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/plan"
)

// A Search steps sites down the ladder until a choice is within budget.
//
// Small errors add up in power. So the harm of one site on one rung is measured with everything else in float, and the
// sum of those harms predicts a whole choice. Predictions only rank the steps: each choice that is kept was measured.
type Search struct {
	*Job
	harms   map[step]noise
	probes  []*reference
	macs    float64 // of all sites
	weights float64
}

// A step is a site on a rung.
type step struct {
	site      int
	precision plan.Precision
}

// NewSearch returns a search on a fitted job. It remembers harms from one call to the next.
func (j *Job) NewSearch() *Search {
	s := &Search{Job: j, harms: map[step]noise{}, macs: 1, weights: 1}
	for _, site := range j.sites {
		s.macs, s.weights = s.macs+float64(site.macs), s.weights+float64(site.weights())
	}
	return s
}

// A move is the decision that a step gives its site.
type move struct {
	site int
	decision
}

// after returns c with the moves made.
func (c Choice) after(moves []move) Choice {
	c = slices.Clone(c)
	for _, m := range moves {
		c[m.site] = m.decision
	}
	return c
}

// Meet returns a choice that reaches minSQNR and gives up little, starting from c. If the user's own decisions put
// that out of reach, it returns the nearest.
func (s *Search) Meet(ctx context.Context, c Choice, minSQNR float64) (Choice, Check, error) {
	budget, start := measure.FromDecibels(minSQNR), c
	check, err := s.Check(ctx, c)
	for round := 0; err == nil && !check.within(budget); round++ {
		if s.probes == nil {
			s.probes = s.telling(check)
		}
		// Go part of the way at first, since a prediction is poor while errors are large. Later rounds take more steps
		// at the least, so that one that is always wrong still ends soon.
		output := check.bound.worst()
		var moves []move
		moves, err = s.descend(ctx, c, output, max(0.9*budget/check.bound[output], 0.25), 1<<max(0, round-8))
		if err != nil || len(moves) == 0 {
			return c, check, err
		}
		if check, err = s.Check(ctx, c.after(moves)); err == nil && check.within(budget) {
			moves, check, err = s.fewest(ctx, c, moves, check, budget)
		}
		c = c.after(moves)
	}
	if err != nil {
		return nil, check, err
	}
	return s.reclaim(ctx, start, c, check, budget)
}

// fewest bisects for how many of the moves c needs. With none it is over budget, and with all it has the given check.
func (s *Search) fewest(
	ctx context.Context, c Choice, moves []move, check Check, budget float64,
) ([]move, Check, error) {
	for tooFew := 0; len(moves)-tooFew > 1+len(moves)/16; {
		half := (tooFew + len(moves)) / 2
		switch result, err := s.Check(ctx, c.after(moves[:half])); {
		case err != nil:
			return nil, check, err
		case result.within(budget):
			moves, check = moves[:half], result
		default:
			tooFew = half
		}
	}
	return moves, check, nil
}

// descend takes the steps that buy the most accuracy for their cost, until the noise in an output is predicted to fall
// to a share of what it is, and at least so many steps. It returns them in the order of their merit.
func (s *Search) descend(ctx context.Context, c Choice, output int, share float64, least int) ([]move, error) {
	harms, total, err := s.standing(ctx, c, output)
	if err != nil {
		return nil, err
	}
	c = slices.Clone(c)
	var moves []move
	for goal := total * share; total > goal || len(moves) < least; {
		at, ok := s.promising(c, harms, output)
		if !ok {
			break
		}
		_, measured := s.harms[at]
		n, err := s.harm(ctx, at)
		if err != nil {
			return nil, err
		}
		if measured || at.precision == plan.Float { // otherwise it may no longer be the best
			for _, follower := range s.followers(s.connect(c), at) {
				total, harms[follower] = total-harms[follower], 0
			}
			first := s.harms[step{at.site, s.best(s.sites[at.site], plan.Static).precision}]
			c[at.site] = decision{
				precision: at.precision, group: s.Target.MinGroup, reason: s.reason(first, output), chosen: true,
			}
			total, harms[at.site] = total-harms[at.site]+n[output], n[output]
			moves = append(moves, move{at.site, c[at.site]})
		}
	}
	return moves, nil
}

// promising returns the step down from c with the most gain for its cost. One that has not been measured is hoped to do
// no harm, so only the steps that could be the best are ever measured. A step has the gains and the costs of the
// cheap sites that follow it into float, such as the rest of a residual stream.
func (s *Search) promising(c Choice, harms []float64, output int) (best step, ok bool) {
	bestRate, connected := 0.0, s.connect(c)
	for i, site := range s.sites {
		if c[i].pinned || connected[i].precision == plan.Float || site.cheap() && site.Role != graph.Arithmetic {
			continue
		}
		for _, p := range s.ladder(site) {
			if p <= c[i].precision || s.obstacle(site, p) != nil {
				continue
			}
			at, gain := step{i, p}, harms[i]
			if n, measured := s.harms[at]; measured {
				gain -= n[output]
			}
			cost := s.cost(at) - s.cost(step{i, c[i].precision})
			for _, follower := range s.followers(connected, at) {
				gain, cost = gain+harms[follower], cost+s.traffic(follower)
			}
			if rate := gain / cost; !ok || rate > bestRate {
				best, bestRate, ok = at, rate, true
			}
		}
	}
	return best, ok
}

// maxReclaimed bounds the measurements that reclaim makes.
const maxReclaimed = 12

// reclaim undoes the costliest steps that later ones made needless.
func (s *Search) reclaim(ctx context.Context, start, c Choice, check Check, budget float64) (Choice, Check, error) {
	var ups []step
	for i := range c {
		for p := start[i].precision; p < c[i].precision; p++ {
			if _, measured := s.harms[step{i, p}]; measured {
				ups = append(ups, step{i, p})
			}
		}
	}
	saving := func(up step) float64 { return s.cost(step{up.site, c[up.site].precision}) - s.cost(up) }
	slices.SortStableFunc(ups, func(a, b step) int { return cmp.Compare(saving(b), saving(a)) })
	tries := 0
	for _, up := range ups {
		now := step{up.site, c[up.site].precision}
		if tries == maxReclaimed || up.precision >= now.precision || !s.fits(check.bound, now, up, budget) {
			continue
		}
		trial := slices.Clone(c)
		if trial[up.site].precision = up.precision; up.precision == start[up.site].precision {
			trial[up.site] = start[up.site]
		}
		result, err := s.Check(ctx, trial)
		if err != nil {
			return nil, check, err
		}
		if tries++; result.within(budget) {
			c, check = trial, result
		}
	}
	return c, check, nil
}

// fits predicts whether noise n stays within budget if one site moves between two rungs.
func (s *Search) fits(n noise, from, to step, budget float64) bool {
	for output, v := range n {
		if old := s.harms[from]; old != nil {
			v -= old[output]
		}
		if v+s.harms[to][output] > budget {
			return false
		}
	}
	return true
}
