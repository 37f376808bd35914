package quantize

import (
	"cmp"
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/plan"
)

// A Search moves sites to dearer candidates until a choice is within budget.
//
// Small errors add up in power. So the sensitivity of one option is measured with everything else in float, and the
// sum of those predicts a whole choice. Predictions only rank the options: each choice that is kept was measured.
type Search struct {
	*Builder
	evaluator Evaluator
	progress  Progress
	measured  map[option]noise
	first     *Check  // that was over budget; its worst samples are probed
	macs      float64 // of all sites
	weights   float64
}

// An option is a site with one of its candidates.
type option struct {
	site int
	*plan.Candidate
}

// NewSearch returns a search among a builder's choices. It remembers sensitivities from one call to the next.
func NewSearch(b *Builder, e Evaluator, progress Progress) *Search {
	s := &Search{Builder: b, evaluator: e, progress: progress, measured: map[option]noise{}, macs: 1, weights: 1}
	for _, site := range b.sites {
		s.macs += float64(b.profile.macs[site])
		s.weights += float64(site.weights())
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
	check, err := s.evaluator.Check(ctx, c)
	for round := 0; err == nil && !check.within(budget); round++ {
		if s.first == nil {
			s.first = new(check)
		}
		// Go part of the way at first, since a prediction is poor while errors are large. Later rounds take more steps
		// at the least, so that one that is always wrong still ends soon.
		output := check.bound.worst()
		var moves []move
		moves, err = s.descend(ctx, c, output, max(0.9*budget/check.bound[output], 0.25), 1<<max(0, round-8))
		if err != nil || len(moves) == 0 {
			return c, check, err
		}
		if check, err = s.evaluator.Check(ctx, c.after(moves)); err == nil && check.within(budget) {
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
		switch result, err := s.evaluator.Check(ctx, c.after(moves[:half])); {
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
	each, total, err := s.sensitivities(ctx, c, output)
	if err != nil {
		return nil, err
	}
	c = slices.Clone(c)
	var moves []move
	for goal := total * share; total > goal || len(moves) < least; {
		at, ok := s.bestOption(c, each, output)
		if !ok {
			break
		}
		_, measured := s.measured[at]
		n, err := s.sensitivity(ctx, at)
		if err != nil {
			return nil, err
		}
		if measured || at.Candidate == s.float { // otherwise it may no longer be the best
			for _, follower := range s.followers(s.connect(c), at) {
				total, each[follower] = total-each[follower], 0
			}
			first := s.measured[option{at.site, s.cheapest(s.sites[at.site], s.sites[at.site].candidates).Candidate}]
			c[at.site] = decision{
				Candidate: at.Candidate, group: s.target.MinGroup, reason: s.reason(first, output), chosen: true,
			}
			total, each[at.site] = total-each[at.site]+n[output], n[output]
			moves = append(moves, move{at.site, c[at.site]})
		}
	}
	return moves, nil
}

// bestOption returns the step down from c with the most gain for its cost. One that has not been measured is hoped to do
// no damage, so only the steps that could be the best are ever measured. A step has the gains and the costs of the
// cheap sites that follow it into float, such as the rest of a residual stream.
func (s *Search) bestOption(c Choice, each []float64, output int) (best option, ok bool) {
	bestRate, connected := 0.0, s.connect(c)
	for i, site := range s.sites {
		if c[i].pinned || connected[i].Candidate == s.float || site.cheap() && site.Role != graph.Arithmetic {
			continue
		}
		for _, p := range site.dearerThan(c[i].Candidate) {
			if s.obstacle(site, p) != nil {
				continue
			}
			at, gain := option{i, p}, each[i]
			if n, measured := s.measured[at]; measured {
				gain -= n[output]
			}
			cost := s.cost(at) - s.cost(option{i, c[i].Candidate})
			for _, follower := range s.followers(connected, at) {
				gain, cost = gain+each[follower], cost+s.traffic(follower)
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
	var ups []option
	for i := range c {
		candidates := s.sites[i].candidates
		from, to := slices.Index(candidates, start[i].Candidate), slices.Index(candidates, c[i].Candidate)
		for _, p := range candidates[from:to] {
			if _, measured := s.measured[option{i, p}]; measured {
				ups = append(ups, option{i, p})
			}
		}
	}
	saving := func(up option) float64 { return s.cost(option{up.site, c[up.site].Candidate}) - s.cost(up) }
	slices.SortStableFunc(ups, func(a, b option) int { return cmp.Compare(saving(b), saving(a)) })
	tries := 0
	for _, up := range ups {
		now := option{up.site, c[up.site].Candidate}
		if tries == maxReclaimed || s.cost(up) >= s.cost(now) || !s.fits(check.bound, now, up, budget) {
			continue
		}
		trial := slices.Clone(c)
		trial[up.site].Candidate = up.Candidate
		if up.Candidate == start[up.site].Candidate {
			trial[up.site] = start[up.site]
		}
		result, err := s.evaluator.Check(ctx, trial)
		if err != nil {
			return nil, check, err
		}
		tries++
		if result.within(budget) {
			c, check = trial, result
		}
	}
	return c, check, nil
}

// fits predicts whether noise n stays within budget if one site moves between two candidates.
func (s *Search) fits(n noise, from, to option, budget float64) bool {
	for output, v := range n {
		if old := s.measured[from]; old != nil {
			v -= old[output]
		}
		if v+s.measured[to][output] > budget {
			return false
		}
	}
	return true
}
