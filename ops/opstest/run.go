// Package opstest runs operators of the standard set through the runtime, for tests. Since it imports every family,
// a family's tests that use it are in an external test package.
package opstest

import (
	"context"
	"fmt"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// Parse returns the graph that text describes, as in [graph.Parse].
func Parse(t testing.TB, text string) *graph.Graph {
	t.Helper()
	g, err := graph.Parse(ops.Standard(), text)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// Tensors returns constants of the text form, such as "float32[2] {1, 2}, int8[4,4] {...}, [0, -1]".
func Tensors(t testing.TB, literals string) []*tensor.Tensor {
	t.Helper()
	list := &graph.Op{
		Name: "List", Inputs: graph.Arity{Max: graph.Many}, Outputs: graph.Arity{Max: 1},
		Infer: func(*graph.Node, []graph.Operand) ([]graph.Type, error) {
			return []graph.Type{{DType: tensor.Bool}}, nil
		},
	}
	g, err := graph.Parse(new(graph.OpSet).With(list), "graph() { y = List("+literals+") return y }")
	if err != nil {
		t.Fatal(err)
	}
	var tensors []*tensor.Tensor
	for _, v := range g.Outputs()[0].Value.Producer().Inputs() {
		tensors = append(tensors, v.Const())
	}
	return tensors
}

// Op runs one operator, with the given number of outputs, on constants. A nil input is an omitted one.
func Op(name string, attrs graph.Attrs, outputs int, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	g := graph.New(ops.Standard())
	b := g.Append()
	values := make([]*graph.Value, len(inputs))
	for i, t := range inputs {
		if t != nil {
			values[i] = b.Const(t)
		}
	}
	n := b.With(attrs).Node(name, outputs, values...)
	if b.Err() != nil {
		return nil, b.Err()
	}
	for i, v := range n.Outputs() {
		g.AddOutput(graph.Output{Name: fmt.Sprint("y", i), Value: v})
	}
	return Run(g)
}

// Run returns g's outputs for the given inputs, both in order. It expands, in g, the operators that have no kernel.
// It runs g twice, and returns the second result, which shows a step that relies on fresh memory.
func Run(g *graph.Graph, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	call, results, err := open(g, inputs, 0)
	for i := 0; i < 2 && err == nil; i++ {
		err = call()
	}
	if err != nil {
		return nil, err
	}
	var outputs []*tensor.Tensor
	for _, o := range g.Outputs() {
		outputs = append(outputs, results[o.Name])
	}
	return outputs, nil
}

// Bench times whole runs of g on one thread.
func Bench(b *testing.B, g *graph.Graph, inputs ...*tensor.Tensor) {
	b.Helper()
	call, _, err := open(g, inputs, 1)
	if err == nil {
		err = call()
	}
	b.ReportAllocs()
	for err == nil && b.Loop() {
		err = call()
	}
	if err != nil {
		b.Fatal(err)
	}
}

// open returns a function that runs g, and the map that it fills.
func open(g *graph.Graph, inputs []*tensor.Tensor, threads int) (func() error, map[string]*tensor.Tensor, error) {
	if len(inputs) != len(g.Inputs()) {
		return nil, nil, fmt.Errorf("opstest: %d inputs for a graph that has %d", len(inputs), len(g.Inputs()))
	}
	if err := Expand(g, func(op *graph.Op) bool { return op.Prepare == nil && !op.View }); err != nil {
		return nil, nil, err
	}
	ctx := context.Background()
	session, err := runtime.NewSession(ctx, g, runtime.Options{Threads: threads})
	feed, results := map[string]*tensor.Tensor{}, map[string]*tensor.Tensor{}
	for i, v := range g.Inputs() {
		feed[v.Name()] = inputs[i]
	}
	return func() error { return session.RunInto(ctx, feed, results) }, results, err
}

// Expand replaces each node whose operator is chosen and has an expansion, until none is left.
func Expand(g *graph.Graph, chosen func(*graph.Op) bool) error {
	for again := true; again; {
		again = false
		for n := range g.Walk() {
			if n.Op().Expand == nil || !chosen(n.Op()) {
				continue
			}
			b := graph.Before(n)
			values, err := n.Op().Expand(b, n)
			if err == nil {
				err = b.Err()
			}
			if err != nil {
				return &graph.NodeError{Node: n, Err: err}
			}
			for i, v := range n.Outputs() {
				v.ReplaceWith(values[i])
			}
			n.Remove()
			again = true
		}
	}
	return g.Infer()
}
