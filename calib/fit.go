package calib

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Fit adapts samples to a model's inputs, as [Open] does for files:
//
//   - Tensors that no input is named for are dropped. One for a [graph.Graph.FixedInputs] is an error.
//   - Elements are cast to the input's type. Floats may be rounded; any other change of value is an error.
//   - A missing batch axis is added.
//   - An extra leading axis, or more rows than a fixed batch, makes many samples, which share the other tensors.
func Fit(samples Samples, inputs []*graph.Value, o Options) Samples {
	f := newFitter(inputs, o)
	return func(yield func(Sample, error) bool) {
		index := 0
		for s, err := range samples {
			more := true
			if err == nil {
				name := cmp.Or(s.Name, fmt.Sprint("sample ", index))
				all := func(int) bool { return true }
				more, err = f.stream(name, inMemory(s.Inputs), all, func(part Sample, err error) bool {
					part.Start, s.Start = part.Start || s.Start, false
					part.Preprocessing = s.Preprocessing
					return yield(part, err)
				})
			}
			if err != nil {
				yield(Sample{}, err)
			}
			index++
			if err != nil || !more {
				return
			}
		}
	}
}

// An array is a tensor whose elements may still be in a file.
type array struct {
	dtype    tensor.DType
	shape    tensor.Shape
	elements func(start, n int) (*tensor.Tensor, error) // never called for an earlier part
	held     bool                                       // reading any of it takes memory for all of it
}

// A bundle is a set of named arrays, such as a .npz file.
type bundle struct {
	keys []string
	open func(key string) (array, error)
}

// unnamed is the key that NumPy gives to an array that was saved without one.
const unnamed = "arr_0"

func inMemory(tensors map[string]*tensor.Tensor) bundle {
	return bundle{slices.Sorted(maps.Keys(tensors)), func(key string) (array, error) {
		t := tensors[key]
		if t == nil {
			return array{}, errors.New("the tensor is nil")
		}
		return array{dtype: t.DType(), shape: t.Shape(), elements: func(start, n int) (*tensor.Tensor, error) {
			return t.Reshape(t.Len()).Rows(start, start+n), nil
		}}, nil
	}}
}

type input struct {
	name     string
	typ      graph.Type
	optional bool
}

// A fitter turns bundles into samples for one model.
type fitter struct {
	Options
	inputs   []input
	required []input
	fixed    []string
}

func newFitter(inputs []*graph.Value, o Options) *fitter {
	f := &fitter{Options: o}
	for _, v := range inputs {
		if g := v.Graph(); g != nil {
			f.fixed = g.FixedInputs()
		}
		in := input{v.Name(), v.Type(), slices.Contains(o.Optional, v.Name())}
		f.inputs = append(f.inputs, in)
		if !in.optional {
			f.required = append(f.required, in)
		}
	}
	return f
}

// A feed is an array, the input that it is for, and how it divides into samples.
type feed struct {
	input
	array
	division
	shared *tensor.Tensor // once read, if the array is one sample
}

// plan matches b's arrays to the inputs and counts the samples in it, without reading any elements.
func (f *fitter) plan(b bundle) (feeds []*feed, count int, err error) {
	for _, name := range f.fixed {
		if slices.Contains(b.keys, name) {
			return nil, 0, fmt.Errorf("input %q has a default in the model, which is compiled in as a constant: "+
				"leave it out of the samples, or remove its initializer from the model", name)
		}
	}
	var stacked *feed
	for _, in := range f.inputs {
		key := in.name
		if !slices.Contains(b.keys, key) {
			if in.optional {
				continue
			}
			if key = unnamed; len(f.required) > 1 || !slices.Contains(b.keys, key) {
				return nil, 0, f.missing(in, b.keys)
			}
		}
		fd := &feed{input: in}
		if fd.array, err = b.open(key); err == nil {
			fd.division, err = divide(fd.dtype, fd.shape, in.typ, f.BatchSize)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("input %q: %w", in.name, err)
		}
		feeds = append(feeds, fd)
		if fd.count == 1 {
			continue
		}
		if stacked != nil && stacked.count != fd.count {
			return nil, 0, fmt.Errorf("input %q has %d samples in shape %v, but input %q has %d in shape %v",
				stacked.name, stacked.count, stacked.shape, in.name, fd.count, fd.shape)
		}
		stacked = fd
	}
	if stacked == nil {
		return feeds, 1, nil
	}
	return feeds, stacked.count, nil
}

func (f *fitter) missing(in input, keys []string) error {
	if slices.Contains(keys, unnamed) {
		return fmt.Errorf("the arrays have no names, but the model has %d inputs: save a .npz with an array named "+
			"for each, such as %q (%v)", len(f.required), in.name, in.typ)
	}
	const shown = 12
	return fmt.Errorf("input %q (%v) is missing: found %.80q, of %d in all",
		in.name, in.typ, keys[:min(len(keys), shown)], len(keys))
}

// stream yields those of b's samples that keep selects, and reports whether yield wants more.
func (f *fitter) stream(name string, b bundle, keep func(int) bool, yield func(Sample, error) bool) (bool, error) {
	feeds, count, err := f.plan(b)
	if err != nil {
		return false, fmt.Errorf("%s: %w", name, err)
	}
	for i := range count {
		if !keep(i) {
			continue
		}
		s := Sample{Name: name, Inputs: make(map[string]*tensor.Tensor, len(feeds)), Start: i == 0 && count > 1}
		if count > 1 {
			s.Name = fmt.Sprintf("%s[%d]", name, i)
		}
		for _, fd := range feeds {
			if s.Inputs[fd.name], err = fd.read(i); err != nil {
				return false, fmt.Errorf("%s: input %q: %w", s.Name, fd.name, err)
			}
		}
		if !yield(s, nil) {
			return false, nil
		}
	}
	return true, nil
}

// read returns the feed's part of sample i.
func (fd *feed) read(i int) (*tensor.Tensor, error) {
	if fd.shared != nil {
		return fd.shared, nil
	}
	shape, start := slices.Clone(fd.part), 0
	if fd.count > 1 {
		start = i * shape.Len()
		if rest := fd.shape.Len() - start; rest < shape.Len() {
			shape[0] = rest / shape[1:].Len()
		}
	}
	t, err := fd.elements(start, shape.Len())
	if err != nil {
		return nil, err
	}
	t, err = castExactly(t.Reshape(shape...), fd.typ.DType)
	if fd.count == 1 {
		fd.shared = t
	}
	return t, err
}
