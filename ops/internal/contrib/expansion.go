package contrib

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/tensor"
)

// An expansion builds the standard form of one node. Like its builder, it keeps its first failure.
type expansion struct {
	graph.Builder
	n   *graph.Node    // for its attributes and its number of outputs
	in  []*graph.Value // with nil for each that is omitted
	err error
}

// A recipe returns the values of at least as many outputs as the node has.
type recipe func(e *expansion) []*graph.Value

// define completes op with a recipe. Unless op has a shape rule, it gets that of the nodes that it expands to.
func define(op graph.Op, r recipe) *graph.Op {
	build := func(b graph.Builder, n *graph.Node, in []*graph.Value) ([]*graph.Value, error) {
		e := &expansion{Builder: b, n: n, in: make([]*graph.Value, op.Inputs.Slots(len(in)))}
		copy(e.in, in)
		outputs := r(e)
		if inner, ok := errors.AsType[*graph.NodeError](b.Err()); ok {
			return nil, cmp.Or(e.err, inner.Err) // the model's author knows nothing of the inner node
		}
		return outputs, e.err
	}
	op.Outputs = cmp.Or(op.Outputs, graph.Arity{Min: 1, Max: 1})
	op.Expand = func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) { return build(b, n, n.Inputs()) }
	if op.Infer != nil {
		return &op
	}
	op.Infer = func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		g, values := graph.New(n.Graph().Ops()), make([]*graph.Value, len(in))
		for i, o := range in {
			if o.Present() {
				values[i] = g.AddInput("", o.Type)
			}
		}
		outputs, err := build(g.Append(), n, values)
		types := make([]graph.Type, len(outputs))
		for i, v := range outputs {
			types[i] = v.Operand().Type
		}
		return types, err
	}
	return &op
}

func one(v *graph.Value) []*graph.Value { return []*graph.Value{v} }

// refuse records a failure, and returns no outputs.
func (e *expansion) refuse(format string, args ...any) []*graph.Value {
	e.err = cmp.Or(e.err, fmt.Errorf(format, args...))
	return nil
}

// failed reports whether the values that were built may be placeholders.
func (e *expansion) failed() bool { return e.err != nil || e.Err() != nil }

// require refuses a node that omits any of the given inputs.
func (e *expansion) require(inputs ...int) {
	for _, i := range inputs {
		if e.in[i] == nil {
			e.refuse("input %d is required", i)
		}
	}
}

// forbid refuses a node that has any of the given inputs.
func (e *expansion) forbid(inputs ...int) {
	for _, i := range inputs {
		if e.in[i] != nil {
			e.refuse("input %d: %w", i, errors.ErrUnsupported)
		}
	}
}

// requireDefaults refuses a node that sets any of the given attributes to another number or text than its default.
func (e *expansion) requireDefaults(names ...string) {
	given := e.n.Attrs()
	for _, name := range names {
		if v, ok := given[name]; ok && v != e.n.Op().Attrs[name] {
			e.refuse("%s=%v: %w", name, v, errors.ErrUnsupported)
		}
	}
}

// attrs returns those of the named attributes that the node was given.
func (e *expansion) attrs(names ...string) graph.Attrs {
	given, chosen := e.n.Attrs(), graph.Attrs{}
	for _, name := range names {
		if v, ok := given[name]; ok {
			chosen[name] = v
		}
	}
	return chosen
}

// number returns a scalar of like's element type.
func number(like *graph.Value, v float64) *graph.Value {
	return broadcast.Scalar(cmp.Or(like.Type().DType, tensor.Float32), v) // a placeholder has none
}

func integer(v int) *graph.Value { return graph.Constant("", tensor.Scalar(int64(v))) }

func (e *expansion) cast(x *graph.Value, to tensor.DType) *graph.Value {
	if x.Type().DType == to {
		return x
	}
	return e.With(graph.Attrs{"to": int(to)}).Op("Cast", x)
}

// plus returns the sum of two values, of which one may be nil.
func (e *expansion) plus(a, b *graph.Value) *graph.Value {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return e.Op("Add", a, b)
}

func (e *expansion) along(axis int) graph.Builder { return e.With(graph.Attrs{"axis": axis}) }

func (e *expansion) slice(x *graph.Value, axis, start, end int) *graph.Value {
	return e.Op("Slice", x, e.Ints(start), e.Ints(end), e.Ints(axis))
}

// split cuts x's last axis into parts of the given sizes.
func (e *expansion) split(x *graph.Value, sizes ...int) []*graph.Value {
	return e.along(-1).Node("Split", len(sizes), x, e.Ints(sizes...)).Outputs()
}

func (e *expansion) unsqueeze(x *graph.Value, axes ...int) *graph.Value {
	return e.Op("Unsqueeze", x, e.Ints(axes...))
}

// size returns the size of one of x's axes, as a scalar.
func (e *expansion) size(x *graph.Value, axis int) *graph.Value {
	if size, ok := x.Type().Dim(axis).Size(); ok {
		return integer(size)
	}
	return e.Op("Gather", e.Op("Shape", x), integer(axis))
}

// fixedSize returns the size of one of x's axes, and refuses a node for which that is not known before a run.
func (e *expansion) fixedSize(what string, x *graph.Value, axis int) int {
	size, ok := x.Type().Dim(axis).Size()
	if !ok {
		e.refuse("%s is %v, want a fixed size for axis %d", what, x.Type(), axis)
	}
	return size
}

// count returns the vector 0, 1 and so on, up to a scalar.
func (e *expansion) count(limit *graph.Value) *graph.Value {
	return e.Op("Range", integer(0), limit, integer(1))
}

// vector returns scalars as a vector.
func (e *expansion) vector(scalars ...*graph.Value) *graph.Value {
	parts := make([]*graph.Value, len(scalars))
	for i, v := range scalars {
		parts[i] = e.unsqueeze(v, 0)
	}
	return e.along(0).Op("Concat", parts...)
}
