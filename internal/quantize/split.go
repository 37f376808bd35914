package quantize

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// refine splits one run, for a search that must bring the noise in a term of the base down to a share of what it is. It
// reports false if none is worth that.
//
// To know a run better can save no more than the cost of all of it, and no more than the cost of removing as much noise
// elsewhere. So a few small, noisy layers simply step down together, and the probes go to the large ones.
func (r *ranking) refine(ctx context.Context, term int, share float64) (bool, error) {
	const negligible = 1. / 32 // of the noise that may remain
	each := r.sensitivities(r.base, term)
	allowed := r.models[term].additive(share) * floats.Sum(each)
	rate := r.marginalRate(each, allowed)
	best, most := -1, 0.0
	for i, candidate := range r.runs {
		sensitivity := r.models[term].sensitivity(candidate.readings[term])
		saving := min(candidate.cost, sensitivity/rate)
		if sensitivity > negligible*allowed && saving > most {
			best, most = i, saving
		}
	}
	if best < 0 {
		return false, nil
	}
	whole := r.runs[best]
	r.runs = slices.Delete(r.runs, best, best+1)
	return true, r.split(ctx, whole, term)
}

// marginalRate returns the sensitivity that a unit of cost removes at the last site to go into float, if the most
// rewarding go first until the rest add up to what is allowed.
func (r *ranking) marginalRate(each []float64, allowed float64) float64 {
	var sites []int
	for i, cost := range r.costs {
		if cost > 0 {
			sites = append(sites, i)
		}
	}
	rate := func(site int) float64 { return each[site] / r.costs[site] }
	slices.SortStableFunc(sites, func(a, b int) int { return cmp.Compare(rate(a), rate(b)) })
	for _, i := range sites {
		allowed -= each[i]
		if allowed < 0 {
			return rate(i)
		}
	}
	return 0
}

// split replaces a run by two of about the same cost.
func (r *ranking) split(ctx context.Context, whole *run, term int) error {
	const leastSplits = 2
	middle, cost := 1, r.costs[whole.sites[0]]
	for middle < len(whole.sites)-1 && cost+r.costs[whole.sites[middle]]/2 < whole.cost/2 {
		cost += r.costs[whole.sites[middle]]
		middle++
	}
	quiet, loud := r.newRun(whole.sites[:middle]), r.newRun(whole.sites[middle:])
	if quiet.local > loud.local {
		quiet, loud = loud, quiet
	}
	if err := r.probeRun(ctx, quiet); err != nil {
		return err
	}
	// However noises add up, most of this one may be the other half's. But the first splits must show how they do,
	// and a noise that was mere chance must not be passed down for ever.
	m := r.models[term]
	if m.splits >= leastSplits && !whole.inferred && quiet.readings[term][m.gauge] < whole.readings[term][m.gauge]/4 {
		loud.readings, loud.inferred = remainder(whole.readings, quiet.readings), true
	} else {
		if err := r.probeRun(ctx, loud); err != nil {
			return err
		}
		if !whole.inferred {
			for i := range r.models {
				r.models[i].learn(quiet.readings[i], loud.readings[i], whole.readings[i])
			}
		}
	}
	r.add(quiet)
	r.add(loud)
	return nil
}

// remainder returns the readings of a run without a quiet part of it.
func remainder(whole, part []reading) []reading {
	rest := slices.Clone(whole)
	for term := range rest {
		for g, v := range whole[term] {
			rest[term][g] = max(v-part[term][g], v/16)
		}
	}
	return rest
}
