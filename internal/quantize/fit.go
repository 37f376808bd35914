package quantize

import (
	"context"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/internal/rounding"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

const (
	// maxFitted is the most samples that weights are fitted to. Rounding wants many vectors, and each sample has many.
	maxFitted = 512
	// vectorsWanted is how many of a layer's input vectors rounding is fitted to.
	vectorsWanted = 8192
)

// A Profile is what runs of the float graph show of its sites. The zero Profile has seen no run.
type Profile struct {
	samples  int
	work     float64                       // of all the runs
	macs     map[*site]int64               // done in the runs
	elements map[*site]int64               // that a cheap site read in them
	moments  map[*matrix]*rounding.Moments // of the vectors that each matrix multiplied
}

// References are the samples that choices are checked on: those that nothing was fitted to, and some of the others.
type References struct{ heldOut, seen []*evaluate.Reference }

// Fit runs the float graph. From samples that are not held out it learns how to round each layer's weights and how
// much work the layer does. For the samples that choices will be checked on, it keeps the outputs.
func Fit(ctx context.Context, net *Network, data *Data, engine Engine) (*Profile, References, error) {
	var references References
	others := data.count - data.holding
	p := &Profile{
		samples: min(others, maxFitted),
		macs:    map[*site]int64{}, elements: map[*site]int64{}, moments: map[*matrix]*rounding.Moments{},
	}
	pool, fitting := parallel.New(engine.Runtime.Threads), false
	w, err := net.watch(ctx, engine, func(s *site, e runtime.Event) {
		if fitting {
			p.observe(ctx, pool, s, e)
		}
	})
	if err != nil {
		return nil, references, err
	}
	var held, other, fit int // samples so far of each kind
	err = data.each(ctx, func(i int, sample calib.Sample) error {
		defer engine.Progress.report("fitting", i+1, data.count)
		var set *[]*evaluate.Reference
		fitting = !data.held(i) && spread(other, p.samples, others)
		if data.held(i) {
			if spread(held, min(data.holding, data.checked()), data.holding) {
				set = &references.heldOut
			}
			held++
		} else {
			other++
		}
		if fitting {
			if spread(fit, min(p.samples, data.checked()), p.samples) {
				set = &references.seen
			}
			fit++
		}
		if set == nil && !fitting {
			return nil
		}
		r, err := w.run(ctx, sample)
		if err == nil && set != nil {
			*set = append(*set, own(r))
		}
		return err
	})
	return p, references, err
}

// observe takes in one step of a run. s is nil if its node is no site.
func (p *Profile) observe(ctx context.Context, pool *parallel.Pool, s *site, e runtime.Event) {
	p.work += stepWork + float64(e.Work.MACs)
	if e.Out[0] != nil && !e.Node.Op().View {
		p.work += elementWork * float64(e.Out[0].Len())
	}
	if s == nil {
		return
	}
	p.macs[s] += e.Work.MACs
	if s.cheap() && !e.Node.Op().View {
		p.elements[s] += int64(e.In[0].Len())
	}
	for i, m := range s.matrices {
		w := s.Weights[i]
		if w.Vectors == nil {
			continue
		}
		if p.moments[m] == nil {
			p.moments[m] = rounding.NewMoments(m.columns, max(1, w.Groups))
		}
		count, vector := w.Vectors(e.In, e.Out)
		p.moments[m].Add(ctx, pool, count, 1+vectorsWanted/p.samples/len(m.users), vector)
	}
}

// Work is counted, not timed, so that the same inputs always give the same file. Its unit is a multiply-add.
const (
	elementWork = 64     // of each element that a node writes
	stepWork    = 20_000 // of each node that runs
)

// affordable returns how many runs take about that much work: at least two.
func (p *Profile) affordable(work float64) int {
	return max(2, int(min(work*float64(p.samples)/(1+p.work), maxChecked)))
}

// own returns r with a copy of its inputs, since a source of samples may reuse its tensors.
func own(r evaluate.Reference) *evaluate.Reference {
	inputs := make(map[string]*tensor.Tensor, len(r.Inputs))
	for name, t := range r.Inputs {
		inputs[name] = t.Clone()
	}
	r.Inputs = inputs
	return &r
}
