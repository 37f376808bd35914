package spatial

import (
	"math"

	"github.com/qcompile/qcompile/graph"
)

// coordinates gives, for each coordinate_transformation_mode, where in the input output x lies. The arithmetic is in
// float32, as other runtimes' is, since its rounding decides which neighbour is the nearest.
var coordinates = map[string]func(s stretching, x float32) float32{
	"asymmetric":           func(s stretching, x float32) float32 { return x / s.scale },
	"tf_half_pixel_for_nn": func(s stretching, x float32) float32 { return (x + 0.5) / s.scale },
	"half_pixel":           halfPixel,
	"pytorch_half_pixel": func(s stretching, x float32) float32 {
		if s.count() == 1 {
			return 0
		}
		return halfPixel(s, x)
	},
	"half_pixel_symmetric": func(s stretching, x float32) float32 {
		return float32(float32(s.in)/2*(1-float32(s.count())/s.length)) + halfPixel(s, x)
	},
	// The last output is on the last input, as in PyTorch and ONNX Runtime, even if the length was rounded down.
	"align_corners": func(s stretching, x float32) float32 {
		if s.count() == 1 {
			return 0
		}
		return x * float32(s.in-1) / float32(s.count()-1)
	},
	"tf_crop_and_resize": func(s stretching, x float32) float32 {
		last := float32(s.in - 1)
		if s.count() == 1 {
			return (s.start + s.end) * last / 2
		}
		return float32(s.start*last) + x*(s.end-s.start)*last/float32(s.count()-1)
	},
}

func halfPixel(s stretching, x float32) float32 { return (x+0.5)/s.scale - 0.5 }

var roundings = map[string]func(float64) float64{
	"floor": math.Floor, "ceil": math.Ceil,
	"round_prefer_floor": func(x float64) float64 { return math.Ceil(x - 0.5) },
	"round_prefer_ceil":  func(x float64) float64 { return math.Floor(x + 0.5) },
}

// count returns the size of the resized axis, which is known by the time of a run.
func (s stretching) count() int {
	size, _ := s.out.Size()
	return size
}

// A sampling says how each output along one axis is made: as a weighted sum of as many inputs as there are taps.
type sampling struct {
	axis, count, taps int
	sources           []int64   // taps for each output
	weights           []float64 // likewise, or nil for the nearest neighbour
	outside           []int64   // the outputs that take the extrapolation value instead
}

func (s stretching) sampling(n *graph.Node) sampling {
	out := sampling{axis: s.axis, count: s.count(), taps: 1}
	locate, round := coordinates[n.Text("coordinate_transformation_mode")], roundings[n.Text("nearest_mode")]
	f := filterOf(n, s.scale)
	if f.shape != nil {
		out.taps = 2 * int(math.Ceil(f.radius/f.squeeze))
	}
	for o := range out.count {
		x := float64(locate(s, float32(o)))
		if crops(n) && !(x >= 0 && x <= float64(s.in-1)) {
			x, out.outside = 0, append(out.outside, int64(o))
		}
		first := int(round(x))
		if f.shape != nil {
			first = int(math.Floor(x)) - out.taps/2 + 1
			out.weights = f.appendWeights(out.weights, x, first, out.taps, s.in)
		}
		for i := range out.taps {
			out.sources = append(out.sources, int64(min(max(first+i, 0), s.in-1)))
		}
	}
	return out
}

// A filter weighs inputs by their distance from an output.
type filter struct {
	shape          func(distance float64) float64
	radius         float64 // beyond which shape is zero
	squeeze        float64 // multiplies distances: under 1, it widens the filter against aliasing
	excludeOutside bool    // and otherwise the edge is repeated
}

func filterOf(n *graph.Node, scale float32) filter {
	f := filter{squeeze: 1, excludeOutside: n.Int("exclude_outside") != 0}
	if n.Int("antialias") != 0 {
		f.squeeze = float64(min(scale, 1))
	}
	switch a := float64(n.Float("cubic_coeff_a")); n.Text("mode") {
	case "linear":
		f.radius, f.shape = 1, func(d float64) float64 { return 1 - d }
	case "cubic":
		f.radius, f.shape = 2, func(d float64) float64 {
			if d <= 1 {
				return ((a+2)*d-(a+3))*d*d + 1
			}
			return a * (((d-5)*d+8)*d - 4)
		}
	}
	return f
}

// appendWeights appends the weights, which add up to 1, of consecutive inputs for an output at x.
func (f filter) appendWeights(weights []float64, x float64, first, taps, size int) []float64 {
	total := 0.0
	for at := first; at < first+taps; at++ {
		w, distance := 0.0, float64(math.Abs(float64(at)-x)*f.squeeze)
		if distance < f.radius && (!f.excludeOutside || at >= 0 && at < size) {
			w = f.shape(distance)
		}
		weights, total = append(weights, w), total+w
	}
	for i := len(weights) - taps; i < len(weights); i++ {
		weights[i] /= total
	}
	return weights
}
