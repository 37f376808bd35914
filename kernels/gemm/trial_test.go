package gemm

import (
	"slices"
	"testing"
	"time"
)

func TestTrialFindsAFaultyTier(t *testing.T) {
	for _, k := range Available() {
		if !k.agrees() {
			t.Errorf("%v fails its trial", k.tier)
		}
		for i, f := range k.families {
			faulty := *k
			faulty.families = slices.Clone(k.families)
			faulty.families[i].ladders = slices.Clone(f.ladders)
			faulty.families[i].ladders[0].kernels = slices.Clone(f.ladders[0].kernels)
			sound, _ := f.largest()
			broken, _ := faulty.families[i].largest()
			broken.run = func(args tileArgs) {
				sound.run(args)
				*(*int32)(args.sums) ^= 1 << 20
			}
			if faulty.agrees() {
				t.Errorf("%v with a faulty %v loop passes its trial", k.tier, f.loop)
			}
		}
	}
}

func TestPeakIsPositive(t *testing.T) {
	for _, k := range Available() {
		for _, loop := range k.Loops() {
			if peak := k.Peak(loop, time.Nanosecond); !(peak > 0) {
				t.Errorf("%v on %v peaks at %v GMAC/s", loop, k.tier, peak)
			}
		}
	}
}
