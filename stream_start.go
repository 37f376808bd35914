package qcompile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// An openAxis is an axis of state whose size neither the model nor the first frame fixes. The same axis of all state of
// one rank counts as one, since the keys and values of a cache must have one length whatever their symbols are.
type openAxis struct{ rank, axis int }

// A start is the initial state that one frame lacks.
type start struct {
	*Stream
	shapes map[string]tensor.Shape // by input, with -1 for an open axis
	sizes  map[openAxis]int
}

// addInitialState completes the inputs of a first frame with zeros.
func (s *Stream) addInitialState(ctx context.Context, frame map[string]*tensor.Tensor) error {
	t, symbols := start{s, map[string]tensor.Shape{}, map[openAxis]int{}}, s.symbolsIn(frame)
	var open []openAxis
	for _, name := range slices.Sorted(maps.Keys(s.carried)) {
		if frame[name] != nil {
			continue
		}
		dims := s.carried[name].Type().Dims
		shape := make(tensor.Shape, len(dims))
		for axis, d := range dims {
			size, known := d.Size()
			if !known {
				size, known = symbols[d.Symbol()]
			}
			if a := (openAxis{len(dims), axis}); !known {
				size = -1
				if t.sizes[a] == 0 {
					t.sizes[a], open = 1, append(open, a)
				}
			}
			shape[axis] = size
		}
		t.shapes[name] = shape
	}
	for _, a := range open {
		t.tryEmpty(ctx, a)
	}
	err := t.settle(ctx, slices.DeleteFunc(open, func(a openAxis) bool { return t.sizes[a] == 0 }))
	t.fill()
	return err
}

// symbolsIn returns the sizes that a frame gives to symbols.
func (s *Stream) symbolsIn(frame map[string]*tensor.Tensor) map[string]int {
	sizes := map[string]int{}
	for _, v := range s.session.Inputs() {
		if x := frame[v.Name()]; x != nil && v.Type().Admits(x) {
			for axis, d := range v.Type().Dims {
				sizes[d.Symbol()] = x.Shape()[axis]
			}
		}
	}
	delete(sizes, "")
	return sizes
}

// fill makes zeros of the present sizes the stream's inputs.
func (t start) fill() {
	for name, declared := range t.shapes {
		shape := slices.Clone(declared)
		for axis, size := range shape {
			if size < 0 {
				shape[axis] = t.sizes[openAxis{len(shape), axis}]
			}
		}
		t.inputs[name] = tensor.New(t.carried[name].Type().DType, shape...)
	}
}

// next runs the frame from the present sizes, and returns the least that each open axis has in the state that follows.
func (t start) next(ctx context.Context) (map[openAxis]int, error) {
	t.fill()
	outputs, err := t.session.Run(ctx, t.inputs)
	if err != nil {
		return nil, err
	}
	sizes := map[openAxis]int{}
	for output, input := range t.state {
		declared, shape := t.shapes[input], outputs[output].Shape()
		for axis := range min(len(declared), len(shape)) {
			a := openAxis{len(declared), axis}
			if least, seen := sizes[a]; declared[axis] < 0 && (!seen || shape[axis] < least) {
				sizes[a] = shape[axis]
			}
		}
	}
	return sizes, nil
}

// tryEmpty makes an axis empty if the model then appends to it.
func (t start) tryEmpty(ctx context.Context, a openAxis) {
	t.sizes[a] = 0
	if next, err := t.next(ctx); err != nil || next[a] == 0 {
		t.sizes[a] = 1
	}
}

// settle gives axes the sizes that the model keeps them at, such as a batch's. It refuses to guess any other.
func (t start) settle(ctx context.Context, axes []openAxis) error {
	for round := 0; len(axes) > 0; round++ {
		next, err := t.next(ctx)
		if err != nil {
			return fmt.Errorf("with zeros for the initial state, which the first frame may give instead: %w", err)
		}
		axes = slices.DeleteFunc(axes, func(a openAxis) bool { return next[a] == t.sizes[a] })
		if len(axes) > 0 && round > 0 {
			return fmt.Errorf("axis %d of the state grows, but can't start empty: give the state in the first frame",
				axes[0].axis)
		}
		for _, a := range axes {
			t.sizes[a] = next[a]
		}
	}
	return nil
}
