package runtime

import (
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A step is an instruction bound to the tensors of a plan. It is its kernel's [graph.Host].
type step struct {
	*instruction
	plan *plan
	call *graph.Call // nil until bound
	run  graph.Step  // nil if there is nothing to do
	// late says that the step's shapes depend on data, so it is bound during a run, and again when they change.
	late    bool
	static  []*tensor.Tensor // if late, a copy of each static input as it was at binding
	scratch int              // bytes taken so far
}

// bind calls the kernel with the tensors that the plan has now.
func (s *step) bind() (err error) {
	op, all := s.node.Op(), s.plan.tensors
	call := &graph.Call{In: tensors(all, s.in, op.Inputs), Out: tensors(all, s.out, op.Outputs), Host: s}
	s.call, s.run, s.scratch = nil, nil, 0
	if !op.View && slices.ContainsFunc(s.out, func(v int) bool { return all[v] == nil || all[v].Len() > 0 }) {
		if s.run, err = s.kernel(call); err != nil {
			return err
		}
	}
	s.call = call
	return nil
}

// stale reports whether a late step's inputs differ from those that it was bound to.
func (s *step) stale() bool {
	if s.call == nil {
		return true
	}
	for i, v := range s.in {
		if v >= 0 && (s.call.In[i] != s.plan.tensors[v] || s.static[i] != nil && !s.static[i].Equal(s.call.In[i])) {
			return true
		}
	}
	return false
}

// rebind infers a late step's shapes from the tensors of the run in progress, and binds it, unless nothing changed.
func (s *step) rebind() error {
	if !s.stale() {
		return nil
	}
	all := s.plan.tensors
	s.call, s.static = nil, make([]*tensor.Tensor, len(s.in))
	in := make([]graph.Operand, len(s.in))
	for i, v := range s.in {
		if v < 0 {
			continue
		}
		in[i] = graph.Operand{Type: graph.TypeOf(all[v]), Data: s.node.Input(i).Const()}
		if in[i].Data == nil && slices.Contains(s.node.Op().Static, i) {
			in[i].Data, s.static[i] = all[v], all[v].Clone()
		}
	}
	out, err := s.node.Infer(in)
	if err != nil {
		return shapeError{err}
	}
	for i, v := range s.out {
		shape, fixed := out[i].Shape()
		_, buffered := s.plan.buffer[v]
		switch {
		case s.node.Op().View:
			all[v] = all[s.in[0]].Reshape(shape...)
		case fixed:
			err = s.plan.shape(v, out[i].DType, shape)
		case buffered:
			all[v] = nil
		}
		if err != nil {
			return err
		}
	}
	return s.bind()
}

// shape makes the tensor of value v have the given type and shape.
func (p *plan) shape(v int, d tensor.DType, shape tensor.Shape) error {
	f, old := p.frame, p.tensors[v]
	if old != nil && old.DType() == d && slices.Equal(old.Shape(), shape) {
		return nil
	}
	i, buffered := p.buffer[v]
	if !buffered {
		return fmt.Errorf("an output is %v%v, where %v was inferred", d, shape, old)
	}
	size, err := f.size(d, shape)
	if err != nil {
		return err
	}
	if have := len(f.buffers[i]); size > have {
		// Tensors keep outgrown buffers alive. The headroom bounds their sum.
		if err := f.grow(&f.buffers[i], size, have*3/2); err != nil {
			return err
		}
	}
	p.tensors[v] = over(f.buffers[i], d, shape)
	return nil
}

func (s *step) Workers() int             { return s.plan.frame.session.pool.Workers() }
func (s *step) Context() context.Context { return s.plan.frame.ctx }
func (s *step) Limits() graph.Limits     { return s.plan.frame.session.options.Limits }

func (s *step) Parallel(tasks int, f func(task, worker int)) {
	s.plan.frame.session.pool.For(s.Context(), tasks, f)
}

func (s *step) Scratch(bytes int) []byte {
	f, start := s.plan.frame, s.scratch
	s.scratch += roundUp(bytes)
	if s.scratch > len(f.scratch) {
		if err := f.grow(&f.scratch, s.scratch, 2*len(f.scratch)); err != nil {
			panic(err) // the frame turns it into the node's error
		}
	}
	return f.scratch[start : start+bytes : start+bytes]
}

func (s *step) Grow(slot, bytes int) ([]byte, error) {
	f := s.plan.frame
	for len(f.slots) <= slot {
		f.slots = append(f.slots, nil)
	}
	if old := f.slots[slot]; bytes > len(old) {
		if err := f.grow(&f.slots[slot], bytes, 2*len(old)); err != nil {
			return nil, err
		}
		copy(f.slots[slot], old)
	}
	return f.slots[slot], nil
}

func (s *step) Output(i int, d tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	if err := s.plan.shape(s.out[i], d, shape); err != nil {
		return nil, err
	}
	s.call.Out[i] = s.plan.tensors[s.out[i]]
	return s.call.Out[i], nil
}

func (s *step) Run(g *graph.Graph, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	f := s.plan.frame
	b := s.bodies[slices.IndexFunc(s.bodies, func(b body) bool { return b.graph == g })]
	inner := f.nested[b.program]
	if inner == nil {
		inner = newFrame(f.session, b.program)
		inner.shared, f.nested[b.program] = f.shared, inner
	}
	copy(inner.arguments, inputs)
	for i, v := range b.captures {
		inner.arguments[b.program.inputs+i] = s.plan.tensors[v]
	}
	return inner.run(f.ctx)
}
