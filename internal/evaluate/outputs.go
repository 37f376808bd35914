package evaluate

import (
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/metric"
)

// An output is a result of the source graph, with what the graph shows of its meaning.
type output struct {
	name string
	kind kind
	// channels is the axis, counted from the end, along which it has the channels of a layer. It is 0 if there is none.
	channels int
	// axis and sizes give the operands of the Concat that made it, if any. The axis counts from the end, and one size
	// may be -1, for the rest. copied marks the operands that are the graph's own inputs.
	axis   int
	sizes  []int
	copied []bool
}

// A kind is what an output holds. It chooses the figures that describe the output, and adds a term for logits.
type kind uint8

const (
	amounts kind = iota
	logits
	scores // of classes, along the last axis
	classes
	embeddings
	boxes
	sound
)

func describe(o graph.Output) output {
	described := output{name: o.Name, kind: kindOf(o), channels: channelAxis(o.Value)}
	axis, concat := joined(o.Value)
	if concat == nil {
		return described
	}
	for _, v := range concat.Inputs() {
		size, fixed := v.Type().Dim(concat.Int("axis")).Size()
		if !fixed && slices.Contains(described.sizes, -1) {
			return output{name: o.Name, kind: described.kind, channels: described.channels}
		} else if !fixed {
			size = -1
		}
		described.axis, described.sizes = axis, append(described.sizes, size)
		described.copied = append(described.copied, origin(v).Producer() == nil)
	}
	return described
}

// origin returns the value that v is a view or a cast of.
func origin(v *graph.Value) *graph.Value {
	for n := v.Producer(); n != nil && (n.Op().View || n.Is("Cast")); n = v.Producer() {
		v = n.Input(0)
	}
	return v
}

// joined returns the node whose inputs lie side by side in v, or nil, and along which axis of v, counted from the end.
func joined(v *graph.Value) (axis int, concat *graph.Node) {
	n, rank := v.Producer(), v.Type().Rank()
	switch {
	case n == nil || rank < 1:
		return 0, nil
	case n.Moves() == graph.Joins && n.Op().Declares("axis"):
		return (n.Int("axis")+rank)%rank - rank, n
	case n.Is("Transpose") && len(n.Ints("perm")) == rank:
		if axis, concat = joined(n.Input(0)); concat != nil {
			return slices.Index(n.Ints("perm"), axis+rank) - rank, concat
		}
	case n.Op().View || n.Op().Pointwise && len(n.Inputs()) == 1 || n.Is("Cast"):
		if axis, concat = joined(n.Input(0)); endAlike(v, n.Input(0), axis) {
			return axis, concat
		}
	}
	return 0, nil
}

// endAlike reports whether two values have the same sizes from an axis on, which counts from the end.
func endAlike(a, b *graph.Value, axis int) bool {
	for ; axis < 0; axis++ {
		if a.Type().Dim(axis) != b.Type().Dim(axis) {
			return false
		}
	}
	return true
}

// channelAxis returns the axis of v, counted from the end, that has the channels of one or more layers, with nothing
// but constants applied to them. It returns 0 for any other value.
func channelAxis(v *graph.Value) int {
	n := v.Producer()
	if n == nil || v.Type().Rank() < 1 {
		return 0
	}
	from := n.Input(0)
	switch {
	case n.Is("MatMul", "Gemm"):
		return -1
	case n.Is("Conv", "ConvTranspose"):
		return 1 - v.Type().Rank()
	case n.Is("Concat"):
		axis := channelAxis(from)
		if slices.ContainsFunc(n.Inputs()[1:], func(v *graph.Value) bool { return channelAxis(v) != axis }) {
			return 0
		}
		return axis
	case n.Is("Add", "Sub", "Mul") && from.Const() != nil:
		from = n.Input(1)
	case n.Is("Add", "Sub", "Mul", "Div") && n.Input(1).Const() != nil:
	case !n.Op().View && !n.Is("Cast"):
		return 0
	}
	if axis := channelAxis(from); endAlike(v, from, axis) {
		return axis
	}
	return 0
}

func kindOf(o graph.Output) kind {
	t, n := o.Value.Type(), origin(o.Value).Producer()
	if n.Is("Add") && origin(n.Input(0)).Producer().Is("MatMul") {
		n = origin(n.Input(0)).Producer() // a bias
	}
	width, _ := t.Dim(-1).Size()
	rows := width > 1 && t.Rank() <= 3
	named := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(o.Name), word) })
	}
	switch {
	case !t.DType.IsFloat():
		return classes
	case width == 4 && named("box") && n.Moves() == graph.Selects:
		return boxes
	case t.Dim(-2) == graph.Fixed(1) && width == 0 && (named("audio", "wav") || n.Is("Tanh") && upsampled(n)):
		return sound
	case rows && (named("logit") || n.Is("LogSoftmax") && n.AlongLastAxis()):
		return logits
	case rows && (named("embed", "hidden", "pooler", "feature") || n.Is("LayerNormalization", "RMSNormalization")):
		return embeddings
	case rows && (named("prob", "class") || n.Is("Softmax", "LogSoftmax")):
		return scores
	case rows && t.Rank() == 2 && n.Is("MatMul", "Gemm", "GlobalAveragePool") && !named("audio", "wav"):
		return scores
	}
	return amounts
}

// upsampled reports whether n ends a vocoder: a convolution to one channel, in a graph that has a transposed one.
func upsampled(n *graph.Node) bool {
	transposed := func(n *graph.Node) bool { return n.Is("ConvTranspose") }
	return n.Input(0).Producer().Is("Conv") && n.Input(0).Type().Rank() == 3 &&
		slices.ContainsFunc(slices.Collect(n.Graph().Nodes()), transposed)
}

// figures returns the metrics that state an output's error in its own terms.
func (o output) figures() []metric.Metric {
	switch o.kind {
	case logits:
		return []metric.Metric{metric.KL(), metric.Agreement()}
	case scores, classes:
		return []metric.Metric{metric.Agreement()}
	case embeddings:
		return []metric.Metric{metric.Cosine()}
	case sound:
		return []metric.Metric{metric.Spectrum()}
	case boxes:
		return []metric.Metric{metric.Boxes()}
	}
	return nil
}
