package vec

import (
	"testing"

	"github.com/qcompile/qcompile/kernels/isa"
)

func TestFastestTierPassesItsTrial(t *testing.T) {
	if tiers, _ := isa.Allowed(); Tier() != tiers[len(tiers)-1] {
		t.Errorf("the tier is %v, of %v", Tier(), tiers)
	}
}
