// Package metric says how an output of a quantized model is judged against the float model's.
//
// Every metric gives its error as noise: a ratio that is 0 for a perfect match and about 1 for none. The accuracy
// budget is that ratio in decibels, so the default of 20 dB allows a noise of 0.01.
package metric

import (
	"fmt"

	"github.com/qcompile/qcompile/tensor"
)

// A Metric is a way to judge an output.
type Metric struct {
	// Name identifies the metric in flags and summaries.
	Name string
	// New returns a meter that has seen no sample. If it is nil, the output is not judged.
	New func() Meter
	// MinWidth is the least size of the last axis at which it can tell two float results apart.
	MinWidth int
}

// Suits reports whether m can judge a result like t.
func (m Metric) Suits(t *tensor.Tensor) bool {
	return !t.DType().IsFloat() || t.Len() == 0 || widthOf(t) >= m.MinWidth
}

// widthOf returns the size of t's last axis. A scalar has one element there.
func widthOf(t *tensor.Tensor) int {
	if t.Rank() == 0 {
		return 1
	}
	return t.Shape()[t.Rank()-1]
}

// ofRows returns m with that MinWidth.
func (m Metric) ofRows(width int) Metric {
	m.MinWidth = width
	return m
}

// A Meter adds up one metric over samples.
type Meter interface {
	// Add takes in the float model's result for a sample, and the other model's, whose shape may differ. It must not
	// keep or change them. It returns the sample's loss.
	Add(want, got *tensor.Tensor) Loss
	// Noise returns the error of all the samples so far.
	Noise() float64
	// Figure returns that error as the field states it.
	Figure() Figure
}

// A Loss is the error in some elements, rows or boxes. Its unit is the meter's own, and its mean must be proportional
// to the noise. Losses tell which samples are the worst, and how far the noise may vary on other data.
type Loss struct{ Sum, Count float64 }

// Plus returns the loss of both.
func (l Loss) Plus(other Loss) Loss { return Loss{l.Sum + other.Sum, l.Count + other.Count} }

// Mean returns the loss for each thing counted, or 0 if there was none.
func (l Loss) Mean() float64 {
	if l.Count == 0 {
		return 0
	}
	return l.Sum / l.Count
}

// A Figure is a finite result of a metric, for a reader.
type Figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit,omitempty"`
}

// String formats f, as in "top-1 agreement 99.4%".
func (f Figure) String() string {
	if f.Unit == "" || f.Unit == "%" {
		return fmt.Sprintf("%s %.5g%s", f.Name, f.Value, f.Unit)
	}
	return fmt.Sprintf("%s %.3g %s", f.Name, f.Value, f.Unit)
}

// Standard returns the built-in metrics.
func Standard() []Metric {
	return []Metric{SQNR(), Cosine(), KL(), Agreement(), Boxes(), Spectrum(), None()}
}

// None returns the metric for an output that does not matter.
func None() Metric { return Metric{Name: "none"} }

// Mean returns the metric whose noise is the mean of a loss, and whose figure is a function of that noise.
func Mean(name string, loss func(want, got *tensor.Tensor) Loss, figure func(noise float64) Figure) Metric {
	return Metric{Name: name, New: func() Meter { return &mean{loss: loss, figure: figure} }}
}

type mean struct {
	loss   func(want, got *tensor.Tensor) Loss
	figure func(noise float64) Figure
	total  Loss
}

func (m *mean) Add(want, got *tensor.Tensor) Loss {
	loss := m.loss(want, got)
	m.total = m.total.Plus(loss)
	return loss
}

func (m *mean) Noise() float64 { return m.total.Mean() }

func (m *mean) Figure() Figure { return m.figure(m.Noise()) }
