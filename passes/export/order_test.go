package export

import (
	"testing"

	"github.com/qcompile/qcompile/plan"
)

func TestOrder(t *testing.T) {
	if err := Pipeline(plan.CPU()).Check(order...); err != nil {
		t.Error(err)
	}
}
