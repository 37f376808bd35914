package evaluate

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/tensor"
)

// A Term is one thing that is held to the budget: an output or a part of it, under a metric.
type Term struct {
	// Output is the name of the output, or that of the decision whose input the term is.
	Output string
	// Part says which part or aspect of it the term is. It is empty for all of a plain output.
	Part string

	result    string // the name under which runs give the value
	metric    metric.Metric
	partition *partition // nil for all of the value
	part      int
	unit      float32  // if not 0, what the value is divided by
	decides   []string // the outputs that depend on the decision whose input the term is
}

// String describes t for a message.
func (t Term) String() string {
	if t.Part == "" {
		return strconv.Quote(t.Output)
	}
	return fmt.Sprintf("%q (%s)", t.Output, t.Part)
}

// Of reports whether t judges the named output.
func (t Term) Of(output string) bool { return t.result == output }

// Decides reports whether t judges what a decision reads that the named output depends on.
func (t Term) Decides(output string) bool { return slices.Contains(t.decides, output) }

// Terms returns what [Judge.Learn] derived. The caller must not change the slice.
func (j *Judge) Terms() []Term { return j.terms }

// Learn derives the terms from some references, in order. There is at least one of each.
func (j *Judge) Learn(references []*Reference) {
	j.terms = nil
	for _, o := range j.outputs {
		m, given := j.Metrics[o.name]
		switch {
		case given && m.New != nil:
			j.terms = append(j.terms, Term{Output: o.name, Part: "by the metric " + m.Name, result: o.name, metric: m})
		case !given && o.kind == sound && len(j.decisions) > 0:
			// A voice that decides its own timing has no one right phase, and the least error shifts that.
			j.terms = append(j.terms, Term{Output: o.name, Part: "as a spectrum", result: o.name, metric: metric.Spectrum()})
		case !given && !j.judgedByEffect(o.name, references):
			j.terms = append(j.terms, defaultTerms(o, references)...)
		}
	}
	for _, d := range j.decisions {
		for _, o := range d.operands {
			for _, t := range defaultTerms(o.output, references) {
				t.Output, t.Part = d.node, strings.TrimSuffix(fmt.Sprintf("what this %s reads, %s", d.op, t.Part), ", ")
				t.decides = d.outputs
				j.terms = append(j.terms, t)
			}
		}
	}
}

// judgedByEffect reports whether an output is state, whose error will show in the other outputs of later frames.
func (j *Judge) judgedByEffect(name string, references []*Reference) bool {
	shows := func(output string) bool { return j.State[output] == "" && j.matters(output) }
	if j.State[name] == "" || !slices.ContainsFunc(j.Outputs(), shows) {
		return false
	}
	for i, r := range references[1:] {
		if r.Follows(references[i]) {
			return true
		}
	}
	return false
}

func defaultTerms(o output, references []*Reference) (terms []Term) {
	var values []*tensor.Tensor
	for _, r := range references {
		values = append(values, r.mask.Real(r.results[o.name]))
	}
	whole := Term{Output: o.name, result: o.name, metric: metric.SQNR()}
	if !values[0].DType().IsFloat() {
		return []Term{whole}
	}
	p := partitionOf(o, values)
	addPart := func(part int, m metric.Metric) {
		t := whole
		t.Part, t.metric, t.partition, t.part = p.describe(part, values[0].Shape()), m, &p, part
		terms = append(terms, t)
	}
	if p.count() == 1 && p.huge == 0 {
		terms = append(terms, whole)
	} else {
		for part := range p.count() {
			addPart(part, metric.SQNR())
		}
	}
	if o.channels != 0 {
		fitToChannels(terms, references)
	}
	if p.huge > 0 {
		addPart(fills, relative())
	}
	if o.kind == logits {
		whole.Part, whole.metric = "as probabilities", metric.KL()
		terms = append(terms, whole)
	}
	return terms
}

// fitToChannels adapts the terms for the channels of a layer to what those hold.
func fitToChannels(terms []Term, references []*Reference) {
	const tiny = 1e-3
	each := make([]spread, len(terms))
	for i, t := range terms {
		for _, r := range references {
			if want, _ := t.pick(r, r.results); want != nil {
				for _, v := range floats(want) {
					each[i].add(v)
				}
			}
		}
	}
	greatest := pool(each, indices(len(each))).peak
	for i, s := range each {
		switch {
		case len(terms) > 1 && s.variance() < math.Pow(negligible*s.mean(), 2): // only a bias is left of them
			terms[i].metric = relative()
		case s.peak < tiny && s.peak > negligible*greatest: // SQNR takes all under a least variance for rounding
			terms[i].unit = float32(s.peak)
		}
	}
}

// relative returns the metric for fills and other constants. They may have no variance but that of their own rounding.
func relative() metric.Metric {
	return metric.Mean("relative", func(want, got *tensor.Tensor) metric.Loss {
		if want.Len() != got.Len() {
			return metric.Loss{Sum: 1, Count: 1}
		}
		loss, g := metric.Loss{Count: float64(want.Len())}, floats(got)
		for i, w := range floats(want) {
			if off := float64(g[i])/float64(w) - 1; off*off < 1 {
				loss.Sum += off * off
			} else if g[i] != w {
				loss.Sum++
			}
		}
		return loss
	}, func(noise float64) metric.Figure {
		return metric.Figure{Name: "relative error", Value: math.Sqrt(noise)}
	})
}

// add shows a meter the term's part of one run.
func (t Term) add(m metric.Meter, r *Reference, results Tensors) metric.Loss {
	want, got := t.pick(r, results)
	if got == nil {
		return metric.Loss{}
	}
	return m.Add(want, got)
}

// pick returns the term's part of a reference and of one run. Both are nil if the graph was not cut at the term's
// decision, whose effect is then in the outputs, or if no run reached it.
func (t Term) pick(r *Reference, results Tensors) (want, got *tensor.Tensor) {
	if got := results[t.result]; got == nil || got.Len() == 0 && strings.HasPrefix(t.result, readPrefix) {
		return nil, nil
	}
	want, got = r.mask.Real(r.results[t.result]), r.mask.Real(results[t.result])
	if t.partition != nil && want.DType() == got.DType() && slices.Equal(want.Shape(), got.Shape()) {
		want, got = tensor.Of(t.partition.pick(t.part, want, want)), tensor.Of(t.partition.pick(t.part, want, got))
	}
	if t.unit != 0 && want.DType() == got.DType() {
		return divided(want, t.unit), divided(got, t.unit)
	}
	return want, got
}

func divided(t *tensor.Tensor, by float32) *tensor.Tensor {
	quotients := slices.Clone(floats(t))
	for i := range quotients {
		quotients[i] /= by
	}
	return tensor.Of(quotients)
}
