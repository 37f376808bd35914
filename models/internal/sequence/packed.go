package sequence

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A packed is a sequence of any length, whose items may differ in shape. Each edit copies it.
type packed struct {
	item
	data, shapes ragged
}

// packedTensors is how many tensors a [packed] takes.
const packedTensors = 4

func unflatten(t item, tensors []*graph.Value) packed {
	return packed{t, ragged{tensors[0], tensors[1]}, ragged{tensors[2], tensors[3]}}
}

func (p packed) tensors() []*graph.Value {
	return []*graph.Value{p.data.elements, p.data.bounds, p.shapes.elements, p.shapes.bounds}
}

// addPacked adds inputs for a sequence to g.
func addPacked(g *graph.Graph, t item) packed {
	var inputs []*graph.Value
	for _, d := range []tensor.DType{t.dtype, tensor.Int64, tensor.Int64, tensor.Int64} {
		inputs = append(inputs, g.AddInput("", graph.Type{DType: d, Dims: make([]graph.Dim, 1)}))
	}
	return unflatten(t, inputs)
}

// flatten returns the two vectors that stand for an item.
func flatten(b graph.Builder, v *graph.Value) (elements, shape *graph.Value) {
	return b.Op("Reshape", v, b.Ints(-1)), b.Op("Shape", v)
}

func (p packed) itemType() item                { return p.item }
func (p packed) items() ([]*graph.Value, bool) { return nil, false }
func (p packed) pack(graph.Builder) packed     { return p }
func (p packed) length(b graph.Builder) *graph.Value {
	return plus(b, b.Op("Shape", p.data.bounds), -1)
}

func (p packed) at(b graph.Builder, position *graph.Value) *graph.Value {
	shape := p.shapes.at(b, position)
	if p.rank >= 0 { // this tells the rank to the shape rules, and has a run check it
		shape = reshape(b, shape, b.Ints(p.rank))
	}
	return reshape(b, p.data.at(b, position), shape)
}

// insert puts v before a position, which may count from the end, or last if that is nil. It leaves p.item alone.
func (p packed) insert(b graph.Builder, v, position *graph.Value) packed {
	elements, shape := flatten(b, v)
	if position == nil {
		return packed{p.item, p.data.append(b, elements), p.shapes.append(b, shape)}
	}
	position = fromStart(b, position, p.length(b))
	return packed{p.item, p.data.insert(b, elements, position), p.shapes.insert(b, shape, position)}
}

func (p packed) erase(b graph.Builder, position *graph.Value) packed {
	position = fromStart(b, position, p.length(b))
	return packed{p.item, p.data.erase(b, position), p.shapes.erase(b, position)}
}

// fromStart counts a position from the start. One that lies before the start comes out past the end, where a Gather
// refuses it.
func fromStart(b graph.Builder, position, length *graph.Value) *graph.Value {
	ifNegative := func(v, then *graph.Value) *graph.Value { return b.Op("Where", b.Op("Less", v, b.Ints(0)), then, v) }
	return ifNegative(ifNegative(position, b.Op("Add", position, length)), plus(b, length, 1))
}

// collect finishes a loop, and returns the sequence that each of some values of its body goes through.
func (l loop) collect(b graph.Builder, count *graph.Value, values ...*graph.Value) []packed {
	var initial, results []*graph.Value
	for _, v := range values {
		empty := list{home: b, item: itemOf(v.Type())}
		initial = append(initial, empty.pack(b).tensors()...)
		results = append(results, addPacked(l.Graph(), empty.item).insert(l.Builder, v, nil).tensors()...)
	}
	var collected []packed
	for tensors := range slices.Chunk(l.finish(b, count, initial, results), packedTensors) {
		collected = append(collected, unflatten(itemOf(values[len(collected)].Type()), tensors))
	}
	return collected
}

// A ragged is a list of vectors: their elements end to end, and where each starts and the last ends.
type ragged struct{ elements, bounds *graph.Value }

func raggedOf(b graph.Builder, d tensor.DType, vectors []*graph.Value) ragged {
	if len(vectors) == 0 {
		return ragged{b.Const(tensor.New(d, 0)), b.Ints(0)}
	}
	lengths := make([]*graph.Value, len(vectors))
	for i, v := range vectors {
		lengths[i] = b.Op("Shape", v)
	}
	return ragged{concat(b, 0, vectors...), runningSums(b, concat(b, 0, lengths...))}
}

func (r ragged) at(b graph.Builder, position *graph.Value) *graph.Value {
	start, end := span(b, r.bounds, position)
	return b.Op("Slice", r.elements, start, end)
}

func (r ragged) append(b graph.Builder, vector *graph.Value) ragged {
	elements := concat(b, 0, r.elements, vector)
	return ragged{elements, concat(b, 0, r.bounds, b.Op("Shape", elements))}
}

// insert and erase take positions that count from the start.

func (r ragged) insert(b graph.Builder, vector, position *graph.Value) ragged {
	start := b.Op("Gather", r.bounds, position)
	later := b.Op("Add", tail(b, r.bounds, position), b.Op("Shape", vector))
	return ragged{
		concat(b, 0, head(b, r.elements, start), vector, tail(b, r.elements, start)),
		concat(b, 0, head(b, r.bounds, position), start, later),
	}
}

func (r ragged) erase(b graph.Builder, position *graph.Value) ragged {
	start, end := span(b, r.bounds, position)
	later := b.Op("Sub", tail(b, r.bounds, plus(b, position, 1)), b.Op("Sub", end, start))
	return ragged{
		concat(b, 0, head(b, r.elements, start), tail(b, r.elements, end)),
		concat(b, 0, head(b, r.bounds, position), later),
	}
}
