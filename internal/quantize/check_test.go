package quantize

import (
	"math"
	"testing"

	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/plan"
)

func TestOddSampleIsAsFarOutAsTheOthersVary(t *testing.T) {
	for _, c := range []struct {
		each []float64 // in dB, as is want
		want float64
	}{
		{[]float64{30, 30, 30}, 0},
		{[]float64{28, 30, 32}, 5},
		{[]float64{28, 30, 32, math.Inf(1)}, 5},
		{[]float64{20, 30, 40}, 10},
		{[]float64{30}, 10},
	} {
		var samples [][]metric.Loss
		for _, sqnr := range c.each {
			samples = append(samples, []metric.Loss{{Sum: 4 * measure.FromDecibels(sqnr), Count: 4}})
		}
		if got := -measure.Decibels(oddRatio(samples, 0)); math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%v: the odd sample is %g dB worse, want %g", c.each, got, c.want)
		}
	}
}

func TestSamplesThatSetARangeAreNoWitnesses(t *testing.T) {
	for first, want := range map[string]int{"Relu(x)": 3, "LayerNormalization(x, float32[8] {...})": 12} {
		text := "graph(x: float32[4,8]) {\nh = " + first + "\ny = qcompile.Linear(h, float32[8,8] {...})\nreturn y }"
		trials := Trials{Builder: calibrated(t, text, plan.CPU()), Samples: 12, HeldOut: 3}
		if got := trials.witnesses(); got != want {
			t.Errorf("after %s there are %d witnesses, want %d", first, got, want)
		}
	}
}
