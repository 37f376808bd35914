// Package runtime runs the graph that it is given, and rewrites nothing.
//
// Work is done as early as it can be. A [Session] prepares each node once, which packs its weights. The first run
// with a set of input shapes makes a plan: it resolves shape arithmetic, lays the tensors out in one arena and binds
// each kernel to them. Later runs with those shapes only call the steps, and allocate nothing.
package runtime

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/kernels/isa"
	"github.com/qcompile/qcompile/tensor"
)

// Options configures a session. The zero value is the default.
type Options struct {
	// Threads bounds the threads that one run uses. The default, and the most, is GOMAXPROCS.
	Threads int
	Limits  graph.Limits
	// Seed chooses the numbers that random operators draw. Each run of a session draws anew, and sessions with the same
	// seed draw the same at any number of threads. See also [WithSeed].
	Seed uint64
	// Weights says which forms of them the session holds.
	Weights Weights
	// Trace, if set, is called after each step, on the goroutine of the run. Nodes that were resolved from shapes and
	// constants alone have no step.
	Trace func(Event)
}

// An Event is one step of a run. Its tensors are valid only until the trace function returns.
type Event struct {
	Node    *graph.Node
	In, Out []*tensor.Tensor // padded as in a [graph.Call]
	Work    graph.Work
	Elapsed time.Duration // includes the steps of the node's bodies
}

// ErrClosed is the error of a run on a closed session.
var ErrClosed = errors.New("the session is closed")

// A Session runs one graph. It is safe for concurrent use: runs share the packed weights, and each has its own arena.
type Session struct {
	inputs  []*graph.Value
	outputs []graph.Output
	options Options
	pool    *parallel.Pool

	quantized bool // some node rounds floats to 8 bits

	runs atomic.Uint64 // that have taken a seed

	mu      sync.Mutex
	program *program // nil once closed
	// One idle frame is kept for good. The garbage collector takes the others once they have gone unused for a cycle.
	idle  *frame
	spare *sync.Pool
}

// NewSession prepares g, which must not change afterwards. Each of its operators must have an evaluation.
func NewSession(ctx context.Context, g *graph.Graph, options Options) (*Session, error) {
	if _, err := isa.Allowed(); err != nil {
		return nil, err
	}
	options.Limits = options.Limits.WithDefaults()
	s := &Session{inputs: g.Inputs(), outputs: g.Outputs(), options: options, pool: parallel.New(options.Threads)}
	s.program, s.spare = compile(g), new(sync.Pool)
	for n := range g.Walk() {
		s.quantized = s.quantized || quantizes(n)
	}
	if err := newPreparer(s.pool, options.Weights).prepare(ctx, s.program.code); err != nil {
		return nil, err
	}
	return s, nil
}

// Inputs returns the graph's inputs, for their names and types.
func (s *Session) Inputs() []*graph.Value { return slices.Clone(s.inputs) }

// Outputs returns the graph's outputs, for their names and types.
func (s *Session) Outputs() []graph.Output { return slices.Clone(s.outputs) }

// Run returns the outputs for the given inputs, both by name. The results belong to the caller.
func (s *Session) Run(ctx context.Context, inputs map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	outputs := make(map[string]*tensor.Tensor, len(s.outputs))
	if err := s.RunInto(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is like [Session.Run], but stores the results in outputs. It overwrites the tensors that are there if their
// types and shapes fit, even ones that are also inputs, so repeated calls with one map allocate nothing.
func (s *Session) RunInto(ctx context.Context, inputs, outputs map[string]*tensor.Tensor) error {
	return s.runWith(ctx, nil, inputs, outputs)
}

func (s *Session) runWith(ctx context.Context, state *State, inputs, outputs map[string]*tensor.Tensor) error {
	if err := s.check(inputs); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	f, err := s.acquire()
	if err != nil {
		return err
	}
	f.state = state
	err = s.runIn(ctx, f, inputs, outputs)
	f.state = nil
	if !errors.Is(err, graph.ErrLimit) { // such a frame may hold all the memory that later runs are allowed
		s.release(f)
	}
	return err
}

func (s *Session) runIn(ctx context.Context, f *frame, inputs, outputs map[string]*tensor.Tensor) error {
	for i, v := range s.inputs {
		f.arguments[i] = inputs[v.Name()]
	}
	f.seed, f.draws = s.nextSeed(ctx), 0
	if s.quantized {
		f.nonFinite = firstNonFinite(s.inputs, f.arguments)
	}
	results, err := f.run(ctx)
	if err != nil {
		return s.attribute(err, inputs, f.nonFinite)
	}
	var bytes int64 // one value may be returned under any number of names
	for _, t := range results {
		bytes += int64(len(t.Bytes()))
	}
	if err := f.afford(bytes); err != nil {
		return err
	}
	for i, o := range s.outputs {
		if old := outputs[o.Name]; old != nil && alike(old, results[i]) {
			copy(old.Bytes(), results[i].Bytes())
		} else {
			outputs[o.Name] = results[i].Clone()
		}
	}
	return nil
}

// alike reports whether a and b have the same element type and shape.
func alike(a, b *tensor.Tensor) bool {
	return a.DType() == b.DType() && slices.Equal(a.Shape(), b.Shape())
}

func (s *Session) acquire() (*frame, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.program == nil {
		return nil, ErrClosed
	}
	if f := s.idle; f != nil {
		s.idle = nil
		return f, nil
	}
	if f, ok := s.spare.Get().(*frame); ok {
		return f, nil
	}
	return newFrame(s, s.program), nil
}

func (s *Session) release(f *frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.program == nil:
	case s.idle == nil:
		s.idle = f
	default:
		s.spare.Put(f)
	}
}

// Close lets go of the packed weights and the arenas. Runs in progress finish, and later ones fail. An idle session
// has no goroutines, so one that is simply dropped leaks nothing.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.program, s.idle, s.spare = nil, nil, nil
	return nil
}

// Evaluate runs a graph that has no inputs, once, and returns its outputs in order.
func Evaluate(ctx context.Context, g *graph.Graph, options Options) ([]*tensor.Tensor, error) {
	s, err := NewSession(ctx, g, options)
	if err == nil {
		err = s.check(nil)
	}
	if err != nil {
		return nil, err
	}
	return newFrame(s, s.program).run(ctx) // the results keep the frame's memory, which nothing else will use
}
