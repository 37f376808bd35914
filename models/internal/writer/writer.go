// Package writer turns the IR into the messages of an ONNX file.
package writer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/opset"
	"github.com/qcompile/qcompile/tensor"
)

// irVersions has, for each opset, the first version of the file format that came with it.
var irVersions = [opset.NewestWritten + 1]int64{
	13: 7, 14: 7, 15: 8, 16: 8, 17: 8, 18: 8, 19: 9, 20: 9, 21: 10, 22: 10, 23: 11, 24: 12, 25: 13,
	26: 13, 27: 13, 28: 14, 29: 14,
}

// A writer holds what is common to the graphs and functions of one file.
type writer struct {
	version int
	source  *onnxpb.Model
	model   *onnxpb.Model
}

// Model returns g at the given opset, sharing its tensors' storage and leaving it unchanged. source, which may be nil,
// is the file that g came from: it has the versions of other domains, and what the IR leaves out of inputs and outputs.
func Model(g *graph.Graph, version int, source *onnxpb.Model) (*onnxpb.Model, error) {
	if version < opset.OldestWritten || version > opset.NewestWritten {
		return nil, fmt.Errorf("opset is %d, want %d to %d", version, opset.OldestWritten, opset.NewestWritten)
	}
	w := &writer{version, source, &onnxpb.Model{IrVersion: new(irVersions[version])}}
	g = g.Clone()
	if err := g.Verify(); err != nil {
		return nil, err
	}
	u, err := w.unit(g)
	if err != nil {
		return nil, err
	}
	w.model.Imports = u.imports()
	w.model.Graph = &onnxpb.Graph{Nodes: u.top, Initializers: u.constants}
	inputs, outputs := byName(source.GetGraph().GetInputs()), byName(source.GetGraph().GetOutputs())
	for _, v := range g.Inputs() {
		w.model.Graph.Inputs = append(w.model.Graph.Inputs, port(v.Name(), v.Type(), inputs[v.Name()]))
	}
	for _, o := range g.Outputs() {
		w.model.Graph.Outputs = append(w.model.Graph.Outputs, port(o.Value.Name(), outputType(o), outputs[o.Name]))
	}
	return w.model, nil
}

// A unit is a top-level graph or a function: something with its own names, constants and imports.
type unit struct {
	*writer
	top       []*onnxpb.Node
	constants []*onnxpb.Tensor
	homes     map[*graph.Value]*graph.Graph // of the constants that a nested graph holds
	nested    map[*graph.Graph][]*onnxpb.Tensor
	written   map[*graph.Value]bool
	domains   map[string]bool
	names     map[*graph.Node]string
}

// unit rewrites g until the opset can say it, and encodes its nodes.
func (w *writer) unit(g *graph.Graph) (*unit, error) {
	if err := legalize(g, w.version); err != nil {
		return nil, err
	}
	if err := ownOutputs(g); err != nil {
		return nil, err
	}
	widenIdleClips(g)
	ownZeroPoints(g)
	shareConstants(g)
	u := &unit{
		writer: w, written: map[*graph.Value]bool{}, domains: map[string]bool{},
		homes: localConstants(g), nested: map[*graph.Graph][]*onnxpb.Tensor{},
	}
	u.names = name(g)
	var err error
	u.top, err = u.nodes(g)
	return u, err
}

func (u *unit) imports() []*onnxpb.Import {
	imports := []*onnxpb.Import{{Domain: new(""), Version: new(int64(u.version))}}
	for _, domain := range slices.Sorted(maps.Keys(u.domains)) {
		version := cmp.Or(onnxpb.Version(u.source.GetImports(), domain), 1)
		imports = append(imports, &onnxpb.Import{Domain: &domain, Version: new(int64(version))})
	}
	return imports
}

func (u *unit) nodes(g *graph.Graph) ([]*onnxpb.Node, error) {
	var nodes []*onnxpb.Node
	for n := range g.Nodes() {
		node, err := u.node(n)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (u *unit) node(n *graph.Node) (*onnxpb.Node, error) {
	f, err := opset.Spell(n, u.version)
	if err != nil {
		return nil, cantWrite(n, u.version, err)
	}
	domain, opType := onnxpb.SplitOperator(f.Op)
	node := &onnxpb.Node{OpType: &opType}
	if domain != "" {
		node.Domain, u.domains[domain] = &domain, true
	}
	if name := u.names[n]; name != "" {
		node.Name = &name
	}
	for _, v := range f.Inputs {
		node.Inputs = append(node.Inputs, u.use(v))
	}
	for len(node.Inputs) > 0 && node.Inputs[len(node.Inputs)-1] == "" {
		node.Inputs = node.Inputs[:len(node.Inputs)-1]
	}
	for f.Op == "Loop" && len(node.Inputs) < 2 { // its optional inputs come first, and must be listed
		node.Inputs = append(node.Inputs, "")
	}
	for _, v := range n.Outputs() {
		node.Outputs = append(node.Outputs, v.Name())
	}
	for _, name := range slices.Sorted(maps.Keys(f.Attrs)) {
		a, err := u.attribute(name, f.Attrs[name])
		if err != nil {
			return nil, err
		}
		node.Attributes = append(node.Attributes, a)
	}
	if slices.Contains(asFunctions, f.Op) {
		err = u.define(n, node)
	}
	return node, err
}

// use returns the name by which a node reads v, and sees to it that a constant is written.
func (u *unit) use(v *graph.Value) string {
	if v == nil {
		return ""
	}
	if v.Const() != nil && !u.written[v] {
		t := tensorOf(v.Const())
		t.Name, u.written[v] = new(v.Name()), true
		if home := u.homes[v]; home != nil {
			u.nested[home] = append(u.nested[home], t)
		} else {
			u.constants = append(u.constants, t)
		}
	}
	return v.Name()
}

func (u *unit) attribute(name string, value any) (a *onnxpb.Attribute, err error) {
	a = &onnxpb.Attribute{Name: &name}
	var kind onnxpb.Attribute_Kind
	switch v := value.(type) {
	case float32:
		kind, a.Float = onnxpb.Attribute_FLOAT, &v
	case int:
		kind, a.Int = onnxpb.Attribute_INT, new(int64(v))
	case string:
		kind, a.Text = onnxpb.Attribute_STRING, &v
	case []float32:
		kind, a.Floats = onnxpb.Attribute_FLOATS, v
	case []int:
		kind, a.Ints = onnxpb.Attribute_INTS, int64s(v)
	case []string:
		kind, a.Texts = onnxpb.Attribute_STRINGS, v
	case *tensor.Tensor:
		kind, a.Tensor = onnxpb.Attribute_TENSOR, tensorOf(v)
	case *graph.Graph:
		kind = onnxpb.Attribute_GRAPH
		a.Graph, err = u.body(name, v)
	default:
		err = fmt.Errorf("attribute %q is %T, which ONNX lacks", name, v)
	}
	a.Kind = &kind
	return a, err
}

func (u *unit) body(name string, g *graph.Graph) (*onnxpb.Graph, error) {
	nodes, err := u.nodes(g)
	body := &onnxpb.Graph{Name: &name, Nodes: nodes, Initializers: u.nested[g]}
	for _, v := range g.Inputs() {
		body.Inputs = append(body.Inputs, port(v.Name(), withoutSymbols(v.Type()), nil))
	}
	for _, o := range g.Outputs() {
		t := o.Value.Type()
		if g.Owner().Is("If") { // shapes mean nothing in a branch that is never taken, and tools disagree on them
			t = graph.Type{DType: t.DType, Unranked: true}
		} else if t.Unranked { // ONNX Runtime needs the rank of what a Scan returns
			t = outputType(o)
		}
		body.Outputs = append(body.Outputs, port(o.Value.Name(), withoutSymbols(t), nil))
	}
	return body, err
}

func tensorOf(t *tensor.Tensor) *onnxpb.Tensor {
	encoded := &onnxpb.Tensor{Dims: int64s(t.Shape()), Dtype: new(int32(t.DType()))}
	if t.Len() > 0 {
		encoded.Raw = t.Bytes()
	}
	return encoded
}

func int64s(ints []int) []int64 {
	wide := make([]int64, len(ints))
	for i, v := range ints {
		wide[i] = int64(v)
	}
	return wide
}
