package metric

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/tensor"
)

// Cosine returns the metric for embeddings along the last axis, whose length does not matter. Its noise is twice the
// mean cosine distance, so 20 dB is a cosine of 0.995.
func Cosine() Metric {
	figure := func(noise float64) Figure { return Figure{Name: "cosine", Value: 1 - noise/2} }
	return Mean("cosine", byRow(2, func(want, got []float32) float64 {
		var product, wantPower, gotPower float64
		for i := range want {
			w, g := float64(want[i]), float64(got[i])
			product, wantPower, gotPower = product+w*g, wantPower+w*w, gotPower+g*g
		}
		return 2 - 2*product/math.Sqrt(wantPower*gotPower)
	}), figure).ofRows(2)
}

// KL returns the metric for logits along the last axis: the mean KL divergence of their softmaxes. An offset that a
// whole row shares does not count, and neither does the logit of a class that is ruled out. Its noise is half of the
// divergence, which is about the squared error in the roots of the probabilities; so 20 dB is 0.02 nats.
func KL() Metric {
	const unrelated = 100 // far more than a model that is merely inexact gives
	figure := func(noise float64) Figure { return Figure{"KL divergence", 2 * noise, "nats"} }
	return Mean("kl", byRow(unrelated, func(want, got []float32) float64 {
		wantPeak, wantLog := logSumExp(want)
		gotPeak, gotLog := logSumExp(got)
		divergence := 0.0
		for i := range want {
			logP, logQ := float64(want[i])-wantPeak-wantLog, float64(got[i])-gotPeak-gotLog
			if !(logP < negligible) {
				divergence += math.Exp(logP) * (logP - logQ)
			}
		}
		return divergence / 2
	}), figure).ofRows(2)
}

// negligible is the logarithm of a probability that adds nothing to a sum.
const negligible = -30

// logSumExp returns the logarithm of a softmax's denominator in two terms, since a huge peak would absorb the rest.
func logSumExp(row []float32) (peak, rest float64) {
	peak, sum := float64(slices.Max(row)), 0.0
	for _, v := range row {
		if d := float64(v) - peak; !(d < negligible) {
			sum += math.Exp(d)
		}
	}
	return peak, math.Log(sum)
}

// Agreement returns the metric for classes: scores along the last axis, or integers that are the classes themselves.
// Its noise is the share of the predictions that change, so 20 dB is an agreement of 99%.
func Agreement() Metric {
	loss := func(want, got *tensor.Tensor) Loss {
		if !want.DType().IsFloat() {
			return disagreement(want.Cast(tensor.Int64).Ints(), got.Cast(tensor.Int64).Ints())
		}
		return disagreement(measure.Classes(want), measure.Classes(got))
	}
	figure := func(noise float64) Figure { return Figure{"top-1 agreement", 100 - 100*noise, "%"} }
	return Mean("agreement", loss, figure).ofRows(2)
}

func disagreement(want, got []int) Loss {
	count := max(len(want), len(got))
	return Loss{float64(count - measure.Agreeing(want, got)), float64(count)}
}

// byRow returns the loss that sums a function of each pair of rows along the last axis. Rows that can't be compared,
// for their shapes or for a NaN, have the loss of unrelated ones.
func byRow(unrelated float64, loss func(want, got []float32) float64) func(want, got *tensor.Tensor) Loss {
	return func(want, got *tensor.Tensor) (total Loss) {
		width := max(1, widthOf(want))
		if !slices.Equal(want.Shape(), got.Shape()) {
			rows := float64(max(1, want.Len()/width))
			return Loss{unrelated * rows, rows}
		}
		w, g := floats(want), floats(got)
		sameBits := func(a, b float32) bool { return a == b || a != a && b != b }
		for at := 0; at < len(w); at += width {
			total.Count++
			if slices.EqualFunc(w[at:at+width], g[at:at+width], sameBits) {
				continue
			}
			v := loss(w[at:at+width], g[at:at+width])
			if math.IsNaN(v) || math.IsInf(v, 0) {
				v = unrelated
			}
			total.Sum += max(v, 0)
		}
		return total
	}
}

func floats(t *tensor.Tensor) []float32 { return tensor.Data[float32](t.Cast(tensor.Float32)) }
