package sampling

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A padding says what lies outside an image.
type padding int

const (
	zeros padding = iota
	border
	reflection
)

// A sampler turns a point of a grid into the taps that GridSample reads for it.
type sampler[T split.Float] struct {
	image   tensor.Shape
	width   int // the taps along one axis: 1 for nearest, 2 for linear, 4 for cubic
	most    int // the taps of one point
	padding padding
	aligned bool
}

func newSampler[T split.Float](n *graph.Node, image tensor.Shape) *sampler[T] {
	s := &sampler[T]{
		image:   image,
		width:   map[string]int{"nearest": 1, "linear": 2, "cubic": 4}[n.Text("mode")],
		padding: map[string]padding{"zeros": zeros, "border": border, "reflection": reflection}[n.Text("padding_mode")],
		aligned: n.Int("align_corners") != 0,
	}
	s.most = tensor.Shape(slices.Repeat([]int{s.width}, len(image))).Len()
	return s
}

// appendTaps appends the taps of a point, whose coordinates start with the last axis, to a list with room for them.
func (s *sampler[T]) appendTaps(list []tap[T], point []T) []tap[T] {
	own := append(list[len(list):], tap[T]{weight: 1})
	for axis, size := range s.image {
		var room [4]tap[T]
		line := s.along(room[:0], point[len(s.image)-1-axis], size)
		// Each tap so far becomes one for each of the line. From the back, none is overwritten before it is read.
		count := len(own)
		own = own[:count*len(line)]
		for i := count - 1; i >= 0 && len(line) > 0; i-- {
			outer := own[i]
			for j, inner := range line {
				own[i*len(line)+j] = tap[T]{outer.at*size + inner.at, outer.weight * inner.weight}
			}
		}
	}
	return list[:len(list)+len(own)]
}

// along appends the taps of one coordinate. Those that fall on zeros are left out.
func (s *sampler[T]) along(line []tap[T], coordinate T, size int) []tap[T] {
	x := (T((coordinate+1)*T(size)) - 1) / 2
	if s.aligned {
		x = (coordinate + 1) / 2 * T(size-1)
	}
	if s.width == 1 {
		x = T(math.RoundToEven(float64(x)))
	}
	place := s.bringNear(float64(x), size)
	if math.IsNaN(place) {
		return append(line, tap[T]{weight: T(place)})
	}
	floor := math.Floor(place)
	first, t := int(floor), T(place-floor)
	weights := [4]T{1}
	switch s.width {
	case 2:
		weights = [4]T{1 - t, t}
	case 4:
		first, weights = first-1, [4]T{cubicTail(1 + t), cubicCore(t), cubicCore(1 - t), cubicTail(2 - t)}
	}
	for i, weight := range weights[:s.width] {
		at := first + i
		if at < 0 || at >= size {
			if s.padding == zeros {
				continue
			}
			at = min(max(int(s.bringNear(float64(at), size)), 0), size-1)
		}
		line = append(line, tap[T]{at, weight})
	}
	return line
}

// bringNear returns a place that reads the same as x, and is in the image or a few pixels from it.
func (s *sampler[T]) bringNear(x float64, size int) float64 {
	low, high := -0.5, float64(size)-0.5
	if s.aligned {
		low, high = 0, float64(size-1)
	}
	switch {
	case low <= x && x <= high:
		return x
	case s.padding != reflection:
		return min(max(x, low-4), high+4)
	case low == high:
		return low
	}
	span := high - low
	return high - math.Abs(math.Mod(math.Abs(x-low), 2*span)-span)
}

// cubicA is the parameter of Keys' cubic kernel that the standard fixes.
const cubicA = -0.75

// cubicCore is the kernel at a distance of up to 1, and cubicTail from 1 to 2.
func cubicCore[T split.Float](d T) T { return T((T((cubicA+2)*d)-(cubicA+3))*d*d) + 1 }
func cubicTail[T split.Float](d T) T { return cubicA * (d - 1) * (d - 2) * (d - 2) }
