package reduce_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func TestRareOperators(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `CumProd([2, 3, 4], int64[] {0})`, Want: `[2, 6, 24]`},
		{Node: `CumProd(float32[3] {2, 3, 4}, int32[] {-1}) {exclusive: 1, reverse: 1}`, Want: `float32[3] {12, 4, 1}`},
		{Node: `Hardmax(float32[2,2] {1, 5, 3, 5}) {axis: 0}`, Want: `float32[2,2] {0, 1, 1, 0}`},
		{Node: `Hardmax(float32[2] {1, 5}) {axis: 1}`, Err: "out of range"},
		{
			Node: `MeanVarianceNormalization(float32[2,2] {10001, 10003, 7, 7}) {axes: [1]}`,
			Want: `float32[2,2] {-1, 1, 0, 0}`,
		},
		{Node: `Det(float32[2,2,2] {0, 2, 3, 4, 1, 2, 2, 4})`, Want: `float32[2] {-6, 0}`},
		{Node: `Det(float64[3,3] {1, 2, 3, 4, 5, 6, 7, 8, 10})`, Want: `float64[] {-3}`},
		{Node: `Det(float32[2,2] {0, 1, NaN, 1})`, Want: `float32[] {NaN}`},
		{Node: `Det(float32[2,3] {...})`, Err: "square"},
	})
}
