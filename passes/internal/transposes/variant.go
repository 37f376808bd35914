package transposes

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// A variant is a node's form for turned tensors: those that a permutation would take to the node's own.
type variant struct {
	op     string
	attrs  graph.Attrs
	inputs []*graph.Value // as they are, until those in turned are replaced
	turned []int          // the inputs that it takes turned
	plain  bool           // its outputs are not turned, but the node's own
	pick   []int          // if set, the node's result is these elements of the variant's
}

// variantOf returns n's variant for a permutation, or nil. It goes by what n's operator declares of its axes.
func variantOf(n *graph.Node, p permutation) *variant {
	v := &variant{op: n.Op().Name, attrs: n.Attrs(), inputs: n.Inputs()}
	adapt := v.adaptAxes
	if n.Op().Pointwise {
		adapt = v.adaptPointwise
	}
	if !adapt(n, p) || slices.ContainsFunc(v.turned, func(i int) bool { return v.inputs[i].Type().Unranked }) {
		return nil
	}
	return v
}

// adaptPointwise turns every operand but those of one element.
func (v *variant) adaptPointwise(n *graph.Node, p permutation) bool {
	for i, x := range v.inputs {
		if x != nil && !single(x) {
			v.turned = append(v.turned, i)
		}
	}
	return n.Output(0).Type().Rank() == len(p)
}

func single(x *graph.Value) bool {
	shape, ok := x.Type().Shape()
	return ok && shape.Len() == 1
}

// adaptAxes has v work along the places that n's axes have in the turned data, and reports whether it can.
func (v *variant) adaptAxes(n *graph.Node, p permutation) bool {
	use, known := n.AxisUse()
	if !known || n.Input(0).Type().Rank() != len(p) {
		return false
	}
	moved, last := p.move(use.Along...), len(p)-1
	v.turned, v.plain = use.Data, use.Drops
	switch {
	case use.PrefersLast && n.AlongLastAxis() && p[last] != last: // that is worth more than a transpose
		return false
	case use.Drops && !p.without(moved).identity(): // the axes that are left must be in their own order
		return false
	case n.Op().ShapeOnly:
		v.attrs, v.plain, v.pick = nil, true, moved
		return len(moved) > 0
	case use.ChannelsLast != "":
		v.op = use.ChannelsLast
		return p.toChannelsFirst()
	case use.Attr != "":
		v.attrs[use.Attr] = moved
		if _, one := n.Op().Attrs[use.Attr].(int); one {
			v.attrs[use.Attr] = moved[0]
		}
		return true
	case use.Input != 0:
		v.inputs = append(v.inputs, make([]*graph.Value, max(0, use.Input+1-len(v.inputs)))...)
		v.inputs[use.Input] = graph.Builder{}.Ints(moved...)
		return true
	}
	return len(moved) == 0
}

// build adds the variant of n, whose inputs are by now turned, and returns its outputs.
func (v *variant) build(b graph.Builder, n *graph.Node) []*graph.Value {
	outputs := b.With(v.attrs).Node(v.op, len(n.Outputs()), v.inputs...).Outputs()
	if v.pick != nil {
		return []*graph.Value{b.Op("Gather", outputs[0], b.Ints(v.pick...))}
	}
	return outputs
}
