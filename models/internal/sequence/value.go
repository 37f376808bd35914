// Package sequence builds ONNX's sequences and optionals out of tensors, as a model is read. The IR, its passes and the
// runtime then need to know tensors only, and a file that is written has standard tensor operators in their place.
//
// A sequence whose items are known is a list of values, and leaves no node behind. Any other is packed into four
// vectors, which a Loop can carry and an If can return.
package sequence

import (
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A Value is what a name in a file stands for: a tensor or a sequence, which may be optional. The zero Value is an
// omitted input.
type Value struct {
	tensor   *graph.Value
	sequence sequence
	present  *graph.Value // a bool scalar, if the value is optional; while it is false, the content is a placeholder
}

// Of returns the Value of a tensor, which may be nil.
func Of(t *graph.Value) Value { return Value{tensor: t} }

// All is [Of] for a list.
func All(tensors []*graph.Value) []Value {
	values := make([]Value, len(tensors))
	for i, t := range tensors {
		values[i] = Of(t)
	}
	return values
}

// Omitted reports whether v is the zero Value.
func (v Value) Omitted() bool { return v.tensor == nil && v.sequence == nil }

// Tensor returns v's tensor, or nil if v is omitted. It fails for a sequence or an optional.
func (v Value) Tensor() (*graph.Value, error) {
	if v.sequence != nil || v.present != nil {
		return nil, fmt.Errorf("it is %s, want a tensor", v.kind())
	}
	return v.tensor, nil
}

// Tensors is [Value.Tensor] for the inputs of a node.
func Tensors(values []Value) ([]*graph.Value, error) {
	tensors := make([]*graph.Value, len(values))
	for i, v := range values {
		var err error
		if tensors[i], err = v.Tensor(); err != nil {
			return nil, fmt.Errorf("input %d: %w", i, err)
		}
	}
	return tensors, nil
}

func (v Value) kind() string {
	switch {
	case v.Omitted():
		return "omitted"
	case v.present != nil:
		return "an optional"
	case v.sequence != nil:
		return "a sequence"
	}
	return "a tensor"
}

// A Type is what a file declares of a value. Item describes the tensor, or each one of a sequence.
type Type struct {
	Item               graph.Type
	Sequence, Optional bool
}

// absent returns an optional that is empty.
func absent(b graph.Builder, t Type) (Value, error) {
	v := Value{present: b.Const(tensor.Scalar(false))}
	switch {
	case t.Item.DType == 0:
		return Value{}, errors.New("it has neither an input nor an element type")
	case t.Sequence:
		v.sequence = &list{home: b, item: item{t.Item.DType, noRank}}
	default:
		v.tensor = b.Const(tensor.New(t.Item.DType, make([]int, len(t.Item.Dims))...))
	}
	return v, nil
}

// content returns what v holds, if it is optional, and otherwise v. A run fails if it uses what an empty one holds.
func (v Value) content(b graph.Builder) Value {
	if v.present == nil {
		return v
	}
	if known := v.present.Const(); known != nil && known.Ints()[0] != 0 {
		return Value{tensor: v.tensor, sequence: v.sequence}
	}
	zero := mustBeZero(b, b.With(graph.Attrs{"to": int(tensor.Int64)}).Op("Cast", b.Op("Not", v.present)))
	if v.sequence == nil {
		return Of(reshape(b, v.tensor, b.Op("Add", b.Op("Shape", v.tensor), zero)))
	}
	p := v.sequence.pack(b)
	p.shapes.bounds = b.Op("Add", p.shapes.bounds, zero)
	p.data.bounds = b.Op("Add", p.data.bounds, zero)
	return Value{sequence: p}
}
