package metric_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/tensor"
)

func TestNoiseAndFigures(t *testing.T) {
	row := func(v ...float32) *tensor.Tensor { return tensor.Of(v, 1, len(v)) }
	pairs := func(v ...float32) *tensor.Tensor { return tensor.Of(v, len(v)/2, 2) }
	boxes := func(v ...float32) *tensor.Tensor { return tensor.Of(v, len(v)/4, 4) }
	nan, inf, log3 := float32(math.NaN()), float32(math.Inf(1)), float32(math.Log(3))
	for name, c := range map[string]struct {
		metric    metric.Metric
		want, got *tensor.Tensor
		noise     float64
		figure    string
	}{
		"sqnr":              {metric.SQNR(), row(9, 11), row(9.1, 10.9), 0.01, "SQNR 20 dB"},
		"sqnr of a NaN":     {metric.SQNR(), row(9, 11), row(9, nan), 1e30, "SQNR -300 dB"},
		"cosine":            {metric.Cosine(), pairs(1, 0, 0, 1), pairs(5, 0, 4, 3), 0.4, "cosine 0.8"},
		"cosine of zeros":   {metric.Cosine(), pairs(0, 0, 0, 1), pairs(0, 0, 0, 0), 1, "cosine 0.5"},
		"cosine of a shape": {metric.Cosine(), row(1, 2), row(1), 2, "cosine 0"},
		"kl":                {metric.KL(), row(0, 0), row(0, log3), math.Log(4./3) / 4, "KL divergence 0.144 nats"},
		"kl of an offset":   {metric.KL(), row(1, 2, -inf), row(101, 102, -1e9), 0, "KL divergence 0 nats"},
		"kl of a NaN":       {metric.KL(), row(1, 2), row(1, nan), 100, "KL divergence 200 nats"},
		"scores":            {metric.Agreement(), pairs(1, 2, 2, 1), pairs(1, 3, 2, 3), 0.5, "top-1 agreement 50%"},
		"classes": {
			metric.Agreement(), tensor.Of([]int64{1, 2, 3, 4}), tensor.Of([]int64{1, 2, 3}), 0.25, "top-1 agreement 75%",
		},
		"boxes": {
			metric.Boxes(), boxes(0, 0, 10, 10, 20, 20, 30, 30), boxes(30, 30, 20, 21, 0, 0, 10, 10, 0, 0, 10, 5),
			0.2, "matched boxes 80%",
		},
		"no boxes": {metric.Boxes(), boxes(), boxes(), 0, "matched boxes 100%"},
	} {
		meter := c.metric.New()
		meter.Add(c.want, c.got)
		if noise := meter.Noise(); math.Abs(noise-c.noise) > 1e-5*c.noise || meter.Figure().String() != c.figure {
			t.Errorf("%s: noise %g and %q, want %g and %q", name, noise, meter.Figure(), c.noise, c.figure)
		}
	}
}

func TestSpectrumHearsLoudnessAndNotPhase(t *testing.T) {
	tone := func(gain, phase, hiss float64) *tensor.Tensor {
		sound, random := make([]float32, 1<<15), rand.New(rand.NewPCG(1, 2))
		for i := range sound {
			fade := math.Sin(math.Pi * float64(i) / float64(len(sound)))
			sound[i] = float32(gain*fade*math.Sin(0.3*float64(i)+phase) + hiss*random.NormFloat64())
		}
		return tensor.Of(sound)
	}
	noise := func(want, got *tensor.Tensor) float64 {
		meter := metric.Spectrum().New()
		meter.Add(want, got)
		return meter.Noise()
	}
	shifted, hissing := noise(tone(1, 0, 0), tone(1, 2, 0)), noise(tone(1, 0, 0), tone(1, 0, 0.05))
	if shifted > 1e-4 || hissing < 0.1 {
		t.Errorf("the noise is %g for another phase, and %g for a hiss", shifted, hissing)
	}
	if louder := noise(tone(0, 0, 1), tone(0, 0, math.E)); math.Abs(louder-1) > 0.01 {
		t.Errorf("the noise is %g for e times the amplitude, want 1", louder)
	}
}

func ExampleMean() {
	// The noise is 0.01, and so at the default budget, where the greatest error is 0.5.
	peak := metric.Mean("peak", func(want, got *tensor.Tensor) metric.Loss {
		greatest := 0.0
		for i, w := range tensor.Data[float32](want) {
			greatest = max(greatest, math.Abs(float64(w-tensor.Data[float32](got)[i])))
		}
		return metric.Loss{Sum: greatest * greatest / 25, Count: 1}
	}, func(noise float64) metric.Figure {
		return metric.Figure{Name: "peak error", Value: 5 * math.Sqrt(noise)}
	})

	meter := peak.New()
	meter.Add(tensor.Of([]float32{1, 2}), tensor.Of([]float32{1, 2.5}))
	fmt.Println(meter.Noise(), meter.Figure())
	// Output: 0.01 peak error 0.5
}
