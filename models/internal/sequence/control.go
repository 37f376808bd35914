package sequence

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A Layout says which tensors stand for a value as it enters or leaves a nested graph: the value's own or those of a
// [packed], and last whether it is present, if it is optional.
type Layout struct {
	item
	sequence, optional bool
}

// Layout returns the one that fits v.
func (v Value) Layout() Layout {
	if v.sequence != nil {
		return Layout{v.sequence.itemType(), true, v.present != nil}
	}
	return Layout{itemOf(v.tensor.Operand().Type), false, v.present != nil}
}

// TensorLayout returns that of a tensor.
func TensorLayout(d tensor.DType) Layout { return Layout{item: item{d, anyRank}} }

// DType returns the element type, or 0 for the layout of an omitted value.
func (l Layout) DType() tensor.DType { return l.dtype }

// Or returns the layout that fits the values of both.
func (l Layout) Or(other Layout) (_ Layout, err error) {
	if l.sequence != other.sequence {
		return l, errors.New("it is either a sequence or a tensor")
	}
	l.optional = l.optional || other.optional
	if l.sequence {
		l.item, err = l.or(other.item)
	}
	return l, err
}

// Carrying returns the layout of a value that enters a Loop as l, and that its body makes next of.
func (l Layout) Carrying(next Value) (Layout, error) {
	if next.present != nil && !l.optional {
		return l, errors.New("it is an optional, but the input that it becomes is not")
	}
	return l.Or(next.Layout())
}

// Optional returns l for a value that may be absent.
func (l Layout) Optional() Layout {
	l.optional = true
	return l
}

// Flatten returns the tensors that stand for v, which l must fit.
func (l Layout) Flatten(b graph.Builder, v Value) []*graph.Value {
	tensors := []*graph.Value{v.tensor}
	if l.sequence {
		tensors = v.sequence.pack(b).tensors()
	}
	if l.optional {
		tensors = append(tensors, cmp.Or(v.present, b.Const(tensor.Scalar(true))))
	}
	return tensors
}

// Width returns how many tensors stand for a value.
func (l Layout) Width() int {
	width := 1
	if l.sequence {
		width = packedTensors
	}
	if l.optional {
		width++
	}
	return width
}

// Unflatten returns the value that [Layout.Width] tensors stand for.
func (l Layout) Unflatten(tensors []*graph.Value) Value {
	v := Of(tensors[0])
	if l.sequence {
		v = Value{sequence: unflatten(l.item, tensors)}
	}
	if l.optional {
		v.present = tensors[l.Width()-1]
	}
	return v
}

// AddInput gives g the inputs for a value. The type is for one that is no sequence.
func (l Layout) AddInput(g *graph.Graph, t graph.Type) Value {
	var v Value
	if l.sequence {
		v.sequence = addPacked(g, l.item)
	} else {
		v.tensor = g.AddInput("", t)
	}
	if l.optional {
		v.present = g.AddInput("", graph.Type{DType: tensor.Bool})
	}
	return v
}

// Like returns v, or its content if model is not optional.
func (v Value) Like(b graph.Builder, model Value) Value {
	if model.present == nil {
		return v.content(b)
	}
	return v
}

// Map builds a SequenceMap node. body builds, with the given builder, the results for one item of each input that is a
// sequence and the other inputs as they are.
func Map(b graph.Builder, inputs []Value, body func(graph.Builder, []Value) ([]Value, error)) ([]Value, error) {
	if len(inputs) == 0 || inputs[0].sequence == nil {
		return nil, errors.New("input 0 must be a sequence")
	}
	l, count, args := newLoop(b), inputs[0].sequence.length(b), slices.Clone(inputs)
	for i, v := range inputs {
		if v.Omitted() || v.present != nil {
			return nil, fmt.Errorf("input %d is %s, want a sequence or a tensor", i, v.kind())
		}
		if v.sequence != nil {
			count = b.Op("Add", count, mustBeZero(b, b.Op("Sub", v.sequence.length(b), count)))
			args[i] = Of(v.sequence.at(l.Builder, l.index))
		}
	}
	if err := b.Err(); err != nil {
		return nil, err
	}
	results, err := body(l.Builder, args)
	if err != nil {
		return nil, err
	}
	items, err := Tensors(results)
	if err != nil || len(items) == 0 {
		return nil, errors.New("its body must return tensors")
	}
	var outputs []Value
	for _, p := range l.collect(b, count, items...) {
		outputs = append(outputs, Value{sequence: p})
	}
	return outputs, b.Err()
}
