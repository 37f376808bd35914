package layout_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func TestUniqueAndComposites(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Unique(int8[2,2] {5, -1, 5, 3})`, Want: `int8[3] {-1, 3, 5}, [1, 3, 0], [2, 0, 2, 1], [1, 1, 2]`},
		{Node: `Unique([5, -1, 5, 3]) {sorted: 0}`, Want: `[5, -1, 3], [0, 1, 3], [0, 1, 0, 2]`},
		{Node: `Unique(float32[4] {NaN, 1, NaN, -Inf})`, Want: `float32[3] {-Inf, 1, NaN}`},
		{Node: `Unique(int64[2,3] {1, 1, 1, 7, 2, 7}) {axis: -1}`, Want: `int64[2,2] {1, 1, 2, 7}, [1, 0]`},
		{Node: `Unique(int64[0] {})`, Want: `int64[0] {}, int64[0] {}, int64[0] {}, int64[0] {}`},

		{Node: `Compress(int64[2,2] {1, 2, 3, 4}, bool[3] {0, 1, 1})`, Want: `[2, 3]`},
		{Node: `Compress(int64[2,2] {1, 2, 3, 4}, bool[2] {0, 1}) {axis: -1}`, Want: `int64[2,1] {2, 4}`},
		{Node: `Compress([1], bool[2] {0, 1})`, Err: "out of range"},
		{Node: `EyeLike(int8[2,3] {...}) {k: 1, dtype: 1}`, Want: `float32[2,3] {0, 1, 0, 0, 0, 1}`},
		{Node: `EyeLike([1, 2])`, Err: "the input is int64[2]"},
	})
}
