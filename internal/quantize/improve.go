package quantize

import (
	"cmp"
	"context"
	"slices"
)

// mayImprove reports whether the search can spare a check to improve a choice that is already within budget.
func (s *Search) mayImprove() bool { return s.checks > 0 && !s.hurried() }

// try spends one such check.
func (s *Search) try(ctx context.Context, c Choice) (Check, error) {
	s.checks--
	s.progress.report("checking a plan", 0, 0)
	return s.evaluator.Check(ctx, c)
}

// fewest bisects for how many of the moves c needs. With none it is over budget, and with all it has the given check.
func (s *Search) fewest(
	ctx context.Context, c Choice, moves []move, check Check, budget float64,
) ([]move, Check, error) {
	for tooFew := 0; len(moves)-tooFew > 1+len(moves)/8 && s.mayImprove(); {
		half := (tooFew + len(moves)) / 2
		result, err := s.try(ctx, c.after(moves[:half]))
		switch {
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

// reclaim undoes the costliest moves that later ones made needless.
func (s *Search) reclaim(ctx context.Context, start, c Choice, check Check, budget float64) (Choice, Check, error) {
	var cheaper []option
	for i, site := range s.sites {
		from, to := slices.Index(site.candidates, start[i].Candidate), slices.Index(site.candidates, c[i].Candidate)
		for _, candidate := range site.candidates[from:to] {
			if s.obstacle(site, candidate) == nil {
				cheaper = append(cheaper, option{i, candidate})
			}
		}
	}
	saving := func(o option) float64 { return s.cost(option{o.site, c[o.site].Candidate}) - s.cost(o) }
	slices.SortStableFunc(cheaper, func(a, b option) int { return cmp.Compare(saving(b), saving(a)) })
	for _, o := range cheaper {
		if saving(o) <= 0 || !s.fits(check, option{o.site, c[o.site].Candidate}, o, budget) || !s.mayImprove() {
			continue
		}
		trial := slices.Clone(c)
		trial[o.site].Candidate = o.Candidate
		if o.Candidate == start[o.site].Candidate {
			trial[o.site] = start[o.site]
		}
		result, err := s.try(ctx, trial)
		if err != nil {
			return nil, check, err
		}
		if result.within(budget) {
			c, check = trial, result
		}
	}
	return c, check, nil
}

// fits predicts whether a choice with that check stays within budget if one site changes its candidate.
func (s *Search) fits(check Check, from, to option, budget float64) bool {
	for term, v := range check.bound {
		if v-s.ranking.sensitivity(from, term)+s.ranking.sensitivity(to, term) > budget {
			return false
		}
	}
	return true
}
