package control

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A stack gathers one result of a body over the iterations of a loop.
type stack struct {
	item     graph.Type
	slot     int // of the host's memory
	axis     int // of the iterations in the output, counted from its end if negative
	reversed bool

	shape tensor.Shape // of each item
	data  []byte
	count int
	whole tensor.Shape
}

// stacked returns the type of count items.
func stacked(item graph.Type, axis int, count graph.Dim) (graph.Type, error) {
	if item.Unranked {
		return item, nil
	}
	axis, err := graph.Axis(axis, item.Rank()+1)
	if err != nil {
		return item, err
	}
	return graph.Type{DType: item.DType, Dims: slices.Insert(slices.Clone(item.Dims), axis, count)}, nil
}

func (s *stack) reset() { s.data, s.count = s.data[:0], 0 }

func (s *stack) push(host graph.Host, t *tensor.Tensor) error {
	if s.count == 0 {
		s.shape = t.Shape()
	}
	if !slices.Equal(s.shape, t.Shape()) {
		return fmt.Errorf("a scan output changed from %v to %v in iteration %d", s.shape, t.Shape(), s.count)
	}
	size := len(s.data) + len(t.Bytes())
	if most := host.Limits().TensorBytes; int64(size) > most {
		return fmt.Errorf("a scan output is %w of %d bytes", graph.ErrLimit, most)
	}
	memory, err := host.Grow(s.slot, size)
	if err != nil {
		return err
	}
	copy(memory[len(s.data):], t.Bytes())
	s.data, s.count = memory[:size], s.count+1
	return nil
}

// emit makes the items output i, if the node has that.
func (s *stack) emit(c *graph.Call, i int) error {
	if i >= len(c.Out) {
		return nil
	}
	if s.count == 0 { // no iteration showed the shape; a size that isn't fixed is 0
		s.shape = make(tensor.Shape, len(s.item.Dims))
		for i, d := range s.item.Dims {
			s.shape[i], _ = d.Size()
		}
	}
	axis, err := graph.Axis(s.axis, len(s.shape)+1)
	if err != nil {
		return err
	}
	s.whole = slices.Insert(append(s.whole[:0], s.shape...), axis, s.count)
	out, err := c.Output(i, s.item.DType, s.whole)
	if err != nil {
		return err
	}
	for item := range s.count {
		size := len(s.data) / s.count
		from := s.data[item*size:]
		for run := range slice(out, axis, item, s.reversed) {
			from = from[copy(run, from):]
		}
	}
	return nil
}

// slice yields the runs of bytes that make up one index along an axis of t, counted from its end if reversed.
func slice(t *tensor.Tensor, axis, index int, reversed bool) func(yield func([]byte) bool) {
	return func(yield func([]byte) bool) {
		count, size := t.Shape()[axis], t.Shape()[axis+1:].Len()*t.DType().Size()
		at := index * size
		if reversed {
			at = (count - 1 - index) * size
		}
		for data := t.Bytes(); at < len(data) && yield(data[at:at+size]); {
			at += count * size
		}
	}
}

// A carry is the inputs of a body, which must not share storage with its results.
type carry []*tensor.Tensor

func (c carry) set(values []*tensor.Tensor) {
	for i, t := range values {
		if c[i] != nil && slices.Equal(c[i].Shape(), t.Shape()) {
			copy(c[i].Bytes(), t.Bytes())
		} else {
			c[i] = t.Clone()
		}
	}
}

// admit checks that the values are what the body was compiled for.
func (c carry) admit(inputs []*graph.Value) error {
	for i, t := range c {
		if want := inputs[i].Type(); !want.Admits(t) {
			return fmt.Errorf("the body's input %q is %v, want %v", inputs[i].Name(), t, want)
		}
	}
	return nil
}
