package runtime

import (
	"context"
	"slices"
	"time"
	"unsafe"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// maxPlans is how many sets of input shapes a frame remembers.
const maxPlans = 32

// A frame is the state of one caller's runs of one program. Its plans take turns at the same memory, so the frame is
// only as large as the largest of them.
type frame struct {
	session *Session
	program *program
	// arguments has the inputs of the next run, then its captured values.
	arguments []*tensor.Tensor
	plans     []*plan // most recently used first

	arena   []byte
	buffers [][]byte // for the tensors whose shapes depend on data
	scratch []byte
	slots   [][]byte // see [graph.Host.Grow]
	nested  map[*program]*frame
	*shared

	ctx     context.Context
	current *graph.Node // whose fault a panic would be
}

// shared is what a frame has in common with those nested in it.
type shared struct {
	held int64 // the bytes of all their memory
	// nonFinite is an input of the run in progress that has a NaN or an infinity, or nil.
	nonFinite *graph.Value
	// seed is that of the run in progress, and draws counts the seeds that its steps have taken.
	seed, draws uint64
	// state is that of the run in progress, or nil.
	state *State
}

func newFrame(s *Session, p *program) *frame {
	arguments := make([]*tensor.Tensor, p.inputs+p.captures)
	return &frame{session: s, program: p, arguments: arguments, nested: map[*program]*frame{}, shared: &shared{}}
}

// run evaluates the program on its arguments. The results are valid until the next run.
func (f *frame) run(ctx context.Context) (results []*tensor.Tensor, err error) {
	f.ctx = ctx
	defer func() {
		err = blame(f.current, err, recover())
		if err != nil && ctx.Err() != nil && len(f.plans) > 0 {
			f.plans = slices.Delete(f.plans, 0, 1) // tasks were skipped, so what its steps keep may be half made
		}
		f.ctx, f.current = nil, nil
		clear(f.arguments)
	}()
	p, err := f.plan()
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for i, t := range f.arguments[:f.program.inputs] {
		copy(p.tensors[i].Bytes(), t.Bytes())
	}
	for _, s := range p.steps {
		f.current = s.node
		if err := f.step(s); err != nil {
			return nil, err
		}
	}
	for i, v := range f.program.outputs {
		p.results[i] = p.tensors[v]
	}
	return p.results, ctx.Err()
}

func (f *frame) step(s *step) error {
	trace := f.session.options.Trace
	var start time.Time
	if trace != nil {
		start = time.Now()
	}
	if s.late {
		if err := s.rebind(); err != nil {
			return err
		}
	}
	if f.nonFinite != nil {
		if err := s.refuseNaN(); err != nil {
			return err
		}
	}
	if s.run != nil {
		if err := s.run(); err != nil {
			return err
		}
	}
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if trace != nil {
		trace(Event{s.node, s.call.In, s.call.Out, s.call.Work, time.Since(start)})
	}
	return nil
}

// plan returns the plan for the arguments.
func (f *frame) plan() (*plan, error) {
	at := slices.IndexFunc(f.plans, f.fits)
	if at < 0 {
		p, err := newPlan(f)
		if err != nil {
			return nil, err
		}
		at = min(len(f.plans), maxPlans-1)
		f.plans = append(f.plans[:at], p)
	}
	p := f.plans[at]
	copy(f.plans[1:], f.plans[:at])
	f.plans[0] = p
	return p, nil
}

// fits reports whether p was made for arguments like these. Inputs are copied in; captured values are read in place.
func (f *frame) fits(p *plan) bool {
	for i, t := range f.arguments {
		if !alike(t, p.tensors[i]) ||
			i >= f.program.inputs && unsafe.SliceData(t.Bytes()) != unsafe.SliceData(p.tensors[i].Bytes()) {
			return false
		}
	}
	return true
}
