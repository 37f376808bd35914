// Package onnxgo is a backend for github.com/owulveryck/onnx-go. A program that uses that package's Gorgonia backend
// moves to qcompile's runtime by calling this [NewGraph] in place of gorgonnx.NewGraph, and can then hand its graph to
// the quantizer with [Graph.Model].
//
// onnx-go's decoder keeps much of a file from its backend: the opset (see [Graph.Opset]), operator domains, node names,
// symbolic dimensions, functions and metadata. It refuses nested graphs, external data, and constants of any type but
// float32, float64, int32, int64 and bool, so it can't read a quantized file. Use [qcompile.Open] for those.
package onnxgo

import (
	"context"
	"fmt"
	"slices"

	"github.com/owulveryck/onnx-go"
	gonum "gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
	gorgonia "gorgonia.org/tensor"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// A Graph receives one model from onnx-go's decoder, and runs it. It is for one goroutine. Set its fields before the
// first run.
type Graph struct {
	// Opset is the version of the standard operators that the file uses. If it is 0, it is taken to be the oldest, from
	// 9 on, that has the graph's operators in the forms that they have there. If a later opset would give one of
	// them another meaning, as 13 does to most Softmax nodes on more than two axes, the error wraps [ErrOpset].
	Opset int
	// Options configures the session.
	Options qcompile.Options

	topology
	values     []*value // by ID
	operands   []*value // of the operation that is being decoded
	operations []operation
	session    *runtime.Session // nil until a run, and after a change that it doesn't allow for
}

// topology answers the questions that onnx-go may ask of a backend.
type topology = gonum.DirectedWeightedBuilder

type operation struct {
	onnx.Operation
	inputs, outputs []*value
}

// NewGraph returns an empty backend, for onnx.NewModel.
func NewGraph() *Graph { return &Graph{topology: simple.NewWeightedDirectedGraph(0, -1)} }

// NewNode is for the decoder.
func (g *Graph) NewNode() gonum.Node {
	v := &value{owner: g, id: int64(len(g.values))}
	g.values = append(g.values, v)
	return v
}

// SetWeightedEdge is for the decoder, whose edges lead from a result to an operand and weigh that operand's position.
func (g *Graph) SetWeightedEdge(e gonum.WeightedEdge) {
	// The edges come again for each further result. They are kept here since x*x needs two between the same nodes.
	g.operands = append(g.operands[:int(e.Weight())], g.values[e.To().ID()])
	if e.From().ID() != e.To().ID() { // all omitted operands and results are one node
		g.topology.SetWeightedEdge(e)
	}
}

// ApplyOperation is for the decoder. Operations are checked later, by [Graph.Run] or [Graph.Model].
func (g *Graph) ApplyOperation(o onnx.Operation, results ...gonum.Node) error {
	op := operation{Operation: o}
	if o.Name != "Constant" { // the decoder invents an operand for a node that has none
		op.inputs = g.operands
	}
	for _, v := range op.inputs {
		v.read = true
	}
	for _, n := range results {
		v := g.values[n.ID()]
		v.computed, op.outputs = true, append(op.outputs, v)
	}
	g.operations, g.operands = append(g.operations, op), nil
	return nil
}

// Run computes the outputs from the tensors given to the model's SetInput. The first run compiles the graph, as does
// one whose inputs have another type, or another size along an axis that had been as declared.
func (g *Graph) Run() error {
	ctx, feed := context.Background(), map[string]*tensor.Tensor{}
	inputs, _ := g.sources()
	for _, v := range inputs {
		var err error
		if feed[v.name], err = fromGorgonia(v.tensor); err != nil {
			return fmt.Errorf("input %q: %w", v.name, err)
		}
	}
	outputs := slices.DeleteFunc(slices.Clone(g.values), func(v *value) bool { return !v.wanted() })
	changed := func(v *graph.Value) bool { return !v.Type().Admits(feed[v.Name()]) }
	if g.session == nil || slices.ContainsFunc(g.session.Inputs(), changed) {
		model, err := g.decode(outputs)
		if err != nil {
			return err
		}
		if g.session, err = qcompile.Compile(ctx, model, g.Options); err != nil {
			return err
		}
	}
	results, err := g.session.Run(ctx, feed)
	for i := 0; i < len(outputs) && err == nil; i++ {
		outputs[i].tensor, err = toGorgonia(results[outputs[i].name])
	}
	return err
}

// Model returns m, whose backend is g, in the form that [qcompile.Quantize] takes. If an input has symbolic
// dimensions, call m.SetInput first: the decoder has dropped them, and only a real tensor shows the input's rank.
func (g *Graph) Model(m *onnx.Model) (*models.Model, error) {
	var outputs []*value
	for _, id := range m.Output {
		v, ok := g.Node(id).(*value)
		if !ok {
			return nil, fmt.Errorf("the model's output %d is not in this backend", id)
		}
		outputs = append(outputs, v)
	}
	return g.decode(outputs)
}

// sources returns the graph's inputs and its initializers. The decoder doesn't say which is which, but it shows. First
// it gives a blank tensor to each declared value: inputs, then inner values, then outputs. Then it gives each
// initializer its tensor, on a new node if it was not declared.
func (g *Graph) sources() (inputs, initializers []*value) {
	declared := slices.IndexFunc(g.values, func(v *value) bool { return v.computed })
	taken := map[string]bool{}
	for i, v := range g.values {
		if !v.computed && (v.decoded > 1 || v.decoded == 1 && i > declared) {
			initializers, taken[v.name] = append(initializers, v), true
		}
	}
	for _, v := range g.values[:max(0, declared)] {
		if v.decoded == 1 && !taken[v.name] {
			inputs, taken[v.name] = append(inputs, v), true
		}
	}
	return inputs, initializers
}

// A value is what onnx-go calls a node.
type value struct {
	owner    *Graph
	id       int64
	name     string
	tensor   gorgonia.Tensor
	declared []int // the fixed sizes in the file
	decoded  int   // the tensors that the decoder gave it

	computed, read bool // by an operation
	asked          bool // by the program
}

func (v *value) ID() int64           { return v.id }
func (v *value) SetName(name string) { v.name = name }
func (v *value) GetName() string     { return v.name }

// wanted reports whether runs keep v. The decoder doesn't name the outputs, so they are the declared results that
// nothing reads, and any other that the program has asked for.
func (v *value) wanted() bool { return v.computed && (v.asked || v.decoded > 0 && !v.read) }

func (v *value) SetTensor(t gorgonia.Tensor) error {
	if t == nil {
		return fmt.Errorf("the tensor for %q is nil", v.name)
	}
	g := v.owner
	v.tensor = t
	if len(g.operations) == 0 {
		v.decoded++
		v.declared = t.Shape().Clone()
	} else if inputs, _ := g.sources(); !slices.Contains(inputs, v) {
		g.session = nil // it has packed the old weights
	}
	return nil
}

// GetTensor runs the graph again the first time that it is asked for a result which runs did not keep. It returns nil
// if that fails.
func (v *value) GetTensor() gorgonia.Tensor {
	if g := v.owner; v.computed && g.session != nil && !v.wanted() {
		v.asked, g.session = true, nil
		if g.Run() != nil {
			return nil
		}
	}
	return v.tensor
}
