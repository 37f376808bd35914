package encoder_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/tensor"
)

const vocabulary = 100

type inputs = map[string]*tensor.Tensor

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func run(t *testing.T, m *models.Model, o qcompile.Options, in inputs) *tensor.Tensor {
	t.Helper()
	return must(must(qcompile.Compile(t.Context(), m, o)).Run(t.Context(), in))["output"].Cast(tensor.Float32)
}

var (
	unfused = qcompile.Options{Canonical: passes.Pipeline{fold.Expand}, Lower: passes.Pipeline{fold.Common}}
	zeroing = qcompile.Options{ZeroPadding: true}
)

// sentences returns a batch that is padded on the right, with lengths from about half the mean to one and a half times.
func sentences(seed uint64, batch, length, mean int) inputs {
	r := rand.New(rand.NewPCG(seed, 0))
	ids, mask := tensor.New(tensor.Int64, batch, length), tensor.New(tensor.Int64, batch, length)
	for s := range batch {
		for i := range min(length, mean/2+1+r.IntN(mean)) {
			tensor.Data[int64](ids)[s*length+i], tensor.Data[int64](mask)[s*length+i] = r.Int64N(vocabulary), 1
		}
	}
	return inputs{"input_ids": ids, "attention_mask": mask}
}

// quantized returns m in int8, as it is read from a file.
func quantized(t *testing.T, m *models.Model, length int, dynamic bool) *models.Model {
	t.Helper()
	var samples calib.Samples = func(yield func(calib.Sample, error) bool) {
		for i := uint64(0); i < 8 && yield(calib.Sample{Inputs: sentences(100+i, 2, length, length*3/4)}, nil); i++ {
		}
	}
	if dynamic {
		samples = nil
	}
	result := must(qcompile.Quantize(t.Context(), m, samples, qcompile.QuantizeOptions{}))
	return must(models.Decode(must(result.Model.Encode(models.WriteOptions{})), models.ReadOptions{}))
}

// realRows returns the rows of y at real tokens, and those at padding.
func realRows(y *tensor.Tensor, in inputs) (real, padding []float32) {
	mask := tensor.Data[int64](in["attention_mask"])
	for i, row := range slices.Collect(slices.Chunk(tensor.Data[float32](y), y.Len()/len(mask))) {
		if mask[i] != 0 {
			real = append(real, row...)
		} else {
			padding = append(padding, row...)
		}
	}
	return real, padding
}

func greatestDifference(a, b []float32) (most float64) {
	for i := range a {
		most = max(most, math.Abs(float64(a[i]-b[i])))
	}
	return most
}

// A point is one setting of the sweep. If it has a mean length, padding is removed.
type point struct{ batch, length, heads, size, mean int }

// sweep compares the fused forms of an encoder with the unfused one.
func sweep(t *testing.T, points []point) {
	type forms struct{ single, half, integer *models.Model }
	built := map[[2]int]forms{}
	for _, p := range points {
		t.Run(fmt.Sprintf("%+v", p), func(t *testing.T) {
			f, ok := built[[2]int{p.heads, p.size}]
			if !ok {
				e := models.Encoder{
					Layers: 2, Heads: p.heads, HeadSize: p.size, Vocabulary: vocabulary, Positions: 1024,
				}
				f.single = must(e.Build())
				e.Float16 = true
				f.half, f.integer = must(e.Build()), quantized(t, f.single, p.length, false)
				built[[2]int{p.heads, p.size}] = f
			}
			options, in := qcompile.Options{}, sentences(1, p.batch, p.length, p.length)
			if p.mean > 0 {
				options, in = zeroing, sentences(1, p.batch, p.length, p.mean)
			}
			want, _ := realRows(run(t, f.single, unfused, in), in)
			single, padding := realRows(run(t, f.single, options, in), in)
			half, _ := realRows(run(t, f.half, options, in), in)
			integer, _ := realRows(run(t, f.integer, options, in), in)
			var e measure.Error
			if err := e.Add(tensor.Of(want), tensor.Of(integer)); err != nil {
				t.Fatal(err)
			}
			inSingle, inHalf := greatestDifference(want, single), greatestDifference(want, half)
			t.Logf("float32 differs by %.2g and float16 by %.2g; int8 has %.1f dB", inSingle, inHalf, e.SQNR())
			if !(inSingle < 3e-5 && inHalf < 4e-2 && e.SQNR() >= qcompile.DefaultMinSQNR) {
				t.Error("want under 3e-5, under 4e-2, and the default budget")
			}
			if p.mean > 0 && slices.ContainsFunc(padding, func(v float32) bool { return v != 0 }) {
				t.Error("padded rows are not zeros")
			}
		})
	}
}

func TestShortSweep(t *testing.T) {
	sweep(t, []point{{3, 32, 4, 16, 0}, {1, 130, 4, 16, 0}, {4, 80, 4, 16, 20}, {2, 17, 3, 8, 0}})
}

func small(pooling models.Pooling) *models.Model {
	return must(models.Encoder{
		Layers: 2, Heads: 2, HeadSize: 16, Vocabulary: vocabulary, Positions: 80, Pooling: pooling,
	}.Build())
}

func TestASentenceIgnoresItsBatchMates(t *testing.T) {
	batch := sentences(1, 4, 80, 40)
	for _, pooling := range []models.Pooling{models.FirstToken, models.MaskedMean} {
		m := small(pooling)
		for name, m := range map[string]*models.Model{
			"float": m, "static": quantized(t, m, 40, false), "dynamic": quantized(t, m, 0, true),
		} {
			fused := qcompile.Options{Lower: append(lower.Pipeline(), fusion...)}
			g := must(qcompile.Lower(t.Context(), m, fused))
			if len(nodesOf(g, dialect.Pack)) != 1 || len(nodesOf(g, dialect.FusedAttention)) != 2 ||
				name != "float" && len(nodesOf(g, "qcompile.IntLinear")) > 9 {
				t.Errorf("%s: want packed tokens and merged projections, in\n%v", name, g)
			}
			together := tensor.Data[float32](run(t, m, qcompile.Options{}, batch))
			for s := range 4 {
				alone := inputs{}
				for name, all := range batch {
					alone[name] = tensor.Of(tensor.Data[int64](all)[s*80:][:80], 1, 80)
				}
				got := tensor.Data[float32](run(t, m, qcompile.Options{Threads: 1}, alone))
				if !slices.Equal(got, together[s*32:][:32]) {
					t.Errorf("%s, pooling %d: sentence %d differs by %g",
						name, pooling, s, greatestDifference(got, together[s*32:]))
				}
			}
		}
	}
}

func TestOneSessionTakesAnyPadding(t *testing.T) {
	m := small(models.MaskedMean)
	session := must(qcompile.Compile(t.Context(), m, qcompile.Options{Threads: 1}))
	for _, mean := range []int{10, 200, 2, 50, 10} {
		in, outputs := sentences(uint64(mean), 3, 70, mean), inputs{}
		again := func() {
			if err := session.RunInto(t.Context(), in, outputs); err != nil {
				t.Fatal(err)
			}
		}
		if count := testing.AllocsPerRun(3, again); count > 0 {
			t.Errorf("mean length %d: a repeated run allocates %g times", mean, count)
		}
		want := tensor.Data[float32](run(t, m, unfused, in))
		if d := greatestDifference(want, tensor.Data[float32](outputs["output"])); !(d < 1e-5) {
			t.Errorf("mean length %d: the result is off by %g", mean, d)
		}
	}
}

func TestBadInput(t *testing.T) {
	stranger := sentences(1, 2, 8, 8)
	tensor.Data[int64](stranger["input_ids"])[1] = vocabulary
	m := small(models.FirstToken)
	for _, m := range []*models.Model{m, quantized(t, m, 8, false)} {
		session := must(qcompile.Compile(t.Context(), m, qcompile.Options{}))
		for _, in := range []inputs{stranger, sentences(1, 2, 81, 81)} {
			if _, err := session.Run(t.Context(), in); err == nil || !strings.Contains(err.Error(), `"input_ids"`) {
				t.Errorf("the error is %v, want one that names the input", err)
			}
		}
	}
}
