package quantize

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// mayImprove reports whether the search can spare a check to improve a choice that is already within budget.
func (s *Search) mayImprove() bool { return !s.spent() && !s.hurried() }

// try checks a choice other than the first.
func (s *Search) try(ctx context.Context, c Choice) (Check, error) {
	s.progress.report("checking a plan", 0, 0)
	return s.measure(ctx, c)
}

// reclaim steps sites of c back up towards the start, as far as c's check leaves room. Moves may have gone too far, or
// later ones have made them needless. It tries many steps at once, and half as many after each failure.
//
// To try often, and right up to the budget, would end with a choice that passes by the luck of the samples.
func (s *Search) reclaim(ctx context.Context, start, c Choice, check Check, budget float64) (Choice, Check, error) {
	const (
		leastSaving  = 0.01 // that is worth a check
		mostFailures = 3
	)
	budget *= aim
	failed, most := map[option]bool{}, len(c)
	for failures := 0; s.ranking != nil && failures < mostFailures && s.mayImprove(); {
		moves := s.ascend(start, c, check, budget, failed)
		moves = moves[:min(most, len(moves))]
		trial := c.after(moves)
		saving, _ := s.difference(s.connect(c), s.connect(trial))
		if saving < leastSaving {
			break
		}
		result, err := s.try(ctx, trial)
		switch {
		case err != nil:
			return nil, check, err
		case result.within(budget):
			c, check = trial, result
		case len(moves) == 1:
			failed[option{moves[0].site, moves[0].Candidate}] = true
			failures++
		default:
			most = len(moves) / 2
			failures++
		}
	}
	return c, check, nil
}

// ascend returns the moves back towards the start that save the most for their noise, in that order, and that together
// are predicted to keep c within budget. It leaves out the options that have failed.
func (s *Search) ascend(start, c Choice, check Check, budget float64, failed map[option]bool) (moves []move) {
	connected := s.connect(c)
	room := s.room(connected, check, budget)
	// weigh returns what a move from c saves, what it adds, and the greatest share of any term's room that this takes.
	weigh := func(m move) (saving float64, added []float64, taken float64) {
		saving, added = s.difference(connected, s.connect(c.after([]move{m})))
		for term, v := range added {
			if v > 0 {
				taken = max(taken, v/max(room[term], 0))
			}
		}
		return saving, added, taken
	}
	var steps []move
	rates := map[move]float64{}
	for _, m := range s.stepsBack(start, c) {
		saving, _, taken := weigh(m)
		if saving > 0 && taken <= 1 && !failed[option{m.site, m.Candidate}] {
			steps, rates[m] = append(steps, m), saving/taken
		}
	}
	slices.SortStableFunc(steps, func(a, b move) int { return cmp.Compare(rates[b], rates[a]) })
	for _, m := range steps {
		saving, added, taken := weigh(m)
		if saving > 0 && taken <= 1 {
			floats.Sub(room, added)
			moves, c = append(moves, m), c.after([]move{m})
			connected = s.connect(c)
		}
	}
	return moves
}

// room returns the sensitivity that can be added in each term to a connected choice, which has the given check.
func (s *Search) room(connected Choice, check Check, budget float64) []float64 {
	r, room := s.ranking, make([]float64, len(check.bound))
	for term, measured := range check.measured {
		if measured == 0 {
			room[term] = r.models[term].additive(budget)
			continue
		}
		reserve := check.bound[term] / measured
		room[term] = r.models[term].additive(budget/reserve) - r.models[term].additive(measured)
		// If the sensitivities overstate the noise that there is, they may well overstate what a move would add.
		overstated := floats.Sum(r.sensitivities(connected, term)) / r.models[term].additive(measured)
		room[term] *= min(max(overstated, 1), 4)
	}
	return room
}

// stepsBack returns each move that would take one site of c some or all of the way back to the start.
func (s *Search) stepsBack(start, c Choice) (moves []move) {
	for i, site := range s.sites {
		from, to := slices.Index(site.candidates, start[i].Candidate), slices.Index(site.candidates, c[i].Candidate)
		for _, candidate := range site.candidates[from:to] {
			d := c[i]
			d.Candidate = candidate
			if candidate == start[i].Candidate {
				d = start[i]
			}
			if s.obstacle(site, candidate) == nil {
				moves = append(moves, move{i, d})
			}
		}
	}
	return moves
}

// difference returns the cost that is saved from one connected choice to another, and the sensitivity that is added in
// each term.
func (s *Search) difference(from, to Choice) (saving float64, added []float64) {
	added = make([]float64, len(s.evaluator.Terms()))
	for i := range from {
		before, after := option{i, from[i].Candidate}, option{i, to[i].Candidate}
		if before == after {
			continue
		}
		saving += s.cost(before) - s.cost(after)
		for term := range added {
			added[term] += s.ranking.sensitivity(after, term) - s.ranking.sensitivity(before, term)
		}
	}
	return saving, added
}
