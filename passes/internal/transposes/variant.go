package transposes

import (
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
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

// An adapter edits v, which starts as a copy of n that takes input 0 turned, and reports whether it is usable.
type adapter func(v *variant, n *graph.Node, p permutation) bool

// variantOf returns n's variant for a permutation, or nil.
func variantOf(n *graph.Node, p permutation) *variant {
	adapt := adapters[n.Op().Name]
	switch {
	case adapt != nil:
	case n.Op().Pointwise:
		adapt = pointwise
	case strings.HasPrefix(n.Op().Name, "Reduce"):
		adapt = reduction
	default:
		adapt = pool
	}
	subject := n.Input(0)
	if n.Op().Pointwise {
		subject = n.Output(0)
	}
	if subject == nil || subject.Type().Rank() != len(p) {
		return nil
	}
	v := &variant{op: n.Op().Name, attrs: n.Attrs(), inputs: n.Inputs(), turned: []int{0}}
	if !adapt(v, n, p) || slices.ContainsFunc(v.turned, func(i int) bool { return v.inputs[i].Type().Unranked }) {
		return nil
	}
	return v
}

var adapters = map[string]adapter{
	"Concat": concat(1), "qcompile.IntConcat": concat(3), "Split": alongAxis,
	"Softmax": softmax, "LogSoftmax": softmax, "ArgMax": argBest, "ArgMin": argBest,
	"QuantizeLinear": perAxis, "DequantizeLinear": perAxis,
	"Slice": slice, "Pad": pad, "Resize": resize, "qcompile.IntResize": resize, "Shape": shape,
}

// pointwise turns every operand but those of one element.
func pointwise(v *variant, _ *graph.Node, _ permutation) bool {
	v.turned = nil
	for i, x := range v.inputs {
		if x != nil && !single(x) {
			v.turned = append(v.turned, i)
		}
	}
	return true
}

func single(x *graph.Value) bool {
	shape, ok := x.Type().Shape()
	return ok && shape.Len() == 1
}

func pool(v *variant, n *graph.Node, p permutation) bool {
	v.op = dialect.ChannelsLast(n)
	return v.op != "" && p.toChannelsFirst()
}

func alongAxis(v *variant, n *graph.Node, p permutation) bool {
	v.attrs["axis"] = p.move(n.Int("axis"))[0]
	return true
}

// concat adapts an operator that has the given number of inputs for each part, the data first.
func concat(stride int) adapter {
	return func(v *variant, n *graph.Node, p permutation) bool {
		for i := stride; i+stride <= len(v.inputs); i += stride {
			v.turned = append(v.turned, i)
		}
		return alongAxis(v, n, p)
	}
}

// softmax keeps an axis last if it is, since that is worth more than a transpose.
func softmax(v *variant, n *graph.Node, p permutation) bool {
	axis, last := n.Int("axis"), len(p)-1
	return (axis != -1 && axis != last || p[last] == last) && alongAxis(v, n, p)
}

func perAxis(v *variant, n *graph.Node, p permutation) bool {
	axis := n.Int("axis")
	return n.Int("block_size") == 0 && (single(n.Input(1)) || axis >= -len(p) && axis < len(p) && alongAxis(v, n, p))
}

func argBest(v *variant, n *graph.Node, p permutation) bool {
	return alongAxis(v, n, p) && v.reduces(n, p, p.move(n.Int("axis")))
}

func reduction(v *variant, n *graph.Node, p permutation) bool {
	axes, ok := v.moveAxes(1, 0, p)
	return ok && n.Op().Attrs["keepdims"] != nil && v.reduces(n, p, axes)
}

// reduces accounts for the axes that n drops, unless it keeps them: those that are left must be in their own order.
func (v *variant) reduces(n *graph.Node, p permutation, axes []int) bool {
	v.plain = n.Int("keepdims") == 0
	return !v.plain || p.without(axes).identity()
}

// moveAxes replaces the list of axes in an input, which by default is the first count, and reports whether it could.
func (v *variant) moveAxes(input, count int, p permutation) ([]int, bool) {
	for len(v.inputs) <= input {
		v.inputs = append(v.inputs, nil)
	}
	axes := firstAxes(count)
	if v.inputs[input] != nil {
		axes, _ = v.inputs[input].Operand().Ints()
	}
	if len(axes) == 0 || slices.Min(axes) < -len(p) || slices.Max(axes) >= len(p) {
		return nil, false
	}
	axes = p.move(axes...)
	v.inputs[input] = graph.Builder{}.Ints(axes...)
	return axes, true
}

func slice(v *variant, n *graph.Node, p permutation) bool {
	starts, _ := n.Input(1).Operand().Elems()
	_, ok := v.moveAxes(3, len(starts), p)
	return ok
}

func pad(v *variant, _ *graph.Node, p permutation) bool {
	_, ok := v.moveAxes(3, len(p), p)
	return ok
}

func resize(v *variant, n *graph.Node, p permutation) bool {
	if v.attrs["axes"] = []int(p); len(n.Ints("axes")) > 0 {
		v.attrs["axes"] = p.move(n.Ints("axes")...)
	}
	return true
}

func shape(v *variant, n *graph.Node, p permutation) bool {
	count, _ := n.Output(0).Type().Dim(0).Size()
	if count == 0 {
		return false
	}
	start := n.Int("start")
	if start < 0 {
		start = max(start+len(p), 0)
	}
	v.attrs, v.plain, v.pick = nil, true, p[start:start+count]
	return true
}

// build adds the variant of n, whose inputs are by now turned, and returns its outputs.
func (v *variant) build(b graph.Builder, n *graph.Node) []*graph.Value {
	outputs := b.With(v.attrs).Node(v.op, len(n.Outputs()), v.inputs...).Outputs()
	if v.pick != nil {
		return []*graph.Value{b.Op("Gather", outputs[0], b.Ints(v.pick...))}
	}
	return outputs
}
