package layout_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/passes/passtest"
)

func TestCenterCropPad(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `CenterCropPad(` + row + `, [2])`, Want: `uint8[2] {1, 2}`},
		{Node: `CenterCropPad(` + row + `, [6])`, Want: `uint8[6] {0, 1, 2, 3, 0, 0}`},
		{Node: `CenterCropPad(` + matrix + `, int32[2] {3, 1})`, Want: `int16[3,1] {2, 5, 0}`},
		{Node: `CenterCropPad(` + matrix + `, [1, 4]) {axes: [-1, 0]}`, Want: `int16[4,1] {0, 2, 5, 0}`},
		{Node: `CenterCropPad(` + empty + `, [1, 2])`, Want: `float32[1,2] {0, 0}`},
		{Node: `CenterCropPad(` + matrix + `, [1])`, Err: "want a size for each"},
		{Node: `CenterCropPad(` + matrix + `, [1, 1]) {axes: [0, -2]}`, Err: "repeated"},
		{Node: `CenterCropPad(` + row + `, [-1])`, Err: "negative"},
	})
}

// No pass names the operator: its declarations alone keep a crop in 8 bits, and padding out of them.
func TestCenterCropPadInEightBits(t *testing.T) {
	for size, want := range map[string]string{
		"3": "CenterCropPad", "7": "DequantizeLinear CenterCropPad QuantizeLinear",
	} {
		passtest.Run(t, passtest.Case{WantOps: want, Graph: `graph(q: uint8[n,5]) {
			x = DequantizeLinear(q, 0.1, uint8[] {9})
			cropped = CenterCropPad(x, [` + size + `]) {axes: [1]}
			y = QuantizeLinear(cropped, 0.1, uint8[] {9})
			return y
		}`}, lower.Pipeline()...)
	}
}
