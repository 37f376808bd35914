package endtoend

import (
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
