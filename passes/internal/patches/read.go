package patches

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Taken is what [Window.Take] was given.
type Taken struct {
	Window
	Image *graph.Value
	Fill  *tensor.Tensor // nil unless the window is padded
}

// Read returns what v, of rank 3 or more, has the patches of. Any value has its own, by the plain window.
func Read(v *graph.Value) Taken {
	t := Taken{Window: plain(v.Type().Rank() - 2), Image: v}
	if w, image, ok := readTaps(v); ok {
		t.Window, t.Image = w, image
	}
	if pad := t.Image.Producer(); pad.Is("Pad") && pad.Text("mode") == "constant" && pad.Input(3) == nil {
		axes, pads, fill := len(t.Kernel), ints(pad.Input(1)), pad.Input(2).Const()
		if len(pads) != 2*axes+4 || slices.Min(pads) < 0 || fill == nil {
			return t
		}
		w := t.Window
		w.Pads = slices.Concat(pads[1:][:axes], pads[axes+3:][:axes])
		if slices.Equal(pads, w.allPads()) {
			return Taken{w, pad.Input(0), fill}
		}
	}
	return t
}

// readTaps guesses a window from where v's slices start, and reports whether all of them are that window's.
func readTaps(v *graph.Value) (w Window, image *graph.Value, ok bool) {
	axes, taps := v.Type().Rank()-2, []*graph.Value{v}
	if n := v.Producer(); n.Is("Concat") && n.Int("axis") == axes+1 {
		taps = n.Inputs()
	}
	starts := make([][]int, axes) // by axis
	for _, tap := range taps {
		n := tap.Producer()
		if !n.Is("Slice") || len(ints(n.Input(1))) != axes || len(ints(n.Input(4))) != axes {
			return w, nil, false
		}
		for axis, start := range ints(n.Input(1)) {
			starts[axis] = append(starts[axis], start)
		}
	}
	w, image = plain(axes), taps[0].Producer().Input(0)
	w.Strides = ints(taps[0].Producer().Input(4))
	for axis, each := range starts {
		distinct := slices.Compact(slices.Sorted(slices.Values(each)))
		if w.Kernel[axis] = len(distinct); len(distinct) > 1 {
			w.Dilations[axis] = distinct[1] - distinct[0]
		}
	}
	if w.Taps() != len(taps) || slices.Min(w.Strides) < 1 {
		return w, nil, false
	}
	for i, tap := range taps {
		n := tap.Producer()
		for k, want := range w.slice(i) {
			if n.Input(0) != image || !slices.Equal(ints(n.Input(k+1)), want) {
				return w, nil, false
			}
		}
	}
	return w, image, true
}

// ints returns the elements of v, or nil unless it is a constant.
func ints(v *graph.Value) []int {
	if t := v.Const(); t != nil {
		return t.Ints()
	}
	return nil
}
