package contrib_test

import (
	"regexp"
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

// check is like [opstest.Check], but keeps the operands as constants, since weights must have fixed shapes.
func check(t *testing.T, cases []opstest.Case) {
	t.Helper()
	for _, c := range cases {
		c.Node = "com.microsoft." + c.Node
		if c.Err != "" {
			opstest.Check(t, []opstest.Case{c})
			continue
		}
		want := opstest.Tensors(t, c.Want)
		got, err := opstest.Node(c.Node, len(want), false, true)
		if err == nil {
			err = opstest.Compare(got, want, opstest.Tolerance{Rel: 1e-5, Abs: 1e-5})
		}
		if err != nil {
			t.Errorf("%s: %v", c.Node, err)
		}
		checkMisfits(t, c.Node, len(want))
	}
}

var (
	literal  = regexp.MustCompile(`(\w+)\[[\d,]*\] \{[^}]*\}`)
	number   = regexp.MustCompile(`: \d+`)
	panicked = regexp.MustCompile(`panic|runtime error|shape rule failed`)
)

// checkMisfits replaces each operand and attribute of a node in turn. The node may then be refused, but by no panic.
func checkMisfits(t *testing.T, node string, outputs int) {
	for pattern, replacements := range map[*regexp.Regexp][]string{
		literal: {"_", "${1}[] {1}", "${1}[0] {}", "${1}[1,0,2] {}", "${1}[1,2,1,2,1] {...}", "bool[2,2] {...}"},
		number:  {": 0", ": -3", ": 9223372036854775807"},
	} {
		for _, at := range pattern.FindAllStringIndex(node, -1) {
			for _, with := range replacements {
				malformed := node[:at[0]] + pattern.ReplaceAllString(node[at[0]:at[1]], with) + node[at[1]:]
				_, err := opstest.Node(malformed, outputs, false, true)
				if err != nil && panicked.MatchString(err.Error()) {
					t.Errorf("%s: %v", malformed, err)
				}
			}
		}
	}
}

func TestFusedLayers(t *testing.T) {
	check(t, []opstest.Case{
		{Node: `BiasGelu(float32[2] {0, -1}, float32[2] {1, 1})`, Want: `float32[2] {0.8413447, 0}`},
		{Node: `FastGelu(float32[1] {1})`, Want: `float32[1] {0.841192}`},
		{Node: `QuickGelu(float32[1] {2}) {alpha: 0}`, Want: `float32[1] {1}`},
		{
			Node: `FusedMatMul(float32[2,1] {1, 2}, float32[1,2] {3, 4}) {transA: 1, transB: 1, alpha: 2}`,
			Want: `float32[1,1] {22}`,
		},
		{
			Node: `FusedConv(float32[1,1,2] {1, 4}, float32[1,1,1] {2}, _, float32[1,1,2] {-5, 0})
				{activation: "Clip", activation_params: [-1, 6]}`,
			Want: `float32[1,1,2] {-1, 6}`,
		},
		{Node: `FusedConv(float32[1,1,2] {...}, float32[1,1,1] {2}) {activation: "Clip"}`, Err: "want 2"},
		{Node: `FusedGemm(float32[1,1] {1}, float32[1,1] {1}) {activation: "Twist"}`, Err: `activation "Twist"`},
	})
}

func TestNorms(t *testing.T) {
	check(t, []opstest.Case{
		{
			Node: `SkipLayerNormalization(float32[1,2] {1, 2}, float32[1,2] {0, 2}, float32[2] {1, 3},
				float32[2] {10, 10}, float32[2] {0, 1})`,
			Want: `float32[1,2] {9, 13}, float32[1,1] {3}, float32[1,1] {0.5}, float32[1,2] {1, 5}`,
		},
		{
			Node: `SkipSimplifiedLayerNormalization(float32[1,2] {1, 0}, float32[1,2] {1, -2}, float32[2] {1, 3})`,
			Want: `float32[1,2] {1, -3}`,
		},
		{
			Node: `EmbedLayerNormalization(int32[1,2] {1, 0}, _, float32[2,2] {0, 4, 4, 0},
				float32[3,2] {1, 1, 2, 2, 9, 0}, _, float32[2] {1, 1}, float32[2] {0, 0}, int32[1,2] {1, 0})`,
			Want: `float32[1,2,2] {1, -1, -1, 1}, int32[1] {1}, float32[1,2,2] {5, 1, 2, 6}`,
		},
		{Node: `EmbedLayerNormalization(int32[1,2] {1, 0})`, Err: "input 2 is required"},
	})
}

// With queries of zero, each result is the mean of the values that are not hidden.
func TestAttentionMasks(t *testing.T) {
	const (
		self  = `Attention(float32[1,3,1] {1, 2, 6}, float32[1,3] {0, 1, 1}, _`
		cross = `MultiHeadAttention(float32[1,1,1] {0}, float32[1,2,1] {1, 1}, float32[1,2,1] {2, 4}`
		step  = `GroupQueryAttention(float32[2,1,2] {0, 0, 0, 0}, float32[2,1,1] {7, 8}, float32[2,1,1] {6, 4},
			float32[2,1,2,1] {1, 1, 1, 1}, float32[2,1,2,1] {1, 2, 2, 99}, int32[2] {2, 1}, int32[] {3})`
	)
	check(t, []opstest.Case{
		{Node: self + `) {num_heads: 1}`, Want: `float32[1,3,1] {3, 3, 3}`},
		{Node: self + `) {num_heads: 1, unidirectional: 1}`, Want: `float32[1,3,1] {1, 1.5, 3}`},
		{Node: self + `, int32[1,3] {1, 0, 1}) {num_heads: 1}`, Want: `float32[1,3,1] {3.5, 3.5, 3.5}`},
		{Node: self + `, int32[1] {2}) {num_heads: 1}`, Want: `float32[1,3,1] {1.5, 1.5, 1.5}`},
		{Node: self + `, int32[2] {3, 1}) {num_heads: 1}`, Want: `float32[1,3,1] {4, 4, 4}`},
		{Node: self + `) {num_heads: 1, do_rotary: 1}`, Err: "do_rotary=1"},
		{Node: self + `) {num_heads: 0}`, Err: "num_heads is 0"},
		{Node: cross + `, float32[3] {0, 0, 10}) {num_heads: 1}`, Want: `float32[1,1,1] {13}`},
		{Node: cross + `, _, _, _, _, _, int32[] {0}) {num_heads: 1}`, Err: "input 8"},
		{
			Node: step + ` {num_heads: 2, kv_num_heads: 1}`,
			Want: `float32[2,1,2] {3, 3, 3, 3},
				float32[2,1,3,1] {1, 1, 7, 1, 8, 0}, float32[2,1,3,1] {1, 2, 6, 2, 4, 0}`,
		},
		{Node: step + ` {num_heads: 2, kv_num_heads: 1, local_window_size: 1}`, Want: `float32[2,1,2] {6, 6, 4, 4}`},
		{Node: step + ` {num_heads: 2, kv_num_heads: 1, k_quant_type: "PER_TENSOR"}`, Err: "k_quant_type"},
		{
			Node: `RotaryEmbedding(float32[1,2,2] {1, 2, 1, 2}, [1], float32[3,1] {9, 1, 0}, float32[3,1] {9, 0, 1})`,
			Want: `float32[1,2,2] {1, 2, -2, 1}`,
		},
	})
}

func TestQuantizedWeights(t *testing.T) {
	const (
		product = `MatMulNBits(float32[1,3] {1, 10, 100}, uint8[1,1,8] {169, 7, 0, 0, 0, 0, 0, 0}, float32[1] {2}`
		shape   = ` {K: 3, N: 1, block_size: 16}` // the codes are 9, 10 and 7
	)
	check(t, []opstest.Case{
		{Node: product + `)` + shape, Want: `float32[1,1] {-158}`},
		{Node: product + `, uint8[1] {7}, _, float32[1] {1})` + shape, Want: `float32[1,1] {65}`},
		{Node: product + `, float32[1] {7.5})` + shape, Want: `float32[1,1] {-47}`},
		{Node: product + `, _, int32[3] {0, 0, 0})` + shape, Err: "g_idx"},
		{Node: product + `) {K: 3, N: 2, block_size: 16}`, Err: "want a constant of 16 elements"},
		{Node: product + `) {K: 3, N: 1, block_size: 16, bits: 3}`, Err: "bits is 3"},
		{
			Node: `GatherBlockQuantized(int4[2,2] {1, 2, -8, 7}, [1], float32[2,1] {1, 2}, int4[2,1] {0, -1})`,
			Want: `float32[1,2] {-14, 16}`,
		},
		{Node: `GatherBlockQuantized(uint8[2,1] {0, 169}, [1], float32[2,1] {1, 2})`, Want: `float32[1,2] {2, 4}`},
		{Node: `GatherBlockQuantized(uint8[2,1] {0, 169}, [1], float32[1,1] {1})`, Err: "the scales are"},
		{
			Node: `DynamicQuantizeMatMul(float32[1,2] {255, 1}, int8[2,1] {1, -2}, 0.5, _, float32[1] {1})`,
			Want: `float32[1,1] {127.5}`,
		},
		{ // every gate is sigmoid(1) or tanh(1)
			Node: `DynamicQuantizeLSTM(float32[1,1,1] {1}, int8[1,1,4] {3, 3, 3, 3}, int8[1,1,4] {...}, _, _, _, _, _,
				float32[1] {0.5}, int8[1] {1}, float32[1] {1}, int8[1] {0}) {hidden_size: 1}`,
			Want: `float32[1,1,1,1] {0.3696064}`,
		},
		{
			Node: `QLinearReduceMean(uint8[1,2] {2, 6}, 1, _, 0.5, uint8[] {1}) {axes: [1], keepdims: 0}`,
			Want: `uint8[1] {9}`,
		},
	})
}
