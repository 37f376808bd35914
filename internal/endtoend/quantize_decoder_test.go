package endtoend

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decodertest"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// decoderText returns a decoder, and its samples from 8 lines of 100 words.
func decoderText(t *testing.T, form decodertest.Form) (*fixture, *calib.Dataset) {
	f, folder, rng := &fixture{T: t}, decodertest.Folder(t, form), rand.New(rand.NewPCG(1, 1))
	var text []byte
	for range 8 {
		for range 100 {
			text = fmt.Appendf(text, "w%d ", rng.IntN(decodertest.Vocabulary))
		}
		text = append(text, '\n')
	}
	path := filepath.Join(folder, "lines.txt")
	f.must(os.WriteFile(path, text, 0o666))
	var err error
	f.model, err = models.Read(folder, models.ReadOptions{})
	f.must(err)
	data, err := qcompile.OpenSamples(t.Context(), path, f.model, calib.Options{}, qcompile.Options{})
	f.must(err)
	return f, data
}

func TestADecoderGetsRunningText(t *testing.T) {
	f, data := decoderText(t, decodertest.Standard)
	var names []string
	for sample, err := range data.All() {
		f.must(err)
		names = append(names, filepath.Base(sample.Name))
		ids, past := sample.Inputs["input_ids"], sample.Inputs["past_key_values.1.value"]
		if !slices.Equal(ids.Shape(), tensor.Shape{1, 128}) || past.Len() != 0 {
			t.Fatalf("%s has the tokens %v and the past %v", sample.Name, ids, past)
		}
	}
	if want := 800 / 128; len(names) != want || names[1] != "lines.txt:2" || names[4] != "lines.txt:6" {
		t.Errorf("got the samples %v, want %d", names, want)
	}
}

func TestADecoderIsQuantizedFromText(t *testing.T) {
	for _, c := range []struct {
		form      decodertest.Form
		bits      int
		precision plan.Precision
	}{
		{decodertest.Spelled, 4, plan.Blocks4},
		{decodertest.Standard, 8, plan.Blocks8},
		{decodertest.Contrib, 0, plan.Blocks8},
	} {
		t.Run(fmt.Sprint(c.form, c.bits), func(t *testing.T) {
			f, data := decoderText(t, c.form)
			r, err := qcompile.Quantize(t.Context(), f.model, data.All(), qcompile.QuantizeOptions{WeightBits: c.bits})
			f.must(err)
			s := r.Summary
			if s.WorstOutput != "logits" || s.WorstPart != "by the metric kl" || *s.SQNR < s.MinSQNR || s.Int8WeightPercent < 90 {
				t.Errorf("got %.1f dB in %+v", *s.SQNR, s)
			}
			if !slices.ContainsFunc(r.Plan.Nodes, func(d plan.Decision) bool { return d.Precision == c.precision }) {
				t.Errorf("no layer is %v in %+v", c.precision, r.Plan.Nodes)
			}
			sameName := func(a, b *graph.Value) bool { return a.Name() == b.Name() }
			if g := f.reread(r.Model).Graph; !slices.EqualFunc(g.Inputs(), f.model.Graph.Inputs(), sameName) ||
				len(g.Outputs()) != len(f.model.Graph.Outputs()) {
				t.Errorf("the ports have changed: %v", g)
			}
		})
	}
}

func TestADecoderOverBudgetTakesMoreBits(t *testing.T) {
	f, data := decoderText(t, decodertest.Standard)
	o := qcompile.QuantizeOptions{WeightBits: 4, MinSQNR: qcompile.NoSearch}
	first, err := qcompile.Quantize(t.Context(), f.model, data.All(), o)
	f.must(err)
	o.MinSQNR = *first.Summary.SQNR + 3
	r, err := qcompile.Quantize(t.Context(), f.model, data.All(), o)
	f.must(err)
	s := r.Summary
	if *s.SQNR < o.MinSQNR || s.Int4WeightPercent == 0 || s.Int4WeightPercent >= first.Summary.Int4WeightPercent {
		t.Errorf("got %.1f dB for a budget of %.1f, with %.0f%% of the weights in 4 bits",
			*s.SQNR, o.MinSQNR, s.Int4WeightPercent)
	}
}
