package quantize

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/plan"
)

// A Search moves sites to dearer candidates until a choice is within budget.
//
// Small errors add up in power, so the sum of the sites' sensitivities predicts a whole choice. Predictions only rank
// the options: each choice that is kept was measured.
type Search struct {
	*Builder
	evaluator Evaluator
	progress  Progress
	hurry     func() bool
	ranking   *ranking // nil until a choice is over budget
	probes    int      // for the next ranking
	checks    int      // left for improving a choice that is within budget
	macs      float64  // of all sites
	weights   float64
	// Hurried says that the search was cut short.
	Hurried bool
}

// An option is a site with one of its candidates.
type option struct {
	site int
	*plan.Candidate
}

// NewSearch returns a search among a builder's choices. It remembers sensitivities from one call to the next. Once
// hurry, which may be nil, returns true, the search settles for the first choice within budget that it can find.
func NewSearch(b *Builder, e Evaluator, progress Progress, hurry func() bool) *Search {
	s := &Search{Builder: b, evaluator: e, progress: progress, hurry: hurry, macs: 1, weights: 1}
	s.probes, s.checks = e.Effort()
	for _, site := range b.sites {
		s.macs += float64(b.profile.macs[site])
		s.weights += float64(site.weights())
	}
	return s
}

func (s *Search) hurried() bool {
	s.Hurried = s.Hurried || s.hurry != nil && s.hurry()
	return s.Hurried
}

// A move is the decision that a site is given.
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
		if s.hurried() {
			return s.retreat(ctx, c, check, budget)
		}
		// Go part of the way at first, since a prediction is poor while errors are large. Later rounds make more moves
		// at the least, so that one that is always wrong still ends soon.
		term := check.bound.worst()
		share, least := max(0.85*budget/check.bound[term], 0.125), 1<<min(max(0, round-3), 20)
		if err := s.rank(ctx, c, check, term); err != nil {
			return nil, check, err
		}
		var moves []move
		if moves, err = s.descend(ctx, c, term, share, least); err != nil || len(moves) == 0 {
			return c, check, err
		}
		s.progress.report("checking a plan", 0, 0)
		check, err = s.evaluator.Check(ctx, c.after(moves))
		if err == nil && check.within(budget) {
			moves, check, err = s.fewest(ctx, c, moves, check, budget)
		}
		c = c.after(moves)
	}
	if err != nil {
		return nil, check, err
	}
	return s.reclaim(ctx, start, c, check, budget)
}

// RankingStage is what progress calls the ranking. From its start, a search that is hurried still has a result.
const RankingStage = "ranking layers"

// rank finds where the noise in a term of c comes from. It starts afresh if what it knows can't explain that noise, as
// when an error that has been removed hid the others.
func (s *Search) rank(ctx context.Context, c Choice, check Check, term int) (err error) {
	const (
		leastProbes = 8
		negligible  = 1. / 32 // of the noise
	)
	s.progress.report(RankingStage, 0, s.probes)
	if s.ranking == nil {
		if s.ranking, err = newRanking(ctx, s.Network, s.evaluator, check); err != nil {
			return err
		}
	}
	r, actual := s.ranking, check.measured[term]
	explained := floats.Sum(r.sensitivities(s.connect(c), term))
	if r.base == nil || s.probes >= leastProbes && (explained < actual/3 || explained > 3*actual) {
		r.start(c, check, s.probes)
		s.probes /= 2
	}
	allowed := r.probes
	for split := true; split && r.probes > allowed/4 && !s.hurried(); { // the rest are for the sites' other candidates
		if split, err = r.splitNoisiest(ctx, term, negligible*actual); err != nil {
			return err
		}
		s.progress.report(RankingStage, allowed-r.probes, allowed)
	}
	return nil
}

// retreat moves all the sites that it may, one candidate at a time, until c is within budget.
func (s *Search) retreat(ctx context.Context, c Choice, check Check, budget float64) (Choice, Check, error) {
	for _, floor := range s.target.Candidates()[1:] {
		var moves []move
		for i, d := range s.connect(c) {
			if !d.pinned && d.Cost.Of(1, 1) < floor.Cost.Of(1, 1) {
				next := s.cheapest(s.sites[i], s.sites[i].costingAtLeast(floor.Cost))
				next.reason, next.chosen = "the search was cut short", true
				moves = append(moves, move{i, next})
			}
		}
		if check.within(budget) || len(moves) == 0 {
			continue
		}
		c = c.after(moves)
		var err error
		if check, err = s.evaluator.Check(ctx, c); err != nil {
			return nil, check, err
		}
	}
	return c, check, nil
}
