// Package layout defines the operators that select, rearrange or make up elements without doing arithmetic on them.
package layout

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return []*graph.Op{
		shapeOp, sizeOp, reshapeOp, flattenOp, squeezeOp, unsqueezeOp,
		transposeOp, depthToSpaceOp, spaceToDepthOp, concatOp, intConcatOp, splitOp, sliceOp, padOp,
		centerCropPadOp,
		expandOp, tileOp, constantOfShapeOp, rangeOp,
		gatherOp, gatherElementsOp, gatherNDOp, scatterElementsOp, scatterNDOp,
		oneHotOp, triluOp, reverseSequenceOp, nonZeroOp, nonMaxSuppressionOp,
		compressOp, eyeLikeOp, uniqueOp,
	}
}

var one = rule.Exactly(1)

// perShape returns the Prepare of an operator that has nothing to do before it knows its shapes.
func perShape(kernel func(n *graph.Node, c *graph.Call) (graph.Step, error)) func(*graph.Node) (graph.Kernel, error) {
	return func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) { return kernel(n, c) }, nil
	}
}

// quantizeMovement is the rule of an operator that only moves the elements of input 0.
func quantizeMovement(n *graph.Node) (graph.Quantization, error) {
	return graph.Quantization{Role: graph.Movement, Inputs: []int{0}}, rule.Float32(n)
}

// operands describes a call's inputs as a shape rule saw them, so that the two can share their reading of them. Only
// static inputs hold their elements.
func operands(c *graph.Call) []graph.Operand {
	in := make([]graph.Operand, len(c.In))
	for i, t := range c.In {
		if t != nil {
			in[i] = graph.Operand{Type: graph.TypeOf(t), Data: t}
		}
	}
	return in
}

// inputsOf describes n's inputs as its shape rule sees them before a run.
func inputsOf(n *graph.Node) []graph.Operand {
	in := make([]graph.Operand, n.Op().Inputs.Max)
	for i := range in {
		in[i] = n.Input(i).Operand()
	}
	return in
}

// integers checks that the operands that are present are lists of integers.
func integers(what string, in ...graph.Operand) error {
	for _, o := range in {
		if err := rule.DType(what, o, tensor.Int32, tensor.Int64); err != nil {
			return err
		}
		if o.Rank() > 1 {
			return fmt.Errorf("%s is %v, want a vector", what, o.Type)
		}
	}
	return nil
}

// perAxis is [integers] for operands with an element or two for each axis, which must be few enough to be tracked.
func perAxis(what string, in ...graph.Operand) error {
	if err := integers(what, in...); err != nil {
		return err
	}
	for _, o := range in {
		if _, ok := o.Elems(); !ok && o.Data != nil {
			return fmt.Errorf("%s is %v, which is too long for the axes of a tensor", what, o.Type)
		}
	}
	return nil
}

// single checks that the operands that are present can have exactly one element.
func single(what string, in ...graph.Operand) error {
	for _, o := range in {
		if shape, ok := o.Shape(); ok && shape.Len() != 1 {
			return fmt.Errorf("%s is %v, want one element", what, o.Type)
		}
	}
	return nil
}

// axisOf returns n's attribute "axis", which the shape rule has checked, counted from the start.
func axisOf(n *graph.Node, rank int) int { return (n.Int("axis") + rank) % rank }

// firstAxes returns 0, 1 and so on.
func firstAxes(count int) []int {
	axes := make([]int, count)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// ofRank returns the result of a shape rule that knows only the element type and the rank, which may be -1.
func ofRank(d tensor.DType, rank int) ([]graph.Type, error) {
	if rank < 0 {
		return rule.Unranked(d)
	}
	return rule.One(d, make([]graph.Dim, rank))
}

// with returns a copy of list that has v at index i.
func with[T any](list []T, i int, v T) []T {
	list = slices.Clone(list)
	list[i] = v
	return list
}
