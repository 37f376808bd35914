package attention_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

// With keys of zero, each query gets the mean of the values that it may see.
func TestWhichKeysAQuerySees(t *testing.T) {
	const two, one = "float32[1,1,2,1] {0, 0}", "float32[1,1,1,1] {0}"
	const memory = ", float32[1,1,4,1] {0, 0, 0, 0}, float32[1,1,4,1] {1, 2, 6, 99}"
	opstest.Check(t, []opstest.Case{
		{Node: "Attention(" + two + memory + ") {is_causal: 1, softcap: 2}", Want: "float32[1,1,2,1] {1, 1.5}"},
		{Node: "Attention(" + one + memory + ", _, _, _, [3]) {is_causal: 1}", Want: "float32[1,1,1,1] {3}"},
		{Node: "Attention(" + two + memory + ", _, _, _, [1]) {is_causal: 1}", Want: "float32[1,1,2,1] {0, 1}"},
		{Node: "Attention(" + two + memory + ", bool[2,4] {0,0,0,0, 0,1,1,0})", Want: "float32[1,1,2,1] {0, 4}"},
		{
			Node: "Attention(" + two + memory + ") {left_window_size: 0, right_window_size: 1}",
			Want: "float32[1,1,2,1] {1.5, 4}",
		},
	})
}
