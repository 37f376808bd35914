package endtoend

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// Each test here builds a model for which one SQNR over a whole output would say the wrong thing.

// unevenRows gives the rows of x very different sizes, which a static range serves badly.
func unevenRows(_ int, in tensors) {
	apply(in["x"], func(i int, v float32) float32 { return v * float32(math.Pow(3, float64(i/32))) })
}

// withSensitiveLayer completes a graph in which the layer "small" gives the value unit, and is poor if it is static.
func withSensitiveLayer(t *testing.T, rest string) *fixture {
	f := newFixture(t, `graph(x: float32[8,32], z: float32[8,32]) {
		small = MatMul(x, float32[32,8] {...})
		unit = LpNormalization(small)
		`+rest+"\n}", nil)
	f.shape = unevenRows
	return f
}

func TestLargeElementsHideNoErrorInSmallOnes(t *testing.T) {
	for name, c := range map[string]struct{ rest, part string }{
		"operands of a Concat": {`
			other = MatMul(z, float32[32,4] {...})
			tiny = Mul(unit, 0.01)
			y = Concat(other, tiny) {axis: 1}
			return y`, "indices 4 to 11 of axis 1"},
		"a transposed Concat": {`
			tiny = Mul(unit, 0.01)
			both = Concat(z, tiny) {axis: 1}
			y = Transpose(both) {perm: [1, 0]}
			return y`, "indices 32 to 39 of axis 0"},
		"columns": {`
			y = Add(unit, float32[8] {0, 0, 0, 0, 0, 0, 0, 600})
			return y`, "of axis 1"},
		"fills that move": {`
			chosen = Slice(z, [0], [8], [1])
			banned = Greater(chosen, 0.8)
			y = Where(banned, -1e9, unit)
			return y`, "elements within"},
		"a cache that grows": {`
			y = Concat(x, unit) {axis: 1}
			return y`, "indices 32 to 39 of axis 1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := withSensitiveLayer(t, c.rest)
			s := f.quantize(qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch}).Summary
			if *s.SQNR > 15 || !strings.Contains(s.WorstPart, c.part) || s.WorstSample == "" {
				t.Errorf("%.1f dB on %s and %q, want a low figure for %q", *s.SQNR, s.Worst(), s.WorstSample, c.part)
			}
			r := f.quantize(qcompile.QuantizeOptions{})
			f.wantPrecision(r, "small", plan.Dynamic, "")
			f.wantSQNR(r, 20)
		})
	}
}

// withCoarseLayer completes a graph in which the layer "coarse" has a result of about 1, and is poor in 8 bits: the
// elements of its input share a large level, which its weights cancel.
func withCoarseLayer(t *testing.T, width int, rest string) *fixture {
	cancel := func(i int, v float32) float32 {
		return float32(1-i/width%2*2) * (1 + float32(i/width/2*(i%width+1)%5)) / 20
	}
	f := newFixture(t, fmt.Sprintf(`graph(x: float32[4,64]) {
		w = float32[64,%d] {...}
		coarse = MatMul(x, w)
		%s
		return y }`, width, rest), map[string]func(int, float32) float32{"w": cancel})
	f.shape = func(sample int, in tensors) {
		apply(in["x"], func(i int, v float32) float32 { return v + float32((sample+i/64)%9-4)*40 })
	}
	return f
}

func TestNoConstantOrUnitHidesALayersError(t *testing.T) {
	const banned = "biased = Add(coarse, float32[8] {0, 0, -30, 0, 0, 0, 0, 0})\n"
	for name, c := range map[string]struct {
		width int
		rest  string
	}{
		"a latitude and a longitude": {2, "y = Add(coarse, float32[2] {48, 11})"},
		"three coordinates":          {3, "y = Add(coarse, float32[3] {100, 200, 300})"},
		"a class with a low bias":    {8, banned + "y = Identity(biased)"},
		"its log-probability":        {8, banned + "y = LogSoftmax(biased)"},
		"its ArgMax":                 {8, banned + "y = ArgMax(biased) {axis: 1}"},
		"a tiny unit":                {8, "y = Mul(coarse, 1e-9)"},
		"small units that differ": {8, `level = MatMul(x, float32[64,1] {...})
			both = Concat(coarse, level) {axis: 1}
			y = Mul(both, 0.001)`},
	} {
		t.Run(name, func(t *testing.T) {
			f := withCoarseLayer(t, c.width, c.rest)
			if s := f.quantize(qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch}).Summary; *s.SQNR >= 20 {
				t.Errorf("%.1f dB on %s, want less than the budget", *s.SQNR, s.Worst())
			}
			f.wantSQNR(f.quantize(qcompile.QuantizeOptions{}), 20)
		})
	}
}

func TestChannelThatIsSwitchedOffNeedsNoPrecision(t *testing.T) {
	for _, left := range []float32{0, 1e-20, 1e-39} {
		f := newFixture(t, `graph(x: float32[1,8,4,4]) {
			w = float32[6,8,1,1] {...}
			y = Conv(x, w)
			return y }`, edits{"w": func(i int, v float32) float32 { return v * []float32{left, 100}[min(i/8, 1)] }})
		f.wantAllInteger(f.quantize(qcompile.QuantizeOptions{}))
	}
}

func TestPatternOfManyClassesIsSignal(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,32]) {
		y = MatMul(x, float32[32,100] {...})
		return y }`, nil)
	f.shape = func(_ int, in tensors) {
		apply(in["x"], func(i int, v float32) float32 { return v/100 + float32(i%3) })
	}
	r := f.quantize(qcompile.QuantizeOptions{})
	if f.wantAllInteger(r); r.Summary.WorstPart != "" {
		t.Errorf("%s is judged apart", r.Summary.Worst())
	}
}

func TestLogitsCountAsProbabilities(t *testing.T) {
	f := withSensitiveLayer(t, `
		sharp = Mul(unit, 10)
		first = Slice(z, [0], [1], [1])
		offset = Mul(first, 300)
		logits = Add(sharp, offset)
		return logits`)
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(r, "small", plan.Dynamic, "as probabilities")
	if figures := r.Summary.Outputs[0].Figures; figures[0].Name != "KL divergence" || figures[0].Value > 0.02 {
		t.Errorf("the figures are %v", figures)
	}
}

func TestDecisionsAreReplayed(t *testing.T) {
	for name, rest := range map[string]string{
		"ArgMax": "y = ArgMax(scores) {axis: 1}\nreturn y",
		"TopK":   "values, y = TopK(scores, [4])\nreturn values, y",
		"a shape that depends on the data": `high = Greater(scores, 0)
			y = NonZero(high)
			return y`,
		"rounding":  "y = Ceil(scores)\nreturn y",
		"Hardmax":   "y = Hardmax(scores)\nreturn y",
		"Binarizer": "y = ai.onnx.ml.Binarizer(scores)\nreturn y",
		"a threshold": `high = Greater(scores, 0.1)
			y = Where(high, scores, -1e9)
			return y`,
		"a threshold on magnitudes": `size = Abs(scores)
			low = Less(size, 0.3)
			y = Where(low, 0, scores)
			return y`,
		"the greatest alone": `top = ReduceMax(scores, [1])
			best = Equal(scores, top)
			y = Where(best, scores, 0)
			return y`,
		"inside a branch": `peak = ReduceMax(x) {keepdims: 0}
			always = Greater(peak, 0)
			y = If(always) {
				then_branch: graph() { a = ArgMax(scores) return a },
				else_branch: graph() { b = ArgMin(scores) return b }
			}
			return y`,
		"inside a branch that has a layer": `peak = ReduceMax(x) {keepdims: 0}
			always = Greater(peak, 0)
			y = If(always) {
				then_branch: graph() {
					more = MatMul(scores, float32[64,64] {...})
					values, a = TopK(more, [1])
					return a
				},
				else_branch: graph() { return int64[16,1] {...} }
			}
			return y`,
		"inside a loop that has a layer": `last, y = Loop(int64[] {5}, bool[] {1}, scores) {
				body: graph(i: int64[], going: bool[], state: float32[16,64]) {
					more = MatMul(state, float32[64,64] {...})
					token = ArgMax(more) {axis: 1, keepdims: 0}
					next = Gather(float32[64,64] {...}, token)
					return going, next, token
				}
			}
			return y`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "graph(x: float32[16,32]) {\nscores = MatMul(x, float32[32,64] {...})\n"+rest+"\n}", nil)
			r := f.quantize(qcompile.QuantizeOptions{})
			f.wantAllInteger(r)
			f.wantSQNR(r, 25)
			if s := r.Summary; s.Decisions != 1 || *s.SQNR > 60 {
				t.Errorf("%d decisions were replayed, with %.1f dB on %s", s.Decisions, *s.SQNR, s.Worst())
			}
		})
	}
}

func TestWhatADecisionReadsIsHeldToTheBudget(t *testing.T) {
	f := withSensitiveLayer(t, "label = ArgMax(unit) {axis: 1}\nreturn label")
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(r, "small", plan.Dynamic, "what this ArgMax reads")
	if o := r.Summary.Outputs[0]; o.Figures[0].Value < 90 || o.SQNR != *r.Summary.SQNR {
		t.Errorf("got %+v, want labels that agree, and the %.1f dB of the scores", o, *r.Summary.SQNR)
	}
}

func TestAmountAfterADecisionHasItsRealFigure(t *testing.T) {
	f := newFixture(t, `graph(x: float32[16,32]) {
		scores = MatMul(x, float32[32,64] {...})
		signs = Sign(scores)
		y = Add(signs, scores)
		return y }`, nil)
	o := f.quantize(qcompile.QuantizeOptions{}).Summary.Outputs[0]
	if len(o.Figures) != 1 || o.Figures[0].Name != "SQNR" || o.Figures[0].Value > o.SQNR-6 {
		t.Errorf("got %+v, want a lower SQNR for the signs that flip", o)
	}
}

func TestLabelsAreHeldAgainstAnOutputOfClasses(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,4]) {
		scores = MatMul(x, float32[4,4] {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1})
		y = ArgMax(scores) {axis: 1, keepdims: 0}
		return y }`, nil)
	f.shape = func(sample int, in tensors) { tensor.Data[float32](in["x"])[sample%4] = 9 }
	labels := slices.Repeat([]int{0, 1, 2, 3}, 8)
	if a := f.quantize(qcompile.QuantizeOptions{Labels: labels}).Summary.Accuracy; a.Predictions != 16 || a.Drop != 0 {
		t.Errorf("got %+v", a)
	}
}

func TestMetricThatCanTellNothingIsRefused(t *testing.T) {
	f := newFixture(t, "graph(x: float32[4,8]) {\nlogit = MatMul(x, float32[8,1] {...})\nreturn logit\n}", nil)
	for _, m := range []metric.Metric{metric.KL(), metric.Agreement(), metric.Cosine(), metric.Boxes(), metric.Spectrum()} {
		o := qcompile.QuantizeOptions{Metrics: map[string]metric.Metric{"logit": m}}
		_, err := qcompile.Quantize(t.Context(), f.model, f.samples(0, 4), o)
		if err == nil || !strings.Contains(err.Error(), m.Name+" needs at least") {
			t.Errorf("%s: got %v", m.Name, err)
		}
	}
}

func TestReplayHidesNoOtherDecision(t *testing.T) {
	const text = "graph(x: float32[8,8]) {\ns = MatMul(x, float32[8,8] {...})\ny = ArgMax(s) {axis: %d, keepdims: 0}\nreturn y\n}"
	a, b := comparand(t, fmt.Sprintf(text, 0)), comparand(t, fmt.Sprintf(text, 1))
	c, err := qcompile.Compare(t.Context(), a, b, noiseFor(a, 4, nil), qcompile.CompareOptions{})
	if err != nil || c.SQNR > 5 || c.Decisions != 0 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestUsersMetricTakesTheDefaultsPlace(t *testing.T) {
	f := withSensitiveLayer(t, "other = MatMul(z, float32[32,8] {...})\nreturn unit, other")
	with := func(output string, m metric.Metric) qcompile.QuantizeOptions {
		return qcompile.QuantizeOptions{Metrics: map[string]metric.Metric{output: m}}
	}
	f.wantPrecision(f.quantize(with("unit", metric.None())), "small", plan.Static, "")
	f.wantPrecision(f.quantize(with("unit", metric.Cosine())), "small", plan.Dynamic, "by the metric cosine")
	_, err := qcompile.Quantize(t.Context(), f.model, f.samples(0, 4), with("uint", metric.KL()))
	if err == nil || !strings.Contains(err.Error(), `"uint"`) {
		t.Errorf("got %v, want an error that names the output", err)
	}
}

func TestFaultyPassIsCaught(t *testing.T) {
	f := newFixture(t, "graph(x: float32[4,16]) {\nh = MatMul(x, float32[16,16] {...})\ny = Neg(h)\nreturn y\n}", nil)
	faulty := passes.Pass{Name: "drop-neg", Run: func(_ context.Context, g *graph.Graph, _ *passes.Env) error {
		for _, n := range nodes(g, "Neg") {
			n.Output(0).ReplaceWith(n.Input(0))
		}
		return nil
	}}
	o := qcompile.QuantizeOptions{Options: qcompile.Options{Canonical: slices.Insert(canonical.Pipeline(), 0, faulty)}}
	if _, err := qcompile.Quantize(t.Context(), f.model, f.samples(0, 8), o); !errors.Is(err, qcompile.ErrBudget) {
		t.Errorf("got %v, want a missed budget", err)
	}
}

func TestOneBadSampleCounts(t *testing.T) {
	f := withSensitiveLayer(t, "return unit")
	f.shape = func(i int, in tensors) {
		if i == 7 {
			apply(in["x"], func(_ int, v float32) float32 { return v / 150 })
		}
	}
	run := func(minSQNR float64) *qcompile.Result {
		r, err := qcompile.Quantize(t.Context(), f.model, f.samples(0, 256), qcompile.QuantizeOptions{MinSQNR: minSQNR})
		f.must(err)
		return r
	}
	if s := run(qcompile.NoSearch).Summary; *s.SQNR < 17 || *s.WorstSampleSQNR > 7 || !strings.Contains(s.WorstSample, "7") {
		t.Fatalf("%.1f dB, and %.1f on %q; want only sample 7 poor", *s.SQNR, *s.WorstSampleSQNR, s.WorstSample)
	}
	f.wantPrecision(run(17), "small", plan.Dynamic, "")
}

func TestRareTokenIsNotClipped(t *testing.T) {
	const rare = 63
	f := newFixture(t, `graph(ids: int64[1,8]) {
		table = float32[64,32] {...}
		up = float32[32,64] {...}
		bias = float32[64] {...}
		e = Gather(table, ids)
		n = LayerNormalization(e, float32[32] {`+strings.Repeat("1, ", 31)+`1})
		a = MatMul(n, up)
		b = Add(a, bias)
		h = Relu(b)
		y = MatMul(h, float32[64,32] {...})
		return y
	}`, edits{ // unit 0 detects the rare token
		"table": func(i int, v float32) float32 {
			return map[bool]float32{true: float32(1 - i%2*2), false: v}[i/32 == rare]
		},
		"up": func(i int, v float32) float32 {
			return map[bool]float32{true: float32(4 - i/64%2*8), false: v / 4}[i%64 == 0]
		},
		"bias": func(i int, _ float32) float32 { return -90 * float32(1-min(i, 1)) },
	})
	f.shape = func(i int, in tensors) {
		for j := range 8 {
			tensor.Data[int64](in["ids"])[j] = int64((8*i + j) % rare)
		}
		if i >= 100 {
			tensor.Data[int64](in["ids"])[0] = rare
		}
	}
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(r, "y", plan.Dynamic, "rare input")
	f.wantAllInteger(r)
	f.wantSQNR(r, 22)
	if len(r.Summary.SteppedDown) > 0 {
		t.Errorf("these stepped down: %+v", r.Summary.SteppedDown)
	}
}

func TestPaddingIsLeftOutOnlyIfProvedOrDeclared(t *testing.T) {
	const perToken, firstToken = "return a", "y = Gather(a, int64[] {0}) {axis: 1}\nreturn y"
	for _, c := range []struct {
		rest              string
		declared, leftOut bool
	}{{perToken, false, false}, {perToken, true, true}, {firstToken, false, true}} {
		f := comparand(t, `graph(x: float32[1,4,8], mask: float32[1,1,1,4]) {
			k = MatMul(x, float32[8,8] {...})
			a = qcompile.Attention(k, k, k, mask)
			`+c.rest+"\n}")
		samples := noiseFor(f, 8, func(in tensors) {
			in["mask"] = tensor.Of([]float32{0, 0, 0, -math.MaxFloat32}, 1, 1, 1, 4)
			tensor.Data[float32](in["x"])[31] = 50
		})
		o := qcompile.QuantizeOptions{Options: qcompile.Options{ZeroPadding: c.declared}}
		r, err := qcompile.Quantize(t.Context(), f, samples, o)
		if err != nil {
			t.Fatal(err)
		}
		if seen := r.Table.Values["x"].Range().Max; (seen < 50) != c.leftOut {
			t.Errorf("%+v: calibration saw up to %g", c, seen)
		}
	}
}

func TestStateIsJudgedByItsEffect(t *testing.T) {
	// Each step's error is small beside the sum that it joins, but a constant input makes it add up.
	f := newFixture(t, `graph(x: float32[1,32], sum: float32[1,8]) {
		step = MatMul(x, float32[32,8] {...})
		next = Add(sum, step)
		y = Sin(next)
		return y, next
	}`, nil)
	f.shape = func(_ int, in tensors) {
		apply(in["x"], func(i int, _ float32) float32 { return float32(math.Sin(float64(i))) / 3 })
	}
	run := func(state qcompile.State) qcompile.Summary {
		o := qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch, State: state, Plan: &plan.Plan{
			Model: f.model.Hash(), Nodes: []plan.Decision{{Node: "step", Precision: plan.Dynamic}},
		}}
		r, err := qcompile.Quantize(t.Context(), f.model, f.samples(0, 128), o)
		f.must(err)
		return r.Summary
	}
	apart, stream := run(nil), run(qcompile.State{"next": "sum"})
	if *stream.SQNR > *apart.SQNR-20 || stream.WorstOutput != "y" {
		t.Errorf("%.1f dB frame by frame, and %.1f on %s as a stream", *apart.SQNR, *stream.SQNR, stream.Worst())
	}
}

func TestHurriedSearchIsWithinBudget(t *testing.T) {
	f := uneven(t)
	r := f.quantize(qcompile.QuantizeOptions{MinSQNR: 28, Hurry: func() bool { return true }})
	f.wantWarning(r, "cut short")
	f.wantAllInteger(r)
	f.wantSQNR(r, 28)
}

func TestCompareCountsWhatIsClipped(t *testing.T) {
	float := comparand(t, "graph(x: float32[16,32]) {\ny = MatMul(x, float32[32,1] {...})\nreturn y\n}")
	quantized := throughFile(t, float, noiseFor(float, 32, nil))
	doubled := noiseFor(float, 4, func(in tensors) { apply(in["x"], func(_ int, v float32) float32 { return 2 * v }) })
	c, err := qcompile.Compare(t.Context(), float, quantized, doubled, qcompile.CompareOptions{Layers: true})
	if err != nil || math.Abs(*c.ClippedPercent-50) > 5 || c.Agreement != nil {
		t.Errorf("got %+v, %v; want half clipped, and no classes", c, err)
	}
}

func TestVoiceIsJudgedByItsSpectrum(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,32]) {
		duration = MatMul(x, float32[32,1] {...})
		frames = Ceil(duration)
		hertz = MatMul(x, float32[32,1] {...})
		pitch = Mul(hertz, 0.01)
		offset = Squeeze(frames)
		end = Add(offset, 4096)
		times = Range(0, end, 1)
		speed = Add(pitch, 1)
		phase = Mul(speed, times)
		tone = Sin(phase)
		arc = Mul(times, 0.000767)
		fade = Sin(arc)
		audio = Mul(tone, fade)
		return audio
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantAllInteger(r)
	f.wantSQNR(r, 20)
	asSamples := map[string]metric.Metric{"audio": metric.SQNR()}
	s := f.quantize(qcompile.QuantizeOptions{Metrics: asSamples, MinSQNR: qcompile.NoSearch}).Summary
	if *s.SQNR > 15 || r.Summary.Outputs[0].SQNR < 20 {
		t.Errorf("%.1f dB as a spectrum, and %.1f as samples", r.Summary.Outputs[0].SQNR, *s.SQNR)
	}
}

func TestSmallBranchThatOnlyDecidesKeepsFloatActivations(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,128]) {
		shared = MatMul(x, float32[128,128] {...})
		h = Tanh(shared)
		duration = MatMul(h, float32[128,1] {...})
		frames = Ceil(duration)
		main = MatMul(h, float32[128,64] {...})
		y = Mul(main, frames)
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(r, "duration", plan.Weights, "discrete decision")
	f.wantPrecision(r, "shared", plan.Static, "")
	f.wantPrecision(r, "main", plan.Static, "")
	f.wantSQNR(r, 20)
	f.wantPrecision(f.quantize(qcompile.QuantizeOptions{MinSQNR: 70}), "duration", plan.Float, "only this layer")
}

func TestFunctionInPiecesIsNoDecision(t *testing.T) {
	// With the float model's mask, the root would get elements that quantization has made negative.
	f := newFixture(t, `graph(x: float32[16,32]) {
		h = MatMul(x, float32[32,64] {...})
		positive = Greater(h, 0)
		found = NonZero(positive)
		places = Transpose(found) {perm: [1, 0]}
		piece = GatherND(h, places)
		root = Sqrt(piece)
		y = ScatterND(h, places, root)
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantAllInteger(r)
	f.wantSQNR(r, 25)
}

func TestChoiceBetweenPiecesThatMeetIsNoDecision(t *testing.T) {
	for name, rest := range map[string]string{
		"a clamp":         "high = Greater(h, 0.5)\ny = Where(high, 0.5, h)",
		"a leak":          "high = Greater(h, 0)\nleak = Mul(h, 0.1)\ny = Where(high, h, leak)",
		"a guarded root":  "high = Greater(h, 0)\nroot = Sqrt(h)\ny = Where(high, root, 0)",
		"a guard for 0":   "zero = Equal(h, 0)\ny = Where(zero, 1, h)",
		"a guard for NaN": "bad = IsNaN(h)\ny = Where(bad, 0, h)",
	} {
		f := newFixture(t, "graph(x: float32[16,32]) {\nh = MatMul(x, float32[32,64] {...})\n"+rest+"\nreturn y\n}", nil)
		if s := f.quantize(qcompile.QuantizeOptions{}).Summary; s.Decisions != 0 {
			t.Errorf("%s: %d decisions were replayed", name, s.Decisions)
		}
	}
}

// The samples are noise, which pooling averages away. New pictures are of one colour, and no brighter.
func TestPooledFeatureIsNotClipped(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,8,12,12]) {
		a = Conv(x, float32[16,8,1,1] {...})
		features = Relu(a)
		pooled = GlobalAveragePool(features)
		row = Flatten(pooled)
		y = MatMul(row, float32[16,10] {...})
		return y }`, nil)
	f.shape = func(sample int, in tensors) {
		pixels := slices.Clone(tensor.Data[float32](in["x"]))
		apply(in["x"], func(i int, v float32) float32 {
			if sample >= 100 {
				return pixels[i/144]
			}
			return v
		})
	}
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(r, "y", plan.Dynamic, "rare input")
	f.wantPrecision(r, "pooled", plan.Static, "") // so that the last convolution gives 8 bits too
	f.wantSQNR(r, 30)
}

// In new pictures, one feature is five times as strong as any in the samples.
func TestWideConvolutionOfFewPositionsIsNotClipped(t *testing.T) {
	const text = `graph(x: float32[1,96,%d,%[1]d]) {
		features = %s
		y = Conv(features, float32[96,96,3,3] {...}) {pads: [1, 1, 1, 1]}
		return y }`
	f := newFixture(t, fmt.Sprintf(text, 2, "Relu(x)"), nil)
	f.shape = func(sample int, in tensors) {
		if sample >= 100 {
			tensor.Data[float32](in["x"])[sample] = 5
		}
	}
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(r, "y", plan.Dynamic, "too few positions")
	f.wantSQNR(r, 25)
	if len(r.Summary.SteppedDown) > 0 {
		t.Errorf("stepped down: %v", r.Summary.SteppedDown)
	}
	for _, known := range []string{fmt.Sprintf(text, 14, "Relu(x)"), fmt.Sprintf(text, 2, "Clip(x, 0, 0.5)")} {
		f := newFixture(t, known, nil)
		f.wantPrecision(f.quantize(qcompile.QuantizeOptions{}), "y", plan.Static, "")
	}
}

func TestPooledOutputIsNotRounded(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,8,12,12]) {
		features = Conv(x, float32[16,8,3,3] {...})
		pooled = GlobalAveragePool(features)
		y = Flatten(pooled)
		return y }`, nil)
	if rounded := nodes(f.quantize(qcompile.QuantizeOptions{}).Model.Graph, "QuantizeLinear"); len(rounded) != 1 {
		t.Errorf("want only the input quantized, found %v", rounded)
	}
}
