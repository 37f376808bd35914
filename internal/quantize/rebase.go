package quantize

import (
	"cmp"
	"context"
	"slices"
)

// A staleRun is one whose sites have moved since it was probed, and the sensitivity that it had then.
type staleRun struct {
	*run
	before float64
}

// rebase makes c the base, and keeps the runs. What is left of the noise in one whose sites have moved is only predicted,
// from their local noises. It returns those runs, first the ones that were noisiest in a term.
func (r *ranking) rebase(c Choice, term int, cost func(option) float64) (stale []staleRun) {
	before := r.base
	for live := r.setBase(c, cost); len(live) > 0; {
		old := r.runOf[live[0]]
		count := slices.IndexFunc(live, func(i int) bool { return r.runOf[i] != old })
		if count < 0 {
			count = len(live)
		}
		now := r.newRun(live[:count])
		live = live[count:]
		now.readings = r.scaled(old.readings, now.local/old.local)
		moved := slices.ContainsFunc(old.sites, func(i int) bool { return before[i].Candidate != r.base[i].Candidate })
		now.inferred = old.inferred || moved
		known := count == 1 && r.probed[option{now.sites[0], r.base[now.sites[0]].Candidate}] != nil
		if moved && !known {
			stale = append(stale, staleRun{now, r.models[term].sensitivity(old.readings[term])})
		}
		r.add(now)
	}
	slices.SortStableFunc(stale, func(a, b staleRun) int { return cmp.Compare(b.before, a.before) })
	return stale
}

// scaled returns the readings of a run with so many times the sensitivity.
func (r *ranking) scaled(readings []reading, factor float64) []reading {
	readings = slices.Clone(readings)
	for term, m := range r.models {
		for g := range gauges {
			readings[term][g] *= m.noiseOf(factor)
		}
	}
	return readings
}

// reprobe probes a stale run, unless all that it ever added is little beside what is allowed.
func (r *ranking) reprobe(ctx context.Context, stale staleRun, allowed float64) error {
	if stale.before < allowed/4 {
		return nil
	}
	return r.probeRun(ctx, stale.run)
}
