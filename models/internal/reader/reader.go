// Package reader turns the messages of an ONNX file into the IR, and trusts nothing in them.
package reader

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/tensor"
)

// A reader holds what is common to all the graphs and functions of one model.
type reader struct {
	ops       *graph.OpSet
	limits    graph.Limits
	folder    *Folder
	functions map[functionID]*onnxpb.Function
	tensors   map[*onnxpb.Tensor]*tensor.Tensor // so that all calls of a function share its constants

	valueNames, nodeNames names
	detours               int // the nodes that are waiting for a later one to be built
}

type functionID struct{ name, overload string }

// Graph returns m's graph, with every operator at the newest opset and every function inlined. If m uses anything that
// ops lacks, the error is an [Unsupported].
func Graph(m *onnxpb.Model, ops *graph.OpSet, limits graph.Limits, folder *Folder) (*graph.Graph, error) {
	r := &reader{
		ops: ops, limits: limits.WithDefaults(), folder: folder,
		functions: map[functionID]*onnxpb.Function{}, tensors: map[*onnxpb.Tensor]*tensor.Tensor{},
		valueNames: names{}, nodeNames: names{},
	}
	for _, f := range m.Functions {
		id := functionID{onnxpb.Operator(f.GetDomain(), f.GetName()), f.GetOverload()}
		if r.functions[id] != nil {
			return nil, fmt.Errorf("function %q is defined twice", id.name)
		}
		r.functions[id] = f
	}
	dropZipMaps(m.Graph)
	version := onnxpb.Version(m.Imports, "")
	if err := r.survey(m, version); err != nil {
		return nil, err
	}
	if len(m.Graph.Outputs) == 0 {
		return nil, errors.New("the graph has no outputs")
	}
	g := graph.New(ops)
	top := &scope{reader: r, b: g.Append(), version: version}
	results, err := top.graph(m.Graph, top.addInput)
	if err != nil {
		return nil, err
	}
	for i, v := range results {
		if err := top.output(m.Graph.Outputs[i], v); err != nil {
			return nil, err
		}
	}
	for _, o := range g.Outputs() {
		if want, got := o.Type.DType, o.Value.Type().DType; want != 0 && want != got {
			return nil, fmt.Errorf("output %q is declared as %v, but is %v", o.Name, want, got)
		}
	}
	return g, nil
}

// function returns the function that n calls, or nil. An operator of the same name comes first.
func (r *reader) function(n *onnxpb.Node) *onnxpb.Function {
	if len(r.functions) == 0 || r.ops.Lookup(operator(n)) != nil {
		return nil
	}
	return r.functions[functionID{onnxpb.Operator(n.GetDomain(), n.GetOpType()), n.GetOverload()}]
}

// operator returns the name that n's operator has in an operator set.
func operator(n *onnxpb.Node) string {
	if n.GetDomain() == onnxpb.OwnDomain {
		return onnxpb.Operator(n.GetDomain(), onnxpb.WithoutVariant(n.GetOpType()))
	}
	return onnxpb.Operator(n.GetDomain(), n.GetOpType())
}

// label returns n's name, or for want of one the name of an output.
func label(n *onnxpb.Node) string {
	name := n.GetName()
	for i := 0; name == "" && i < len(n.Outputs); i++ {
		name = n.Outputs[i]
	}
	return name
}

// names holds the names that are taken, each with the number of times that it was asked for again.
type names map[string]int

// claim returns name if that is free, and otherwise a free name made from path and name.
func (taken names) claim(path, name string) string {
	if name == "" {
		return ""
	}
	if _, ok := taken[name]; ok {
		name = path + name
	}
	for stem := name; ; name = stem + "_" + strconv.Itoa(taken[stem]) {
		if _, ok := taken[name]; !ok {
			taken[name] = 0
			return name
		}
		taken[stem]++
	}
}
