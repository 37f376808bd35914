package decoder

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

// maxDilation keeps the length of a convolution's history from overflowing.
const maxDilation = 1 << 24

var causalConvOp = &graph.Op{
	Name: "CausalConvWithState", Since: 27, Inputs: rule.Between(2, 4), Outputs: rule.Between(1, 2),
	Attrs: graph.Attrs{"activation": "none", "dilation": 1},
	Infer: inferCausalConv, Expand: expandCausalConv,
}

func inferCausalConv(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, weight, dilation := in[0], in[1], n.Int("dilation")
	if dilation < 1 || dilation > maxDilation {
		return nil, fmt.Errorf("dilation is %d, want 1 to %d", dilation, maxDilation)
	}
	batch, channels := x.Dim(0), x.Dim(1)
	var history graph.Dim
	if taps, known := weight.Dim(2).Size(); known {
		history = graph.Fixed((taps - 1) * dilation)
	}
	state := graph.Type{DType: x.DType, Dims: []graph.Dim{batch, channels, history}}
	return []graph.Type{x.Type, state}, cmp.Or(
		rule.Floating(in...),
		rule.Choice(n, "activation", "none", "silu", "swish"),
		rule.Shaped("the input", x, batch, channels, graph.Dim{}),
		rule.Shaped("the weight", weight, channels, graph.Fixed(1), graph.Dim{}),
		rule.Shaped("the bias", in[2], channels),
		rule.Shaped("past_state", in[3], state.Dims...),
	)
}

func expandCausalConv(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x, weight, past, dilation := n.Input(0), n.Input(1), n.Input(3), n.Int("dilation")
	channels, known := weight.Type().Dim(0).Size()
	if !known {
		return nil, errors.New("its number of channels must be known before a run")
	}
	if past == nil {
		history := b.Op("Mul", b.Op("Sub", sizeOf(b, weight, 2), b.Ints(1)), b.Ints(dilation))
		past = zeros(b, x.Type().DType, sizeOf(b, x, 0), b.Ints(channels), history)
	}
	whole, length := concat(b, 2, past, x), sizeOf(b, x, 2)
	// Conv needs room for one window even if the input is empty, so it computes one position too many.
	attrs := graph.Attrs{"group": channels, "dilations": []int{dilation}, "pads": []int{0, 1}}
	y := b.With(attrs).Op("Conv", whole, weight, n.Input(2))
	if n.Text("activation") != "none" {
		y = b.Op("Swish", y)
	}
	return []*graph.Value{
		b.Op("Slice", y, b.Ints(0), length, b.Ints(2)),
		b.Op("Slice", whole, length, b.Ints(math.MaxInt), b.Ints(2)),
	}, nil
}
