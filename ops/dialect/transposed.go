package dialect

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/tensor"
)

// Overlap(columns, bias?) is the second half of a transposed convolution, and has its attributes, with kernel_shape.
// The first half is a 1×1 convolution with the weights of [Columns], which gives each position's contribution to
// every tap. Overlap adds those up where they meet.
const Overlap = "qcompile.Overlap"

// Shuffle(columns) is an [Overlap] whose taps never meet, so it only moves elements, float32 or 8-bit: each
// position becomes a block of the size kernel_shape.
const Shuffle = "qcompile.Shuffle"

// Columns turns the weights of a transposed convolution, [inputs, outputs/groups, kernel...], into those of a 1×1
// convolution whose output channels run over (group, tap, output).
func Columns(w *tensor.Tensor, groups int) *tensor.Tensor {
	s := w.Shape()
	shape := append([]int{groups * s[1:].Len(), s[0] / groups}, slices.Repeat([]int{1}, len(s)-2)...)
	return w.Reshape(groups, s[0]/groups, s[1], s[2:].Len()).Transpose(0, 3, 2, 1).Reshape(shape...)
}

// Mirrored turns the weights of a transposed convolution into those of the convolution that [AsConv] describes.
func Mirrored(w *tensor.Tensor, groups int) *tensor.Tensor {
	s := w.Shape()
	mirrored := w.Reshape(groups, s[0]/groups, s[1], s[2:].Len()).Transpose(0, 2, 1, 3)
	for taps := range slices.Chunk(mirrored.Bytes(), s[2:].Len()*w.DType().Size()) {
		slices.Reverse(taps)
	}
	for element := range slices.Chunk(mirrored.Bytes(), w.DType().Size()) {
		slices.Reverse(element)
	}
	return mirrored.Reshape(append([]int{groups * s[1], s[0] / groups}, s[2:]...)...)
}

// AsConv returns the attributes of the Conv that does what the ConvTranspose n does, if there is one: at stride 1.
func AsConv(n *graph.Node, weights tensor.Shape) (graph.Attrs, bool) {
	if len(weights) < 3 {
		return nil, false
	}
	w, err := window.TransposedOf(n, weights[2:])
	if err != nil || slices.Max(w.Strides) > 1 || w.Same() || len(w.Sizes) > 0 {
		return nil, false
	}
	pads := slices.Concat(w.Before, w.After)
	for i, size := range w.Kernel {
		reach, end := (size-1)*w.Dilations[i], len(w.Kernel)+i
		pads[i], pads[end] = reach-pads[i], reach-pads[end]+w.Extra[i]
	}
	return graph.Attrs{"group": n.Int("group"), "dilations": w.Dilations, "pads": pads}, slices.Min(pads) >= 0
}

// Tiles reports whether the taps of the ConvTranspose n cover each position of its result exactly once.
func Tiles(n *graph.Node, weights tensor.Shape) bool {
	if len(weights) < 3 || n.Int("group") != 1 {
		return false
	}
	w, err := window.TransposedOf(n, weights[2:])
	return err == nil && slices.Equal(w.Strides, w.Kernel) && slices.Max(w.Dilations) == 1 && len(w.Sizes) == 0 &&
		slices.Max(slices.Concat(w.Before, w.After, w.Extra)) == 0
}
