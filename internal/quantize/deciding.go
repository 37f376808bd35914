package quantize

import (
	"slices"

	"github.com/qcompile/qcompile/plan"
)

// reasonDecides is why a layer starts with float activations, though it could have integer ones.
const reasonDecides = "it is a small part of the model that only feeds a discrete decision"

// SpareDecisions returns c with float activations in the layers that only feed decisions, such as those that set a
// voice's durations, if they are a small part of the work. Integers would save next to no time there, and a rare sample
// can amplify their error far past what any others show.
func (t Trials) SpareDecisions(c Choice) Choice {
	const small = 0.02 // of the multiply-adds
	deciding := t.OnlyDeciding(t.graph)
	var moves []move
	var own, all int64
	for i, s := range t.sites {
		all += t.profile.macs[s]
		if !deciding[s.node] || !s.multiplies() {
			continue
		}
		own += t.profile.macs[s]
		if !c[i].pinned && c[i].Integer() {
			exact := slices.IndexFunc(s.candidates, func(c *plan.Candidate) bool { return !c.Integer() })
			d := t.cheapest(s, s.candidates[exact:])
			d.reason, d.chosen = reasonDecides, true
			moves = append(moves, move{i, d})
		}
	}
	if float64(own) >= small*float64(all) {
		return c
	}
	return c.after(moves)
}
