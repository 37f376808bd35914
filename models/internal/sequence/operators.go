package sequence

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// An Operator is one of ONNX's on sequences or optionals, with one output.
type Operator struct {
	Name string
	// Attrs declares the attributes by their defaults. Each is an int or a [Type].
	Attrs  graph.Attrs
	inputs graph.Arity
	build  func(c call) (Value, error)
}

var operators = []Operator{
	{"ConcatFromSequence", graph.Attrs{"axis": noAxis, "new_axis": 0}, graph.Arity{Min: 1, Max: 1}, concatFromSequence},
	{"Optional", graph.Attrs{"type": Type{}}, graph.Arity{Max: 1}, optional},
	{"OptionalGetElement", nil, graph.Arity{Min: 1, Max: 1}, optionalGetElement},
	{"OptionalHasElement", nil, graph.Arity{Max: 1}, optionalHasElement},
	{"SequenceAt", nil, graph.Arity{Min: 2, Max: 2}, sequenceAt},
	{"SequenceConstruct", nil, graph.Arity{Min: 1, Max: graph.Many}, sequenceConstruct},
	{"SequenceEmpty", graph.Attrs{"dtype": int(tensor.Float32)}, graph.Arity{}, sequenceEmpty},
	{"SequenceErase", nil, graph.Arity{Min: 1, Max: 2}, sequenceErase},
	{"SequenceInsert", nil, graph.Arity{Min: 2, Max: 3}, sequenceInsert},
	{"SequenceLength", nil, graph.Arity{Min: 1, Max: 1}, sequenceLength},
	{"SplitToSequence", graph.Attrs{"axis": 0, "keepdims": 1}, graph.Arity{Min: 1, Max: 2}, splitToSequence},
}

// Lookup returns the named operator, if it is one of this package's. For SequenceMap, see [Map].
func Lookup(name string) (Operator, bool) {
	i := slices.IndexFunc(operators, func(op Operator) bool { return op.Name == name })
	if i < 0 {
		return Operator{}, false
	}
	return operators[i], true
}

// A call is one node of an operator.
type call struct {
	graph.Builder
	in    []Value // padded as the operator's arity says
	attrs graph.Attrs
}

// Apply builds what a node of op computes.
func (op Operator) Apply(b graph.Builder, inputs []Value, attrs graph.Attrs) (Value, error) {
	if len(inputs) > op.inputs.Max {
		return Value{}, fmt.Errorf("has %d inputs, want at most %d", len(inputs), op.inputs.Max)
	}
	c := call{b, make([]Value, max(op.inputs.Min, op.inputs.Slots(len(inputs)))), graph.Attrs{}}
	copy(c.in, inputs)
	if i := slices.IndexFunc(c.in[:op.inputs.Min], Value.Omitted); i >= 0 {
		return Value{}, fmt.Errorf("input %d is required", i)
	}
	maps.Copy(c.attrs, op.Attrs)
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		if reflect.TypeOf(attrs[name]) != reflect.TypeOf(op.Attrs[name]) {
			return Value{}, fmt.Errorf("attribute %q is %T, want %T", name, attrs[name], op.Attrs[name])
		}
		c.attrs[name] = attrs[name]
	}
	v, err := op.build(c)
	if err == nil && b.Err() == nil && v.sequence == nil && v.present == nil {
		v.tensor = b.Op("Identity", v.tensor) // which can take the output's name, as an item that has its own can't
	}
	return v, cmp.Or(err, b.Err())
}

func (c call) int(name string) int {
	v, _ := c.attrs[name].(int) // Apply has checked its type
	return v
}

// sequence returns input 0.
func (c call) sequence() (sequence, error) {
	if v := c.in[0]; v.sequence == nil || v.present != nil {
		return nil, fmt.Errorf("input 0 is %s, want a sequence", v.kind())
	}
	return c.in[0].sequence, nil
}

// position returns an input as a position, or nil if it is omitted.
func (c call) position(input int) (*graph.Value, error) {
	v, err := c.in[input].Tensor()
	if err != nil || v == nil {
		return nil, err
	}
	if shape, fixed := v.Type().Shape(); !isIndex(v) || fixed && shape.Len() != 1 {
		return nil, fmt.Errorf("the position is %v, want one integer", v.Type())
	}
	return position(c.Builder, v), nil
}

func isIndex(v *graph.Value) bool {
	return v.Type().DType == tensor.Int64 || v.Type().DType == tensor.Int32
}

// locate returns the items of s and the index of a position among them, if both are known and the index is less than
// their number plus spare. A position that is out of range is left for a run to refuse: none may come this way.
func locate(s sequence, position *graph.Value, spare int) (items []*graph.Value, index int, ok bool) {
	items, listed := s.items()
	index, known := constant(position)
	if index < 0 {
		index += len(items)
	}
	return items, index, listed && known && index >= 0 && index < len(items)+spare
}

func sequenceEmpty(c call) (Value, error) {
	d := tensor.DType(c.int("dtype"))
	if int(d) != c.int("dtype") || !d.Valid() {
		return Value{}, fmt.Errorf("element type %d: %w", c.int("dtype"), errors.ErrUnsupported)
	}
	return Value{sequence: &list{home: c.Builder, item: item{d, noRank}}}, nil
}

func sequenceConstruct(c call) (Value, error) {
	items, err := Tensors(c.in)
	if err != nil {
		return Value{}, err
	}
	l := &list{home: c.Builder, item: itemOf(items[0].Type()), values: items}
	for i, v := range items {
		if v == nil {
			return Value{}, fmt.Errorf("input %d is required", i)
		}
		if l.item, err = l.or(itemOf(v.Type())); err != nil {
			return Value{}, err
		}
	}
	return Value{sequence: l}, nil
}

func sequenceLength(c call) (Value, error) {
	s, err := c.sequence()
	if err != nil {
		return Value{}, err
	}
	return Of(scalar(c.Builder, s.length(c.Builder))), nil
}

func sequenceAt(c call) (Value, error) {
	s, badSequence := c.sequence()
	position, badPosition := c.position(1)
	if err := cmp.Or(badSequence, badPosition); err != nil {
		return Value{}, err
	}
	if items, i, ok := locate(s, position, 0); ok {
		return Of(items[i]), nil
	}
	return Of(s.at(c.Builder, position)), nil
}

func sequenceInsert(c call) (Value, error) {
	s, badSequence := c.sequence()
	v, badItem := c.in[1].Tensor()
	position, badPosition := c.position(2)
	if err := cmp.Or(badSequence, badItem, badPosition); err != nil {
		return Value{}, err
	}
	t, err := s.itemType().or(itemOf(v.Type()))
	if err != nil {
		return Value{}, err
	}
	items, listed := s.items()
	i := len(items)
	if position != nil {
		items, i, listed = locate(s, position, 1)
	}
	if listed && len(items) < maxListed {
		return Value{sequence: &list{home: c.Builder, item: t, values: slices.Insert(slices.Clone(items), i, v)}}, nil
	}
	p := s.pack(c.Builder).insert(c.Builder, v, position)
	p.item = t
	return Value{sequence: p}, nil
}

func sequenceErase(c call) (Value, error) {
	s, badSequence := c.sequence()
	position, badPosition := c.position(1)
	if err := cmp.Or(badSequence, badPosition); err != nil {
		return Value{}, err
	}
	position = cmp.Or(position, c.Ints(-1))
	if items, i, ok := locate(s, position, 0); ok && len(items) <= maxListed {
		rest := slices.Delete(slices.Clone(items), i, i+1)
		return Value{sequence: &list{home: c.Builder, item: s.itemType(), values: rest}}, nil
	}
	return Value{sequence: s.pack(c.Builder).erase(c.Builder, position)}, nil
}

func optional(c call) (Value, error) {
	v := c.in[0]
	switch {
	case v.Omitted():
		t, _ := c.attrs["type"].(Type)
		return absent(c.Builder, t)
	case v.present != nil:
		return Value{}, errors.New("its input is an optional already")
	}
	v.present = c.Const(tensor.Scalar(true))
	return v, nil
}

func optionalHasElement(c call) (Value, error) {
	return Of(cmp.Or(c.in[0].present, c.Const(tensor.Scalar(!c.in[0].Omitted())))), nil
}

func optionalGetElement(c call) (Value, error) { return c.in[0].content(c.Builder), nil }
