package reduce

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// channelNormOps returns the normalizations of [batch, channel, ...] that have parameters for each channel.
func channelNormOps() []*graph.Op {
	return []*graph.Op{{
		Name: "BatchNormalization", Inputs: rule.Exactly(5), Outputs: rule.Exactly(1),
		Attrs: graph.Attrs{"epsilon": defaultEpsilon, "momentum": float32(0.9), "training_mode": 0},
		Infer: inferBatchNorm, Expand: expandBatchNorm,
	}, {
		Name: "InstanceNormalization", Inputs: rule.Exactly(3), Outputs: rule.Exactly(1),
		Attrs: graph.Attrs{"epsilon": defaultEpsilon},
		Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			return []graph.Type{in[0].Type}, cmp.Or(checkChannels(in), rule.SameDType(in...))
		},
		Prepare: forFloats(instanceNorm[float32], instanceNorm[float64]),
	}, {
		// Opsets 18 to 20 have the name, but for an operator with parameters for each group.
		Name: "GroupNormalization", Since: 21, Inputs: rule.Exactly(3), Outputs: rule.Exactly(1),
		Attrs:    graph.Attrs{"epsilon": defaultEpsilon, "num_groups": 0, "stash_type": 1},
		Required: []string{"num_groups"},
		Infer:    inferGroupNorm, Expand: expandGroupNorm,
	}}
}

// checkChannels checks an input, and that the operands after it have an element for each of its channels.
func checkChannels(in []graph.Operand) error {
	if _, err := checkAxis(in[0], floats, 1); err != nil {
		return err
	}
	channels := in[0].Dim(1)
	for i, o := range in[1:] {
		if _, agree := graph.Unify(channels, o.Dim(0)); !agree || !o.DType.IsFloat() || !o.Unranked && o.Rank() != 1 {
			return fmt.Errorf("input %d is %v, want a number for each of %v channels", 1+i, o.Type, channels)
		}
	}
	return nil
}

func inferBatchNorm(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	if n.Int("training_mode") != 0 {
		return nil, errors.New("training_mode is set, but only inference is supported")
	}
	x := in[0].Type
	in = slices.Clone(in)
	if x.Rank() == 1 { // one channel
		in[0].Dims = []graph.Dim{x.Dims[0], graph.Fixed(1)}
	}
	return []graph.Type{x}, checkChannels(in)
}

func expandBatchNorm(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	parameter := func(i int) *graph.Value { return cast(b, n.Input(i), dtype(n)) }
	deviation := b.Op("Sqrt", b.Op("Add", parameter(4), broadcast.Scalar(dtype(n), float64(n.Float("epsilon")))))
	gain := b.Op("Div", parameter(1), deviation)
	shift := b.Op("Sub", parameter(2), b.Op("Mul", parameter(3), gain))
	return []*graph.Value{perChannel(b, n.Input(0), gain, shift)}, nil
}

// perChannel returns x*gain + shift, for vectors that have an element for each channel.
func perChannel(b graph.Builder, x, gain, shift *graph.Value) *graph.Value {
	rank := x.Type().Rank()
	if rank < 0 {
		return b.Op("Reshape", perChannel(b, b.Op("Reshape", x, b.Ints(0, 0, -1)), gain, shift), b.Op("Shape", x))
	}
	if rank > 2 {
		spatial := b.Ints(rule.Span(1, rank-1)...)
		gain, shift = b.Op("Unsqueeze", gain, spatial), b.Op("Unsqueeze", shift, spatial)
	}
	return b.Op("Add", b.Op("Mul", x, gain), shift)
}

func instanceNorm[T float](c *graph.Call, n *graph.Node) graph.Step {
	dst, src, scale, bias := elements[T](c.Out[0]), elements[T](c.In[0]), elements[T](c.In[1]), elements[T](c.In[2])
	l, epsilon := around(c.In[0].Shape(), 1), n.Float("epsilon")
	return split.Range(c, l.outer*l.size, 4*l.inner, func(start, end, _ int) {
		for plane := start; plane < end; plane++ {
			y := dst[plane*l.inner:][:l.inner]
			_, gain := center(y, src[plane*l.inner:][:l.inner], true, epsilon)
			eachElement(vec.Mul, y, y, gain*scale[plane%l.size])
			eachElement(vec.Add, y, y, bias[plane%l.size])
		}
	})
}

// maxGroups bounds the constants that an expansion makes when the channels are unknown.
const maxGroups = 1 << 20

func inferGroupNorm(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	groups := n.Int("num_groups")
	if channels, _ := in[0].Dim(1).Size(); groups < 1 || groups > maxGroups || channels%groups != 0 {
		return nil, fmt.Errorf("%v channels can't make %d groups", in[0].Dim(1), groups)
	}
	return []graph.Type{in[0].Type}, cmp.Or(checkChannels(in), checkStash(n), rule.SameDType(in...))
}

// expandGroupNorm normalizes each group as if it were a channel.
func expandGroupNorm(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x, groups := n.Input(0), n.Int("num_groups")
	repeated := func(v float32) *graph.Value {
		return b.Const(tensor.Of(slices.Repeat([]float32{v}, groups)).Cast(dtype(n)))
	}
	grouped := b.With(graph.Attrs{"epsilon": n.Float("epsilon")}).
		Op("InstanceNormalization", b.Op("Reshape", x, b.Ints(0, groups, -1)), repeated(1), repeated(0))
	return []*graph.Value{perChannel(b, b.Op("Reshape", grouped, b.Op("Shape", x)), n.Input(1), n.Input(2))}, nil
}
