package isa

import (
	"slices"
	"strings"
	"testing"
)

func TestSupportedStartsWithGo(t *testing.T) {
	tiers := Supported()
	if tiers[0] != Go || !slices.IsSorted(tiers) || !assembly && len(tiers) > 1 {
		t.Errorf("got %v, with assembly %v", tiers, assembly)
	}
	if slices.Contains(tiers, AVX512) && !slices.Contains(tiers, AVX2) {
		t.Errorf("%v lacks the tier that AVX-512 falls back on", tiers)
	}
}

func TestForcingATier(t *testing.T) {
	supported := []Tier{Go, AVX2, AVX512}
	for forced, want := range map[string][]Tier{"": supported, "go": {Go}, "AVX2": {Go, AVX2}, "avx512": supported} {
		if got, err := allow(supported, forced); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", forced, got, err, want)
		}
	}
	for _, forced := range []string{"neon", "fastest"} {
		got, err := allow(supported, forced)
		if !slices.Equal(got, supported) || err == nil || !strings.Contains(err.Error(), "[go avx2 avx512]") {
			t.Errorf("%q: got %v, %v; want every tier, and an error that lists them", forced, got, err)
		}
	}
}
