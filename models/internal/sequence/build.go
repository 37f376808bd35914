package sequence

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Positions and counts are int64 vectors of one element, as Slice takes them.

// position returns an integer of one element in that form.
func position(b graph.Builder, v *graph.Value) *graph.Value {
	if known, ok := v.Operand().Ints(); ok && len(known) == 1 {
		return b.Ints(known...)
	}
	return b.Op("Reshape", toInt64(b, v), b.Ints(1))
}

// constant returns a position's value, if it is known.
func constant(position *graph.Value) (int, bool) {
	if t := position.Const(); t != nil {
		return t.Ints()[0], true
	}
	return 0, false
}

func toInt64(b graph.Builder, v *graph.Value) *graph.Value {
	return b.With(graph.Attrs{"to": int(tensor.Int64)}).Op("Cast", v)
}

func scalar(b graph.Builder, position *graph.Value) *graph.Value {
	return b.Op("Squeeze", position, b.Ints(0))
}

func plus(b graph.Builder, v *graph.Value, n int) *graph.Value { return b.Op("Add", v, b.Ints(n)) }

func concat(b graph.Builder, axis int, parts ...*graph.Value) *graph.Value {
	return b.With(graph.Attrs{"axis": axis}).Op("Concat", parts...)
}

func reshape(b graph.Builder, v, shape *graph.Value) *graph.Value {
	return b.With(graph.Attrs{"allowzero": 1}).Op("Reshape", v, shape)
}

// head returns the elements of a vector before a position, and tail the others.
func head(b graph.Builder, v, end *graph.Value) *graph.Value { return b.Op("Slice", v, b.Ints(0), end) }
func tail(b graph.Builder, v, start *graph.Value) *graph.Value {
	return b.Op("Slice", v, start, b.Ints(math.MaxInt))
}

// mustBeZero returns 0, and fails the run unless v is 0 too. ONNX has no assertion, but it does check indices.
func mustBeZero(b graph.Builder, v *graph.Value) *graph.Value {
	return b.Op("Gather", b.Ints(0), b.Op("Abs", v))
}

// runningSums returns 0 and then the sum of each prefix of a vector.
func runningSums(b graph.Builder, v *graph.Value) *graph.Value {
	return b.Op("CumSum", concat(b, 0, b.Ints(0), v), b.Const(tensor.Scalar[int64](0)))
}

// span returns bounds[at] and the bound after it. at may count from the end, and fails the run if it is out of range.
func span(b graph.Builder, bounds, at *graph.Value) (start, end *graph.Value) {
	return b.Op("Gather", head(b, bounds, b.Ints(-1)), at), b.Op("Gather", tail(b, bounds, b.Ints(1)), at)
}

// A loop is the body of a Loop node that is being built, and that runs a given number of times.
type loop struct {
	graph.Builder
	index *graph.Value // of the iteration, as a position
}

func newLoop(b graph.Builder) loop {
	body := b.Nest()
	iteration := body.Graph().AddInput("", graph.Type{DType: tensor.Int64})
	going := body.Graph().AddInput("", graph.Type{DType: tensor.Bool})
	body.Graph().Return(body.Op("Identity", going))
	return loop{body, position(body, iteration)}
}

// finish adds the node, whose body carries the initial values and returns the given ones, and returns its outputs.
func (l loop) finish(b graph.Builder, count *graph.Value, initial, results []*graph.Value) []*graph.Value {
	l.Graph().Return(results...)
	inputs := append([]*graph.Value{scalar(b, count), b.Const(tensor.Scalar(true))}, initial...)
	return b.With(graph.Attrs{"body": l.Graph()}).Node("Loop", len(results), inputs...).Outputs()
}
