package endtoend

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
)

// wordTokenizer has ids 1 to 3 for the words a, b and c, and puts 0 before a text.
const wordTokenizer = `{"pre_tokenizer": {"type": "WhitespaceSplit"},
	"model": {"type": "WordLevel", "vocab": {"^": 0, "a": 1, "b": 2, "c": 3}},
	"post_processor": {"type": "TemplateProcessing", "special_tokens": {"^": {"ids": [0]}},
		"single": [{"SpecialToken": {"id": "^"}}, {"Sequence": {"id": "A"}}],
		"pair": [{"Sequence": {"id": "A"}}, {"Sequence": {"id": "B", "type_id": 1}}]}}`

// lookup gives each token the vector (id, 1). Padding gets one too, so pooling has to leave it out.
const lookup = `graph(input_ids: int32[b,s], attention_mask: int32[b,s]) {
	tokens = Gather(float32[4,2] {0, 1, 1, 1, 2, 1, 3, 1}, input_ids)
	return tokens
}`

// textFolder writes a model, the tokenizer, and other files, which are given as a name and then the contents.
func textFolder(t *testing.T, model *models.Model, files ...string) string {
	f, dir := &fixture{T: t}, t.TempDir()
	f.must(model.Write(t.Context(), filepath.Join(dir, "model.onnx"), models.WriteOptions{}))
	for file := range slices.Chunk(append(files, "tokenizer.json", wordTokenizer), 2) {
		f.must(os.MkdirAll(filepath.Join(dir, filepath.Dir(file[0])), 0o777))
		f.must(os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o666))
	}
	return dir
}

func openText(t *testing.T, text string, o qcompile.TextOptions, files ...string) *qcompile.TextModel {
	f := &fixture{T: t}
	g, err := graph.Parse(ops.Standard(), text)
	f.must(err)
	m, err := qcompile.OpenText(t.Context(), textFolder(t, &models.Model{Graph: g}, files...), o)
	f.must(err)
	return m
}

func wantNear[T any](t *testing.T, name string, got T, err error, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-4)); err != nil || diff != "" {
		t.Errorf("%s: error %v\n%s", name, err, diff)
	}
}

func TestEmbedFollowsTheFolder(t *testing.T) {
	const pooling = "1_Pooling/config.json"
	mean := []string{pooling, `{"pooling_mode_cls_token": false, "pooling_mode_mean_tokens": true}`}
	texts := []string{"c c b a", "a", "c b c"}
	for name, c := range map[string]struct {
		graph, pooling string
		files          []string
		want           []float32 // the first element of each vector
		truncated      int
	}{
		"mean":  {files: mean, want: []float32{1.8, 0.5, 2}},
		"first": {files: []string{pooling, `{"pooling_mode": "cls"}`}, want: []float32{0, 0, 0}},
		"last":  {files: mean, pooling: "last", want: []float32{1, 1, 3}},
		"max":   {pooling: "max", want: []float32{3, 1, 3}},
		"no mask": {
			graph: strings.Replace(lookup, ", attention_mask: int32[b,s]", "", 1), files: mean,
			want: []float32{1.8, 0.5, 2},
		},
		"fixed": {
			graph: strings.ReplaceAll(lookup, "b,s", "2,4"), files: mean, want: []float32{2, 0.5, 2}, truncated: 1,
		},
		"prompted": {
			files: append(mean,
				"config_sentence_transformers.json", `{"prompts": {"q": "b "}, "default_prompt_name": "q"}`),
			want: []float32{11. / 6, 1, 2},
		},
		"limited": {
			files: append(mean, "sentence_bert_config.json", `{"max_seq_length": 2}`,
				"tokenizer_config.json", `{"model_max_length": 4}`),
			want: []float32{1.5, 0.5, 1.5}, truncated: 2,
		},
		"from the left": {
			files: append(mean, "config.json", `{"model_type": "roberta", "max_position_embeddings": 4}`,
				"tokenizer_config.json", `{"model_max_length": 1e30, "truncation_side": "left"}`),
			want: []float32{0.5, 0.5, 1.5}, truncated: 2,
		},
	} {
		if c.graph == "" {
			c.graph = lookup
		}
		m := openText(t, c.graph, qcompile.TextOptions{Pooling: c.pooling}, c.files...)
		got, err := m.Embed(t.Context(), texts)
		wantNear(t, name, got, err, [][]float32{{c.want[0], 1}, {c.want[1], 1}, {c.want[2], 1}})
		if m.Truncated() != c.truncated {
			t.Errorf("%s: %d texts were truncated, want %d", name, m.Truncated(), c.truncated)
		}
	}
	modules := `[{"type": "x.Transformer"}, {"type": "x.Pooling", "path": "p"}, {"type": "x.Normalize"}]`
	m := openText(t, lookup, qcompile.TextOptions{}, "modules.json", modules, "p/config.json", mean[1])
	got, err := m.Embed(t.Context(), []string{"a a a"})
	wantNear(t, "normalized", got, err, [][]float32{{0.6, 0.8}})
}

func TestEmbedAssumesNothing(t *testing.T) {
	for want, files := range map[string][]string{
		qcompile.ErrNoPooling.Error(): nil,
		`"x.Dense" is not supported`:  {"modules.json", `[{"type": "x.Dense"}]`},
		`["weightedmean_tokens"]`:     {"1_Pooling/config.json", `{"pooling_mode_weightedmean_tokens": true}`},
		"outside the folder":          {"modules.json", `[{"type": "x.Pooling", "path": ".."}]`},
	} {
		_, err := openText(t, lookup, qcompile.TextOptions{}, files...).Embed(t.Context(), []string{"a"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q the error is %v, want %q", files, err, want)
		}
	}
	m := openText(t, lookup, qcompile.TextOptions{Pooling: "mean"})
	_, err := m.Embed(t.Context(), []string{"a", "caf\xe9"})
	if e, ok := errors.AsType[*qcompile.TextError](err); !ok || e.Index != 1 {
		t.Errorf("for a text that is not UTF-8 the error is %v", err)
	}
	if _, err := m.Classify(t.Context(), []string{"a"}); err == nil {
		t.Error("a model with no logits classified a text")
	}
}

// adding returns a model whose logits are the sum of some input's products with the ids, times the weights.
func adding(input, weights string) string {
	return fmt.Sprintf(`graph(input_ids: float32[b,s], attention_mask: float32[b,s], token_type_ids: float32[b,s]) {
		products = Mul(input_ids, %s)
		sum = ReduceSum(products, int64[1] {1})
		logits = MatMul(sum, %s)
		return logits
	}`, input, weights)
}

func TestRerank(t *testing.T) {
	want := []qcompile.Match{{Index: 2, Score: 5}, {Index: 0, Score: 3}, {Index: 1, Score: 1}}
	for _, weights := range []string{"float32[1,1] {1}", "float32[1,2] {2, 3}"} {
		m := openText(t, adding("token_type_ids", weights), qcompile.TextOptions{})
		got, err := m.Rerank(t.Context(), "c c", []string{"a a a", "a", "b c"})
		wantNear(t, weights, got, err, want)
	}
}

func TestClassify(t *testing.T) {
	sigmoid := func(x float64) float32 { return float32(1 / (1 + math.Exp(-x))) }
	for problem, want := range map[string][2]float32{
		"single_label_classification": {sigmoid(6), sigmoid(-6)},
		"multi_label_classification":  {sigmoid(3), sigmoid(-3)},
		"regression":                  {3, -3},
	} {
		config := fmt.Sprintf(`{"id2label": {"1": "good"}, "problem_type": %q}`, problem)
		model := adding("attention_mask", "float32[1,2] {-1, 1}")
		m := openText(t, model, qcompile.TextOptions{}, "config.json", config)
		got, err := m.Classify(t.Context(), []string{"a b"})
		classes := []qcompile.Class{{Label: "good", Score: want[0]}, {Label: "0", Score: want[1]}}
		wantNear(t, problem, got, err, [][]qcompile.Class{classes})
	}
}

func TestTextDoesNotDependOnItsBatch(t *testing.T) {
	f := &fixture{T: t}
	source, err := models.Encoder{Layers: 1, Heads: 2, HeadSize: 16, Vocabulary: 4, Positions: 64}.Build()
	f.must(err)
	var texts []string
	for i := range 40 {
		texts = append(texts, strings.Repeat("a c ", i*7%23)+"b")
	}
	dir := textFolder(t, source, "lines.txt", strings.Join(texts, "\n"))
	model, err := models.Read(dir, models.ReadOptions{})
	f.must(err)
	samples, err := qcompile.OpenSamples(t.Context(), dir+"/lines.txt", model, calib.Options{}, qcompile.Options{})
	f.must(err)
	result, err := qcompile.Quantize(t.Context(), model, samples.All(), qcompile.QuantizeOptions{})
	f.must(err)
	m, err := qcompile.CompileText(t.Context(), result.Model, qcompile.TextOptions{Pooling: "mean"})
	f.must(err)
	together, err := m.Embed(t.Context(), texts)
	f.must(err)
	var group sync.WaitGroup
	for i := range texts {
		group.Go(func() {
			alone, err := m.Embed(t.Context(), texts[i:i+1])
			wantNear(t, texts[i], alone, err, together[i:i+1])
		})
	}
	group.Wait()
}
