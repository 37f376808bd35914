package vec

import (
	"testing"

	"github.com/qcompile/qcompile/kernels/isa"
)

func TestFastestTierPassesItsTrial(t *testing.T) {
	tiers, _ := isa.Allowed()
	if tier != tiers[len(tiers)-1] || tier != isa.Chosen() {
		t.Errorf("the tier is %v, of %v", tier, tiers)
	}
}
