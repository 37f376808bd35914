package linear

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

var shuffle = &graph.Op{
	Name: dialect.Shuffle, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Required: []string{"kernel_shape"},
	Attrs: graph.Attrs{"kernel_shape": []int(nil), "channels_last": 0},
	Infer: inferShuffle, Moves: graph.Rearranges,
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		return inLayout(n, func(c *graph.Call) (graph.Step, error) { return shuffleBlocks(c, n), nil }, 0), nil
	},
	Quantize: func(*graph.Node) (graph.Quantization, error) {
		return graph.Quantization{Role: graph.Movement, Inputs: []int{0}}, nil
	},
}

func inferShuffle(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	kernel := tensor.Shape(n.Ints("kernel_shape"))
	x, err := imageOf(n, in[0].Type, len(kernel)+2)
	if err != nil {
		return nil, err
	}
	if err := rule.DType("the input", in[0], tensor.Float32, tensor.Uint8, tensor.Int8); err != nil {
		return nil, err
	}
	columns, _ := x.channels.Size()
	if columns < 1 || slices.Min(kernel) < 1 || kernel.Len() < 1 || columns%kernel.Len() != 0 {
		return nil, fmt.Errorf("the input %v has no channel for each tap of %v", in[0].Type, kernel)
	}
	y := image{x.batch, graph.Fixed(columns / kernel.Len()), nil}
	for i, size := range kernel {
		y.spatial = append(y.spatial, graph.Product(x.spatial[i], graph.Fixed(size)))
	}
	return rule.One(in[0].DType, y.dims(n))
}

// shuffleBlocks puts each axis of the kernel after the axis of the image that it runs along. Channels are last.
func shuffleBlocks(c *graph.Call, n *graph.Node) graph.Step {
	kernel, x := n.Ints("kernel_shape"), c.In[0].Shape()
	from := slices.Concat(x[:len(x)-1], kernel, c.Out[0].Shape()[len(x)-1:])
	perm := []int{0}
	for i := range kernel {
		perm = append(perm, 1+i, 1+len(kernel)+i)
	}
	perm = append(perm, len(from)-1)
	to := make([]int, len(perm))
	for i, axis := range perm {
		to[i] = from[axis]
	}
	return strided.Copy(c, strided.As(c.Out[0], to...), strided.As(c.In[0], from...).Transpose(perm...))
}
