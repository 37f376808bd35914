package spatial

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var resizeAttrs = graph.Attrs{
	"antialias": 0, "axes": []int(nil), "coordinate_transformation_mode": "half_pixel", "cubic_coeff_a": float32(-0.75),
	"exclude_outside": 0, "extrapolation_value": float32(0), "keep_aspect_ratio_policy": "stretch", "mode": "nearest",
	"nearest_mode": "round_prefer_floor",
}

var resizeOp = &graph.Op{
	Name: "Resize", Inputs: rule.Between(1, 4), Outputs: rule.Exactly(1), Static: []int{1, 2, 3}, Attrs: resizeAttrs,
	Infer:   func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) { return inferResize(n, in[0], in[1:]) },
	Prepare: prepareResize(resize), Quantize: quantizeResize, Axes: resizeAxes, Scaling: resizeScaling,
}

var intResizeOp = &graph.Op{
	Name: "qcompile.IntResize", Inputs: rule.Between(codeInputs, codeInputs+3), Outputs: rule.Exactly(1),
	Static: []int{1, 2, 3, 4, 5, 6, 7}, Attrs: resizeAttrs,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if crops(n) || n.Text("mode") != "linear" {
			return nil, errors.New("only linear interpolation without extrapolation is supported")
		}
		types, err := inferResize(n, in[0], in[codeInputs:])
		return types, cmp.Or(checkCodeInputs(in), err)
	},
	Prepare: prepareResize(resizeCodes), Axes: resizeAxes,
}

func resizeAxes(n *graph.Node) (graph.AxisUse, bool) {
	use := graph.AxisUse{Along: n.Ints("axes"), Attr: "axes"}
	if len(use.Along) == 0 {
		use.Along = rule.Span(0, n.Input(0).Type().Rank())
	}
	return use, true
}

// resizeScaling goes by scales too, since one of slightly more than 1 mixes an axis but keeps its size.
func resizeScaling(n *graph.Node) graph.Scaling {
	x := n.Input(0).Type()
	if x.Unranked || crops(n) { // which brings in a value of its own
		return graph.Scaling{}
	}
	all, err := stretchings(n, x, n.Input(1).Operand(), n.Input(2).Operand(), n.Input(3).Operand())
	if err != nil {
		return graph.Scaling{}
	}
	shifts := n.Text("coordinate_transformation_mode") == "tf_half_pixel_for_nn" && !roundsDown(n)
	var mixed []int
	for _, s := range all {
		_, known := s.out.Size()
		if shifts || !known || s.out != x.Dims[s.axis] || s.scale != 1 {
			mixed = append(mixed, s.axis)
		}
	}
	return rule.Mixing(mixed)
}

// roundsDown reports whether a position halfway between two elements takes the first alone.
func roundsDown(n *graph.Node) bool {
	return n.Text("mode") == "nearest" && roundings[n.Text("nearest_mode")](0.5) == 0
}

func quantizeResize(n *graph.Node) (graph.Quantization, error) {
	switch {
	case crops(n):
		return graph.Quantization{}, errors.New("it can extrapolate")
	case n.Text("mode") == "nearest":
		return graph.Quantization{Role: graph.Movement, Inputs: []int{0}}, rule.Float32(n)
	case n.Text("mode") == "linear":
		return graph.Quantization{Role: graph.Arithmetic, Inputs: []int{0}, Twin: intResizeOp.Name}, rule.Float32(n)
	}
	return graph.Quantization{}, fmt.Errorf("mode %q has no integer form", n.Text("mode"))
}

func crops(n *graph.Node) bool {
	return n.Text("coordinate_transformation_mode") == "tf_crop_and_resize"
}

// A stretching is what a Resize node does to one axis.
type stretching struct {
	axis       int
	in         int
	out        graph.Dim
	scale      float32
	length     float32 // of the output, before it is rounded
	start, end float32 // of the region of interest, as fractions of the axis
}

func checkResize(n *graph.Node, x graph.Operand) error {
	for _, attr := range []struct {
		name  string
		known bool
	}{
		{"mode", slices.Contains([]string{"nearest", "linear", "cubic"}, n.Text("mode"))},
		{"coordinate_transformation_mode", coordinates[n.Text("coordinate_transformation_mode")] != nil},
		{"nearest_mode", roundings[n.Text("nearest_mode")] != nil},
		{"keep_aspect_ratio_policy",
			slices.Contains([]string{"stretch", "not_larger", "not_smaller"}, n.Text("keep_aspect_ratio_policy"))},
	} {
		if !attr.known {
			return fmt.Errorf("%s %q is not supported", attr.name, n.Text(attr.name))
		}
	}
	if _, rounded := integerRanges[x.DType]; n.Text("mode") != "nearest" && !x.DType.IsFloat() && !rounded {
		return fmt.Errorf("mode %q is not supported for %v", n.Text("mode"), x.DType)
	}
	return nil
}

// inferResize takes the region of interest, the scales and the sizes as target.
func inferResize(n *graph.Node, x graph.Operand, target []graph.Operand) ([]graph.Type, error) {
	if err := checkResize(n, x); err != nil || x.Unranked {
		return []graph.Type{x.Type}, err
	}
	all, err := stretchings(n, x.Type, target[0], target[1], target[2])
	dims := slices.Clone(x.Dims)
	for _, s := range all {
		dims[s.axis] = s.out
	}
	return []graph.Type{{DType: x.DType, Dims: dims}}, err
}

// stretchings returns what is known of n's effect on each axis that it names.
func stretchings(n *graph.Node, x graph.Type, roi, scales, sizes graph.Operand) ([]stretching, error) {
	axes, err := graph.Axes(n.Ints("axes"), x.Rank())
	if err != nil {
		return nil, err
	}
	for axis := 0; len(n.Ints("axes")) == 0 && axis < x.Rank(); axis++ {
		axes = append(axes, axis)
	}
	all := make([]stretching, len(axes))
	for i, axis := range axes {
		size, _ := x.Dims[axis].Size()
		all[i] = stretching{axis: axis, in: size, end: 1}
	}
	if crops(n) && given(roi) && roi.Data != nil {
		if roi.Data.Len() != 2*len(all) {
			return nil, fmt.Errorf("roi is %v, want %d elements", roi.Type, 2*len(all))
		}
		for i, bounds := 0, floats(roi.Data); i < len(all); i++ {
			all[i].start, all[i].end = bounds[i], bounds[len(all)+i]
		}
	}
	switch {
	case given(scales) && scales.Data == nil: // they may yet turn out to be empty
	case given(scales) == given(sizes):
		err = errors.New("want either scales or sizes")
	case given(scales):
		err = byScales(all, x, floats(scales.Data))
	default:
		err = bySizes(all, x, sizes, n.Text("keep_aspect_ratio_policy"))
	}
	return all, err
}

// given reports whether an input is present and not empty, which is how older opsets omit one.
func given(o graph.Operand) bool { return o.Present() && o.Dim(0) != graph.Fixed(0) }

func floats(t *tensor.Tensor) []float32 { return tensor.Data[float32](t.Cast(tensor.Float32)) }

// maxLength bounds a resized axis.
const maxLength = math.MaxInt32

func byScales(all []stretching, x graph.Type, scales []float32) error {
	if len(scales) != len(all) {
		return fmt.Errorf("scales is %v, want %d elements", scales, len(all))
	}
	for i, scale := range scales {
		s := &all[i]
		s.scale, s.length = scale, float32(s.in)*scale
		if !(scale > 0 && s.length < maxLength) {
			return fmt.Errorf("can't scale %v by %v", x, scales)
		}
		_, fixed := x.Dims[s.axis].Size()
		if scale == 1 {
			s.out = x.Dims[s.axis]
		} else if fixed {
			s.out = graph.Fixed(int(s.length))
		}
	}
	return nil
}

func bySizes(all []stretching, x graph.Type, sizes graph.Operand, policy string) error {
	dims, ok := sizes.Elems()
	if !ok && sizes.Data == nil {
		return rule.DType("sizes", sizes, tensor.Int64)
	}
	if !ok || len(dims) != len(all) {
		return fmt.Errorf("sizes is %v, want %d elements in a vector", sizes.Type, len(all))
	}
	known, scales := true, make([]float32, len(all))
	for i, d := range dims {
		s := &all[i]
		size, outFixed := d.Size()
		_, inFixed := x.Dims[s.axis].Size()
		if size < 0 || size > maxLength || size > 0 && inFixed && s.in == 0 {
			return fmt.Errorf("can't resize %v to %v", x, dims)
		}
		s.out, s.length, s.scale = d, float32(size), float32(size)/float32(max(s.in, 1))
		known, scales[i] = known && inFixed && outFixed, s.scale
	}
	for i := 0; policy != "stretch" && i < len(all); i++ {
		s := &all[i]
		s.scale = slices.Min(scales)
		if policy == "not_smaller" {
			s.scale = slices.Max(scales)
		}
		s.out, s.length = graph.Dim{}, s.scale*float32(s.in)
		if known {
			s.out = graph.Fixed(int(math.Round(float64(s.length))))
		}
	}
	return nil
}
