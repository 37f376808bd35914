package rule

import (
	"errors"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// A Recipe builds the one output of a composite operator from in, which is padded like a shape rule's operands. It
// reads only n's attributes.
type Recipe func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error)

// Composite completes op as the operator that a recipe defines: its shape rule is that of the nodes it expands to.
func Composite(op graph.Op, recipe Recipe) *graph.Op {
	build := func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		y, err := recipe(b, n, append(in, make([]*graph.Value, op.Inputs.Slots(len(in))-len(in))...))
		if inner, ok := errors.AsType[*graph.NodeError](b.Err()); ok {
			return nil, inner.Err // the model's author knows nothing of the inner node
		}
		return y, err
	}
	op.Outputs = Exactly(1)
	op.Expand = func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
		y, err := build(b, n, n.Inputs())
		return []*graph.Value{y}, err
	}
	op.Infer = func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		g, values := graph.New(n.Graph().Ops()), make([]*graph.Value, len(in))
		for i, o := range in {
			if known := o.Known(); known != nil && slices.Contains(op.Static, i) {
				values[i] = graph.Constant("", known)
			} else if o.Present() {
				values[i] = g.AddInput("", o.Type)
			}
		}
		y, err := build(g.Append(), n, values)
		if errors.Is(err, ErrUnranked) {
			return Unranked(y.Type().DType)
		} else if err != nil {
			return nil, err
		}
		return []graph.Type{y.Type()}, nil
	}
	return &op
}

// ErrUnranked is returned by a [Recipe] that needs to know a rank, together with a value of its result's element type.
var ErrUnranked = errors.New("the ranks of its inputs must be known before a run")

// Decision names v, a discrete choice inside the expansion of n, and returns it. A decision is replayed in another form
// of the model only if it can be found there by its name.
func Decision(n *graph.Node, v *graph.Value) *graph.Value {
	if name := n.Output(0).Name(); name != "" {
		v.SetName(name + "/decision")
	}
	return v
}
