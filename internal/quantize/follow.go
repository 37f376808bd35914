package quantize

import (
	"cmp"
	"context"
	"slices"
)

// A doubt is a run whose sites have moved since it was probed, and the sensitivity that it had then.
type doubt struct {
	*run
	before float64
}

// follow makes c the base, and keeps the runs. What is left of the noise in one whose sites have moved is only predicted,
// from their local noises. It returns those runs, first the ones that were noisiest in a term.
func (r *ranking) follow(c Choice, term int, cost func(option) float64) (doubts []doubt) {
	before := r.base
	for live := r.setBase(c, cost); len(live) > 0; {
		old := r.runOf[live[0]]
		count := slices.IndexFunc(live, func(i int) bool { return r.runOf[i] != old })
		if count < 0 {
			count = len(live)
		}
		now := r.newRun(live[:count])
		live = live[count:]
		now.readings = make([]reading, len(r.additions))
		for term, a := range r.additions {
			for g, v := range old.readings[term] {
				now.readings[term][g] = v * a.noiseOf(now.local/old.local)
			}
		}
		moved := slices.ContainsFunc(old.sites, func(i int) bool { return before[i].Candidate != r.base[i].Candidate })
		now.inferred = old.inferred || moved
		known := count == 1 && r.probed[option{now.sites[0], r.base[now.sites[0]].Candidate}] != nil
		if moved && !known {
			doubts = append(doubts, doubt{now, r.additions[term].sensitivity(old.readings[term])})
		}
		r.add(now)
	}
	slices.SortStableFunc(doubts, func(a, b doubt) int { return cmp.Compare(b.before, a.before) })
	return doubts
}

// settle probes a run that is in doubt, unless all that it ever added is little beside what is allowed.
func (r *ranking) settle(ctx context.Context, d doubt, allowed float64) error {
	if d.before < allowed/4 {
		return nil
	}
	return r.probeRun(ctx, d.run)
}
