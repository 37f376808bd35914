package metric

import (
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/tensor"
)

// SQNR returns the default metric: the mean squared error over the variance of the float model's result. Another shape,
// or a NaN or an infinity on one side only, counts as no match at all.
func SQNR() Metric { return Metric{Name: "sqnr", New: func() Meter { return new(sqnr) }} }

type sqnr struct{ total measure.Error }

func (m *sqnr) Add(want, got *tensor.Tensor) Loss {
	squared, count, ok := m.total.AddSample(want, got)
	if !ok {
		return Loss{measure.FromDecibels(-measure.Ceiling), 1}
	}
	return Loss{squared, count}
}

func (m *sqnr) Noise() float64 { return m.total.Ratio() }

func (m *sqnr) Figure() Figure { return Figure{"SQNR", m.total.SQNR(), "dB"} }
