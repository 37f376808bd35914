package layout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

var centerCropPadOp = &graph.Op{
	Name: "CenterCropPad", Since: 18, Inputs: rule.Exactly(2), Outputs: one, Static: []int{1},
	Attrs: graph.Attrs{"axes": []int(nil)},
	Infer: inferCenterCropPad, Prepare: perShape(centerCropPad), Expand: expandCenterCropPad,
	Moves: graph.Pads, Quantize: quantizeCenterCropPad,
	Axes: func(n *graph.Node) (graph.AxisUse, bool) {
		return graph.AxisUse{Along: croppedAxes(n, n.Input(0).Type().Rank()), Attr: "axes"}, true
	},
}

// croppedAxes returns the axes that n is given sizes for.
func croppedAxes(n *graph.Node, rank int) []int {
	if n.Has("axes") {
		return n.Ints("axes")
	}
	return firstAxes(rank)
}

func inferCenterCropPad(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	if err := perAxis("the shape", in[1]); err != nil {
		return nil, err
	}
	sizes, known := in[1].Elems()
	if x.Unranked || !known {
		return ofRank(x.DType, x.Rank())
	}
	axes, err := graph.Axes(croppedAxes(n, x.Rank()), x.Rank())
	if err != nil {
		return nil, err
	}
	if len(sizes) != len(axes) {
		return nil, fmt.Errorf("the shape is %v, want a size for each of the axes %v", sizes, axes)
	}
	dims := slices.Clone(x.Dims)
	for i, axis := range axes {
		dims[axis] = sizes[i]
	}
	return rule.One(x.DType, dims)
}

func centerCropPad(_ *graph.Node, c *graph.Call) (graph.Step, error) {
	x, y := c.In[0], c.Out[0]
	src, dst, pads := strided.Of(x), strided.Of(y), false
	for axis, from := range x.Shape() {
		to := y.Shape()[axis]
		kept := min(from, to)
		src = src.Slice(axis, (from-kept)/2, kept, 1)
		dst = dst.Slice(axis, (to-kept)/2, kept, 1)
		pads = pads || to > from
	}
	var fill graph.Step
	if pads {
		fill = strided.Copy(c, strided.Of(y), strided.As(tensor.New(y.DType())))
	}
	return split.Sequence(fill, strided.Copy(c, dst, src)), nil
}

// quantizeCenterCropPad needs a node that only crops, since the code that padding adds would not be the zero point.
func quantizeCenterCropPad(n *graph.Node) (graph.Quantization, error) {
	x, y := n.Input(0).Type(), n.Output(0).Type()
	use, known := n.AxisUse()
	mayPad := func(axis int) bool {
		from, fromFixed := x.Dim(axis).Size()
		to, toFixed := y.Dim(axis).Size()
		return !fromFixed || !toFixed || to > from
	}
	if !known || slices.ContainsFunc(use.Along, mayPad) {
		return graph.Quantization{}, errors.New("it may pad")
	}
	return quantizeMovement(n)
}

// expandCenterCropPad uses that negative pads crop, and that integer division rounds toward zero.
func expandCenterCropPad(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x := n.Input(0)
	sizes := b.Op("Shape", x)
	var axes *graph.Value
	if n.Has("axes") {
		axes = b.Ints(n.Ints("axes")...)
		sizes = b.Op("Gather", sizes, axes)
	}
	growth := b.Op("Sub", b.With(graph.Attrs{"to": int(tensor.Int64)}).Op("Cast", n.Input(1)), sizes)
	before := b.Op("Div", growth, b.Ints(2))
	pads := b.With(graph.Attrs{"axis": 0}).Op("Concat", before, b.Op("Sub", growth, before))
	return []*graph.Value{b.Op("Pad", x, pads, nil, axes)}, b.Err()
}
