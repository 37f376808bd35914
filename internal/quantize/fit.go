package quantize

import (
	"cmp"
	"context"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/internal/rounding"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/runtime"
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
	readers  map[*graph.Value]*site        // see [Profile.firstReader]
}

// Fit runs the float graph on samples that are not held out. It learns how to round each layer's weights, and how much
// work the layer does.
func Fit(ctx context.Context, net *Network, data *Data, engine Engine) (*Profile, error) {
	p := &Profile{
		samples: min(data.count-data.holding, data.fitting),
		macs:    map[*site]int64{}, elements: map[*site]int64{}, moments: map[*matrix]*rounding.Moments{},
		readers: map[*graph.Value]*site{},
	}
	pool := parallel.New(engine.Runtime.Threads)
	w, err := net.watch(ctx, engine, func(s *site, e runtime.Event) { p.observe(ctx, pool, s, e) })
	if err != nil {
		return nil, err
	}
	return p, w.runSome(ctx, data, p.samples, "fitting")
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
		if first := p.firstReader(s); first != s {
			p.moments[m] = p.moments[first.matrices[0]]
			continue
		}
		if p.moments[m] == nil {
			p.moments[m] = rounding.NewMoments(m.columns, max(1, w.Groups))
		}
		count, vector := w.Vectors(e.In, e.Out)
		p.moments[m].Add(ctx, pool, count, 1+vectorsWanted/p.samples/len(m.users), func(i int, dst []float32) {
			vector(i, dst)
			if s.uneven {
				level(dst)
			}
		})
	}
}

// firstReader returns the first dense layer to have run that multiplies the same vectors as s, and no others. All such
// layers share its moments, as a transformer's queries, keys and values do.
func (p *Profile) firstReader(s *site) *site {
	if !s.node.Is(dialect.Linear) || len(s.matrices[0].users) > 1 {
		return s
	}
	x := s.node.Input(dialect.ProductX)
	p.readers[x] = cmp.Or(p.readers[x], s)
	return p.readers[x]
}

// Work is counted, not timed, so that the same inputs always give the same file. Its unit is a multiply-add.
const (
	elementWork = 64     // of each element that a node writes
	stepWork    = 20_000 // of each node that runs
)

// runWork returns the mean work of one float run.
func (p *Profile) runWork() float64 { return 1 + p.work/float64(max(1, p.samples)) }
