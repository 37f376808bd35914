package onnxgo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	gorgonia "gorgonia.org/tensor"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
)

// decode makes a model by way of a file's bytes, so that the graph gets all the reader's checks and opset upgrades.
func (g *Graph) decode(outputs []*value) (*models.Model, error) {
	if len(g.operations) == 0 {
		return nil, errors.New("no model has been decoded")
	}
	body, err := g.encode(outputs)
	if err != nil {
		return nil, err
	}
	version := cmp.Or(g.Opset, g.oldestOpset())
	file := message{}.int(1, 7).bytes(7, body).bytes(8, message{}.int(2, version)) // IR version, graph, import
	model, err := models.Decode(file, models.ReadOptions{Ops: g.Options.Ops, Limits: g.Options.Limits})
	if err != nil {
		return nil, fmt.Errorf("read at opset %d: %w", version, err)
	}
	if g.Opset == 0 {
		err = g.checkGuess(model.Graph, version)
	}
	return model, err
}

// ErrOpset is wrapped by the error for a graph whose results depend on its opset, when [Graph.Opset] is not set.
var ErrOpset = errors.New("set Graph.Opset to the opset of the model's file")

// checkGuess refuses a graph, read at the oldest opset that it could have, if a later one would mean something else.
func (g *Graph) checkGuess(read *graph.Graph, version int) error {
	types := map[string]graph.Type{}
	for _, v := range slices.Concat(read.Inputs(), read.Constants()) {
		types[v.Name()] = v.Type()
	}
	for n := range read.Nodes() {
		for _, v := range n.Outputs() {
			types[v.Name()] = v.Type()
		}
	}
	for _, o := range g.operations {
		if since := changesAt(o, types); since > version {
			return fmt.Errorf("%s for %q has another meaning from opset %d on, and onnx-go does not pass the opset on: %w",
				o.Name, o.outputs[0].name, since, ErrOpset)
		}
	}
	return nil
}

// changesAt returns the opset from which an operation in the same form gives another result, or 0.
func changesAt(o operation, types map[string]graph.Type) int {
	switch o.Name {
	case "Softmax", "LogSoftmax", "Hardmax":
		// Before 13, they work on all the axes from the given one on, which is 1 by default. Then on one, the last.
		x := types[o.inputs[0].name]
		first, only := 1, x.Rank()-1
		if axis, given := o.Attributes["axis"].(int64); given {
			first = (int(axis) + x.Rank()) % max(1, x.Rank())
			only = first
		}
		for axis := first; axis < x.Rank(); axis++ {
			if axis != only && x.Dim(axis) != graph.Fixed(1) {
				return 13
			}
		}
		if x.Unranked && o.Attributes["axis"] != int64(-1) {
			return 13
		}
	case "GroupNormalization": // its scales went from one for each group to one for each channel
		if groups, _ := o.Attributes["num_groups"].(int64); types[o.inputs[1].name].Dim(0) != graph.Fixed(int(groups)) {
			return 21
		}
	}
	return 0
}

// newerForms says, of some operators, the number of inputs that shows a later opset than the one that brought them.
var newerForms = map[string]struct{ inputs, opset int }{
	"Resize": {3, 11}, "Squeeze": {2, 13}, "Unsqueeze": {2, 13}, "Split": {2, 13}, "ReduceSum": {2, 13},
	"ReduceMean": {2, 18}, "ReduceMax": {2, 18},
}

func (g *Graph) oldestOpset() int {
	version, standard := 9, ops.Standard()
	for _, o := range g.operations {
		if op := standard.Lookup(o.Name); op != nil {
			version = max(version, op.Since)
		}
		if form := newerForms[o.Name]; len(o.inputs) >= form.inputs {
			version = max(version, form.opset)
		}
	}
	return version
}

// encode returns ONNX's GraphProto.
func (g *Graph) encode(outputs []*value) (message, error) {
	m := message{}.text(2, "onnx-go")
	for _, o := range g.operations {
		node, err := encodeNode(o)
		if err != nil {
			return nil, err
		}
		m = m.bytes(1, node)
	}
	inputs, initializers := g.sources()
	for _, v := range initializers {
		t, err := encodeTensor(v.tensor)
		if err != nil {
			return nil, fmt.Errorf("initializer %q: %w", v.name, err)
		}
		m = m.bytes(5, t.text(8, v.name))
	}
	for _, v := range inputs {
		m = m.bytes(11, encodeInput(v))
	}
	for _, v := range outputs {
		m = m.bytes(12, message{}.text(1, v.name))
	}
	return m, nil
}

// encodeInput returns a ValueInfoProto that admits v's tensor. An axis is fixed only if its size is as declared.
func encodeInput(v *value) message {
	var dims message
	for axis, size := range v.tensor.Shape() {
		var dim message
		if len(v.declared) == v.tensor.Dims() && v.declared[axis] == size {
			dim = dim.int(1, size)
		}
		dims = dims.bytes(1, dim)
	}
	tensorType := message{}.int(1, int(dtypes[v.tensor.Dtype()])).bytes(2, dims)
	return message{}.text(1, v.name).bytes(2, message{}.bytes(1, tensorType))
}

// encodeNode returns a NodeProto.
func encodeNode(o operation) (message, error) {
	m := message{}.text(4, o.Name)
	for _, v := range o.inputs {
		m = m.text(1, v.name)
	}
	for _, v := range o.outputs {
		m = m.text(2, v.name)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Attributes)) {
		a, err := encodeAttribute(o.Attributes[name])
		if err != nil {
			return nil, fmt.Errorf("attribute %q of operator %q: %w", name, o.Name, err)
		}
		m = m.bytes(5, a.text(1, name))
	}
	return m, nil
}

// encodeAttribute returns an AttributeProto without a name.
func encodeAttribute(value any) (message, error) {
	kind := func(code int) message { return message{}.int(20, code) }
	switch v := value.(type) {
	case float32:
		return kind(1).float(2, v), nil
	case int64:
		return kind(2).int64(3, v), nil
	case string:
		return kind(3).text(4, v), nil
	case gorgonia.Tensor:
		t, err := encodeTensor(v)
		return kind(4).bytes(5, t), err
	case []float32:
		return repeated(kind(6), 7, v, message.float), nil
	case []int64:
		return repeated(kind(7), 8, v, message.int64), nil
	case []string:
		return repeated(kind(8), 9, v, message.text), nil
	}
	return nil, errors.New("it has no type")
}

// encodeTensor returns a TensorProto without a name.
func encodeTensor(source gorgonia.Tensor) (message, error) {
	t, err := fromGorgonia(source)
	if err != nil {
		return nil, err
	}
	return repeated(nil, 1, t.Shape(), message.int).int(2, int(t.DType())).bytes(9, t.Bytes()), nil
}

// A message is in protobuf's wire format. Each method appends a field, by its number in ONNX's schema.
type message []byte

func (m message) int(field protowire.Number, v int) message { return m.int64(field, int64(v)) }

func (m message) text(field protowire.Number, v string) message { return m.bytes(field, []byte(v)) }

func (m message) int64(field protowire.Number, v int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
}

func (m message) float(field protowire.Number, v float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), math.Float32bits(v))
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

func repeated[T any](
	m message, field protowire.Number, vs []T, add func(message, protowire.Number, T) message,
) message {
	for _, v := range vs {
		m = add(m, field, v)
	}
	return m
}
