package window

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// A Transposed is the geometry of a transposed convolution.
type Transposed struct {
	Window
	Extra, Sizes []int // output_padding, and output_shape or nil
}

// TransposedOf reads the attributes of a transposed convolution whose kernel has the given shape.
func TransposedOf(n *graph.Node, kernel []int) (Transposed, error) {
	w, err := Of(n, kernel)
	t := Transposed{w, n.Ints("output_padding"), n.Ints("output_shape")}
	if len(t.Extra) == 0 {
		t.Extra = make([]int, len(kernel))
	}
	if len(t.Sizes) == len(kernel)+2 {
		t.Sizes = t.Sizes[2:]
	}
	suits := func(sizes []int) bool { return len(sizes) == len(kernel) && slices.Min(sizes) >= 0 }
	if err == nil && (!suits(t.Extra) || len(t.Sizes) > 0 && !suits(t.Sizes)) {
		err = fmt.Errorf("output_padding %v or output_shape %v does not suit the kernel %v", t.Extra, t.Sizes, kernel)
	}
	return t, err
}

// Along returns the axis of the convolution that is transposed: its In is the size of the result, and its Out is size.
func (t Transposed) Along(i, size int) Axis {
	a := Axis{Out: size, Kernel: t.Kernel[i], Stride: t.Strides[i], Dilation: t.Dilations[i]}
	full := (size-1)*a.Stride + a.Span() + t.Extra[i]
	switch {
	case len(t.Sizes) > 0:
		a.In = t.Sizes[i]
	case t.Same():
		a.In = size * a.Stride
	default:
		a.In, a.Before = full-t.Before[i]-t.After[i], t.Before[i]
		return a
	}
	cut := max(0, full-a.In)
	a.Before = cut - cut/2
	if t.AutoPad == "SAME_UPPER" {
		a.Before = cut / 2
	}
	return a
}
