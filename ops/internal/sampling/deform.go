package sampling

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// The inputs of DeformConv after the image.
const (
	deformWeights = 1 + iota
	deformOffsets
	deformBias
	deformMask
)

var deformConvOp = &graph.Op{
	Name: "DeformConv", Since: 19, Inputs: rule.Between(3, 5), Outputs: rule.Exactly(1),
	Attrs: window.Attrs(graph.Attrs{"group": 1, "offset_group": 1}),
	Infer: inferDeformConv, Expand: expandDeformConv,
}

// deformWindow returns a DeformConv's window and the shape of its weights.
func deformWindow(n *graph.Node, weights graph.Type) (window.Window, tensor.Shape, error) {
	shape, fixed := weights.Shape()
	if !fixed || len(shape) < 3 || shape.Len() == 0 {
		return window.Window{}, nil, fmt.Errorf("the weights are %v, want 3 or more axes of fixed size", weights)
	}
	w, err := window.Of(n, shape[2:])
	return w, shape, cmp.Or(err, rule.Choice(n, "auto_pad", "NOTSET"))
}

func inferDeformConv(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	w, weights, err := deformWindow(n, in[deformWeights].Type)
	if err != nil {
		return nil, err
	}
	groups, offsetGroups := n.Int("group"), n.Int("offset_group")
	if groups < 1 || weights[0]%groups != 0 || offsetGroups < 1 || weights[1]*groups%offsetGroups != 0 {
		return nil, fmt.Errorf("group is %d and offset_group %d, which don't fit weights of %v",
			groups, offsetGroups, weights)
	}
	image := make([]graph.Dim, len(w.Kernel))
	for axis := range image {
		image[axis] = x.Dim(2 + axis)
	}
	moved, err := w.Dims(image)
	of := func(channels int, spatial []graph.Dim) []graph.Dim {
		return slices.Concat([]graph.Dim{x.Dim(0), graph.Fixed(channels)}, spatial)
	}
	points := offsetGroups * weights[2:].Len()
	return []graph.Type{{DType: x.DType, Dims: of(weights[0], moved)}}, cmp.Or(
		err, rule.Floating(in...),
		rule.Shaped("the input", x, of(weights[1]*groups, image)...),
		rule.Shaped("the offset", in[deformOffsets], of(points*len(image), moved)...),
		rule.Shaped("the bias", in[deformBias], graph.Fixed(weights[0])),
		rule.Shaped("the mask", in[deformMask], of(points, moved)...),
	)
}

// expandDeformConv samples the image once for each tap of the window, stacks the results as channels, and mixes those
// with a pointwise Conv, which is quantized like any other. Each group of offsets is sampled as an image of its own.
func expandDeformConv(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x, offsets := n.Input(0), n.Input(deformOffsets)
	w, weights, err := deformWindow(n, n.Input(deformWeights).Type())
	if err != nil {
		return nil, err
	}
	axes, taps, channels := len(w.Kernel), weights[2:].Len(), weights[1]*n.Int("group")
	reshape := func(v *graph.Value, shape ...*graph.Value) *graph.Value {
		return b.Op("Reshape", v, b.With(graph.Attrs{"axis": 0}).Op("Concat", shape...))
	}
	spatial := func(v *graph.Value) *graph.Value { return b.With(graph.Attrs{"start": 2}).Op("Shape", v) }
	inSizes, outSizes := spatial(x), spatial(offsets)

	// The taps lie side by side along the first spatial axis of the grid.
	grid := deformedGrid(b, w, reshape(offsets, b.Ints(-1, taps, axes), outSizes), inSizes, outSizes)
	stacked := b.Op("Mul", outSizes, b.Ints(append([]int{taps}, slices.Repeat([]int{1}, axes-1)...)...))
	images := reshape(x, b.Ints(-1, channels/n.Int("offset_group")), inSizes)
	sampled := b.Op("GridSample", images, reshape(grid, b.Ints(0), stacked, b.Ints(axes)))
	if mask := n.Input(deformMask); mask != nil {
		sampled = b.Op("Mul", sampled, reshape(mask, b.Ints(-1, 1), stacked))
	}
	pointwise := b.Ints(append([]int{weights[0], weights[1] * taps}, slices.Repeat([]int{1}, axes)...)...)
	y := b.With(graph.Attrs{"group": n.Int("group")}).Op("Conv",
		reshape(sampled, b.Ints(-1, channels*taps), outSizes),
		b.Op("Reshape", n.Input(deformWeights), pointwise), n.Input(deformBias))
	return []*graph.Value{y}, nil
}

// deformedGrid turns offsets of [image, tap, axis, outputs...] into GridSample's coordinates, as
// [image, tap, outputs..., axis].
func deformedGrid(b graph.Builder, w window.Window, offsets, inSizes, outSizes *graph.Value) *graph.Value {
	axes, kernel := len(w.Kernel), tensor.Shape(w.Kernel)
	integer := func(v int) *graph.Value { return b.Const(tensor.Scalar(int64(v))) }
	float := func(v *graph.Value) *graph.Value {
		return b.With(graph.Attrs{"to": int(offsets.Type().DType)}).Op("Cast", v)
	}
	// lay returns a vector as one axis of [tap, outputs...].
	lay := func(v *graph.Value, axis int) *graph.Value {
		shape := slices.Repeat([]int{1}, 1+axes)
		shape[axis] = -1
		return b.Op("Reshape", v, b.Ints(shape...))
	}
	var coordinates []*graph.Value
	for axis, size := range slices.Backward(kernel) {
		tap := b.Op("Range", integer(0), integer(kernel.Len()), integer(1))
		tap = b.Op("Mod", b.Op("Div", tap, integer(kernel[axis+1:].Len())), integer(size))
		tap = b.Op("Sub", b.Op("Mul", tap, integer(w.Dilations[axis])), integer(w.Before[axis]))
		output := b.Op("Range", integer(0), b.Op("Gather", outSizes, integer(axis)), integer(1))
		regular := b.Op("Add", lay(tap, 0), lay(b.Op("Mul", output, integer(w.Strides[axis])), 1+axis))

		// Pixel p of an axis of size s is at (2p + 1 - s) / s.
		extent := b.Op("Gather", inSizes, integer(axis))
		centred := b.Op("Sub", b.Op("Add", b.Op("Mul", regular, integer(2)), integer(1)), extent)
		offset := b.With(graph.Attrs{"axis": 2}).Op("Gather", offsets, integer(axis))
		coordinate := b.Op("Div", b.Op("Add", b.Op("Add", offset, offset), float(centred)), float(extent))
		coordinates = append(coordinates, b.Op("Unsqueeze", coordinate, b.Ints(-1)))
	}
	return b.With(graph.Attrs{"axis": -1}).Op("Concat", coordinates...)
}
