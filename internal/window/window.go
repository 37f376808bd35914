// Package window holds the geometry of a sliding window, which convolutions and pools share.
package window

import (
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// maxExtent bounds every attribute, so that the arithmetic on them can't overflow.
const maxExtent = 1 << 24

// Attrs declares the attributes that [Of] reads, except ceil_mode, together with an operator's own.
func Attrs(own graph.Attrs) graph.Attrs {
	attrs := graph.Attrs{
		"auto_pad": "NOTSET", "dilations": []int(nil), "kernel_shape": []int(nil), "pads": []int(nil),
		"strides": []int(nil),
	}
	maps.Copy(attrs, own)
	return attrs
}

// A Window is a node's checked attributes, with defaults filled in. Each slice has an element for each spatial axis.
type Window struct {
	Kernel, Strides, Dilations []int
	Before, After              []int // the explicit padding
	AutoPad                    string
	Ceil                       bool
}

// Of reads n's window. kernel is the size that the weights give it, or nil if only kernel_shape does.
func Of(n *graph.Node, kernel []int) (Window, error) {
	stated := n.Ints("kernel_shape")
	if kernel == nil {
		kernel = stated
	}
	if len(stated) > 0 && !slices.Equal(stated, kernel) {
		return Window{}, fmt.Errorf("kernel_shape is %v, but the weights have %v", stated, kernel)
	}
	rank := len(kernel)
	if rank == 0 {
		return Window{}, fmt.Errorf("the window has no axis")
	}
	w := Window{Kernel: kernel, AutoPad: n.Text("auto_pad"), Ceil: n.Has("ceil_mode") && n.Int("ceil_mode") != 0}
	var pads []int
	for _, list := range []struct {
		name         string
		given        []int
		to           *[]int
		count, least int
	}{
		{"kernel_shape", kernel, &w.Kernel, rank, 1},
		{"strides", n.Ints("strides"), &w.Strides, rank, 1},
		{"dilations", n.Ints("dilations"), &w.Dilations, rank, 1},
		{"pads", n.Ints("pads"), &pads, 2 * rank, 0},
	} {
		*list.to = list.given
		if len(list.given) == 0 {
			*list.to = slices.Repeat([]int{list.least}, list.count)
		}
		if v := *list.to; len(v) != list.count || slices.Min(v) < list.least || slices.Max(v) > maxExtent {
			return Window{}, fmt.Errorf("%s is %v, want %d values from %d to %d",
				list.name, v, list.count, list.least, maxExtent)
		}
	}
	switch w.AutoPad {
	case "NOTSET", "":
	case "VALID", "SAME_UPPER", "SAME_LOWER":
		pads = make([]int, 2*rank)
	default:
		return Window{}, fmt.Errorf("auto_pad %q is not supported", w.AutoPad)
	}
	w.Before, w.After = pads[:rank:rank], pads[rank:]
	return w, nil
}

// Same reports whether the padding follows from the input's size.
func (w Window) Same() bool { return w.AutoPad == "SAME_UPPER" || w.AutoPad == "SAME_LOWER" }

// An Axis is a window's path along one axis of known size. Tap k of output o reads the input at
// o*Stride + k*Dilation - Before. With ceil_mode, the last window may reach beyond After.
type Axis struct {
	In, Out                  int
	Kernel, Stride, Dilation int
	Before, After            int
}

// Unit is the axis that changes nothing, for lifting a window to a higher rank.
var Unit = Axis{In: 1, Out: 1, Kernel: 1, Stride: 1, Dilation: 1}

// Span returns the extent of the input that one window covers.
func (a Axis) Span() int { return (a.Kernel-1)*a.Dilation + 1 }

// At returns the input position of tap k of output o, and whether that is inside the input.
func (a Axis) At(o, k int) (int, bool) {
	i := o*a.Stride + k*a.Dilation - a.Before
	return i, i >= 0 && i < a.In
}

// Over returns the window's path over spatial sizes that [Window.Dims] has accepted.
func (w Window) Over(sizes []int) []Axis {
	axes := make([]Axis, len(sizes))
	for i, size := range sizes {
		axes[i] = w.along(i, size)
	}
	return axes
}

func (w Window) along(i, size int) Axis {
	a := Axis{size, 0, w.Kernel[i], w.Strides[i], w.Dilations[i], w.Before[i], w.After[i]}
	if w.Same() {
		a.Out = (size + a.Stride - 1) / a.Stride
		total := max(0, (a.Out-1)*a.Stride+a.Span()-size)
		a.Before, a.After = total/2, total-total/2
		if w.AutoPad == "SAME_LOWER" {
			a.Before, a.After = a.After, a.Before
		}
		return a
	}
	room := size + a.Before + a.After - a.Span()
	if w.Ceil {
		room += a.Stride - 1
	}
	if room >= 0 {
		a.Out = room/a.Stride + 1
	}
	if w.Ceil && a.Out > 0 && (a.Out-1)*a.Stride >= size+a.Before { // no window starts past the input
		a.Out--
	}
	return a
}

// Dims returns the spatial dimensions of the output for those of the input.
func (w Window) Dims(in []graph.Dim) ([]graph.Dim, error) {
	if len(in) != len(w.Kernel) {
		return nil, fmt.Errorf("the input has %d spatial axes, but the window %v has %d",
			len(in), w.Kernel, len(w.Kernel))
	}
	out := make([]graph.Dim, len(in))
	for i, d := range in {
		size, fixed := d.Size()
		switch a := w.along(i, size); {
		case fixed && size > 0 && a.Out == 0:
			return nil, fmt.Errorf("a window of %d does not fit spatial axis %d, whose padded size is %d",
				a.Span(), i, size+a.Before+a.After)
		case fixed:
			out[i] = graph.Fixed(a.Out)
		case a.Stride == 1 && (w.Same() || a.Before+a.After == a.Span()-1):
			out[i] = d
		}
	}
	return out, nil
}
