package runtime

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// maxResolved is the largest tensor, in bytes, that is computed with a plan and kept in it.
const maxResolved = 16 << 10

// A plan is a program made ready for one set of input shapes.
type plan struct {
	frame   *frame
	tensors []*tensor.Tensor // by value
	buffer  map[int]int      // which of the frame's buffers each value outside the arena uses
	steps   []*step
	results []*tensor.Tensor
}

func newPlan(f *frame) (*plan, error) {
	p := &plan{
		frame:   f,
		tensors: make([]*tensor.Tensor, len(f.program.values)),
		results: make([]*tensor.Tensor, len(f.program.outputs)),
	}
	known := make([]graph.Operand, len(p.tensors))
	for i, v := range f.program.values {
		known[i], p.tensors[i] = v.Operand(), v.Const()
	}
	for i, t := range f.arguments {
		known[i] = graph.Operand{Type: graph.TypeOf(t)}
	}
	copy(p.tensors[f.program.inputs:], f.arguments[f.program.inputs:])

	late := make([]bool, len(known))
	for _, ins := range f.program.code {
		f.current = ins.node
		if err := p.schedule(ins, known, late); err != nil {
			return nil, err
		}
	}
	f.current = nil
	if err := p.layOut(known, late); err != nil {
		return nil, err
	}
	for _, s := range p.steps {
		f.current = s.node
		if !s.late {
			if err := s.bind(); err != nil {
				return nil, err
			}
		}
	}
	if f.session.options.Trace == nil {
		p.steps = slices.DeleteFunc(p.steps, func(s *step) bool { return !s.late && s.run == nil })
	}
	return p, nil
}

// schedule infers the outputs of ins, and either computes them now or adds a step. A value is late if its tensor can
// only be made, or can change, during a run.
func (p *plan) schedule(ins *instruction, known []graph.Operand, late []bool) error {
	in := make([]graph.Operand, len(ins.in))
	for i, v := range ins.in {
		if v >= 0 {
			in[i] = known[v]
		}
	}
	out, err := ins.node.Infer(in)
	if err != nil {
		return shapeError{err}
	}
	s := &step{instruction: ins, plan: p}
	resolvable, resolved := len(ins.bodies) == 0 && !ins.node.Op().Random, true
	for v := range ins.reads {
		s.late = s.late || late[v]
		resolvable = resolvable && known[v].Data != nil
	}
	for _, i := range ins.node.Op().Static {
		s.late = s.late || i < len(in) && in[i].Present() && in[i].Data == nil
	}
	for i, v := range ins.out {
		shape, fixed := out[i].Shape()
		size, err := p.frame.size(out[i].DType, shape)
		if err != nil {
			return err
		}
		out[i].Data = out[i].Known()
		known[v], p.tensors[v] = out[i], out[i].Data
		late[v] = out[i].Data == nil && (!fixed || s.late && s.node.Op().View)
		resolvable = resolvable && fixed && (size <= maxResolved || s.node.Op().View)
		resolved = resolved && out[i].Data != nil
	}
	switch {
	case resolved:
		return nil
	case resolvable:
		return s.resolve(known)
	}
	p.steps = append(p.steps, s)
	return nil
}

// resolve runs s, whose inputs are all known, once and for all.
func (s *step) resolve(known []graph.Operand) error {
	all := s.plan.tensors
	for _, v := range s.out {
		if shape, _ := known[v].Shape(); s.node.Op().View {
			all[v] = all[s.in[0]].Reshape(shape...)
		} else {
			all[v] = tensor.New(known[v].DType, shape...)
		}
		known[v].Data = all[v]
	}
	if err := s.bind(); err != nil {
		return err
	}
	if s.run != nil {
		if err := s.run(); err != nil {
			return err
		}
	}
	return s.Context().Err() // a cancelled step leaves garbage, which must not stay in a plan
}
