package isa

import "slices"

// A Family is the kernels of one package. Called with a tier, it switches to that tier's kernels, and reports whether
// they agree with their references on a trial. That guards against emulators which claim instructions that they get
// wrong, and against tiers that never ran on hardware.
type Family func(Tier) bool

// Chosen returns the tier of every kernel: the fastest allowed one on which all families pass their trials. It never
// changes once packages are initialized.
func Chosen() Tier { return chosen.tier() }

// Join makes a family use the [Chosen] tier, which it may lower. Only an init function may call it.
func Join(f Family) { chosen.join(f) }

var chosen = func() *choice {
	tiers, _ := Allowed() // a bad setting is for the runtime to report
	return &choice{tiers: tiers}
}()

type choice struct {
	tiers    []Tier // those that no family has failed on, slowest first
	families []Family
}

func (c *choice) tier() Tier { return c.tiers[len(c.tiers)-1] }

func (c *choice) join(f Family) {
	c.families = append(c.families, f)
	fails := func(f Family) bool { return !f(c.tier()) }
	for failed := fails(f); failed && len(c.tiers) > 1; failed = slices.ContainsFunc(c.families, fails) {
		c.tiers = c.tiers[:len(c.tiers)-1]
	}
}
