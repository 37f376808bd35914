package canonical_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/passtest"
)

func TestUnfoldConvolutions(t *testing.T) {
	const text = `graph(x: float32[2,%d,%d]) {
		y = Conv(x, float32[4,32,%d] {...}, float32[4] {...}) {%s}
		return y }`
	for _, c := range []struct{ length, taps, stride int }{{9, 3, 2}, {10, 3, 2}, {7, 2, 2}, {8, 1, 3}, {3, 3, 1}} {
		joined := strings.Repeat("Concat ", min(c.taps-1, 1))
		passtest.Run(t, passtest.Case{
			Graph:   fmt.Sprintf(text, 32, c.length, c.taps, fmt.Sprintf("strides: [%d]", c.stride)),
			WantOps: "Transpose " + strings.Repeat("Slice ", c.taps) + joined + "qcompile.Linear Transpose",
		}, canonical.UnfoldConvolutions)
	}
	for attrs, channels := range map[string]int{
		"pads: [1, 0]": 32, "dilations: [2]": 32, `auto_pad: "SAME_UPPER"`: 32, "group: 2": 64,
	} {
		passtest.Run(t, passtest.Case{Graph: fmt.Sprintf(text, channels, 9, 3, attrs), Unchanged: true},
			canonical.UnfoldConvolutions)
	}
}
