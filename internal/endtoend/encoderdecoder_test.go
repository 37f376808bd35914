package endtoend

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decodertest"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// A seq2seqCase is a seeded encoder-decoder, and what quantizing it gave.
type seq2seqCase struct {
	fixture
	family           decodertest.Family
	source, out      string
	float, quantized *qcompile.EncoderDecoder // the second as it reads from out
	*qcompile.EncoderDecoderResult
}

// quantizeParts quantizes the folder of a family from 8 samples.
func quantizeParts(t *testing.T, family decodertest.Family, source string, o qcompile.QuantizeOptions) *seq2seqCase {
	c := &seq2seqCase{fixture: fixture{T: t}, family: family, source: source, out: filepath.Join(t.TempDir(), "int8")}
	var err error
	c.float, err = qcompile.ReadEncoderDecoder(source, qcompile.Options{})
	c.must(err)
	c.EncoderDecoderResult, err = c.float.Quantize(t.Context(), c.sources(8, 1), o)
	c.must(err)
	_, err = c.Model.WriteFolder(t.Context(), c.out, models.WriteOptions{Opset: o.Opset})
	c.must(err)
	c.quantized, err = qcompile.ReadEncoderDecoder(c.out, qcompile.Options{})
	c.must(err)
	return c
}

// sources returns samples for the encoder. Each text has two tokens of padding.
func (c *seq2seqCase) sources(count int, seed uint64) calib.Samples {
	return func(yield func(calib.Sample, error) bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		for range count {
			inputs := measure.Noise(c.float.Encoder().Graph.Inputs(), 1, random.Uint64())
			if c.family == decodertest.T5 {
				inputs[decoding.IDs] = decoding.Row(random.Perm(decodertest.End)[:6])
				inputs[decoding.Mask] = tensor.Of([]int64{1, 1, 1, 1, 0, 0}, 1, 6)
			}
			if !yield(calib.Sample{Inputs: inputs}, nil) {
				return
			}
		}
	}
}

func (c *seq2seqCase) read(folder, file string) *graph.Graph {
	model, err := models.Read(filepath.Join(folder, file), models.ReadOptions{})
	c.must(err)
	return model.Graph
}

// codes counts the copies that a written file has of each matrix of integers, by its bytes.
func (c *seq2seqCase) codes(file string) map[string]int {
	copies := map[string]int{}
	for _, v := range c.read(c.out, file).Constants() {
		if t := v.Const(); t.DType().Bits() <= 8 && t.Len() >= 32*32 {
			copies[string(t.Bytes())]++
		}
	}
	return copies
}

func portsOf(g *graph.Graph) (ports []string) {
	for _, v := range g.Inputs() {
		ports = append(ports, fmt.Sprint(v.Name(), v.Type()))
	}
	for _, o := range g.Outputs() {
		ports = append(ports, o.Name)
	}
	return ports
}

// holds checks the written folder against the summary's budget, on new samples.
func (c *seq2seqCase) holds() {
	c.Helper()
	comparison, err := c.float.Compare(c.Context(), c.quantized, c.sources(4, 2), qcompile.CompareOptions{})
	c.must(err)
	if s := c.Summary; comparison.SQNR < s.MinSQNR-1 || comparison.SQNR < *s.SQNR-3 || comparison.Words.Texts != 4 {
		c.Errorf("new samples give %.1f dB and %+v, and the summary says %.1f", comparison.SQNR, comparison.Words, *s.SQNR)
	}
}

func TestTheFilesOfAnEncoderDecoderShareTheirWeights(t *testing.T) {
	for _, family := range []decodertest.Family{decodertest.T5, decodertest.Whisper} {
		c := quantizeParts(t, family, decodertest.PartsFolder(t, family), qcompile.QuantizeOptions{})
		c.holds()
		for _, file := range []string{decoding.EncoderFile, decoding.FirstFile, decoding.StepFile, decoding.MergedFile} {
			if want, got := portsOf(c.read(c.source, file)), portsOf(c.read(c.out, file)); !slices.Equal(got, want) {
				t.Errorf("%s has the ports %q, want %q", file, got, want)
			}
		}
		// Each of two layers has eight matrices, two of them for the encoder's output. Then come the table and the head.
		first, step, merged := c.codes(decoding.FirstFile), c.codes(decoding.StepFile), c.codes(decoding.MergedFile)
		if len(first) != 18 || len(step) != 14 || !maps.Equal(first, merged) {
			t.Errorf("%s: the files have %d, %d and %d matrices", family, len(first), len(step), len(merged))
		}
		for codes := range step {
			if first[codes] != 1 {
				t.Errorf("%s: the first decoder has %d copies of one of the step's matrices", family, first[codes])
			}
		}
		precisions := map[plan.Precision]int{}
		for _, d := range c.Plan.Nodes {
			precisions[d.Precision]++
		}
		inBlocks := map[decodertest.Family]int{decodertest.T5: 18, decodertest.Whisper: 13}[family] // of 18 dense layers
		if s := c.Summary; precisions[plan.Blocks8] != inBlocks || s.Words.Total == 0 {
			t.Errorf("%s: got the precisions %v and the words %+v", family, precisions, s.Words)
		}
	}
}

// tiedHead is the edit that ties the last layer to the embedding.
var tiedHead = []string{"head = float32[32,32] {...}", "head = Transpose(embedding)"}

func TestATiedEmbeddingIsStoredOnce(t *testing.T) {
	source := decodertest.PartsFolder(t, decodertest.Whisper, tiedHead...)
	c := quantizeParts(t, decodertest.Whisper, source, qcompile.QuantizeOptions{})
	c.holds()
	first, merged := c.codes(decoding.FirstFile), c.codes(decoding.MergedFile)
	if len(first) != 17 || !maps.Equal(first, merged) {
		t.Errorf("the files have the copies %v and %v, want 1 of each of 17 matrices",
			slices.Sorted(maps.Values(first)), slices.Sorted(maps.Values(merged)))
	}
}

func TestEncoderDecoderOptions(t *testing.T) {
	for name, c := range map[string]struct {
		without []string
		options qcompile.QuantizeOptions
		shows   plan.Precision
	}{
		"split, tight": {[]string{decoding.MergedFile}, qcompile.QuantizeOptions{MinSQNR: 50}, plan.Float},
		"merged, 4 bits": {
			[]string{decoding.FirstFile, decoding.StepFile}, qcompile.QuantizeOptions{WeightBits: 4}, plan.Blocks4,
		},
		"old opset":  {nil, qcompile.QuantizeOptions{Opset: 18}, plan.Dynamic},
		"tensorrt":   {nil, qcompile.QuantizeOptions{Target: new(plan.TensorRT())}, plan.Weights},
		"keep float": {nil, qcompile.QuantizeOptions{KeepFloat: regexp.MustCompile("q0")}, plan.Float},
	} {
		t.Run(name, func(t *testing.T) {
			source := decodertest.PartsFolder(t, decodertest.T5)
			for _, file := range c.without {
				if err := os.Remove(filepath.Join(source, file)); err != nil {
					t.Fatal(err)
				}
			}
			r := quantizeParts(t, decodertest.T5, source, c.options)
			r.holds()
			if !slices.ContainsFunc(r.Plan.Nodes, func(d plan.Decision) bool { return d.Precision == c.shows }) {
				t.Errorf("no layer is %v in %+v", c.shows, r.Plan.Nodes)
			}
			if files, _ := filepath.Glob(filepath.Join(r.out, "*.onnx")); len(files) != 4-len(c.without) {
				t.Errorf("got the files %q", files)
			}
		})
	}
}

func TestAStepWithOtherWeightsIsReported(t *testing.T) {
	source := decodertest.PartsFolder(t, decodertest.T5)
	other := decodertest.PartsFolder(t, decodertest.T5, "head", "other_head")
	if err := os.Rename(filepath.Join(other, decoding.StepFile), filepath.Join(source, decoding.StepFile)); err != nil {
		t.Fatal(err)
	}
	c := quantizeParts(t, decodertest.T5, source, qcompile.QuantizeOptions{})
	if !slices.ContainsFunc(c.Summary.Warnings, regexp.MustCompile(`with_past_model.onnx has \d+ layers`).MatchString) {
		t.Errorf("got the warnings %q", c.Summary.Warnings)
	}
}
