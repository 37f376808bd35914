package opstest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

// A Case is one node on constants, in the text form, and what comes of it:
//
//	{Node: `Clip(float32[2] {-1, 9}, _, 6)`, Want: `float32[2] {-1, 6}`}
//	{Node: `Div([1], [0])`, Err: "division by zero"}
type Case struct {
	Node string
	Want string // one constant for each output
	Err  string // if set, a part of the error that building or running the node must give
}

// Check runs each case as a subtest: as it is written; with its operands as inputs of symbolic size, apart from
// [graph.Op.Static] ones; and, if the operator has an expansion beside its kernel, as that.
func Check(t *testing.T, cases []Case) {
	t.Helper()
	for _, c := range cases {
		name, _, _ := strings.Cut(c.Node, "(")
		t.Run(name, func(t *testing.T) {
			if err := c.check(t); err != nil {
				t.Errorf("%s: %v", c.Node, err)
			}
		})
	}
}

func (c Case) check(t *testing.T) error {
	if c.Err != "" {
		g, err := oneNode(c.Node, 1)
		if err == nil {
			_, err = Run(g)
		}
		if err == nil || !strings.Contains(err.Error(), c.Err) {
			return fmt.Errorf("got error %v, want one with %q", err, c.Err)
		}
		return nil
	}
	want := Tensors(t, c.Want)
	for _, form := range []struct{ Fed, Expanded bool }{{false, false}, {true, false}, {true, true}} {
		got, err := Node(c.Node, len(want), form.Fed, form.Expanded)
		if err == nil {
			err = Compare(got, want, Rounding)
		}
		if err != nil {
			return fmt.Errorf("%+v: %w", form, err)
		}
	}
	return nil
}

// Node runs one node on constants, written as in a [Case]. If fed, the operands that aren't static become inputs of
// symbolic size. If expanded, an expansion is preferred to a kernel.
func Node(text string, outputs int, fed, expanded bool) ([]*tensor.Tensor, error) {
	g, err := oneNode(text, outputs)
	if err != nil {
		return nil, err
	}
	var inputs []*tensor.Tensor
	if fed {
		inputs = feed(g.Outputs()[0].Value.Producer())
	}
	if err := g.Infer(); err != nil {
		return nil, err
	}
	if err := Expand(g, func(*graph.Op) bool { return expanded }); err != nil {
		return nil, err
	}
	return Run(g, inputs...)
}

func oneNode(text string, outputs int) (*graph.Graph, error) {
	names := make([]string, outputs)
	for i := range names {
		names[i] = fmt.Sprint("y", i)
	}
	list := strings.Join(names, ", ")
	return graph.Parse(ops.Standard(), fmt.Sprintf("graph() {\n%s = %s\nreturn %s\n}", list, text, list))
}

// feed turns n's operands into inputs of its graph, and returns their values.
func feed(n *graph.Node) (inputs []*tensor.Tensor) {
	for i, v := range n.Inputs() {
		if v == nil || slices.Contains(n.Op().Static, i) {
			continue
		}
		symbolic := graph.Type{DType: v.Type().DType}
		for axis := range v.Type().Rank() {
			symbolic.Dims = append(symbolic.Dims, graph.Symbol(fmt.Sprintf("x%d_%d", i, axis)))
		}
		n.SetInput(i, n.Graph().AddInput(fmt.Sprint("x", i), symbolic))
		inputs = append(inputs, v.Const())
	}
	return inputs
}
