package evaluate

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/metric"
)

// A Tally adds up each term of a judge over samples.
type Tally struct {
	terms  []Term
	meters []metric.Meter
	totals []metric.Loss
	worst  []worstSample
}

type worstSample struct {
	name string
	loss float64 // the mean
}

// NewTally returns an empty tally. The judge must have learned its terms.
func (j *Judge) NewTally() *Tally {
	t := &Tally{terms: j.terms, totals: make([]metric.Loss, len(j.terms)), worst: make([]worstSample, len(j.terms))}
	for _, term := range j.terms {
		t.meters = append(t.meters, term.metric.New())
	}
	return t
}

// Add takes in the results of one run, and returns its loss in each term.
func (t *Tally) Add(r *Reference, results Tensors) []metric.Loss {
	losses := make([]metric.Loss, len(t.terms))
	for i, term := range t.terms {
		losses[i] = term.add(t.meters[i], r, results)
		t.totals[i] = t.totals[i].Plus(losses[i])
		if mean := losses[i].Mean(); mean > t.worst[i].loss {
			t.worst[i] = worstSample{r.Name, mean}
		}
	}
	return losses
}

// Noise returns a term's noise over all the samples. What is no number counts as no match.
func (t *Tally) Noise(term int) float64 {
	noise, most := t.meters[term].Noise(), measure.FromDecibels(-measure.Ceiling)
	if !(noise < most) {
		return most
	}
	return max(noise, 0)
}

// NoiseOf returns the noise that some of the samples have in a term, given their loss. It is taken against the signal
// of all the samples, which a few would tell poorly.
func (t *Tally) NoiseOf(term int, loss metric.Loss) float64 {
	share := loss.Mean() / t.totals[term].Mean()
	if math.IsNaN(share) {
		return t.Noise(term)
	}
	return min(share*t.Noise(term), measure.FromDecibels(-measure.Ceiling))
}

// SignalError returns the relative standard error of the variance that a term's noise is taken against, if it has one.
// That matters where there are few elements, as with one score for each sample.
func (t *Tally) SignalError(term int) float64 {
	if t.terms[term].metric.Name != metric.SQNR().Name {
		return 0
	}
	return math.Sqrt(2 / t.totals[term].Count)
}

// WorstSample returns the sample with the most noise in a term, and that noise. The name is empty if none had any.
func (t *Tally) WorstSample(term int) (name string, noise float64) {
	return t.worst[term].name, t.NoiseOf(term, metric.Loss{Sum: t.worst[term].loss, Count: 1})
}

// A Description states the error in each output of a model that takes its own decisions.
type Description struct {
	// Outputs are in the source's order.
	Outputs []*OutputDescription
}

// An OutputDescription is the error in one output.
type OutputDescription struct {
	Name string
	// Error covers the samples in which the output had the source's shape, and Reshaped counts the others.
	Error    measure.Series
	Reshaped int
	meters   []metric.Meter
	aligned  bool // the meters say nothing of results that differ in length
}

// NewDescription returns an empty description. If labelled is set, the first output has the scores of classes.
func (j *Judge) NewDescription(labelled bool) *Description {
	d := &Description{}
	for i, o := range j.outputs {
		if i == 0 && labelled && o.kind != logits {
			o.kind = scores
		}
		metrics, aligned := o.figures(), o.kind == sound
		if metrics == nil && j.afterDecision(o.name) {
			metrics, aligned = []metric.Metric{metric.SQNR()}, true
		}
		if m := j.Metrics[o.name]; m.New != nil {
			metrics = []metric.Metric{m}
		}
		described := &OutputDescription{Name: o.name, aligned: aligned}
		for _, m := range metrics {
			described.meters = append(described.meters, m.New())
		}
		d.Outputs = append(d.Outputs, described)
	}
	return d
}

// Add takes in the results of one run.
func (d *Description) Add(r *Reference, results Tensors) {
	for _, o := range d.Outputs {
		want, got := r.mask.Real(r.results[o.Name]), r.mask.Real(results[o.Name])
		if !slices.Equal(want.Shape(), got.Shape()) || o.Error.Add(want, got) != nil {
			o.Reshaped++
		}
		for _, m := range o.meters {
			m.Add(want, got)
		}
	}
}

// Figures returns the output's error in its own terms.
func (o *OutputDescription) Figures() (figures []metric.Figure) {
	if o.aligned && o.Reshaped > 0 {
		return nil
	}
	for _, m := range o.meters {
		figures = append(figures, m.Figure())
	}
	return figures
}
