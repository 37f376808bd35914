package quantize

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/plan"
)

// A Search moves sites to dearer candidates until a choice is within budget.
//
// The sum of the sites' sensitivities predicts a whole choice. Predictions only rank the options: each choice that is
// kept was measured.
type Search struct {
	*Builder
	evaluator Evaluator
	progress  Progress
	hurry     func() bool
	ranking   *ranking // nil until a choice is over budget
	allowed   int      // probes in this round
	probes    int      // left for later rounds
	checks    int      // made so far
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

// measure checks c, and counts that against the search's effort.
func (s *Search) measure(ctx context.Context, c Choice) (Check, error) {
	s.checks++
	check, err := s.evaluator.Check(ctx, c)
	for term := range check.bound {
		if s.erratic(term) {
			check.reserveForLuck(term)
		}
	}
	return check, err
}

// erratic reports whether errors mostly act on a term by tipping something over. Each check is then a new throw of the
// dice, and the choice that passes may just be the luckiest of those that were tried.
func (s *Search) erratic(term int) bool { return s.ranking != nil && s.ranking.models[term].tips() }

// spent reports whether the search has made all the checks that are worth their time.
func (s *Search) spent() bool { return s.checks >= s.evaluator.Checks() }

const (
	// aim is the share of the budget that moves aim for, since other samples will differ a little.
	aim = 0.9
	// lateRounds is how many rounds a search that has spent its checks still gets, before it retreats.
	lateRounds = 3
)

// Meet returns a choice that reaches minSQNR and gives up little, starting from c. If the user's own decisions put
// that out of reach, it returns the nearest.
func (s *Search) Meet(ctx context.Context, c Choice, minSQNR float64) (Choice, Check, error) {
	check, err := s.measure(ctx, c)
	if err != nil {
		return nil, check, err
	}
	return s.meet(ctx, c, check, measure.FromDecibels(minSQNR))
}

// meet is [Search.Meet] for a choice whose check is known, and a budget of noise.
func (s *Search) meet(ctx context.Context, c Choice, check Check, budget float64) (_ Choice, _ Check, err error) {
	start, late := c, 0
	for round := 0; err == nil && !check.within(budget); round++ {
		if s.hurried() || late == lateRounds {
			return s.retreat(ctx, c, check, budget)
		}
		term := check.bound.worst()
		needed := aim * budget / check.bound[term]
		if err := s.rank(ctx, c, check, term, needed); err != nil {
			return nil, check, err
		}
		// Later rounds make more moves at the least, and late ones aim ever further past the budget, so that a prediction
		// that is always wrong still ends soon.
		share, least := max(needed, s.leastShare(term, round)), 1<<min(max(0, round-3), 20)
		if s.spent() {
			share = needed / math.Pow(3, float64(late))
			late++
		}
		var moves []move
		if moves, err = s.descend(ctx, c, term, share, least); err != nil || len(moves) == 0 {
			return c, check, err
		}
		c = c.after(moves)
		check, err = s.try(ctx, c)
	}
	if err != nil {
		return nil, check, err
	}
	return s.reclaim(ctx, start, c, check, budget)
}

// leastShare returns the least that one round's moves are meant to leave of the noise in a term. A prediction is poor
// while errors are large. And where a few elements tip over, a late check that is far off was mostly unlucky.
func (s *Search) leastShare(term, round int) float64 {
	if round >= 2 && s.ranking.models[term].gauge == steady {
		return 0.7
	}
	return 0.125
}

// RankingStage is what progress calls the ranking. From its start, a search that is hurried still has a result.
const RankingStage = "ranking layers"

// rank finds where the noise in a term of c comes from, which must fall to a share of what it is.
func (s *Search) rank(ctx context.Context, c Choice, check Check, term int, share float64) (err error) {
	if s.ranking == nil {
		err = s.startRanking(ctx, c, check)
	} else {
		err = s.resumeRanking(ctx, c, check, term, share)
	}
	r := s.ranking
	// Some probes are kept for the sites' other candidates.
	for split := err == nil; split && r.probes > max(s.allowed/5, 1) && !s.hurried(); {
		if split, err = r.refine(ctx, term, min(share, aim)); err != nil {
			return err
		}
		s.progress.report(RankingStage, s.allowed-r.probes, s.allowed)
	}
	return err
}

// allowProbes gives the ranking half of the probes that are left, and keeps the rest for later rounds.
func (s *Search) allowProbes() {
	left := s.probes + s.ranking.probes
	s.probes, s.allowed = left/2, left-left/2
	s.ranking.probes = s.allowed
}

func (s *Search) startRanking(ctx context.Context, c Choice, check Check) (err error) {
	s.probes = s.evaluator.Probes(check)
	s.progress.report(RankingStage, 0, s.probes)
	if s.ranking, err = newRanking(ctx, s.Network, s.evaluator, check); err != nil {
		return err
	}
	s.allowProbes()
	s.ranking.start(c, check, s.cost)
	return nil
}

// resumeRanking is for after moves that fell short. It starts afresh if what it knows can't explain the noise, as when an
// error that they removed hid the others.
func (s *Search) resumeRanking(ctx context.Context, c Choice, check Check, term int, share float64) error {
	const leastProbes = 6
	s.allowProbes()
	r, model, actual := s.ranking, s.ranking.models[term], check.measured[term]
	for _, stale := range r.rebase(c, term, s.cost) {
		if r.probes <= s.allowed/3 || s.hurried() {
			break
		}
		if err := r.reprobe(ctx, stale, model.additive(share*actual)); err != nil {
			return err
		}
	}
	explained := model.noiseOf(floats.Sum(r.sensitivities(r.base, term)))
	wrong := model.gauge == plain && (explained < actual/3 || explained > 3*actual) || explained == 0
	if wrong && r.probes+s.probes >= leastProbes {
		s.allowProbes()
		r.start(c, check, s.cost)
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
		if check, err = s.measure(ctx, c); err != nil {
			return nil, check, err
		}
	}
	return c, check, nil
}
