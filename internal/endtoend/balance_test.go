package endtoend

import (
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// unevenStream returns two residual blocks, in whose stream the first channel is 100 times as wide as the others.
func unevenStream(t *testing.T) *fixture {
	writes := func(i int, v float32) float32 { return v * []float32{100, 1}[min(i/4, 1)] }
	reads := func(i int, v float32) float32 { return v * []float32{0.01, 1}[min(i%4, 1)] }
	both := func(i int, v float32) float32 { return reads(i, writes(i, v)) }
	return newFixture(t, `graph(x: float32[2,4,12,12]) {
		w0 = float32[4,4,1,1] {...}
		w1 = float32[4,4,1,1] {...}
		w2 = float32[4,4,1,1] {...}
		w3 = float32[4,4,1,1] {...}
		stem = Conv(x, w0)
		a = Relu(stem)
		first = Conv(a, w1)
		sum1 = Add(first, a)
		b = Relu(sum1)
		second = Conv(b, w2)
		sum2 = Add(second, b)
		c = Relu(sum2)
		y = Conv(c, w3)
		return y
	}`, edits{"w0": writes, "w1": both, "w2": both, "w3": reads})
}

func TestResidualStreamIsBalancedIn8Bits(t *testing.T) {
	f := unevenStream(t)
	r := f.quantize(qcompile.QuantizeOptions{})
	if muls := nodes(f.restored(r), "Mul"); len(muls) != 0 {
		t.Errorf("want no Mul in\n%v", r.Model.Graph)
	}
	f.wantPrecision(r, "sum1", plan.Static, "")
	f.wantPrecision(r, "sum2", plan.Static, "")
	f.wantSQNR(r, 25)
	plain := f.quantize(qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch, Balance: passes.Pipeline{}})
	if *plain.Summary.SQNR > 15 {
		t.Errorf("without balancing the stream has %.1f dB", *plain.Summary.SQNR)
	}
}

func TestBalancedValuesFollowTheObserver(t *testing.T) {
	f := unevenStream(t)
	scale := func(room float32) float32 {
		observer := calib.Observer{Name: "roomy", Range: func(_ string, s *calib.Stats) calib.Range {
			return calib.Range{Min: room * s.Range().Min, Max: room * s.Range().Max}
		}}
		r := f.quantize(qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch, Observer: observer})
		for _, n := range nodes(r.Model.Graph, "QuantizeLinear") {
			if n.Input(0).Name() == "c_balanced" {
				return tensor.Data[float32](n.Input(1).Const())[0]
			}
		}
		t.Fatalf("c is not balanced in\n%v", r.Model.Graph)
		return 0
	}
	if tight, wide := scale(1), scale(4); wide < 3*tight {
		t.Errorf("an observer with four times the range took the scale from %g to %g", tight, wide)
	}
}

// A transformer's first token often fires one unit a hundred times as hard as the rest, and huge weights read that.
func TestMassiveTokenDoesNotSetTheFactorsOfOtherRows(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,64,32]) {
		up = float32[32,128] {...}
		down = float32[128,16] {...}
		bias = float32[128] {...}
		n = LayerNormalization(x, float32[32] {`+strings.Repeat("1, ", 31)+`1})
		a = MatMul(n, up)
		b = Add(a, bias)
		h = Relu(b)
		g = Mul(h, h)
		d = MatMul(g, down)
		y = LayerNormalization(d, float32[16] {`+strings.Repeat("1, ", 15)+`1})
		return y
	}`, edits{
		"up": func(i int, v float32) float32 {
			return map[bool]float32{true: float32(1 - i/128%2*2), false: v / 4}[i%128 == 0]
		},
		"bias": func(i int, _ float32) float32 { return -20 * float32(1-min(i, 1)) },
		"down": func(i int, v float32) float32 { return map[bool]float32{true: 20, false: v}[i == 0] },
	})
	f.shape = func(_ int, in tensors) {
		for j := range 32 {
			tensor.Data[float32](in["x"])[j] = float32(1 - j%2*2)
		}
	}
	table, err := qcompile.Calibrate(t.Context(), f.model, f.samples(0, 32), qcompile.QuantizeOptions{})
	f.must(err)
	sqnr := func(balancing passes.Pipeline) float64 {
		r, err := qcompile.Quantize(t.Context(), f.model, nil, qcompile.QuantizeOptions{Table: table, Balance: balancing})
		f.must(err)
		c, err := qcompile.Compare(t.Context(), f.model, r.Model, f.samples(100, 116), qcompile.CompareOptions{})
		f.must(err)
		return c.SQNR
	}
	if with, without := sqnr(nil), sqnr(passes.Pipeline{}); with < without-0.5 {
		t.Errorf("balancing takes %.1f dB to %.1f", without, with)
	}
}
