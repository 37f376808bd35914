package diagnose

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// maxTrips bounds the results that are kept of a layer in a loop, in one run.
const maxTrips = 64

// A watch runs both graphs as they stand, so that each value has its own name and layout.
type watch struct {
	*diagnosis
	sessions [2]*runtime.Session // the float one first
	shapes   Inputs              // the sample that they were opened for
	mask     *tokens.Mask        // of the sample in progress
	hooks    map[*graph.Node][]func(runtime.Event)
}

// measure sets the errors of each pair.
func (d *diagnosis) measure(ctx context.Context) error {
	w := &watch{diagnosis: d}
	if err := w.settleGains(ctx); err != nil {
		return err
	}
	w.hooks = map[*graph.Node][]func(runtime.Event){}
	for _, p := range d.pairs {
		p.alone = p.isolate()
		if p.alone != nil {
			if err := d.Lower.Run(ctx, p.alone, d.env()); err != nil {
				return err
			}
		}
		w.follow(ctx, p)
	}
	return w.run(ctx)
}

func (w *watch) trace(e runtime.Event) {
	for _, hook := range w.hooks[e.Node] {
		hook(e)
	}
}

func (w *watch) on(n *graph.Node, hook func(runtime.Event)) { w.hooks[n] = append(w.hooks[n], hook) }

// onValue shows v to f, without padding, each time that it is computed.
func (w *watch) onValue(v *graph.Value, f func(*tensor.Tensor)) {
	i := slices.Index(v.Producer().Outputs(), v)
	w.on(v.Producer(), func(e runtime.Event) {
		if t := e.Out[i]; t != nil && t.DType() == tensor.Float32 {
			f(w.mask.Real(t))
		}
	})
}

// openFor opens the sessions, afresh if a sample has other shapes than the last. For each set of shapes, a session of a
// graph that is not lowered would keep all its weights dequantized.
func (w *watch) openFor(ctx context.Context, inputs Inputs) (err error) {
	sameShape := func(a, b *tensor.Tensor) bool { return slices.Equal(a.Shape(), b.Shape()) }
	if w.sessions[0] != nil && maps.EqualFunc(inputs, w.shapes, sameShape) {
		return nil
	}
	w.sessions, w.shapes = [2]*runtime.Session{}, inputs
	for i, g := range []*graph.Graph{w.float, w.quantized} {
		if w.sessions[i], err = w.open(ctx, g, w.trace); err != nil {
			return err
		}
	}
	return nil
}

func (w *watch) run(ctx context.Context) (err error) {
	for i, inputs := range w.samples {
		if w.mask, err = w.Padding.Find(ctx, inputs); err != nil {
			return err
		}
		if err := w.openFor(ctx, inputs); err != nil {
			return err
		}
		for _, session := range w.sessions {
			if _, err := session.Run(evaluate.Seeded(ctx, i), inputs); err != nil {
				return err
			}
		}
		for _, p := range w.pairs {
			p.results = nil
		}
	}
	return nil
}

// settleGains goes through the samples once more, if any layer was rescaled.
func (w *watch) settleGains(ctx context.Context) error {
	rescaled := slices.DeleteFunc(slices.Clone(w.pairs), func(p *pair) bool { return p.gains == nil })
	if len(rescaled) == 0 {
		return nil
	}
	w.hooks = map[*graph.Node][]func(runtime.Event){}
	for _, p := range rescaled {
		reader := p.counterpart
		if codes := codesOf(reader.Input(0)); quantizes(codes.Producer()) {
			reader = codes.Producer() // before rounding, which would silence a weak channel
		}
		for side, n := range []*graph.Node{p.Node, reader} {
			w.on(n, func(e runtime.Event) { p.gains.observe(side, w.mask.Real(e.In[0].Cast(tensor.Float32))) })
		}
	}
	err := w.run(ctx)
	for _, p := range rescaled {
		p.gains.settle()
	}
	return err
}

// follow measures p during the runs.
func (w *watch) follow(ctx context.Context, p *pair) {
	w.on(p.Node, func(e runtime.Event) {
		p.isolated = nil
		if p.alone != nil && len(p.results) < maxTrips {
			p.isolated = w.runAlone(ctx, p, e.In)
		}
	})
	if p.Range != nil {
		w.on(p.quantizer, func(e runtime.Event) { p.countClipped(w.mask.Real(e.In[0])) })
	}
	w.onResult(p, func(want excerpt) {
		if len(p.results) < maxTrips {
			p.results = append(p.results, want)
			p.add(&p.Alone, want, w.mask.Real(p.isolated))
		}
		p.isolated = nil
	})
	w.onValue(p.got, func(got *tensor.Tensor) {
		if len(p.results) > 0 {
			p.add(&p.Accumulated, p.results[0], got)
			p.results[0], p.results = excerpt{}, p.results[1:]
		}
	})
}

// onResult shows f each result of p's float layer. A term of a rectified sum is shown together with the other term.
func (w *watch) onResult(p *pair, f func(excerpt)) {
	sum := p.want.Consumer()
	if !sum.Is("Add") || sum.Graph() != p.want.Graph() || !sum.Output(0).Consumer().Is("Relu") {
		w.onValue(p.want, func(want *tensor.Tensor) { f(excerptOf(want)) })
		return
	}
	own := slices.Index(sum.Inputs(), p.want)
	w.on(sum, func(e runtime.Event) {
		want := excerptOf(w.mask.Real(e.In[own]))
		if other := excerptOf(w.mask.Real(e.In[1-own])); slices.Equal(other.shape, want.shape) {
			want.added = other.elements
		}
		f(want)
	})
}

// runAlone returns the quantized layer's result for the float node's inputs, or nil if it doesn't take those.
func (w *watch) runAlone(ctx context.Context, p *pair, in []*tensor.Tensor) *tensor.Tensor {
	inputs := Inputs{}
	for i, t := range in {
		if t != nil && p.Node.Input(i).Const() == nil {
			inputs[strconv.Itoa(i)] = t
		}
	}
	if g := p.gains; g != nil {
		inputs["0"] = scaled(in[0], g.axis, g.in, 1)
		p.Balanced.Observe(w.mask.Real(inputs["0"]))
	}
	// A session for each layer at once would hold all the weights and all the activations of the model again.
	session, err := w.open(ctx, p.alone, nil)
	if err != nil {
		return nil
	}
	outputs, _ := session.Run(ctx, inputs) // the run that this is a part of reports a cancellation
	return outputs["result"]
}

// add compares two results in the float graph's units. Another shape shows another layout or branch, and not an error.
func (p *pair) add(e *measure.Error, want excerpt, got *tensor.Tensor) {
	if got == nil || got.DType() != tensor.Float32 || !slices.Equal(want.shape, got.Shape()) {
		return
	}
	var live []float32
	if g := p.gains; g != nil {
		got = scaled(got, g.axis, g.out, -1)
		if slices.Contains(g.live, 0) {
			ones := tensor.Of(slices.Repeat([]float32{1}, got.Len()), got.Shape()...)
			live = excerptOf(scaled(ones, g.axis, g.live, 1)).elements
		}
	}
	var wanted, given []float32
	for i, v := range excerptOf(got).elements {
		// A range before a rectified sum may well leave out the negative tail, which the Relu would remove anyway.
		rectified := want.added != nil && max(want.elements[i], v)+want.added[i] <= 0
		if !rectified && (live == nil || live[i] == 1) {
			wanted, given = append(wanted, want.elements[i]), append(given, v)
		}
	}
	measure.AddSlices(e, wanted, given)
}

// countClipped takes in what the layer's Q node read. A range that starts at 0 may stand for a ReLU, which is no error.
func (p *pair) countClipped(x *tensor.Tensor) {
	halfStep := (p.Range.Max - p.Range.Min) / 255 / 2
	for _, v := range tensor.Data[float32](x) {
		if v > p.Range.Max+halfStep || v < p.Range.Min-halfStep && p.Range.Min < 0 {
			p.Clipped++
		}
	}
	p.Elements += x.Len()
}
