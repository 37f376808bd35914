package models_test

import (
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
)

// contributed has statements that make y from x, and from the lengths and ids of its two sequences.
var contributed = []string{
	`y = ms.Attention(x, float32[4,12] {...}, float32[12] {...}, lengths) {num_heads: 2, unidirectional: 1}`,
	`y = ms.MultiHeadAttention(x, x, x, float32[12] {...}, ids) {num_heads: 2}`,
	`y, k, v = ms.GroupQueryAttention(x, x, x, _, _, int32[2] {2, 1}, int32[] {3}, float32[5,1] {...},
		float32[5,1] {...}) {num_heads: 2, kv_num_heads: 2, do_rotary: 1, local_window_size: 2}`,
	`y = ms.RotaryEmbedding(x, [1], float32[5,1] {...}, float32[5,1] {...})`,
	`e, n = ms.EmbedLayerNormalization(ids, _, float32[4,4] {...}, float32[3,4] {...}, _, float32[4] {...},
		float32[4] {...}, ids)
	y, mean, spread, sum = ms.SkipLayerNormalization(e, x, float32[4] {...}, _, float32[4] {...})`,
	`a = ms.FusedMatMul(x, x) {transB: 1, alpha: 0.5}  b = ms.FastGelu(a)
	y = ms.FusedConv(b, float32[1,3,2] {...}) {activation: "LeakyRelu", activation_params: [0.5]}`,
	`y = ms.MatMulNBits(x, uint8[2,1,8] {...}, float32[2] {...}, uint8[2] {...}) {K: 4, N: 2, block_size: 16}`,
	`y = ms.GatherBlockQuantized(int4[4,2] {...}, ids, float32[4,1] {...}, int4[4,1] {...})`,
	`y = ms.DynamicQuantizeMatMul(x, int8[4,2] {...}, float32[2] {0.1, 0.2})`,
	`y = ms.DynamicQuantizeLSTM(x, uint8[1,4,4] {...}, uint8[1,1,4] {...}, _, _, _, _, _,
		float32[1] {0.01}, uint8[1] {128}, float32[1] {0.01}, uint8[1] {128}) {hidden_size: 1}`,
}

// contributedFile returns a file that has the operators as ONNX Runtime's tools write them, and not their expansions.
func contributedFile(t testing.TB, statements string) []byte {
	set := ops.Standard()
	for _, op := range set.All() {
		if strings.HasPrefix(op.Name, "com.microsoft.") {
			opaque := *op
			opaque.Expand = nil
			set = set.With(&opaque)
		}
	}
	g, err := graph.Parse(set, `graph(x: float32[2,3,4], lengths: int32[2], ids: int32[2,3]) { `+
		strings.ReplaceAll(statements, "ms.", "com.microsoft.")+` return y }`)
	must(t, err)
	file, _ := encode(t, &models.Model{Graph: g}, 21)
	return file
}

func TestContributedOperatorsAreWrittenAsStandardOnes(t *testing.T) {
	for _, statements := range contributed {
		source := contributedFile(t, statements)
		copied, _ := encode(t, decode(t, source), 0)
		if !strings.Contains(string(source), "com.microsoft") || strings.Contains(string(copied), "com.microsoft") {
			t.Errorf("%s is written as\n%v", statements, decode(t, copied).Graph)
		}
		must(t, exercise(t, source, true))
	}
}
