// Package opset translates operators between ONNX opsets. The IR has only the newest meaning of each: [Upgrade]
// brings a file's node to that, and [Rewrite] and [Spell] take a node back to what an older opset can say.
package opset

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// The opsets that can be read and written.
const (
	OldestRead    = 7
	NewestRead    = 29
	OldestWritten = 13
	NewestWritten = 29
)

// always is later than every opset.
const always = NewestRead + 1

// A Form is a node as some opset says it, which the IR's schema may not admit.
type Form struct {
	Op      string
	Inputs  []*graph.Value // nil for an omitted one
	Attrs   graph.Attrs
	Outputs int
}

func formOf(n *graph.Node) Form {
	return Form{n.Op().Name, n.Inputs(), n.Attrs(), len(n.Outputs())}
}

func (f *Form) input(i int) *graph.Value {
	if i >= len(f.Inputs) {
		return nil
	}
	return f.Inputs[i]
}

func (f *Form) setInput(i int, v *graph.Value) {
	for len(f.Inputs) <= i {
		f.Inputs = append(f.Inputs, nil)
	}
	f.Inputs[i] = v
}

// An edit is a form on its way into a graph.
type edit struct {
	Form
	b     graph.Builder                // for the nodes that go around it
	after func(outputs []*graph.Value) // if set, replaces outputs once the node is built
	err   error
}

func (e *edit) fail(err error) { e.err = cmp.Or(e.err, err) }

// build adds the node with b, and returns the values that stand for its outputs.
func (e *edit) build(b graph.Builder) ([]*graph.Value, error) {
	if e.err != nil {
		return nil, e.err
	}
	outputs := slices.Clone(b.With(e.Attrs).Node(e.Op, e.Outputs, e.Inputs...).Outputs())
	if e.after != nil {
		e.after(outputs)
	}
	return outputs, cmp.Or(b.Err(), e.err)
}

// A change is something that happened to some operators at one opset.
type change struct {
	since int
	ops   []string
}

func at(since int, ops ...string) change { return change{since, ops} }

// postdates reports whether the change concerns op, and came after the given opset.
func (c change) postdates(op string, version int) bool {
	return version < c.since && slices.Contains(c.ops, op)
}

// reductions are those whose axes became an input at opset 18. ReduceSum's did at 13.
var reductions = []string{
	"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
	"ReduceSumSquare",
}

// empty reports whether v is known to be a vector of no elements.
func empty(v *graph.Value) bool { return v.Operand().Dim(0) == graph.Fixed(0) }
