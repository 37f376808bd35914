package stateful

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/passes/internal/lengths"
	"github.com/qcompile/qcompile/tensor"
)

// dropPorts removes the inputs whose shapes grow with the sequence: the caches and the masks.
//
// The sizes and positions that came from them are computed from the lengths instead. One that turns out not to
// depend on the past is then known when a run is planned, and so costs a token nothing.
func dropPorts(g *graph.Graph, known *lengths.Analysis, ports *decoding.Ports) error {
	masks := []*graph.Value{decoding.Input(g, decoding.Mask), decoding.Input(g, decoding.EncoderMask)}
	masks = slices.DeleteFunc(masks, func(v *graph.Value) bool { return v == nil })
	dropped := slices.Clone(masks)
	for _, c := range ports.Caches {
		dropped = append(dropped, decoding.Input(g, c.Past))
	}
	nodes, derived := slices.Collect(g.Nodes()), derivedFrom(g, dropped)

	s := speller{Builder: graph.After(dropped[0]), past: decoding.Input(g, decoding.PastLength)}
	s.tokens = s.length(decoding.Input(g, decoding.IDs))
	if states := decoding.Input(g, decoding.NewStates); states != nil {
		s.held, s.added = decoding.Input(g, decoding.CrossLength), s.length(states)
	}
	for _, n := range nodes {
		for _, v := range n.Outputs() {
			if derived[v] {
				s.respell(known, v)
			}
		}
	}
	for _, mask := range masks {
		one := tensor.Of([]int64{1}).Cast(mask.Type().DType)
		shape, _ := known.Shape(mask)
		mask.ReplaceWith(s.With(graph.Attrs{"value": one}).Op("ConstantOfShape", s.vector(shape...)))
	}
	if s.Err() != nil {
		return s.Err()
	}
	g.Prune()
	for _, v := range dropped {
		if len(v.Uses()) > 0 {
			return fmt.Errorf("input %q is still read", v.Name())
		}
		g.RemoveInput(v)
	}
	return nil
}

// derivedFrom returns the values that depend on any of the sources.
func derivedFrom(g *graph.Graph, sources []*graph.Value) map[*graph.Value]bool {
	derived := map[*graph.Value]bool{}
	for _, v := range sources {
		derived[v] = true
	}
	for n := range g.Nodes() {
		depends := slices.ContainsFunc(n.Inputs(), func(v *graph.Value) bool { return derived[v] })
		for _, v := range n.Outputs() {
			derived[v] = depends
		}
	}
	return derived
}

// A speller builds affine forms from the lengths, each of which is a vector of one element.
type speller struct {
	graph.Builder
	past, tokens *graph.Value
	held, added  *graph.Value // nil without an encoder
}

func (s speller) length(v *graph.Value) *graph.Value {
	return s.Op("Gather", s.Op("Shape", v), s.Ints(1))
}

// respell replaces v, if it is a short list of sizes, or has an affine form and at most one axis of tokens.
func (s speller) respell(known *lengths.Analysis, v *graph.Value) {
	shape, shapeKnown := known.Shape(v)
	if !shapeKnown {
		return
	}
	var flat *graph.Value
	form, isAffine := known.Integers(v)
	long := slices.DeleteFunc(slices.Clone(shape), func(size lengths.Affine) bool { return size == lengths.Number(1) })
	if elems, ok := known.Elems(v); ok && len(elems) > 0 {
		flat = s.vector(elems...)
	} else if isAffine && len(long) == 0 {
		flat = s.number(form)
	} else if isAffine && slices.Equal(long, []lengths.Affine{known.Tokens}) {
		scalar := func(v int64) *graph.Value { return s.Const(tensor.Scalar(v)) }
		indices := s.Op("Range", scalar(0), s.Op("Squeeze", s.tokens), scalar(1))
		step := form.Index[len(shape)-1-slices.Index(shape, known.Tokens)]
		flat = s.addTimes(s.number(form), indices, step)
		flat = s.Op("Expand", flat, s.tokens)
	} else {
		return
	}
	shaped := s.Op("Reshape", flat, s.vector(shape...))
	if d := v.Type().DType; d != tensor.Int64 {
		shaped = s.With(graph.Attrs{"to": int(d)}).Op("Cast", shaped)
	}
	if s.Err() == nil {
		v.ReplaceWith(shaped)
	}
}

// number builds the part of a form that is the same for all elements.
func (s speller) number(form lengths.Affine) *graph.Value {
	sum := s.addTimes(s.Ints(form.Constant), s.tokens, form.Tokens)
	sum = s.addTimes(sum, s.added, form.Added)
	sum = s.addTimes(sum, s.past, form.Past)
	return s.addTimes(sum, s.held, form.Held)
}

// addTimes builds sum + v*factor.
func (s speller) addTimes(sum, v *graph.Value, factor int) *graph.Value {
	if factor == 0 {
		return sum
	}
	if factor != 1 {
		v = s.Op("Mul", v, s.Ints(factor))
	}
	if c := sum.Const(); c != nil && c.Ints()[0] == 0 {
		return v
	}
	return s.Op("Add", sum, v)
}

func (s speller) vector(forms ...lengths.Affine) *graph.Value {
	var parts []*graph.Value
	for _, form := range forms {
		parts = append(parts, s.number(form))
	}
	switch len(parts) {
	case 0:
		return s.Const(tensor.New(tensor.Int64, 0))
	case 1:
		return parts[0]
	}
	return s.With(graph.Attrs{"axis": 0}).Op("Concat", parts...)
}
