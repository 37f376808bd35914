package reader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/opset"
	"github.com/qcompile/qcompile/models/internal/sequence"
	"github.com/qcompile/qcompile/tensor"
)

// A nodeError names the node of the file that could not be built.
type nodeError struct {
	op, name string
	err      error
}

func (e *nodeError) Error() string { return fmt.Sprintf("%s node %q: %v", e.op, e.name, e.err) }
func (e *nodeError) Unwrap() error { return e.err }

// blame lays err on n, unless it belongs to a node that n was waiting for.
func blame(n *step, err error) error {
	if cause, ok := errors.AsType[*nodeError](err); ok {
		return cause
	}
	if e, ok := err.(*graph.NodeError); ok && e.Node.Name() == n.name {
		err = e.Err
	}
	quoted := fmt.Sprintf("%q", operator(n.Node))
	return &nodeError{quoted[1 : len(quoted)-1], cmp.Or(n.name, label(n.Node)), err}
}

// build adds a node to the graph, and gives its outputs' names their values.
func (s *scope) build(n *step) error {
	n.started = true
	inputs := make([]sequence.Value, len(n.Inputs))
	for i, name := range n.Inputs {
		var err error
		if name != "" {
			inputs[i], err = s.lookup(name)
		}
		if err != nil {
			return blame(n, err)
		}
	}
	outputs, err := s.apply(n, slices.Clone(inputs))
	if err != nil {
		return blame(n, err)
	}
	for i, name := range n.Outputs {
		if name == "" {
			continue
		}
		if i >= len(outputs) || outputs[i].Omitted() {
			return blame(n, fmt.Errorf("it has no output %d", i))
		}
		b := s.bindings[name]
		b.value, b.producer = outputs[i], nil
		t, _ := b.value.Tensor()
		if t != nil && (t.Name() == "" || !slices.Contains(inputs, b.value)) { // a function may return an input
			t.SetName(b.name)
		}
	}
	return nil
}

const sequenceMap = "SequenceMap"

// apply builds what a node computes. Sequences and optionals are taken apart here, so that the IR sees only tensors.
func (s *scope) apply(n *step, inputs []sequence.Value) ([]sequence.Value, error) {
	given, err := s.resolve(n.Attributes)
	if err != nil {
		return nil, err
	}
	if f := s.function(n.Node); f != nil {
		return s.call(n, f, inputs, given)
	}
	switch name := operator(n.Node); {
	case name == "If":
		return s.branch(n, inputs, given)
	case name == "Loop":
		return s.loop(n, inputs, given)
	case name == sequenceMap:
		return s.mapSequence(n, inputs, given)
	case name == "Identity" && len(inputs) == 1 && inputs[0].Layout().Width() > 1:
		return inputs, nil
	}
	attrs, err := s.attributes(n, given, inputs)
	if err != nil {
		return nil, err
	}
	if op, ok := sequence.Lookup(operator(n.Node)); ok && s.ops.Lookup(op.Name) == nil {
		output, err := op.Apply(s.b.Named(n.name), inputs, attrs)
		return []sequence.Value{output}, err
	}
	tensors, err := sequence.Tensors(inputs)
	if err != nil {
		return nil, err
	}
	f := opset.Form{Op: operator(n.Node), Inputs: tensors, Attrs: attrs, Outputs: len(n.Outputs)}
	outputs, err := s.onTensors(n, f)
	return sequence.All(outputs), err
}

// attributes returns n's. Any graphs among them take and return tensors.
func (s *scope) attributes(n *step, given []argument, inputs []sequence.Value) (graph.Attrs, error) {
	attrs := graph.Attrs{}
	for _, a := range given {
		var err error
		if a.GetKind() != onnxpb.Attribute_GRAPH {
			if attrs[a.name], err = s.attribute(a.Attribute); err != nil {
				return nil, fmt.Errorf("attribute %q: %w", a.name, err)
			}
			continue
		}
		inner, err := s.body(n, a, argumentLayouts(a.Graph, inputs))
		if err != nil {
			return nil, err
		}
		if attrs[a.name], err = inner.close(nil); err != nil {
			return nil, err
		}
	}
	return attrs, nil
}

// onTensors builds a node whose inputs and outputs are tensors.
func (s *scope) onTensors(n *step, f opset.Form) ([]*graph.Value, error) {
	if f.Op == "Constant" {
		return constant(f.Attrs)
	}
	if f.Outputs == 0 {
		return nil, errors.New("it has no outputs")
	}
	if op := s.ops.Lookup(f.Op); op != nil && op.Outputs.Max != graph.Many {
		for f.Outputs > max(1, op.Outputs.Min) && n.Outputs[f.Outputs-1] == "" {
			f.Outputs--
		}
	}
	return opset.Upgrade(s.b.Named(n.name), f, s.version)
}

// An argument is an attribute under the name that a node knows it by.
type argument struct {
	name string
	*onnxpb.Attribute
}

// resolve replaces references with the attributes of the enclosing call, and drops those that the call omits.
func (s *scope) resolve(attributes []*onnxpb.Attribute) ([]argument, error) {
	var given []argument
	seen := map[string]bool{}
	for _, a := range attributes {
		name := a.GetName()
		if seen[name] {
			return nil, fmt.Errorf("attribute %q is given twice", name)
		}
		seen[name] = true
		if private(a) {
			continue
		}
		if reference := a.GetReference(); reference != "" {
			a = s.args[reference]
			if a.GetKind() == onnxpb.Attribute_GRAPH {
				return nil, fmt.Errorf("attribute %q is a graph passed to a function: %w", name, errors.ErrUnsupported)
			}
		}
		if a != nil {
			given = append(given, argument{name, a})
		}
	}
	return given, nil
}

func (r *reader) attribute(a *onnxpb.Attribute) (any, error) {
	switch a.GetKind() {
	case onnxpb.Attribute_FLOAT:
		return a.GetFloat(), nil
	case onnxpb.Attribute_INT:
		return int(a.GetInt()), nil
	case onnxpb.Attribute_STRING:
		return a.GetText(), nil
	case onnxpb.Attribute_TENSOR:
		return r.tensor(a.Tensor)
	case onnxpb.Attribute_FLOATS:
		return a.Floats, nil
	case onnxpb.Attribute_INTS:
		return ints(a.Ints), nil
	case onnxpb.Attribute_STRINGS:
		return a.Texts, nil
	case onnxpb.Attribute_TYPE:
		return typeOf(a.Type)
	}
	return nil, fmt.Errorf("its type is %v", a.GetKind())
}

// constant returns the output of a Constant node.
func constant(attrs graph.Attrs) ([]*graph.Value, error) {
	var b graph.Builder
	for name, value := range attrs {
		if len(attrs) > 1 {
			break
		}
		switch v := value.(type) {
		case *tensor.Tensor:
			return []*graph.Value{b.Const(v)}, nil
		case float32:
			return []*graph.Value{b.Float(v)}, nil
		case []float32:
			return []*graph.Value{b.Const(tensor.Of(v))}, nil
		case int:
			return []*graph.Value{b.Const(tensor.Scalar(int64(v)))}, nil
		case []int:
			return []*graph.Value{b.Ints(v...)}, nil
		}
		return nil, fmt.Errorf("attribute %q is %T, want numbers", name, value)
	}
	return nil, fmt.Errorf("it has %d attributes, want 1", len(attrs))
}

// title returns a name for n that no other node of the model has.
func (s *scope) title(n *step) string {
	if output := s.bindings[label(n.Node)]; n.name == "" && output != nil {
		return output.name
	}
	return n.name
}

// call inlines a function.
func (s *scope) call(
	n *step, f *onnxpb.Function, inputs []sequence.Value, given []argument,
) ([]sequence.Value, error) {
	if len(inputs) > len(f.Inputs) {
		return nil, fmt.Errorf("it has %d inputs, want at most %d", len(inputs), len(f.Inputs))
	}
	callee := &scope{
		reader: s.reader, b: s.b, version: cmp.Or(onnxpb.Version(f.Imports, ""), s.version),
		path: within(s.title(n)), inlined: true, args: map[string]*onnxpb.Attribute{},
	}
	for _, a := range f.Defaults {
		callee.args[a.GetName()] = a
	}
	for _, a := range given {
		callee.args[a.name] = a.Attribute
	}
	for i, name := range f.Inputs {
		b, err := callee.bind(name)
		if err != nil {
			return nil, err
		}
		if i < len(inputs) {
			b.value = inputs[i]
		}
	}
	err := callee.nodes(f.Nodes)
	outputs := make([]sequence.Value, len(f.Outputs))
	for i := 0; i < len(outputs) && err == nil; i++ {
		outputs[i], err = callee.lookup(f.Outputs[i])
	}
	return outputs, err
}
