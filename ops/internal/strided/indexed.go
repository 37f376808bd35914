package strided

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/split"
)

// A Progression is a part of a list that changes by a constant step: list[At+i] is Start+i*Step for i under Count.
type Progression struct{ At, Start, Count, Step int }

// Progressions cuts a list into progressions.
func Progressions(list []int64) []Progression {
	var all []Progression
	for at := 0; at < len(list); {
		p := Progression{At: at, Start: int(list[at]), Count: 1}
		if at+1 < len(list) {
			p.Step = int(list[at+1] - list[at])
		}
		for at++; at < len(list) && int(list[at]-list[at-1]) == p.Step; at++ {
			p.Count++
		}
		all = append(all, p)
	}
	return all
}

// A Table is a list of positions of runs of bytes, which are counted in runs.
type Table struct {
	Positions []int64
	Run       int
	Final     bool // Positions holds its values now, and not only when the step runs
}

// progressions returns t as progressions, if they are long enough to be worth a copy each.
func (t Table) progressions() ([]Progression, bool) {
	if !t.Final {
		return nil, false
	}
	const minLength = 8
	all := Progressions(t.Positions)
	return all, len(all) <= max(1, len(t.Positions)/minLength)
}

// Gather returns the step that fills each of the equal blocks of dst with t's runs of the same block of src.
func (t Table) Gather(c *graph.Call, dst, src []byte, blocks int) graph.Step {
	count, block := len(t.Positions), len(src)/blocks
	if all, ok := t.progressions(); ok {
		to, from := Dense(dst, t.Run, blocks, count), Dense(src, t.Run, blocks, block/t.Run)
		steps := make([]graph.Step, len(all))
		for i, p := range all {
			steps[i] = Copy(c, to.Slice(1, p.At, p.Count, 1), from.Slice(1, p.Start, p.Count, p.Step))
		}
		return split.Sequence(steps...)
	}
	pick := loopsFor(t.Run).pick
	return split.Range(c, blocks*count, (t.Run+3)/4, func(start, end, _ int) {
		for b, first := start/count, start%count; start < end; b, first = b+1, 0 {
			positions := t.Positions[first:min(count, first+end-start)]
			pick(dst[start*t.Run:], src[b*block:][:block], positions, t.Run)
			start += len(positions)
		}
	})
}

// Scatter returns the step that stores src's runs at t's positions in dst. Where a position repeats, the last wins.
func (t Table) Scatter(c *graph.Call, dst, src []byte) graph.Step {
	if all, ok := t.progressions(); ok {
		to, from := Dense(dst, t.Run, len(dst)/t.Run), Dense(src, t.Run, len(t.Positions))
		steps := make([]graph.Step, len(all))
		for i, p := range all {
			if p.Step == 0 {
				p.At, p.Count = p.At+p.Count-1, 1
			}
			steps[i] = Copy(c, to.Slice(0, p.Start, p.Count, p.Step), from.Slice(0, p.At, p.Count, 1))
		}
		return split.Sequence(steps...)
	}
	return func() error {
		for i, p := range t.Positions {
			copy(dst[int(p)*t.Run:][:t.Run], src[i*t.Run:])
		}
		return nil
	}
}
