package sequence

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A sequence is one of the forms [list], [cut] and [packed].
type sequence interface {
	// itemType returns what all the items have in common.
	itemType() item
	// items returns them, if it is known before a run how many there are.
	items() ([]*graph.Value, bool)
	length(b graph.Builder) *graph.Value
	// at returns the item at a position that only a run knows.
	at(b graph.Builder, position *graph.Value) *graph.Value
	pack(b graph.Builder) packed
}

// An item is what is known of every tensor in a sequence.
type item struct {
	dtype tensor.DType
	rank  int
}

// The ranks that are no number of axes.
const (
	anyRank = -1 // as [graph.Type.Rank] has it
	noRank  = -2 // no item has been seen
)

func itemOf(t graph.Type) item { return item{t.DType, t.Rank()} }

// or returns the type of the items of two sequences together.
func (i item) or(other item) (item, error) {
	switch {
	case i.dtype != other.dtype:
		return i, fmt.Errorf("a sequence of %v can't hold %v", i.dtype, other.dtype)
	case i.rank == noRank:
		return other, nil
	case other.rank != noRank && other.rank != i.rank:
		i.rank = anyRank
	}
	return i, nil
}

// maxListed bounds the lists that editing and splitting make, and so the nodes that one node of a file becomes.
const maxListed = 256

// A list is a sequence of known items.
type list struct {
	item
	values []*graph.Value
	home   graph.Builder // of the graph that defines it, where it is packed once, and not in a loop that reads it
	packed *packed
}

func (l *list) itemType() item                      { return l.item }
func (l *list) items() ([]*graph.Value, bool)       { return l.values, true }
func (l *list) length(b graph.Builder) *graph.Value { return b.Ints(len(l.values)) }

func (l *list) at(b graph.Builder, position *graph.Value) *graph.Value {
	return l.pack(b).at(b, position)
}

func (l *list) pack(graph.Builder) packed {
	if l.packed == nil {
		var data, shapes []*graph.Value
		for _, v := range l.values {
			elements, shape := flatten(l.home, v)
			data, shapes = append(data, elements), append(shapes, shape)
		}
		l.packed = &packed{l.item, raggedOf(l.home, l.dtype, data), raggedOf(l.home, tensor.Int64, shapes)}
	}
	return *l.packed
}

// A cut is the consecutive slices of a tensor along an axis.
type cut struct {
	whole  *graph.Value
	axis   int
	bounds *graph.Value // where each slice starts, and where the last ends
	drops  bool         // the slices lack the axis
	parts  *list        // the same, if it is known how many there are
}

func (c cut) itemType() item {
	t := itemOf(c.whole.Type())
	if c.drops && t.rank > 0 {
		t.rank--
	}
	return t
}

func (c cut) items() ([]*graph.Value, bool) {
	if c.parts == nil {
		return nil, false
	}
	return c.parts.items()
}

func (c cut) length(b graph.Builder) *graph.Value {
	if c.parts != nil {
		return c.parts.length(b)
	}
	return plus(b, b.Op("Shape", c.bounds), -1)
}

func (c cut) at(b graph.Builder, position *graph.Value) *graph.Value {
	if c.drops { // then each slice is one index, and Gather keeps the other sizes known
		return b.With(graph.Attrs{"axis": c.axis}).Op("Gather", c.whole, scalar(b, position))
	}
	start, end := span(b, c.bounds, position)
	return b.Op("Slice", c.whole, start, end, b.Ints(c.axis))
}

func (c cut) pack(b graph.Builder) packed {
	if c.parts != nil {
		return c.parts.pack(b)
	}
	body := newLoop(b)
	return body.collect(b, c.length(b), c.at(body.Builder, body.index))[0]
}
