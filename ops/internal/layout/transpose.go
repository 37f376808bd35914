package layout

import (
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

var transposeOp = &graph.Op{
	Name: "Transpose", Inputs: one, Outputs: one, Attrs: graph.Attrs{"perm": []int(nil)},
	Infer: inferTranspose, Quantize: quantizeMovement, Moves: graph.Rearranges, Packed: true,
	NoOp: func(n *graph.Node) bool {
		perm := n.Ints("perm")
		return len(perm) > 0 && perm[0] == 0 && slices.IsSorted(perm)
	},
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		perm, err := Permutation(n, c.In[0].Rank())
		if err != nil {
			return nil, err
		}
		if c.In[0].DType().IsPacked() {
			return transposePacked(c, perm), nil
		}
		return strided.Copy(c, strided.Of(c.Out[0]), strided.Of(c.In[0]).Transpose(perm...)), nil
	}),
}

// transposePacked moves 4-bit elements as bytes.
func transposePacked(c *graph.Call, perm []int) graph.Step {
	wide := c.In[0].DType().Widened()
	x, y := split.Tensor(c, wide, c.In[0].Shape()...), split.Tensor(c, wide, c.Out[0].Shape()...)
	convert := func(dst, src *tensor.Tensor) graph.Step {
		return func() error {
			tensor.Convert(dst, src)
			return nil
		}
	}
	move := strided.Copy(c, strided.Of(y), strided.Of(x).Transpose(perm...))
	return split.Sequence(convert(x, c.In[0]), move, convert(c.Out[0], y))
}

// Permutation returns, for each axis of a Transpose node's result, the axis of its input, which has the given rank.
func Permutation(n *graph.Node, rank int) ([]int, error) {
	perm := n.Ints("perm")
	if len(perm) == 0 {
		perm = firstAxes(rank)
		slices.Reverse(perm)
	}
	if len(perm) != rank {
		return nil, fmt.Errorf("perm %v has %d axes, want %d", perm, len(perm), rank)
	}
	return graph.Axes(perm, rank)
}

func inferTranspose(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, rank := in[0], in[0].Rank()
	if x.Unranked {
		rank = len(n.Ints("perm"))
		if rank == 0 {
			return rule.Unranked(x.DType)
		}
	}
	perm, err := Permutation(n, rank)
	if err != nil {
		return nil, err
	}
	dims := make([]graph.Dim, rank)
	for i, axis := range perm {
		dims[i] = x.Dim(axis)
	}
	return rule.One(x.DType, dims)
}

var (
	depthToSpaceOp = &graph.Op{
		Name: "DepthToSpace", Inputs: one, Outputs: one,
		Attrs: graph.Attrs{"blocksize": 0, "mode": "DCR"}, Required: []string{"blocksize"},
		Infer: inferBlocks, Quantize: quantizeMovement, Moves: graph.Rearranges,
		Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
			space, depth := blockViews(n, c.Out[0], c.In[0])
			return strided.Copy(c, space, depth), nil
		}),
	}
	spaceToDepthOp = &graph.Op{
		Name: "SpaceToDepth", Inputs: one, Outputs: one,
		Attrs: graph.Attrs{"blocksize": 0, "mode": "DCR"}, Required: []string{"blocksize"},
		Infer: inferBlocks, Quantize: quantizeMovement, Moves: graph.Rearranges,
		Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
			space, depth := blockViews(n, c.In[0], c.Out[0])
			return strided.Copy(c, depth, space), nil
		}),
	}
)

func inferBlocks(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, size := in[0], n.Int("blocksize")
	if size < 1 || size > math.MaxInt16 {
		return nil, fmt.Errorf("blocksize is %d, want 1 to %d", size, math.MaxInt16)
	}
	if n.Has("mode") && n.Text("mode") != "DCR" && n.Text("mode") != "CRD" {
		return nil, fmt.Errorf("mode %q is not supported", n.Text("mode"))
	}
	if !x.Unranked && x.Rank() != 4 {
		return nil, fmt.Errorf("the input is %v, want 4 axes", x.Type)
	}
	grow, shrink := []int{1, 1, size, size}, []int{1, size * size, 1, 1}
	if n.Is("SpaceToDepth") {
		grow, shrink = shrink, grow
	}
	dims := make([]graph.Dim, 4)
	for i := range dims {
		grown := productOf(x.Dim(i), graph.Fixed(grow[i]))
		if d, exact := grown.over(monomial{factor: shrink[i]}); exact {
			dims[i] = d.dim()
		} else if grown.fixed() {
			return nil, fmt.Errorf("axis %d of %v is not a multiple of %d", i, x.Type, shrink[i])
		}
	}
	return rule.One(x.DType, dims)
}

// blockViews returns the two forms of an image with the same axes: batch, channel, row, row in the block, column in
// the block, column.
func blockViews(n *graph.Node, space, depth *tensor.Tensor) (spaceView, depthView strided.View) {
	size := n.Int("blocksize")
	batch, channels, height, width := space.Shape()[0], space.Shape()[1], depth.Shape()[2], depth.Shape()[3]
	spaceView = strided.As(space, batch, channels, height, size, width, size).Transpose(0, 1, 2, 3, 5, 4)
	if n.Has("mode") && n.Text("mode") == "CRD" {
		return spaceView, strided.As(depth, batch, channels, size, size, height, width).Transpose(0, 1, 4, 2, 3, 5)
	}
	return spaceView, strided.As(depth, batch, size, size, channels, height, width).Transpose(0, 3, 4, 1, 2, 5)
}
