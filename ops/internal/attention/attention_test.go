package attention_test

import (
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
)

// With queries of 0, all keys that are not hidden get the same weight.
const (
	zeros  = "float32[1,2,1] {0, 0}, float32[1,3,1] {1, 2, 3}, float32[1,3,1] {3, 6, 12}"
	single = " {q_num_heads: 1, kv_num_heads: 1"
)

func TestCases(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: "qcompile.Attention(" + zeros + ")", Want: "float32[1,2,1] {7, 7}"},
		{Node: "qcompile.Attention(" + zeros + ", float32[1,1,1,3] {-Inf, 0, 0})", Want: "float32[1,2,1] {9, 9}"},
		{Node: "qcompile.Attention(" + zeros + ", float32[1,1,1,3] {0, -10000, 0})", Want: "float32[1,2,1] {7.5, 7.5}"},
		{Node: "qcompile.Attention(" + zeros + ", float32[1,1,1,1] {-3.4e38})", Want: "float32[1,2,1] {7, 7}"},
		{Node: "qcompile.Attention(" + zeros + ", float32[1,1,2,1] {0, -Inf})", Want: "float32[1,2,1] {7, NaN}"},
		{
			Node: "qcompile.Attention(" + zeros + ", float32[1,1,1,3] {-Inf, -Inf, -Inf}) {zero_empty: 1}",
			Want: "float32[1,2,1] {0, 0}",
		},
		{Node: "qcompile.Attention(" + zeros + ") {heads: 2}", Err: "want float32[batch,length,2*size]"},
		{Node: "qcompile.Attention(" + zeros + ", float32[1,1,1,2] {0, 0})", Err: "the mask is"},
		{
			Node: "qcompile.Attention(float32[1,1,2] {...}, float32[1,1,3] {...}, float32[1,1,2] {...})",
			Err:  "go together",
		},

		{Node: "Attention(" + zeros + ")" + single + ", is_causal: 1}", Want: "float32[1,2,1] {3, 4.5}"},
		{Node: "Attention(" + zeros + ", float32[1,2] {0, 0})" + single + "}", Want: "float32[1,2,1] {4.5, 4.5}"},
		{Node: "Attention(" + zeros + ", _, _, _, [1])" + single + "}", Want: "float32[1,2,1] {3, 3}"},
		{Node: "Attention(" + zeros + ")", Err: "does not divide into 0 heads"},
		{Node: "Attention(" + zeros + ")" + single + ", qk_matmul_output_mode: 4}", Err: "want 0 to 3"},
		{Node: "Attention(" + zeros + ", _, float32[1,1,1,1] {0})" + single + "}", Err: "given together"},

		{
			Node: "qcompile.Pack(float32[2,3,1] {1, 2, 3, 4, 5, 6}, float32[2,1,1,3] {0, 0, -Inf, -Inf, -Inf, 0})",
			Want: "float32[1,4,1] {1, 2, 4, 6}, float32[1,1,1,4] {0, 0, -Inf, 0}, int64[2,1] {0, 2}, [0, 1, 3, 5]",
		},
		{
			Node: "qcompile.Unpack(float32[1,2,1] {7, 8}, [0, 2], float32[1,3,1] {...}, float32[1,1,1,2] {-Inf, 0})",
			Want: "float32[1,3,1] {0, 0, 8}",
		},
	})
}

func TestKernelAgreesWithExpansion(t *testing.T) {
	for _, mask := range []string{
		"_", "float32[2,1,1,70] {...}", "float32[1,3,67,70] {...}", "float32[2,3,67,1] {...}",
	} {
		text := "graph() {\n y = qcompile.Attention(float32[1,67,12] {...}, float32[2,70,12] {...}, " +
			"float32[2,70,15] {...}, " + mask + ") {heads: 3, scale: 4.0}\n return y\n}"
		got, err := opstest.Run(opstest.Parse(t, text))
		if err != nil {
			t.Fatal(err)
		}
		plain := opstest.Parse(t, text)
		if err := opstest.Expand(plain, func(*graph.Op) bool { return true }); err != nil {
			t.Fatal(err)
		}
		want, err := opstest.Run(plain)
		if err == nil {
			err = opstest.Compare(got, want, opstest.Tolerance{Abs: 5e-6})
		}
		if err != nil {
			t.Errorf("with the mask %s: %v", mask, err)
		}
	}
}
