package generate

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decodertest"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// plainParts runs the files of an encoder-decoder as they are, and keeps no cache that it could get wrong.
type plainParts struct {
	t      *testing.T
	folder string
}

func (p plainParts) open(file string) *runtime.Session {
	session, err := qcompile.Open(p.t.Context(), filepath.Join(p.folder, file), qcompile.Options{})
	must(p.t, err)
	return session
}

// logits returns those for the token after each of ids.
func (p plainParts) logits(source *tensor.Tensor, ids []int) [][]float32 {
	encoder, first := p.open(decoding.EncoderFile), p.open(decoding.FirstFile)
	e, err := decoding.FindEncoder(encoder.Inputs(), encoder.Outputs())
	must(p.t, err)
	encoded, err := encoder.Run(p.t.Context(), e.Inputs(source))
	must(p.t, err)
	ports, err := decoding.FindPart(first.Inputs(), first.Outputs())
	must(p.t, err)
	outputs, err := first.Run(p.t.Context(), ports.Inputs(ids, decoding.Start(encoded[decoding.Encoded])))
	must(p.t, err)
	return slices.Collect(slices.Chunk(tensor.Data[float32](outputs[decoding.Logits]), decodertest.Vocabulary))
}

func openFolder(t *testing.T, path string) *Model {
	t.Helper()
	m, err := Open(t.Context(), path, qcompile.Options{})
	must(t, err)
	return m
}

// olderWhisper returns the edits that slice the positions, put heads along the batch, and reshape the weights twice.
func olderWhisper() []string {
	edits := []string{
		"placed = Gather(positions, places)",
		"from = Unsqueeze(past, [0])  to = Unsqueeze(total, [0])  placed = Slice(positions, from, to, [0])",
		"mask = Identity(causal)", "mask = Identity(square)  count = Unsqueeze(tokens, [0])  " +
			"flat = Concat([4], count, [-1]) {axis: 0}  full = Concat([1, 4], count, [-1]) {axis: 0}",
	}
	for q, v := range map[string]string{"q0": "values0", "q1": "values1", "xq0": "xv0_heads", "xq1": "xv1_heads"} {
		named := strings.NewReplacer("Q", q, "V", v).Replace
		edits = append(edits,
			named(" Q_products = MatMul(Q_heads, Q_columns)"),
			named(" Q_a = Reshape(Q_heads, flat)  Q_b = Reshape(Q_columns, [4, 8, -1])  Q_products = MatMul(Q_a, Q_b)"),
			named(" Q_mixed = MatMul(Q_weights, V)"),
			named(" Q_c = Reshape(Q_weights, full)  Q_d = Reshape(Q_c, flat)  Q_e = Reshape(V, [4, -1, 8])  "+
				"Q_f = MatMul(Q_d, Q_e)  Q_mixed = Reshape(Q_f, full)"))
	}
	return edits
}

func TestEncoderDecodersKeepTheirLogits(t *testing.T) {
	const t5 = decodertest.T5
	for _, c := range []struct {
		name    string
		family  decodertest.Family
		edits   []string
		masks   int // that are computed in each run
		copying bool
	}{
		{name: "whisper", family: decodertest.Whisper},
		{name: "older whisper", family: decodertest.Whisper, edits: olderWhisper()},
		{name: "whisper with sliced positions", family: decodertest.Whisper, edits: olderWhisper()[:2]},
		{
			name: "whisper that infers the heads of keys", family: decodertest.Whisper,
			edits: []string{"xk0_divided = Reshape(xk0, by_rows)",
				"l = Shape(xk0) {end: 2}  s = Concat(l, [-1, 8]) {axis: 0}  xk0_divided = Reshape(xk0, s)"},
		},
		{name: "t5", family: t5},
		{name: "bias by position", family: t5, edits: []string{"Sub(queries, keys)", "Add(queries, keys)"}, masks: 2},
		{name: "mask that is not 0", family: t5, edits: []string{"Sub(1, shown)", "Sub(1.0001, shown)"}, masks: 2},
		{
			name: "step that reads the shape of the states", family: t5,
			edits: []string{
				`tokens], "past`, `tokens], encoder_hidden_states: float32[batch,rows,32], "past`,
				"Gather(shape, [0])", "Shape(encoder_hidden_states) {end: 1}",
			},
		},
		{name: "capped scores", family: t5, edits: []string{"Mul(xq1_products, 0.2)", "Tanh(xq1_products)"}, copying: true},
	} {
		folder := decodertest.PartsFolder(t, c.family, c.edits...)
		for _, file := range []string{decoding.MergedFile, decoding.StepFile} {
			t.Run(c.name+"/"+file, func(t *testing.T) {
				masks := map[*graph.Node]bool{}
				m, err := Open(t.Context(), filepath.Join(folder, file), qcompile.Options{Trace: func(e runtime.Event) {
					mask := e.Node.Input(dialect.AttentionMask)
					if e.Node.Is(dialect.CachedAttention) && mask != nil && mask.Const() == nil {
						masks[e.Node] = true
					}
				}})
				must(t, err)
				compareLogits(t, m, plainParts{t, folder})
				if whole := m.newSequence(0).chunk > 1; whole != strings.HasPrefix(c.name, "whisper") {
					t.Errorf("reading a prompt in one run is %v", whole)
				}
				if m.CachesInPlace() == c.copying || len(masks) != c.masks {
					t.Errorf("CachesInPlace is %v, and %d masks are computed", m.CachesInPlace(), len(masks))
				}
			})
		}
	}
}

// compareLogits gives one sequence three sources in turn.
func compareLogits(t *testing.T, m *Model, plain plainParts) {
	s, ids := m.newSequence(2), promptOf(12)
	for _, length := range []int{5, 70, 1} {
		source := decoding.Row(promptOf(length))
		if m.TakesAudio() {
			source = m.encoder.extractor.Features(decodertest.Noise(200*length, 1))
		}
		states, err := m.encoder.encode(t.Context(), source, tensors{})
		must(t, err)
		s.restart(states)
		read := 0
		for i, want := range plain.logits(source, ids) {
			if i%6 < 3 { // these are read with the next
				continue
			}
			got, err := s.read(t.Context(), ids[read:i+1])
			read = i + 1
			must(t, err)
			if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 2e-3 }) {
				t.Fatalf("token %d for a source of %d: got %v, want %v", i, length, got, want)
			}
		}
	}
}

func TestAnswers(t *testing.T) {
	folder := decodertest.PartsFolder(t, decodertest.T5)
	m, prompt, o := openFolder(t, folder), []int{4, 9, 2}, Options{MaxTokens: 80, IgnoreEOS: true}
	w := write(t.Context(), m, prompt, o)
	must(t, w.err)
	read := append([]int{decodertest.Start}, w.ids[:79]...)
	for i, row := range (plainParts{t, folder}).logits(decoding.Row(prompt), read) {
		if want := slices.Index(row, slices.Max(row)); w.ids[i] != want {
			t.Fatalf("token %d of %v is not %d", i, w.ids, want)
		}
	}
	if text, err := m.Complete(t.Context(), "w4 w9 w2", o); text != w.text || err != nil {
		t.Errorf("got %q and %v, want %q", text, err, w.text)
	}
	g, err := m.begin(t.Context(), prompt, Options{IgnoreEOS: true})
	must(t, err)
	step := func() {
		_, err := g.sequence.read(t.Context(), prompt[:1])
		must(t, err)
	}
	step()
	if allocations := testing.AllocsPerRun(20, step); allocations > 0 {
		t.Errorf("a step allocates %v times", allocations)
	}
}

func TestTheEmbeddingIsHeldOnce(t *testing.T) {
	held := map[*byte]bool{}
	m, err := Open(t.Context(), decodertest.PartsFolder(t, decodertest.T5), qcompile.Options{Trace: func(e runtime.Event) {
		if e.Node.Is("Gather") && e.Node.Input(1).Name() == decoding.IDs {
			held[&e.In[0].Bytes()[0]] = true
		}
	}})
	must(t, err)
	must(t, write(t.Context(), m, []int{1}, Options{MaxTokens: 1}).err)
	if len(held) != 1 {
		t.Errorf("there are %d embeddings", len(held))
	}
}

func TestBadFolders(t *testing.T) {
	whole := decodertest.PartsFolder(t, decodertest.Whisper)
	for _, c := range []struct{ file, text, want string }{
		{decoding.EncoderFile, "", "encoder_model.onnx is missing.*reads the input"},
		{decoding.FirstFile, "", "decoder_model.onnx is missing.*first token"},
		{decoding.StepFile, "", "decoder_with_past_model.onnx is missing.*-with-past"},
		{decoding.StepFile, "junk", "decoder_with_past_model.onnx: not an ONNX model"},
		{decoding.StepFile, decoding.FirstFile, "decoder_with_past_model.onnx takes no keys and values"},
		{decoding.FirstFile, decoding.StepFile, "decoder_model.onnx: the first decoder must take"},
		{decoding.EncoderFile, decoding.FirstFile, `encoder_model.onnx: input "encoder_hidden_states"`},
		{decoding.MergedFile, decoding.FirstFile, "decoder_model_merged.onnx: a merged decoder needs one If"},
		{"tokenizer.json", "", "needs a tokenizer.json"},
		{"generation_config.json", "", "generation_config.json is missing or has no decoder_start_token_id"},
		{"generation_config.json", `{"decoder_start_token_id": 1}`, "has no no_timestamps_token_id"},
		{"preprocessor_config.json", "", "needs the model's preprocessor_config.json"},
		{
			"preprocessor_config.json", `{"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 128}`,
			`encoder_model.onnx takes .*preprocessor_config.json makes float32\[1,128,3000\]`,
		},
	} {
		folder := t.TempDir()
		must(t, os.CopyFS(folder, os.DirFS(whole)))
		must(t, os.Remove(filepath.Join(folder, decoding.MergedFile)))
		must(t, os.RemoveAll(filepath.Join(folder, c.file)))
		if other, err := os.ReadFile(filepath.Join(whole, c.text)); err == nil {
			c.text = string(other)
		}
		if c.text != "" {
			decodertest.Write(t, folder, c.file, c.text)
		}
		_, err := Open(t.Context(), folder, qcompile.Options{})
		if err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
