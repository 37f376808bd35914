package evaluate

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A tape records and replays the decisions inside an If or a Loop. Those are taken any number of times in a run, so
// they can't be inputs and outputs of the graph. It serves one run at a time.
type tape struct {
	heard  recording // in this run, so far
	script recording // of the source's run, if this one replays it
}

// A recording has the tensors that passed each tap, in order.
type recording map[string][]*tensor.Tensor

// rewind returns what was heard, and gets ready for a run that replays a script, which may be nil.
func (t *tape) rewind(script recording) recording {
	heard := t.heard
	t.heard, t.script = recording{}, script
	return heard
}

// tapDecision has the tape record what n, the node of d, reads and gives, and replay the latter.
func (t *tape) tapDecision(d decision, n *graph.Node) error {
	for _, o := range d.operands {
		read, err := t.tap(graph.Before(n), n.Input(o.index), o.name, false)
		if err != nil {
			return err
		}
		n.SetInput(o.index, read)
	}
	for i, v := range n.Outputs() {
		if n.Is("TopK") && i == 0 {
			continue
		}
		uses, b := slices.Clone(v.Uses()), graph.After(v)
		result, err := t.tap(b, v, d.result(i), true)
		if err != nil {
			return err
		}
		for _, u := range uses {
			u.Set(result)
		}
		if n.Is("TopK") {
			n.Output(0).ReplaceWith(valuesAt(b, n, result))
			return b.Err()
		}
	}
	return nil
}

// tap adds a node that records x under a name. It gives x, or if it replays, what the script has in that place.
func (t *tape) tap(b graph.Builder, x *graph.Value, name string, replays bool) (*graph.Value, error) {
	open := x.Type() // a result in the script may have another shape than x, as far as that depends on data
	open.Dims = slices.Clone(open.Dims)
	for axis, d := range open.Dims {
		if _, fixed := d.Size(); !fixed {
			open.Dims[axis] = graph.Dim{}
		}
	}
	one := graph.Arity{Min: 1, Max: 1}
	op := &graph.Op{Name: "qcompile.Tap", Inputs: one, Outputs: one, Random: true}
	op.Infer = func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if replays {
			return []graph.Type{open}, nil
		}
		return []graph.Type{in[0].Type}, nil
	}
	op.Prepare = func(*graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) {
			return func() error { return t.pass(c, name) }, nil
		}, nil
	}
	// The operator is in no set of the model's, so its node comes from a graph of its own.
	alone := graph.New(b.Graph().Ops().With(op))
	alone.Return(alone.Append().Op(op.Name, alone.AddInput("", x.Type())))
	return b.Inline(alone, x)[0], b.Err()
}

// pass is the step of a tap.
func (t *tape) pass(c *graph.Call, name string) error {
	x, turn := c.In[0], len(t.heard[name])
	t.heard[name] = append(t.heard[name], x.Clone())
	if turn < len(t.script[name]) {
		x = t.script[name][turn]
	}
	y, err := c.Output(0, x.DType(), x.Shape())
	if err == nil {
		copy(y.Bytes(), x.Bytes())
	}
	return err
}

// moveReads takes out of a recording what the nested decisions read, and gives it to results, as one vector for each
// operand. What is left is a script.
func (j *Judge) moveReads(heard recording, results Tensors) {
	for _, d := range j.decisions {
		if !d.nested {
			continue
		}
		for _, o := range d.operands {
			var all []float32
			for _, t := range heard[o.name] {
				all = append(all, floats(t)...)
			}
			results[o.name] = tensor.Of(all, len(all))
			delete(heard, o.name)
		}
	}
}
