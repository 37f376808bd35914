package quantize

import (
	"cmp"
	"context"
	"slices"

	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/kernels/gemm"
)

const (
	// minWidened is the least length of a row, and share of the model's work, for which a wider group saves time.
	minWidenedColumns = 16
	minWidenedShare   = 0.001
	// minSpare is the least room, in dB, that is worth rounding the weights again for.
	minSpare = 1
	// cachedWeights is about the most that stay in a core's share of the cache from one run to the next.
	cachedWeights = 8 << 20
)

// A widening gives one layer wider safe groups.
type widening struct {
	site, group int
	price       float64 // the layer's own added noise, over the time saved
}

// Widen gives layers wider safe groups, which have faster inner loops, as far as the budget allows.
//
// Only some CPUs use those loops, and a move costs time on all. So moves pay for wider groups only if loops, those of
// the CPU that the file is expected on, gain by them. Where errors tip things over, nothing is spare, whatever a check
// says. And speed is never bought with the last dB that one odd sample would take.
func (s *Search) Widen(
	ctx context.Context, c Choice, check Check, minSQNR float64, loops []gemm.Loop,
) (Choice, Check, error) {
	if s.ranking != nil && s.ranking.models[check.bound.worst()].surelyTips() {
		return c, check, nil
	}
	moved := slices.ContainsFunc(c, func(d decision) bool { return d.chosen && !d.pinned })
	if moved && slices.Contains(loops, gemm.Eight) && !layer.Large(s.graph) && !s.hurried() {
		wide, result, err := s.widenAll(ctx, c, minSQNR+check.oddMargin())
		if err != nil || wide != nil {
			return wide, result, err
		}
	}
	return s.widenSome(ctx, c, check, minSQNR)
}

// widenAll is for a choice that the search brought just within budget, and which so has no dB to spare. It gives every
// layer the widest groups, and makes up for that with further moves. It returns nil unless the result is faster.
func (s *Search) widenAll(ctx context.Context, c Choice, minSQNR float64) (Choice, Check, error) {
	const recoverable = 2 // dB
	wide := slices.Clone(c)
	for i, site := range s.sites {
		if s.gainsByWidening(site, c[i]) {
			wide[i].group = s.target.MaxGroup
		}
	}
	if slices.Equal(wide, c) {
		return nil, Check{}, nil
	}
	s.progress.report("widening groups", 0, 0)
	budget := measure.FromDecibels(minSQNR)
	check, err := s.try(ctx, wide)
	if err == nil && !check.within(budget) && check.within(measure.FromDecibels(minSQNR-recoverable)) {
		wide, check, err = s.meet(ctx, wide, check, budget)
	}
	if err != nil || !check.within(budget) || s.totalCost(wide) >= s.totalCost(c) {
		return nil, check, err
	}
	return wide, check, nil
}

// totalCost returns what c gives up against the cheapest candidates with the narrowest groups. It may be negative.
func (s *Search) totalCost(c Choice) (total float64) {
	for i, d := range s.connect(c) {
		site := s.sites[i]
		if !site.multiplies() {
			if !d.Integer() {
				total += s.traffic(i)
			}
			continue
		}
		total += s.cost(option{i, d.Candidate})
		if d.Integer() {
			total -= (1 - s.target.GroupTime(d.group)) * float64(s.profile.macs[site]) / s.macs
		}
	}
	return total
}

// gainsByWidening reports whether a site may have wider groups, and would run faster with them.
func (s *Search) gainsByWidening(site *site, d decision) bool {
	share := float64(s.profile.macs[site]) / s.macs
	idle := d.pinned || d.group == 0 || !d.Integer() || !site.multiplies() || share < minWidenedShare ||
		site.matrices[0].layout.Unpaired || site.matrices[0].columns < minWidenedColumns
	return !idle && !s.waitsForMemory(site)
}

// waitsForMemory reports whether a site uses each weight once in a run, in a model that is too large for the cache. No
// inner loop then makes it faster.
func (s *Search) waitsForMemory(site *site) bool {
	return s.weights > cachedWeights && s.profile.macs[site] <= int64(s.profile.samples)*int64(site.weights())
}

// widenSome spends up to half of the spare dB, by either gauge. It takes the layers that lose the least first, and bisects for how many
// that allows.
func (s *Search) widenSome(ctx context.Context, c Choice, check Check, minSQNR float64) (Choice, Check, error) {
	reached := measure.Decibels(slices.Max(check.bound))
	if reached < minSQNR+minSpare || layer.Large(s.graph) || !s.mayImprove() {
		return c, check, nil
	}
	widenings, err := s.widenings(ctx, c)
	if err != nil {
		return nil, check, err
	}
	budget, best, narrow := measure.FromDecibels((reached+minSQNR)/2), c, check
	const bisections = 5
	low, high := 0, len(widenings)+1 // so many are known to hold, and known not to
	for try, count := 0, len(widenings); try < bisections && low < count && s.mayImprove(); try, count = try+1, (low+high)/2 {
		trial := slices.Clone(c)
		for _, w := range widenings[:count] {
			trial[w.site].group = w.group
		}
		result, err := s.try(ctx, trial)
		if err != nil {
			return nil, check, err
		}
		// Where checks differ mostly by chance, the steady gauge tells what the wider groups have added.
		if result.within(budget) || result.Reaches(minSQNR) && slices.Max(narrow.boundAfter(result)) <= budget {
			best, check, low = trial, result, count
		} else {
			high = count
		}
	}
	return best, check, nil
}

// widenings returns those that c could take, cheapest first.
func (s *Search) widenings(ctx context.Context, c Choice) ([]widening, error) {
	var all []widening
	for i, site := range s.sites {
		s.progress.report(RankingStage, i+1, len(s.sites))
		if s.hurried() {
			return nil, nil
		}
		d, share := c[i], float64(s.profile.macs[site])/s.macs
		if !s.gainsByWidening(site, d) {
			continue
		}
		price := 0.0
		for group := 2 * d.group; group <= s.target.MaxGroup; group *= 2 {
			added := 0.0
			for _, m := range site.matrices {
				narrow, err := s.round(ctx, m, group/2)
				if err != nil {
					return nil, err
				}
				wide, err := s.round(ctx, m, group)
				if err != nil {
					return nil, err
				}
				added += wide.noise - narrow.noise
			}
			saved := share * (s.target.GroupTime(group/2) - s.target.GroupTime(group))
			price = max(price, added/saved) // never before the narrower one
			all = append(all, widening{i, group, price})
		}
	}
	slices.SortStableFunc(all, func(a, b widening) int { return cmp.Compare(a.price, b.price) })
	return all, nil
}
