package randomgraph_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/randomgraph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

var (
	first = flag.Uint64("first", 0, "the first seed")
	seeds = flag.Uint64("seeds", 20, "how many graphs of each kind to try")
)

type tensors = map[string]*tensor.Tensor

// A trial is one graph under test.
type trial struct {
	*testing.T
	seed  uint64
	kind  randomgraph.Kind
	graph *graph.Graph
}

var allKinds = []randomgraph.Kind{randomgraph.Float, randomgraph.Quantized, randomgraph.Narrow}

func forEach(t *testing.T, kinds []randomgraph.Kind, test func(trial)) {
	for seed := *first; seed < *first+*seeds; seed++ {
		for _, kind := range kinds {
			t.Run(fmt.Sprint(kind, "-", seed), func(t *testing.T) {
				g, err := randomgraph.New(seed, kind)
				if err != nil {
					t.Fatal(err)
				}
				test(trial{t, seed, kind, g})
			})
		}
	}
}

func (t trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v, in\n%v", err, t.graph)
	}
}

// sample returns inputs whose batch is from 1 to 16.
func (t trial) sample(i uint64) tensors {
	return measure.Noise(t.graph.Inputs(), 1+int((t.seed+7*i)%16), t.seed+i)
}

// run evaluates g as it stands, but for the operators that have no kernel.
func (t trial) run(g *graph.Graph, threads int, samples ...tensors) (results []tensors) {
	t.Helper()
	g = g.Clone()
	expand := slices.DeleteFunc(canonical.Pipeline(), func(p passes.Pass) bool { return p.Name != "expand" })
	t.must(expand.Run(t.Context(), g, nil))
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{Threads: threads})
	t.must(err)
	for _, sample := range samples {
		outputs, err := session.Run(t.Context(), sample)
		t.must(err)
		results = append(results, outputs)
	}
	return results
}

// near allows for float32 rounding or, in a quantized graph, for a code that rounds the other way: that is one step,
// which a residual or a loop may pass on more than once.
func near(want, got tensors, kind randomgraph.Kind) error {
	for name := range want {
		var e, size measure.Error
		if err := e.Add(want[name], got[name]); err != nil {
			return fmt.Errorf("output %q: %w", name, err)
		}
		if err := size.Add(want[name], tensor.New(tensor.Float32, want[name].Shape()...)); err != nil {
			return err
		}
		worst := 2e-5 * max(1, size.Worst())
		if kind != randomgraph.Float {
			worst = 4.01 * randomgraph.Step
		}
		if e.Worst() > worst || e.Count() < want[name].Len() || rms(want[name], got[name]) > worst/3 {
			return fmt.Errorf("output %q is off by up to %.3g, and agrees to %.1f dB", name, e.Worst(), e.SQNR())
		}
	}
	return nil
}

func rms(a, b *tensor.Tensor) float64 {
	sum, other := 0.0, tensor.Data[float32](b)
	for i, v := range tensor.Data[float32](a) {
		sum += float64((v - other[i]) * (v - other[i]))
	}
	return math.Sqrt(sum / float64(a.Len()))
}

func same(a, b tensors) bool { return maps.EqualFunc(a, b, (*tensor.Tensor).Equal) }

func TestEveryPassKeepsTheResult(t *testing.T) {
	forEach(t, allKinds, func(t trial) {
		sample := t.sample(0)
		want, before := t.run(t.graph, 1, sample)[0], t.graph.String()
		env := &passes.Env{Watch: passes.Watch{Verify: true, After: func(_ string, g *graph.Graph) error {
			after := g.String()
			if after == before {
				return nil
			}
			got := t.run(g, 1, sample)[0]
			if err := near(want, got, t.kind); err != nil {
				return fmt.Errorf("%w\nbefore: %safter: %s", err, before, after)
			}
			want, before = got, after
			return nil
		}}}
		if err := slices.Concat(canonical.Pipeline(), lower.Pipeline()).Run(t.Context(), t.graph.Clone(), env); err != nil {
			t.Fatal(err)
		}
	})
}

func TestResultsDependOnInputsAlone(t *testing.T) {
	forEach(t, allKinds, func(t trial) {
		g, err := qcompile.Lower(t.Context(), &models.Model{Graph: t.graph}, qcompile.Options{})
		t.must(err)
		a, b := t.sample(0), t.sample(1)
		serial, threaded := t.run(g, 1, a, b), t.run(g, 0, b, a, b)
		if !same(serial[0], threaded[1]) || !same(serial[1], threaded[0]) || !same(serial[1], threaded[2]) {
			t.Fatalf("the threads or the order of runs changed a result of\n%v", g)
		}
	})
}

func (t trial) encode(g *graph.Graph) []byte {
	t.Helper()
	file, err := (&models.Model{Graph: g, Opset: 21}).Encode(models.WriteOptions{})
	t.must(err)
	return file
}

func (t trial) decode(file []byte) *graph.Graph {
	t.Helper()
	model, err := models.Decode(file, models.ReadOptions{})
	t.must(err)
	return model.Graph
}

func TestWritingThenReadingChangesNothing(t *testing.T) {
	forEach(t, allKinds, func(t trial) {
		text, err := t.graph.MarshalText()
		t.must(err)
		parsed, err := graph.Parse(t.graph.Ops(), string(text))
		t.must(err)
		if again, _ := parsed.MarshalText(); !bytes.Equal(text, again) {
			t.Errorf("the text form of\n%vbecame\n%v", t.graph, parsed)
		}
		read := t.decode(t.encode(t.graph))
		if again := t.decode(t.encode(read)); again.String() != read.String() {
			t.Errorf("the file of\n%vbecame\n%v", read, again)
		}
		sample := t.sample(0)
		if want := t.run(t.graph, 1, sample)[0]; !same(want, t.run(read, 1, sample)[0]) {
			t.Errorf("the results of\n%vare not those of\n%v", t.graph, read)
		}
	})
}

// quantize returns the quantized graph as it is read from its file, and the samples that it was made from.
func (t trial) quantize() (*graph.Graph, []tensors) {
	t.Helper()
	var samples []tensors
	for i := range uint64(8) {
		samples = append(samples, t.sample(i))
	}
	stream := func(yield func(calib.Sample, error) bool) {
		for i := 0; i < len(samples) && yield(calib.Sample{Name: fmt.Sprint(i), Inputs: samples[i]}, nil); {
			i++
		}
	}
	result, err := qcompile.Quantize(t.Context(), &models.Model{Graph: t.graph}, stream, qcompile.QuantizeOptions{})
	t.must(err)
	return t.decode(t.encode(result.Model.Graph)), samples
}

func TestQuantizeHoldsItsBudget(t *testing.T) {
	forEach(t, allKinds[:1], func(t trial) {
		quantized, samples := t.quantize()
		g, err := qcompile.Lower(t.Context(), &models.Model{Graph: quantized}, qcompile.Options{})
		t.must(err)
		want, got := t.run(t.graph, 1, samples...), t.run(g, 1, samples...)
		for name := range want[0] {
			var e measure.Error
			for i := range samples {
				t.must(e.Add(want[i][name], got[i][name]))
			}
			if e.SQNR() < qcompile.DefaultMinSQNR {
				t.Errorf("output %q agrees to %.1f dB, from\n%vto\n%v", name, e.SQNR(), t.graph, quantized)
			}
		}
	})
}
