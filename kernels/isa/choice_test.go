package isa

import "testing"

func TestOneFailedTrialLowersEveryFamily(t *testing.T) {
	c := &choice{tiers: []Tier{Go, AVX2, AVXVNNI, AVX512}}
	var first, second Tier
	c.join(func(tier Tier) bool {
		first = tier
		return tier != AVXVNNI
	})
	if first != AVX512 {
		t.Errorf("alone, the first family is on %v", first)
	}
	c.join(func(tier Tier) bool {
		second = tier
		return tier != AVX512
	})
	if c.tier() != AVX2 || first != AVX2 || second != AVX2 {
		t.Errorf("the choice is %v, with the families on %v and %v", c.tier(), first, second)
	}
}
