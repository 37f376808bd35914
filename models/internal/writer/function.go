package writer

import (
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
)

// asFunctions lists the operators that are written as calls of a function whose body is their expansion. Other
// runtimes inline the call, and the reader gets the operator back.
var asFunctions = []string{onnxpb.OwnDomain + ".LSTMP"}

// irFunctions is the version of the file format that brought functions.
const irFunctions = 8

// define points call, the encoding of n, to a function for it. It adds one unless the file has an equal one.
func (u *unit) define(n *graph.Node, call *onnxpb.Node) error {
	f, err := u.function(n, call)
	if err != nil {
		return err
	}
	namesakes := 0
	for _, other := range u.model.Functions {
		if onnxpb.WithoutVariant(other.GetName()) != call.GetOpType() {
			continue
		}
		f.Name = other.Name
		if proto.Equal(f, other) {
			call.OpType = f.Name
			return nil
		}
		namesakes++
	}
	f.Name = new(onnxpb.Variant(call.GetOpType(), namesakes))
	call.OpType = f.Name
	u.model.Functions = append(u.model.Functions, f)
	u.model.IrVersion = new(max(u.model.GetIrVersion(), irFunctions))
	return nil
}

func (u *unit) function(n *graph.Node, call *onnxpb.Node) (*onnxpb.Function, error) {
	g, err := expansion(n, len(call.Inputs))
	if err != nil {
		return nil, cantWrite(n, u.version, err)
	}
	body, err := u.unit(g)
	if err != nil {
		return nil, cantWrite(n, u.version, err)
	}
	f := &onnxpb.Function{Domain: call.Domain, Imports: body.imports()}
	for _, v := range g.Inputs() {
		f.Inputs = append(f.Inputs, v.Name())
	}
	for _, o := range g.Outputs() {
		f.Outputs = append(f.Outputs, o.Value.Name())
	}
	for _, a := range call.Attributes {
		f.Attributes = append(f.Attributes, a.GetName())
	}
	for _, t := range body.constants { // a function has no initializers
		value := &onnxpb.Attribute{Name: new("value"), Kind: new(onnxpb.Attribute_TENSOR), Tensor: t}
		f.Nodes = append(f.Nodes, &onnxpb.Node{
			OpType: new("Constant"), Outputs: []string{t.GetName()}, Attributes: []*onnxpb.Attribute{value},
		})
	}
	f.Nodes = append(f.Nodes, body.top...)
	return f, nil
}

// expansion returns a graph that computes what n does. It has an unused input for each that n omits.
func expansion(n *graph.Node, inputs int) (*graph.Graph, error) {
	g := graph.New(n.Graph().Ops())
	args := make([]*graph.Value, inputs)
	for i := range args {
		formal := g.AddInput("x"+strconv.Itoa(i), withoutSymbols(n.Input(i).Operand().Type))
		if n.Input(i) != nil {
			args[i] = formal
		}
	}
	b := g.Append()
	copied := b.With(n.Attrs()).Node(n.Op().Name, len(n.Outputs()), args...)
	if err := b.Err(); err != nil {
		return nil, err
	}
	g.Return(copied.Outputs()...)
	results, err := expand(copied)
	if err != nil {
		return nil, err
	}
	return g, replace(copied, results)
}
