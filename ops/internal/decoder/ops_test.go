package decoder_test

import (
	"cmp"
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

const (
	quarterTurns = `float32[2,2] {1, 1, 0, 0}, float32[2,2] {0, 0, 1, 1}` // position 0 stays, and 1 turns
	twoTokens    = `float32[1,2,2] {1, 0, 1, 1}`
)

func TestRotaryEmbedding(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{
			Node: `RotaryEmbedding(float32[1,1,2,4] {1, 2, 3, 4, 1, 2, 3, 4}, ` + quarterTurns + `, int64[1,2] {1, 0})`,
			Want: `float32[1,1,2,4] {-3, -4, 1, 2, 1, 2, 3, 4}`,
		},
		{
			Node: `RotaryEmbedding(float32[2,1,1,5] {1, 2, 3, 4, 5, 6, 7, 8, 9, 10},
				` + quarterTurns + `, int64[1,1] {1})
				{interleaved: 1, rotary_embedding_dim: 4}`,
			Want: `float32[2,1,1,5] {-2, 1, -4, 3, 5, -7, 6, -9, 8, 10}`,
		},
		{
			Node: `RotaryEmbedding(float32[1,2,4] {1, 2, 3, 4, 1, 2, 3, 4}, float32[1,2,1] {1, 0},
				float32[1,2,1] {0, 1})
				{num_heads: 2}`,
			Want: `float32[1,2,4] {1, 2, 3, 4, -2, 1, -4, 3}`,
		},
		{
			Node: `RotaryEmbedding(float32[1,1,1,4] {...}, ` + quarterTurns + `, int64[1,1] {2})`,
			Err:  "position 2 is outside",
		},
		{Node: `RotaryEmbedding(float32[1,1,1,6] {...}, ` + quarterTurns + `, int64[1,1] {0})`, Err: "cos_cache is"},
		{Node: `RotaryEmbedding(float32[3,1,1,4] {...}, ` + quarterTurns + `, int64[2,1] {0, 0})`, Err: "a batch of 2"},
		{Node: `RotaryEmbedding(float32[1,1,4] {...}, ` + quarterTurns + `, int64[1,1] {0})`, Err: "num_heads"},
	})
}

func TestTensorScatter(t *testing.T) {
	const operands = `int8[2,3,1] {1, 2, 3, 4, 5, 6}, int8[2,2,1] {-1, -2, -3, -4}`
	opstest.Check(t, []opstest.Case{
		{Node: `TensorScatter(` + operands + `)`, Want: `int8[2,3,1] {-1, -2, 3, -3, -4, 6}`},
		{
			Node: `TensorScatter(` + operands + `, [1, 5]) {mode: "circular"}`,
			Want: `int8[2,3,1] {1, -1, -2, -4, 5, -3}`,
		},
		{Node: `TensorScatter(` + operands + `, [1, 2])`, Err: "from 2 on don't fit"},
		{Node: `TensorScatter(` + operands + `) {axis: 0}`, Err: "the batch"},
	})
}

func TestLinearAttention(t *testing.T) {
	const (
		operands = `LinearAttention(` + twoTokens + `, ` + twoTokens + `, float32[1,2,1] {2, 6}`
		oneHead  = `q_num_heads: 1, kv_num_heads: 1, scale: 1.0`
	)
	opstest.Check(t, []opstest.Case{
		{
			Node: operands + `) {update_rule: "linear", ` + oneHead + `}`,
			Want: `float32[1,2,1] {2, 14}, float32[1,1,2,1] {8, 6}, float32[1,2,1,2,1] {2, 0, 8, 6}`,
		},
		{ // The state halves before each token: (2, 4), (2, 4), (1, 2), (2.5, 3.5).
			Node: operands + `, float32[1,1,2,1] {4, 8}, float32[1,2,1] {-0.69314718, -0.69314718},
				float32[1,2,1] {1, 0.5})
				{` + oneHead + `}`,
			Want: `float32[1,2,1] {2, 6}, float32[1,1,2,1] {2.5, 3.5}`,
		},
		{ // Two value heads share each key head.
			Node: `LinearAttention(float32[1,1,2] {1, 2}, float32[1,1,2] {1, 10}, float32[1,1,4] {1, 2, 3, 4})
				{update_rule: "linear", q_num_heads: 2, kv_num_heads: 2, v_num_heads: 4}`,
			Want: `float32[1,1,4] {1, 2, 60, 80}`,
		},
		{Node: operands + `) {` + oneHead + `}`, Err: "gated rules take decay"},
		{Node: operands + `) {q_num_heads: 2, kv_num_heads: 3}`, Err: "can't be grouped"},
	})
}

func TestSwiGLU(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `SwiGLU(float32[2] {0, 1}, float32[2] {5, 2}) {alpha: 1.0986123}`, Want: `float32[2] {0, 1.5}`},
		{Node: `SwiGLU(float32[2] {...}, float32[1] {...})`, Err: "the linear input"},
	})
}

// These run on constants alone, since an expansion needs the number of channels.
func TestCausalConvWithState(t *testing.T) {
	const weights = `float32[1,1,2] {10, 1}`
	for _, c := range []struct{ operands, want string }{
		{`(float32[1,1,3] {1, 2, 3}, ` + weights + `)`, `float32[1,1,3] {1, 12, 23}, float32[1,1,1] {3}`},
		{`(float32[1,1,0] {}, ` + weights + `, _, float32[1,1,1] {7})`, `float32[1,1,0] {}, float32[1,1,1] {7}`},
		{
			`(float32[1,1,1] {3}, ` + weights + `, _, float32[1,1,2] {1, 2}) {dilation: 2}`,
			`float32[1,1,1] {13}, float32[1,1,2] {2, 3}`,
		},
	} {
		got, err := opstest.Node("CausalConvWithState"+c.operands, 2, false, true)
		if err == nil {
			err = opstest.Compare(got, opstest.Tensors(t, c.want), opstest.Rounding)
		}
		if err != nil {
			t.Errorf("%s: %v", c.operands, err)
		}
	}
}

func TestRotaryKernelAgreesWithItsExpansion(t *testing.T) {
	for _, node := range []string{
		`RotaryEmbedding(float32[3,8,70,64] {...}, float32[3,70,32] {...}, float32[3,70,32] {...})`,
		`RotaryEmbedding(float64[3,70,512] {...}, float64[1,70,8] {...}, float64[1,70,8] {...})
			{num_heads: 8, interleaved: 1, rotary_embedding_dim: 16}`,
	} {
		got, err := opstest.Node(node, 1, true, false)
		want, unexpanded := opstest.Node(node, 1, true, true)
		if err = cmp.Or(err, unexpanded, opstest.Compare(got, want, opstest.Tolerance{})); err != nil {
			t.Errorf("%s: %v", node, err)
		}
	}
}

var workloads = []opstest.Workload{
	{
		Name: "Rotary",
		Node: `RotaryEmbedding(float32[1,9,256,64] {...}, float32[1,256,32] {...}, float32[1,256,32] {...})`,
	},
	{Name: "TensorScatter", Node: `TensorScatter(float32[1,3,512,64] {...}, float32[1,3,1,64] {...}, [7])`},
}

func TestAllocations(t *testing.T) { opstest.CheckAllocations(t, workloads) }
func BenchmarkOps(b *testing.B)    { opstest.BenchAll(b, workloads) }
