package elementwise_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func TestBits(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `BitwiseAnd(int16[2,1] {-1, 259}, int16[2] {258, 1})`, Want: `int16[2,2] {258, 1, 258, 1}`},
		{Node: `BitwiseOr([256, 1], [3])`, Want: `[259, 3]`},
		{Node: `BitwiseXor([256, 1], [-1])`, Want: `[-257, -2]`},
		{Node: `BitwiseNot(uint16[1] {1})`, Want: `uint16[1] {65534}`},
		{Node: `BitwiseNot(1.0)`, Err: "the input is float32"},
		{Node: `BitShift(int8[1] {-8}, int8[3] {1, 8, -1}) {direction: "RIGHT"}`, Want: `int8[3] {-4, -1, -1}`},
		{Node: `BitShift(uint8[1] {129}, uint8[2] {1, 8}) {direction: "LEFT"}`, Want: `uint8[2] {2, 0}`},
		{Node: `BitShift([1], [1]) {direction: "UP"}`, Err: "direction"},
		{Node: `BitCast(float32[1] {1}) {to: 6}`, Want: `int32[1] {1065353216}`},
		{Node: `BitCast(uint8[2] {0, 7}) {to: 9}`, Want: `bool[2] {0, 1}`},
		{Node: `BitCast(1.0) {to: 7}`, Err: "differ in width"},
	})
}

func TestRareFunctions(t *testing.T) {
	cases := []opstest.Case{
		{Node: `Shrink(float32[3] {-2, 0.5, 2}) {bias: 1.5}`, Want: `float32[3] {-0.5, 0, 0.5}`},
	}
	for call, want := range map[string]string{
		"Tan(0.7853982)": "1.0", "Asin(0.5)": "0.5235988", "Acos(0.5)": "1.0471976",
		"Sinh(0.6931472)": "0.75", "Cosh(0.6931472)": "1.25",
		"Asinh(0.75)": "0.6931472", "Acosh(1.25)": "0.6931472", "Atanh(0.6)": "0.6931472",
	} {
		cases = append(cases, opstest.Case{Node: call, Want: want})
	}
	opstest.Check(t, cases)
}
