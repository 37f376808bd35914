package opset

import (
	"errors"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// rewrites lists the features that older opsets can do without. Each row rebuilds a node that uses its feature from
// nodes that don't.
var rewrites = []struct {
	change
	uses  func(*graph.Node) bool
	apply func(*edit)
}{
	{at(14, "Reshape"), nonzero("allowzero"), reshapeWithoutZeros},
	{at(15, "Shape"), func(n *graph.Node) bool { return n.Has("start") || n.Has("end") }, sliceShape},
	{at(18, "Pad"), func(n *graph.Node) bool { return n.Input(3) != nil }, padEveryAxis},
	{at(18, "Resize"), func(n *graph.Node) bool { return n.Has("axes") }, resizeEveryAxis},
	{at(18, "Split"), splitsUnevenly, listSplits},
	{at(18, reductions...), lacksPlainAxes, fixAxes},
	{at(21, "QuantizeLinear"), nonzero("output_dtype"), typeByZeroPoint},
	{at(22, "MaxPool", "AveragePool"), ceilsIntoPadding, func(e *edit) { delete(e.Attrs, "ceil_mode") }},
	{at(23, "DequantizeLinear"), nonzero("output_dtype"), typeByScale},
	{at(29, "GatherND", "ScatterND"), hasNarrowIndices, widenIndices},
	// Opset 14 has this layout, but ONNX Runtime refuses it.
	{at(always, "RNN", "GRU", "LSTM"), nonzero("layout"), timeFirst},
}

func nonzero(attr string) func(*graph.Node) bool {
	return func(n *graph.Node) bool { return n.Int(attr) != 0 }
}

// Lacks reports whether the given opset has no standard operator that can do n's job in other runtimes.
func Lacks(n *graph.Node, version int) bool {
	return n.Op().Since > version ||
		n.Is("Swish") || // ONNX Runtime runs it at opset 24 alone, and fuses its long form at all
		n.Is("MeanVarianceNormalization") && !n.Has("axes") || // ONNX's checker fails on the default
		n.Is("HammingWindow") && version < 29 || // its coefficients were fixed
		n.Is("GroupNormalization") && version < 21 || // the earlier operator of that name was withdrawn
		n.Is("Attention") && version < 24 && n.Input(6) != nil
}

// Rewrite builds n's outputs without one feature that the given opset lacks. It returns nil if n uses none that
// can be avoided.
func Rewrite(n *graph.Node, version int) ([]*graph.Value, error) {
	for _, r := range rewrites {
		if r.postdates(n.Op().Name, version) && r.uses(n) {
			b := graph.Before(n)
			e := edit{Form: formOf(n), b: b.Named("")}
			r.apply(&e)
			return e.build(b)
		}
	}
	return nil, nil
}

// reshapeWithoutZeros drops allowzero, which matters only if the new shape holds a zero.
func reshapeWithoutZeros(e *edit) {
	delete(e.Attrs, "allowzero")
	sizes, _ := e.Inputs[1].Operand().Elems()
	if x := e.Inputs[0].Type(); len(sizes) > 0 && slices.Contains(slices.Concat(sizes, x.Dims), graph.Fixed(0)) {
		// Where the data has a zero on every axis, copying a size gives zero too.
		e.Inputs[0] = e.b.Const(tensor.New(x.DType, make([]int, len(sizes))...))
	}
}

func sliceShape(e *edit) {
	start, end := take(e, "start", 0), take(e, "end", math.MaxInt)
	e.after = func(out []*graph.Value) { out[0] = e.b.Op("Slice", out[0], e.b.Ints(start), e.b.Ints(end)) }
}

// knownAxes returns the elements of an input that lists axes.
func (e *edit) knownAxes(input int) []int {
	axes, ok := e.input(input).Operand().Ints()
	if !ok && e.input(input) != nil && !empty(e.input(input)) {
		e.fail(errors.New("its axes are not constant"))
	}
	return axes
}

// absolute counts axes of the first input from the start, and returns that input's rank too.
func (e *edit) absolute(axes []int) ([]int, int) {
	rank := e.Inputs[0].Type().Rank()
	if rank < 0 {
		e.fail(errors.New("the rank of its input is not known"))
	}
	axes, err := graph.Axes(axes, rank)
	e.fail(err)
	return axes, rank
}

// bothEnds returns where axes stand in a list of every axis's start followed by every axis's end.
func bothEnds(axes []int, rank int) []int {
	places := slices.Clone(axes)
	for _, axis := range axes {
		places = append(places, rank+axis)
	}
	return places
}

// spread returns the vector base with the elements of v at the given places.
func spread(b graph.Builder, base *graph.Value, places []int, v *graph.Value) *graph.Value {
	if base.Const() == nil || v.Const() == nil || !slices.Equal(v.Const().Shape(), tensor.Shape{len(places)}) {
		return b.Op("ScatterElements", base, b.Ints(places...), v)
	}
	t := base.Const().Clone()
	for i, place := range places {
		tensor.Convert(t.Rows(place, place+1), v.Const().Rows(i, i+1))
	}
	return b.Const(t)
}

func padEveryAxis(e *edit) {
	if axes, rank := e.absolute(e.knownAxes(3)); e.err == nil {
		e.Inputs[1] = spread(e.b, e.b.Ints(make([]int, 2*rank)...), bothEnds(axes, rank), e.Inputs[1])
		e.Inputs[3] = nil
	}
}

func splitsUnevenly(n *graph.Node) bool {
	size, _ := n.Input(0).Type().Dim(n.Int("axis")).Size()
	return n.Input(1) == nil && size%len(n.Outputs()) != 0
}

// listSplits spells out parts that are equal but for a shorter last one.
func listSplits(e *edit) {
	axis, _ := e.Attrs["axis"].(int)
	size, _ := e.Inputs[0].Type().Dim(axis).Size()
	part := (size + e.Outputs - 1) / e.Outputs
	sizes := make([]int, e.Outputs)
	for i := range sizes {
		sizes[i] = min(part, max(0, size-i*part))
	}
	delete(e.Attrs, "num_outputs")
	e.setInput(1, e.b.Ints(sizes...))
}

func lacksPlainAxes(n *graph.Node) bool {
	axes := n.Input(1)
	return n.Has("noop_with_empty_axes") || axes != nil && (axes.Const() == nil || empty(axes))
}

// fixAxes leaves a reduction with constant axes, or with none if it reduces them all.
func fixAxes(e *edit) {
	axes, noop := e.knownAxes(1), take(e, "noop_with_empty_axes", 0) != 0
	switch {
	case len(axes) > 0:
		e.setInput(1, e.b.Ints(axes...))
	case noop: // each element is still reduced by itself: ReduceL1 takes its magnitude
		e.Inputs = []*graph.Value{e.b.Op("Unsqueeze", e.Inputs[0], e.b.Ints(0)), e.b.Ints(0)}
		e.Attrs["keepdims"] = 0
	default:
		e.setInput(1, nil)
	}
}

// ceilsIntoPadding reports whether all that a pool's ceil_mode would add is windows that start in the padding. They
// are dropped, but older opsets' shape rules count them.
func ceilsIntoPadding(n *graph.Node) bool {
	if n.Int("ceil_mode") == 0 {
		return false
	}
	nth := func(attr string, i, fallback int) int {
		if list := n.Ints(attr); i < len(list) {
			return list[i]
		}
		return fallback
	}
	kernel, rounds := n.Ints("kernel_shape"), false
	for i, k := range kernel {
		in, known := n.Input(0).Type().Dim(2 + i).Size()
		out, _ := n.Output(0).Type().Dim(2 + i).Size()
		travel := in + nth("pads", i, 0) + nth("pads", len(kernel)+i, 0) - (k-1)*nth("dilations", i, 1) - 1
		stride := nth("strides", i, 1)
		if !known || travel < 0 || out != travel/stride+1 {
			return false
		}
		rounds = rounds || travel%stride != 0
	}
	return rounds
}

// typeByZeroPoint lets a zero point give QuantizeLinear's output its type.
func typeByZeroPoint(e *edit) {
	to := tensor.DType(take(e, "output_dtype", 0))
	if e.input(2) != nil {
		return
	}
	if shape, ok := e.Inputs[1].Type().Shape(); ok {
		e.setInput(2, e.b.Const(tensor.New(to, shape...)))
	} else {
		e.setInput(2, e.b.Op("Expand", e.b.Const(tensor.New(to)), e.b.Op("Shape", e.Inputs[1])))
	}
}

// typeByScale lets DequantizeLinear's output have its scale's type, and converts that.
func typeByScale(e *edit) {
	if to := tensor.DType(take(e, "output_dtype", 0)); to != e.Inputs[1].Type().DType {
		e.Inputs[1] = cast(e.b, e.Inputs[1], tensor.Float32)
		e.after = func(out []*graph.Value) { out[0] = cast(e.b, out[0], to) }
	}
}

func hasNarrowIndices(n *graph.Node) bool { return n.Input(1).Type().DType == tensor.Int32 }

func widenIndices(e *edit) { e.Inputs[1] = cast(e.b, e.Inputs[1], tensor.Int64) }

// timeFirst moves the batch axis of a recurrent layer's sequences and states from first to second.
func timeFirst(e *edit) {
	delete(e.Attrs, "layout")
	swap := e.b.With(graph.Attrs{"perm": []int{1, 0, 2}})
	for _, i := range []int{0, 5, 6} { // X, initial_h, initial_c
		if v := e.input(i); v != nil {
			e.Inputs[i] = swap.Op("Transpose", v)
		}
	}
	e.after = func(out []*graph.Value) {
		out[0] = e.b.With(graph.Attrs{"perm": []int{2, 0, 1, 3}}).Op("Transpose", out[0])
		for i, state := range out[1:] {
			out[1+i] = swap.Op("Transpose", state)
		}
	}
}
