package reader

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/opset"
	"github.com/qcompile/qcompile/models/internal/sequence"
	"github.com/qcompile/qcompile/tensor"
)

// A body is a graph attribute that has its nodes, and waits for its outputs: how a sequence or an optional leaves it
// depends on what else the node can give in its place.
type body struct {
	*scope
	ports   []*onnxpb.Port
	results []sequence.Value
}

// inner returns the scope of a graph attribute of n.
func (s *scope) inner(n *step, a argument, b graph.Builder) *scope {
	return &scope{
		reader: s.reader, outer: s, b: b, version: s.version,
		path: within(s.title(n) + "/" + a.name), inlined: s.inlined, args: s.args,
	}
}

// body builds a graph attribute of n, whose inputs have the given layouts.
func (s *scope) body(n *step, a argument, layouts []sequence.Layout) (body, error) {
	inner := s.inner(n, a, s.b.Nest())
	results, err := inner.graph(a.Graph, func(i int, t sequence.Type) (sequence.Value, error) {
		layout := layouts[i]
		if t.Item.DType == 0 { // a body need not declare its inputs' types
			t.Item = graph.Type{DType: layout.DType(), Unranked: true}
		}
		if t.Item.DType == 0 {
			return sequence.Value{}, errNoElementType
		}
		if operator(n.Node) == "Loop" && i >= loopControls { // exporters declare the sizes of the first iteration
			t.Item.Dims = make([]graph.Dim, len(t.Item.Dims))
		}
		return layout.AddInput(inner.b.Graph(), t.Item), nil
	})
	if err != nil {
		err = fmt.Errorf("attribute %q: %w", a.name, err)
	}
	return body{inner, a.Graph.GetOutputs(), results}, err
}

// argumentLayouts returns those of a body's inputs, which match the node's last ones.
func argumentLayouts(g *onnxpb.Graph, inputs []sequence.Value) []sequence.Layout {
	layouts := make([]sequence.Layout, len(fedInputs(g)))
	for i := range layouts {
		if at := len(inputs) - len(layouts) + i; at >= 0 {
			layouts[i] = inputs[at].Layout()
		}
	}
	return layouts
}

// close gives the graph its outputs. Those that have no layout must be tensors.
func (b body) close(layouts []sequence.Layout) (*graph.Graph, error) {
	for i, v := range b.results {
		if i < len(layouts) && layouts[i].Width() > 1 {
			b.b.Graph().Return(layouts[i].Flatten(b.b, v)...)
			continue
		}
		if err := b.output(b.ports[i], v); err != nil {
			return nil, err
		}
	}
	return b.b.Graph(), b.b.Err()
}

// unflatten groups a node's outputs into values. Those past the layouts are tensors.
func unflatten(outputs []*graph.Value, layouts []sequence.Layout) []sequence.Value {
	var values []sequence.Value
	for _, l := range layouts {
		values = append(values, l.Unflatten(outputs[:l.Width()]))
		outputs = outputs[l.Width():]
	}
	return append(values, sequence.All(outputs)...)
}

// control builds a node with graph attributes, and gives it the outputs that the file does, in the given layouts.
func (s *scope) control(n *step, f opset.Form, layouts []sequence.Layout) ([]sequence.Value, error) {
	layouts = layouts[:min(len(layouts), len(n.Outputs))]
	f.Op, f.Outputs = operator(n.Node), len(n.Outputs)
	for _, l := range layouts {
		f.Outputs += l.Width() - 1
	}
	outputs, err := opset.Upgrade(s.b.Named(n.name), f, s.version)
	if err != nil {
		return nil, err
	}
	return unflatten(outputs, layouts), nil
}

// graphArgument returns a required graph attribute.
func graphArgument(given []argument, name string) (argument, error) {
	i := slices.IndexFunc(given, func(a argument) bool { return a.name == name })
	if i < 0 || given[i].GetKind() != onnxpb.Attribute_GRAPH {
		return argument{}, fmt.Errorf("attribute %q is required, and must be a graph", name)
	}
	return given[i], nil
}

// branch builds an If.
func (s *scope) branch(n *step, inputs []sequence.Value, given []argument) ([]sequence.Value, error) {
	condition, err := sequence.Tensors(inputs)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"then_branch", "else_branch"} {
		if _, err := graphArgument(given, name); err != nil {
			return nil, err
		}
	}
	var branches [2]body
	for i, a := range given[:2] { // the survey has refused any other
		if branches[i], err = s.body(n, a, argumentLayouts(a.Graph, nil)); err != nil {
			return nil, err
		}
	}
	layouts := make([]sequence.Layout, min(len(branches[0].results), len(branches[1].results)))
	for i := range layouts {
		if layouts[i], err = branches[0].results[i].Layout().Or(branches[1].results[i].Layout()); err != nil {
			return nil, fmt.Errorf("output %d: %w", i, err)
		}
	}
	f := opset.Form{Inputs: condition, Attrs: graph.Attrs{}}
	for i, branch := range branches {
		if f.Attrs[given[i].name], err = branch.close(layouts); err != nil {
			return nil, err
		}
	}
	return s.control(n, f, layouts)
}

// loopControls is how many inputs of a Loop, and of its body, come before the carried values.
const loopControls = 2

// loop builds a Loop.
func (s *scope) loop(n *step, inputs []sequence.Value, given []argument) ([]sequence.Value, error) {
	inputs = append(inputs, make([]sequence.Value, max(0, loopControls-len(inputs)))...)
	controls, badControls := sequence.Tensors(inputs[:loopControls])
	a, badBody := graphArgument(given, "body")
	if err := errors.Join(badControls, badBody); err != nil {
		return nil, err
	}
	ports := fedInputs(a.Graph)
	if len(ports) != len(inputs) {
		return nil, fmt.Errorf("its body has %d inputs, want %d", len(ports), len(inputs))
	}
	f := opset.Form{Inputs: controls, Attrs: graph.Attrs{}}
	layouts := []sequence.Layout{sequence.TensorLayout(tensor.Int64), sequence.TensorLayout(tensor.Bool)}
	for i := loopControls; i < len(inputs); i++ {
		if inputs[i].Omitted() {
			return nil, fmt.Errorf("input %d is required", i)
		}
		layout := inputs[i].Layout()
		if ports[i].GetType().GetOptional() != nil {
			layout = layout.Optional()
		}
		layouts = append(layouts, layout)
		f.Inputs = append(f.Inputs, layout.Flatten(s.b.Named(n.name), inputs[i])...)
	}
	inner, err := s.body(n, a, layouts)
	if err != nil {
		return nil, err
	}
	returned := layouts[1:min(len(layouts), 1+len(inner.results))] // the condition, and the carried values
	for i, layout := range returned {
		if returned[i], err = layout.Carrying(inner.results[i]); err != nil {
			return nil, fmt.Errorf("output %d of its body: %w", i, err)
		}
	}
	if f.Attrs[a.name], err = inner.close(returned); err != nil {
		return nil, err
	}
	outputs, err := s.control(n, f, layouts[loopControls:])
	for i := range outputs {
		outputs[i] = outputs[i].Like(s.b.Named(n.name), inner.results[1+i])
	}
	return outputs, err
}

// mapSequence builds a SequenceMap.
func (s *scope) mapSequence(n *step, inputs []sequence.Value, given []argument) ([]sequence.Value, error) {
	a, err := graphArgument(given, "body")
	if err != nil {
		return nil, err
	}
	if count := len(fedInputs(a.Graph)); count != len(inputs) {
		return nil, fmt.Errorf("its body has %d inputs, want %d", count, len(inputs))
	}
	build := func(b graph.Builder, args []sequence.Value) ([]sequence.Value, error) {
		argument := func(i int, _ sequence.Type) (sequence.Value, error) { return args[i], nil }
		return s.inner(n, a, b).graph(a.Graph, argument)
	}
	return sequence.Map(s.b.Named(n.name), inputs, build)
}
