package endtoend

import (
	"math"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// Each test here builds a model that shows one way in which quantizers fail their users.

type edits = map[string]func(i int, v float32) float32

func TestLargeWeightsStayInSafePairs(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,3,8,8]) {
		w = float32[8,3,3,3] {...}
		y = Conv(x, w)
		return y
	}`, edits{"w": func(_ int, v float32) float32 { return 1 + v/10 }})
	safe := func(r *qcompile.Result) bool {
		conv := nodes(f.restored(r), "Conv")[0]
		rows := conv.Input(1).Producer().Input(0).Const().Transpose(0, 2, 3, 1) // pairs cross taps, with 3 channels
		for i := range 8 {
			if !gemm.Safe(tensor.Data[int8](rows.Rows(i, i+1)), 2) {
				return false
			}
		}
		return true
	}
	cpu, vnni := f.quantize(qcompile.QuantizeOptions{}), f.quantize(qcompile.QuantizeOptions{Target: new(plan.VNNI())})
	if !safe(cpu) || safe(vnni) {
		t.Errorf("pairs are safe: %v for cpu and %v for vnni, want only the first", safe(cpu), safe(vnni))
	}
	f.wantSQNR(cpu, 30)
	f.wantSQNR(vnni, 35)
}

func TestBiasFitsInt32BesideTinyFilters(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,4,6,6]) {
		w = float32[4,4,1,1] {...}
		b = float32[4] {5, -5, 0.1, 0.2}
		y = Conv(x, w, b)
		return y
	}`, edits{"w": func(i int, v float32) float32 { return v * []float32{1e-9, 1}[i/8] }})
	r := f.quantize(qcompile.QuantizeOptions{})
	for _, b := range nodes(f.restored(r), "Conv")[0].Input(2).Producer().Input(0).Const().Ints() {
		if max(b, -b)+4*255*127 > math.MaxInt32 {
			t.Errorf("a bias of %d leaves no room for the sum", b)
		}
	}
	f.wantAllInteger(r)
	f.wantSQNR(r, 40) // of the two live filters, which the others' biases don't flatter
	whole := qcompile.CompareOptions{Metrics: map[string]metric.Metric{"y": metric.SQNR()}}
	c, err := qcompile.Compare(t.Context(), f.model, f.reread(r.Model), f.samples(100, 116), whole)
	f.must(err)
	if !(c.SQNR >= 45) {
		t.Errorf("the whole output has %.1f dB, want 45", c.SQNR)
	}
}

func TestDeadChannelsKeepScalesNormal(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,4,6,6]) {
		w = float32[4,4,1,1] {...}
		v = float32[4,4,1,1] {...}
		live = Conv(x, w)
		low = Conv(x, v, float32[4] {-99, -99, -99, -99})
		dead = Relu(low)
		after = Conv(dead, v)
		y = Add(live, after)
		return y
	}`, edits{"w": func(i int, v float32) float32 { return v * float32(min(i/4, 1)) }})
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(r, "after", plan.Dynamic, "only zeros")
	f.wantNormalScales(r)
	f.wantAllInteger(r)
	f.wantSQNR(r, 35)
}

func TestSharedWeightsAreStoredOnceAndBiasesAreNot(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,8,6,6], z: float32[1,8,6,6]) {
		w = float32[8,8,3,3] {...}
		w_scale = float32[8] {...}
		small = Conv(x, w, w_scale)
		large = Conv(z, w, w_scale)
		return small, large
	}`, nil)
	f.shape = func(_ int, in tensors) { apply(in["z"], func(_ int, v float32) float32 { return 30 * v }) }
	r := f.quantize(qcompile.QuantizeOptions{})
	convs := nodes(f.restored(r), "Conv")
	stored := func(conv, input int) *tensor.Tensor { return convs[conv].Input(input).Producer().Input(0).Const() }
	if stored(0, 1) != stored(1, 1) || stored(0, 2).Equal(stored(1, 2)) {
		t.Errorf("want one matrix and two biases in\n%v", r.Model.Graph)
	}
	f.wantSQNR(r, 33)
}

func TestBranchThatCalibrationMissedGetsNoRange(t *testing.T) {
	f := newFixture(t, `graph(x: float32[2,32], loud: bool[]) {
		w = float32[32,16] {...}
		y = If(loud) {
			then_branch: graph() { unseen = MatMul(x, w) return unseen },
			else_branch: graph() { seen = MatMul(x, w) return seen }
		}
		return y
	}`, nil)
	f.shape = func(i int, in tensors) {
		in["loud"] = tensor.Scalar(i >= 100)
		if i >= 100 {
			apply(in["x"], func(_ int, v float32) float32 { return 50 * v })
		}
	}
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(r, "seen", plan.Static, "")
	f.wantPrecision(r, "unseen", plan.Weights, "never reached")
	f.wantSQNR(r, 35)
}

func TestHalfPrecisionKeepsItsInterface(t *testing.T) {
	f := newFixture(t, `graph(x: float16[2,32]) {
		w = float16[32,16] {...}
		y = MatMul(x, w)
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	g := f.reread(r.Model).Graph
	in, out := g.Inputs()[0].Type(), g.Outputs()[0].Value.Type()
	if in.DType != tensor.Float16 || out.DType != tensor.Float16 {
		t.Errorf("the model maps %v to %v, want float16", in, out)
	}
	f.wantAllInteger(r)
	f.wantSQNR(r, 35)
}

func TestAuthorsPairIsKeptAndNotDoubled(t *testing.T) {
	f := newFixture(t, `graph(x: float32[2,32]) {
		q = QuantizeLinear(x, 0.01, uint8[] {128})
		d = DequantizeLinear(q, 0.02, uint8[] {128})
		w = float32[32,16] {...}
		y = Gemm(d, w, float32[16] {...})
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	pairs := nodes(r.Model.Graph, "QuantizeLinear")
	if len(pairs) != 1 || !pairs[0].Input(1).Const().Equal(tensor.Scalar[float32](0.01)) {
		t.Errorf("want only the author's QuantizeLinear in\n%v", r.Model.Graph)
	}
	f.wantAllInteger(r)
	f.wantSQNR(r, 35)
}

func TestInfiniteSampleIsNamed(t *testing.T) {
	f := newFixture(t, residualNet, nil)
	f.shape = func(i int, in tensors) {
		if i == 3 {
			tensor.Data[float32](in["x"])[7] = float32(math.Inf(1))
		}
	}
	_, err := qcompile.Quantize(t.Context(), f.model, f.samples(0, 8), qcompile.QuantizeOptions{})
	if err == nil || !strings.Contains(err.Error(), "sample 3") || !strings.Contains(err.Error(), `"x"`) {
		t.Errorf("got %v, want an error that names sample 3 and input x", err)
	}
}

func TestNaNsOfTheModelsOwnReachNoScale(t *testing.T) {
	f := newFixture(t, `graph(x: float32[8,2]) {
		root = Sqrt(x)
		w = float32[2,16] {...}
		y = MatMul(root, w)
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantWarning(r, "NaNs")
	f.wantPrecision(r, "y", plan.Weights, "NaNs")
	f.wantNormalScales(r)
	f.wantSQNR(r, 35)
}

func TestOnlyTheRowsThatAreLookedUpAreDequantized(t *testing.T) {
	f := newFixture(t, `graph(ids: int64[batch,5]) {
		table = float32[64,32] {...}
		y = Gather(table, ids)
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	if gathers := nodes(r.Model.Graph, "Gather"); gathers[0].Output(0).Type().DType != tensor.Int8 {
		t.Errorf("want int8 rows in\n%v", r.Model.Graph)
	}
	f.wantSQNR(r, 42)
}

func TestTailThatAReluHidesTakesNoLevels(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,4,8,8]) {
		w = float32[4,4,1,1] {...}
		body = Conv(x, w, float32[4] {0, 0, 0, -500})
		sum = Add(body, x)
		r = Relu(sum)
		y = Conv(r, float32[4,4,1,1] {...})
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch})
	f.wantPrecision(r, "sum", plan.Static, "")
	f.wantSQNR(r, 30)
}

func TestOnlyABudgetBuysAFloatValueBetweenLayers(t *testing.T) {
	f := newFixture(t, `graph(x: float32[2,4,12,12]) {
		w = float32[4,4,1,1] {...}
		v = float32[4,1,3,3] {...}
		wide = Conv(x, w)
		h = HardSwish(wide)
		y = Conv(h, v) {group: 4}
		return y
	}`, edits{
		"w": func(i int, v float32) float32 { return v * []float32{100, 1}[min(i/4, 1)] },
		"v": func(i int, v float32) float32 { return v * []float32{0.01, 1}[min(i/9, 1)] },
	})
	for minSQNR, want := range map[float64]int{qcompile.NoSearch: 0, 20: 1} {
		g := f.restored(f.quantize(qcompile.QuantizeOptions{MinSQNR: minSQNR}))
		if got := len(nodes(g, "Mul")); got != want {
			t.Errorf("with a budget of %g there are %d Mul nodes, want %d", minSQNR, got, want)
		}
	}
}

func TestProductsThatStayInFloatSayWhy(t *testing.T) {
	for reason, text := range map[string]string{
		"shape [16]":     "graph(x: float32[4,16]) {\ny = MatMul(x, float32[16] {...})\nreturn y\n}",
		"shape [2,16,8]": "graph(x: float32[2,4,16]) {\ny = MatMul(x, float32[2,16,8] {...})\nreturn y\n}",
		"float64":        "graph(x: float64[4,2]) {\ny = MatMul(x, float64[2,2] {1, 2, 3, 4})\nreturn y\n}",
	} {
		f := newFixture(t, text, nil)
		r := f.quantize(qcompile.QuantizeOptions{})
		f.wantPrecision(r, "y", plan.Float, reason)
		if len(r.Summary.SteppedDown) != 1 {
			t.Errorf("the summary lists %v", r.Summary.SteppedDown)
		}
	}
}
