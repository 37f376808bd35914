package contrib

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// maxHeads keeps products of sizes from overflowing.
const maxHeads = 1 << 16

// heads returns an attribute that counts heads.
func (e *expansion) heads(attr string) int {
	heads := e.n.Int(attr)
	if heads < 1 || heads > maxHeads {
		e.refuse("%s is %d, want 1 to %d", attr, heads, maxHeads)
		return 1
	}
	return heads
}

// splitHeads turns [batch, length, heads*size] into [batch, heads, length, size].
func (e *expansion) splitHeads(x *graph.Value, heads int) *graph.Value {
	size := -1
	if width, ok := x.Type().Dim(2).Size(); ok {
		size = width / heads
	}
	return e.Transpose(e.Op("Reshape", x, e.Ints(0, 0, heads, size)), 0, 2, 1, 3)
}

// mergeHeads undoes [expansion.splitHeads].
func (e *expansion) mergeHeads(x *graph.Value) *graph.Value {
	width, ok := graph.Product(x.Type().Dim(1), x.Type().Dim(3)).Size()
	if !ok {
		width = -1
	}
	return e.Op("Reshape", e.Transpose(x, 0, 2, 1, 3), e.Ints(0, 0, width))
}

// scores returns the scaled products of queries and keys, which are split into heads.
func (e *expansion) scores(q, k *graph.Value) *graph.Value {
	products := e.Op("MatMul", q, e.Transpose(k, 0, 1, 3, 2))
	if scale := e.n.Float("scale"); scale != 0 {
		return e.times(products, scale)
	}
	if size, ok := q.Type().Dim(3).Size(); ok {
		return e.times(products, float32(1/math.Sqrt(float64(size))))
	}
	return e.Op("Div", products, e.Op("Sqrt", e.cast(e.size(q, 3), q.Type().DType)))
}

// A masking is all that hides keys from queries.
type masking struct {
	padding *graph.Value // see [expansion.realKeys]; may be nil
	bias    *graph.Value // is added to the scores; may be nil
	keys    *graph.Value // their number
	places  *graph.Value // if not nil, each query's position among the keys, beyond which it sees none
}

// attend returns the result of attention, with its heads merged.
func (e *expansion) attend(q, k, v *graph.Value, m masking) *graph.Value {
	var mask *graph.Value
	if m.padding != nil {
		hidden := number(q, float64(e.n.Float("mask_filter_value")))
		mask = e.Op("Where", e.realKeys(m.padding, q, m.keys), number(q, 0), hidden)
	}
	if m.places != nil {
		seen := e.Op("LessOrEqual", e.count(m.keys), e.unsqueeze(m.places, 1))
		if mask == nil {
			mask = number(q, 0)
		}
		mask = e.Op("Where", seen, mask, lowest(q))
	}
	weights := e.Op("Softmax", e.plus(e.scores(q, k), e.plus(mask, m.bias)))
	return e.mergeHeads(e.Op("MatMul", weights, v))
}

// lowest returns the least finite number of like's element type.
func lowest(like *graph.Value) *graph.Value {
	switch like.Type().DType {
	case tensor.Float16:
		return number(like, -65504)
	case tensor.BFloat16:
		return number(like, -0x1.fep127)
	}
	return number(like, -math.MaxFloat32)
}

// realKeys returns which keys are not padding, in a shape that broadcasts to [batch, heads, queries, keys]. padding is
// 0 for a hidden key, by [batch, keys] or [batch, queries, keys]. Or else it is a vector: where each sequence ends and
// then, optionally, where each starts.
func (e *expansion) realKeys(padding, q, keys *graph.Value) *graph.Value {
	switch padding.Type().Rank() {
	case 1:
		return e.keysBetween(e.cast(padding, tensor.Int64), q, e.count(keys))
	case 2:
		return e.Op("Greater", e.unsqueeze(padding, 1, 2), number(padding, 0))
	case 3:
		return e.Op("Greater", e.unsqueeze(padding, 1), number(padding, 0))
	case -1:
		e.refuse("%w", rule.ErrUnranked)
	default:
		e.refuse("the mask is %v, want 1 to 3 axes", padding.Type())
	}
	return padding
}

func (e *expansion) keysBetween(bounds, q, positions *graph.Value) *graph.Value {
	column := func(v *graph.Value) *graph.Value { return e.unsqueeze(v, 1, 2, 3) }
	if d := bounds.Type().Dim(0); d == q.Type().Dim(0) && d != (graph.Dim{}) {
		return e.Op("Less", positions, column(bounds))
	}
	batch := e.size(q, 0)
	rows := e.count(batch)
	hasStarts := e.cast(e.Op("Equal", e.size(bounds, 0), e.Op("Add", batch, batch)), tensor.Int64)
	starts := e.Op("Mul", e.Op("Gather", bounds, e.Op("Add", rows, e.Op("Mul", batch, hasStarts))), hasStarts)
	ends := e.Op("Gather", bounds, rows)
	return e.Op("And", e.Op("Less", positions, column(ends)), e.Op("GreaterOrEqual", positions, column(starts)))
}
