// Package patches spells the inputs of a convolution as the rows of a dense layer, and reads that spelling back:
//
//	Concat(a Slice of Pad(image) for each tap)
//
// An image here has its channels last. The nodes hold no size of it, so they serve images of any size.
package patches

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/tensor"
)

// A Window says which positions of an image each patch has. Its fields are the attributes of a Conv.
type Window struct {
	Kernel, Strides, Dilations, Pads []int
}

// plain returns the window that takes each position alone, in so many spatial axes.
func plain(axes int) Window {
	ones := func() []int { return slices.Repeat([]int{1}, axes) }
	return Window{ones(), ones(), ones(), make([]int, 2*axes)}
}

// Of returns the window of a Conv whose weights have that shape. It reports false if the node has groups, or padding
// that depends on the size of the image.
func Of(conv *graph.Node, weights tensor.Shape) (Window, bool) {
	stated, err := window.Of(conv, weights[2:])
	if err != nil || conv.Int("group") != 1 {
		return Window{}, false
	}
	axes := len(stated.Kernel)
	w := Window{stated.Kernel, stated.Strides, stated.Dilations, make([]int, 2*axes)}
	for i, axis := range stated.Over(slices.Repeat([]int{1}, axes)) { // any size gives the pads that don't depend on it
		if stated.Same() && axis.Kernel > 1 && axis.Stride > 1 {
			return Window{}, false
		}
		w.Pads[i], w.Pads[axes+i] = axis.Before, axis.After
	}
	return w, true
}

// Attrs returns those of a Conv with the window w, without any that have their default.
func (w Window) Attrs() graph.Attrs {
	attrs := graph.Attrs{}
	if w.strided() {
		attrs["strides"] = w.Strides
	}
	if w.Dilated() {
		attrs["dilations"] = w.Dilations
	}
	if w.Padded() {
		attrs["pads"] = w.Pads
	}
	return attrs
}

// Taps returns the number of positions in a patch.
func (w Window) Taps() int { return tensor.Shape(w.Kernel).Len() }

// Padded reports whether patches reach past the image.
func (w Window) Padded() bool { return slices.Max(w.Pads) > 0 }

// Dilated reports whether a patch skips positions.
func (w Window) Dilated() bool { return slices.Max(w.Dilations) > 1 }

func (w Window) strided() bool { return slices.Max(w.Strides) > 1 }

// Matrix returns a Conv's weights as those of a dense layer that reads its patches.
func Matrix(filter *tensor.Tensor) *tensor.Tensor {
	toLast, _ := dialect.ChannelMoves(filter.Rank())
	return filter.Transpose(slices.Concat(toLast[1:], []int{0})...).Reshape(filter.Shape()[1:].Len(), filter.Shape()[0])
}

// Filter undoes [Matrix].
func (w Window) Filter(matrix *tensor.Tensor) *tensor.Tensor {
	rows, outputs := matrix.Shape()[0], matrix.Shape()[1]
	_, toFirst := dialect.ChannelMoves(len(w.Kernel) + 2)
	shape := slices.Concat([]int{outputs}, w.Kernel, []int{rows / w.Taps()})
	return matrix.Transpose(1, 0).Reshape(shape...).Transpose(toFirst...)
}

// Take adds the nodes that give the patches of an image. Its padding is the scalar fill.
func (w Window) Take(b graph.Builder, image *graph.Value, fill *tensor.Tensor) *graph.Value {
	if w.Padded() {
		image = b.Op("Pad", image, b.Ints(w.allPads()...), b.Const(fill))
	}
	if w.Taps() == 1 && !w.strided() {
		return image
	}
	var taps []*graph.Value
	for tap := range w.Taps() {
		operands := []*graph.Value{image}
		for _, ints := range w.slice(tap) {
			operands = append(operands, b.Ints(ints...))
		}
		taps = append(taps, b.Op("Slice", operands...))
	}
	if len(taps) == 1 {
		return taps[0]
	}
	return b.With(graph.Attrs{"axis": len(w.Kernel) + 1}).Op("Concat", taps...)
}

// allPads returns the pads of every axis of an image.
func (w Window) allPads() []int {
	axes := len(w.Kernel)
	return slices.Concat([]int{0}, w.Pads[:axes], []int{0, 0}, w.Pads[axes:], []int{0})
}

// slice returns the starts, ends, axes and steps of the Slice for a tap.
func (w Window) slice(tap int) [4][]int {
	starts, ends, axes := make([]int, len(w.Kernel)), make([]int, len(w.Kernel)), make([]int, len(w.Kernel))
	for axis, size := range slices.Backward(w.Kernel) {
		at := tap % size
		starts[axis], ends[axis], axes[axis] = at*w.Dilations[axis], (at+1-size)*w.Dilations[axis], axis+1
		if ends[axis] == 0 {
			ends[axis] = math.MaxInt32
		}
		tap /= size
	}
	return [4][]int{starts, ends, axes, w.Strides}
}
