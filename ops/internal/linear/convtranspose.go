package linear

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/conv"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/window"
	"github.com/qcompile/qcompile/tensor"
)

var convTranspose = &graph.Op{
	Name: "ConvTranspose", Since: 1, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1),
	Attrs: window.Attrs(graph.Attrs{"group": 1, "output_padding": []int(nil), "output_shape": []int(nil)}),
	Infer: inferConvTranspose, Prepare: prepareConvTranspose, Quantize: quantizeConvTranspose,
	Filter: func(n *graph.Node) graph.Filter { return graph.Filter{Groups: n.Int("group")} },
}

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
	w, err := transposedWindowOf(n, weights[2:])
	if err != nil || slices.Max(w.Strides) > 1 || w.Same() || len(w.sizes) > 0 {
		return nil, false
	}
	pads := slices.Concat(w.Before, w.After)
	for i, size := range w.Kernel {
		reach, end := (size-1)*w.Dilations[i], len(w.Kernel)+i
		pads[i], pads[end] = reach-pads[i], reach-pads[end]+w.extra[i]
	}
	return graph.Attrs{"group": n.Int("group"), "dilations": w.Dilations, "pads": pads}, slices.Min(pads) >= 0
}

// A transposedWindow is the geometry of a transposed convolution.
type transposedWindow struct {
	window.Window
	extra, sizes []int // output_padding, and output_shape or nil
}

func transposedWindowOf(n *graph.Node, kernel []int) (transposedWindow, error) {
	w, err := window.Of(n, kernel)
	t := transposedWindow{w, n.Ints("output_padding"), n.Ints("output_shape")}
	if len(t.extra) == 0 {
		t.extra = make([]int, len(kernel))
	}
	if len(t.sizes) == len(kernel)+2 {
		t.sizes = t.sizes[2:]
	}
	suits := func(sizes []int) bool { return len(sizes) == len(kernel) && slices.Min(sizes) >= 0 }
	if err == nil && (!suits(t.extra) || len(t.sizes) > 0 && !suits(t.sizes)) {
		err = fmt.Errorf("output_padding %v or output_shape %v does not suit the kernel %v", t.extra, t.sizes, kernel)
	}
	return t, err
}

// along returns the axis of the convolution that is transposed: its In is the size of the result, and its Out is size.
func (t transposedWindow) along(i, size int) window.Axis {
	a := window.Axis{Out: size, Kernel: t.Kernel[i], Stride: t.Strides[i], Dilation: t.Dilations[i]}
	full := (size-1)*a.Stride + a.Span() + t.extra[i]
	switch {
	case len(t.sizes) > 0:
		a.In = t.sizes[i]
	case t.Same():
		a.In = size * a.Stride
	default:
		a.In, a.Before = full-t.Before[i]-t.After[i], t.Before[i]
		return a
	}
	cut := max(0, full-a.In)
	if a.Before = cut - cut/2; t.AutoPad == "SAME_UPPER" {
		a.Before = cut / 2
	}
	return a
}

// over returns three axes for an input's spatial sizes.
func (t transposedWindow) over(sizes []int) [3]window.Axis {
	axes := make([]window.Axis, len(sizes))
	for i, size := range sizes {
		axes[i] = t.along(i, size)
	}
	return lift(axes)
}

// lift puts unit axes in front, to make three.
func lift(axes []window.Axis) [3]window.Axis {
	lifted := [3]window.Axis{window.Unit, window.Unit, window.Unit}
	copy(lifted[3-len(axes):], axes)
	return lifted
}

// spreadType returns the type of a transposed convolution's result.
func spreadType(n *graph.Node, d tensor.DType, x image, kernel []int, channels graph.Dim) ([]graph.Type, error) {
	w, err := transposedWindowOf(n, kernel)
	if err != nil {
		return nil, err
	}
	spatial := make([]graph.Dim, len(kernel))
	for i, dim := range x.spatial {
		if size, fixed := dim.Size(); fixed || len(w.sizes) > 0 {
			spatial[i] = graph.Fixed(w.along(i, size).In)
		}
	}
	return rule.One(d, image{x.batch, channels, spatial}.dims(n))
}

func inferConvTranspose(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	channels := graph.Product(in[W].Dim(1), graph.Fixed(n.Int("group")))
	if err := checkProduct(in, false, channels); err != nil {
		return nil, err
	}
	shape, known, err := filterShape(n, in[W].Type)
	if !known {
		return []graph.Type{vagueImage(in[X].Type)}, err
	}
	x, err := imageOf(n, in[X].Type, len(shape))
	if err != nil {
		return nil, err
	}
	if _, ok := graph.Unify(x.channels, graph.Fixed(shape[0])); !ok {
		return nil, fmt.Errorf("the input %v has %v channels, but the weights %v want %d",
			in[X].Type, x.channels, shape, shape[0])
	}
	return spreadType(n, in[X].DType, x, shape[2:], channels)
}

func prepareConvTranspose(n *graph.Node) (graph.Kernel, error) {
	if err := rule.Float32(n); err != nil {
		return nil, err
	}
	groups := n.Int("group")
	first := packing(n, func(in []*tensor.Tensor) binder {
		w := Columns(in[W], groups)
		return convolve(conv.PackFloat(tensor.Data[float32](w), convShape(n, w), conv.Options{}), pointwise)
	}, W)
	return inLayout(n, func(c *graph.Call) (graph.Step, error) {
		x, w := c.In[X].Shape(), c.In[W].Shape()
		width := groups * w[1:].Len()
		columns := split.Tensor(c, tensor.Float32, append(slices.Clone(x[:len(x)-1]), width)...)
		c.Work.MACs = int64(columns.Len()) * int64(w[0]/groups)
		multiply := first(c, &gemm.Output{Float32: matrix[float32](columns, width)})
		return split.Sequence(multiply, addOverlaps(c, n, w[2:], columns, c.In[Bias])), nil
	}, X), nil
}

// pointwise is the placement of a 1×1 filter.
func pointwise(in []*tensor.Tensor) conv.Geometry {
	x := in[X].Shape()
	return conv.Geometry{Batch: x[0], Input: x[1 : len(x)-1], Output: x[1 : len(x)-1]}
}
