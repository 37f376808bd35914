package sampling

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// maxAxes bounds the spatial axes of an image, since the taps of a sample multiply with each.
const maxAxes = 4

// pointsPerTask is how many points have their taps worked out at once, for all the channels to use.
const pointsPerTask = 256

var gridSampleOp = &graph.Op{
	Name: "GridSample", Since: 16, Inputs: rule.Exactly(2), Outputs: rule.Exactly(1),
	Attrs:   graph.Attrs{"mode": "linear", "padding_mode": "zeros", "align_corners": 0},
	Scaling: func(n *graph.Node) graph.Scaling { return rule.Mixing(rule.Span(2, n.Input(0).Type().Rank())) },
	Infer:   inferGridSample, Prepare: split.ByPrecision(gridSample[float32], gridSample[float64]),
}

func inferGridSample(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, grid := in[0], in[1]
	err := cmp.Or(
		rule.Floating(in...),
		rule.Choice(n, "mode", "linear", "nearest", "cubic"),
		rule.Choice(n, "padding_mode", "zeros", "border", "reflection"),
	)
	rank := max(x.Rank(), grid.Rank())
	if err != nil || rank < 0 {
		return []graph.Type{x.Type}, err
	}
	if rank < 3 || rank > 2+maxAxes {
		return nil, fmt.Errorf("the input is %v, want a batch, channels and 1 to %d spatial axes", x.Type, maxAxes)
	}
	want, dims := make([]graph.Dim, rank), make([]graph.Dim, rank)
	want[0], want[rank-1] = x.Dim(0), graph.Fixed(rank-2)
	dims[0], _ = graph.Unify(x.Dim(0), grid.Dim(0))
	dims[1] = x.Dim(1)
	for axis := 2; axis < rank; axis++ {
		dims[axis] = grid.Dim(axis - 1)
	}
	return []graph.Type{{DType: x.DType, Dims: dims}},
		cmp.Or(rule.Shaped("the grid", grid, want...), rule.Shaped("the input", x, make([]graph.Dim, rank)...))
}

func gridSample[T split.Float](n *graph.Node, c *graph.Call) (graph.Step, error) {
	shape := c.In[0].Shape()
	channels, image := shape[1], shape[2:]
	pixels, points := image.Len(), c.Out[0].Shape()[2:].Len()
	if pixels == 0 {
		return nil, fmt.Errorf("the input is %v, which has no pixel to sample", c.In[0])
	}
	s := newSampler[T](n, image)
	blocks := (points + pointsPerTask - 1) / pointsPerTask
	storage := tapsPerWorker[T](c, pointsPerTask, pointsPerTask*s.most)
	x, grid, y := tensor.Data[T](c.In[0]), tensor.Data[T](c.In[1]), tensor.Data[T](c.Out[0])
	cost := min(points, pointsPerTask) * s.most * (channels + 4)
	return split.Range(c, shape[0]*blocks, cost, func(start, end, worker int) {
		for task := start; task < end; task++ {
			sample, first := task/blocks, task%blocks*pointsPerTask
			block := storage[worker].emptied()
			for point := first; point < min(first+pointsPerTask, points); point++ {
				block.all = s.appendTaps(block.all, grid[(sample*points+point)*len(image):])
				block.ends = append(block.ends, len(block.all))
			}
			for plane := sample * channels; plane < (sample+1)*channels; plane++ {
				block.weighEach(y[plane*points+first:], x[plane*pixels:][:pixels])
			}
		}
	}), nil
}

// weighEach stores the weighted sum of each list in dst.
func (t taps[T]) weighEach(dst, pixels []T) {
	dst, start := dst[:len(t.ends)], 0
	for i, end := range t.ends {
		if list := t.all[start:end]; len(list) == 4 { // nearly every sample of a real model
			dst[i] = T(list[0].weight*pixels[list[0].at]) + T(list[1].weight*pixels[list[1].at]) +
				T(list[2].weight*pixels[list[2].at]) + T(list[3].weight*pixels[list[3].at])
		} else {
			dst[i] = weigh(pixels, list)
		}
		start = end
	}
}

var affineGridOp = &graph.Op{
	Name: "AffineGrid", Since: 20, Inputs: rule.Exactly(2), Outputs: rule.Exactly(1), Static: []int{1},
	Attrs: graph.Attrs{"align_corners": 0},
	Infer: inferAffineGrid, Prepare: split.ByPrecision(affineGrid[float32], affineGrid[float64]),
}

func inferAffineGrid(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	theta := in[0]
	err := cmp.Or(
		rule.Floating(theta), rule.DType("the size", in[1], tensor.Int64), rule.Shaped("the size", in[1], graph.Dim{}),
	)
	size, counted := in[1].Elems()
	if err != nil || !counted && in[1].Data == nil {
		return []graph.Type{{DType: theta.DType, Unranked: true}}, err
	}
	axes := len(size) - 2
	if axes != 2 && axes != 3 {
		return nil, fmt.Errorf("the size is %v, want 4 or 5 elements", in[1].Type)
	}
	dims := slices.Concat(size[:1], size[2:], graph.Dims(axes))
	return []graph.Type{{DType: theta.DType, Dims: dims}},
		rule.Shaped("theta", theta, size[0], graph.Fixed(axes), graph.Fixed(axes+1))
}

func affineGrid[T split.Float](n *graph.Node, c *graph.Call) (graph.Step, error) {
	shape, aligned := c.Out[0].Shape(), n.Int("align_corners") != 0
	image := shape[1 : len(shape)-1]
	axes, points := len(image), image.Len()
	theta, grid := tensor.Data[T](c.In[0]), tensor.Data[T](c.Out[0])
	return split.Range(c, shape[0]*points, 8*axes, func(start, end, _ int) {
		for point := start; point < end; point++ {
			var place [4]T // homogeneous, with the last axis first
			place[axes] = 1
			rest := point
			for axis, size := range slices.Backward(image) {
				place[axes-1-axis] = normalized[T](rest%size, size, aligned)
				rest /= size
			}
			for row := range axes {
				var sum T
				for i, factor := range theta[(point/points*axes+row)*(axes+1):][:axes+1] {
					sum += T(factor * place[i])
				}
				grid[point*axes+row] = sum
			}
		}
	}), nil
}

// normalized returns where a pixel is on an axis that runs from -1 to 1: between the centres of the outer pixels if
// aligned, and otherwise between their edges.
func normalized[T split.Float](pixel, size int, aligned bool) T {
	if aligned {
		return T(2*pixel)/T(max(size-1, 1)) - 1
	}
	return T(2*pixel+1)/T(size) - 1
}
