package lower

import "testing"

func TestOrder(t *testing.T) {
	if err := Pipeline().Check(order...); err != nil {
		t.Error(err)
	}
}
