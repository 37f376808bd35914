package quantize

import (
	"context"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// maxFitted is the most samples that weights are fitted to. Rounding wants many vectors, and each sample has many.
const maxFitted = 512

// Fit runs the balanced float graph. From samples that are not held out it learns how to round each layer's weights
// and how much work the layer does. For the samples that plans will be checked on, it keeps the outputs.
func (j *Job) Fit(ctx context.Context, data *Data) error {
	others := data.count - data.holding
	fitted, fitting := min(others, maxFitted), false
	j.fitted = fitted
	w, err := j.watch(ctx, func(s *site, e runtime.Event) {
		if !fitting {
			return
		}
		if j.work += stepWork + float64(e.Work.MACs); e.Out[0] != nil && !e.Node.Op().View {
			j.work += elementWork * float64(e.Out[0].Len())
		}
		if s != nil {
			if s.macs += e.Work.MACs; s.cheap() && !e.Node.Op().View {
				s.elements += int64(e.In[0].Len())
			}
			for i, m := range s.matrices {
				m.observe(ctx, j.pool, s.Weights[i], e, fitted)
			}
		}
	})
	if err != nil {
		return err
	}
	var held, other, fit int // samples so far of each kind
	return data.each(ctx, func(i int, sample calib.Sample) error {
		defer j.progress("fitting", i+1, data.count)
		var set *[]*reference
		if fitting = false; data.held(i) {
			if held++; spread(held-1, min(data.holding, data.checked()), data.holding) {
				set = &j.heldOut
			}
		} else if other++; spread(other-1, fitted, others) {
			if fitting, fit = true, fit+1; spread(fit-1, min(fitted, data.checked()), fitted) {
				set = &j.seen
			}
		}
		if set == nil && !fitting {
			return nil
		}
		r, err := w.run(ctx, sample)
		if err == nil && set != nil {
			*set = append(*set, r.own())
		}
		return err
	})
}

// own returns r with a copy of its inputs, since a source of samples may reuse its tensors.
func (r reference) own() *reference {
	inputs := make(map[string]*tensor.Tensor, len(r.Inputs))
	for name, t := range r.Inputs {
		inputs[name] = t.Clone()
	}
	r.Inputs = inputs
	return &r
}
