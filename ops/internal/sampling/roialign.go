package sampling

import (
	"cmp"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

const (
	maxSamplingRatio = 1 << 10
	channelsPerTask  = 32
)

var roiAlignOp = &graph.Op{
	Name: "RoiAlign", Since: 10, Inputs: rule.Exactly(3), Outputs: rule.Exactly(1),
	Attrs: graph.Attrs{
		"mode": "avg", "coordinate_transformation_mode": "half_pixel", "output_height": 1, "output_width": 1,
		"sampling_ratio": 0, "spatial_scale": float32(1),
	},
	Scaling: func(*graph.Node) graph.Scaling { return rule.Mixing([]int{0, 2, 3}) },
	Infer:   inferRoiAlign, Prepare: split.ByPrecision(roiAlign[float32], roiAlign[float64]),
}

func inferRoiAlign(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, boxes, samples := in[0], in[1], in[2]
	height, width, ratio := n.Int("output_height"), n.Int("output_width"), n.Int("sampling_ratio")
	if height < 1 || width < 1 {
		return nil, fmt.Errorf("the output is %d by %d, want at least 1 by 1", height, width)
	}
	if ratio > maxSamplingRatio {
		return nil, fmt.Errorf("sampling_ratio is %d, and the most is %d", ratio, maxSamplingRatio)
	}
	count, _ := graph.Unify(boxes.Dim(0), samples.Dim(0))
	dims := []graph.Dim{count, x.Dim(1), graph.Fixed(height), graph.Fixed(width)}
	return []graph.Type{{DType: x.DType, Dims: dims}}, cmp.Or(
		rule.Floating(x, boxes),
		rule.Choice(n, "mode", "avg", "max"),
		rule.Choice(n, "coordinate_transformation_mode", "half_pixel", "output_half_pixel"),
		rule.Shaped("the input", x, make([]graph.Dim, 4)...),
		rule.Shaped("rois", boxes, graph.Dim{}, graph.Fixed(4)),
		rule.DType("batch_indices", samples, tensor.Int64),
		rule.Shaped("batch_indices", samples, boxes.Dim(0)),
	)
}

// roiAlign uses that a bin's samples form a grid, so its taps are every pair of a row's tap and a column's.
func roiAlign[T split.Float](n *graph.Node, c *graph.Call) (graph.Step, error) {
	in, out := c.In[0].Shape(), c.Out[0].Shape()
	channels, width, pixels, bins := in[1], in[3], in[2]*in[3], out[2]*out[3]
	if pixels == 0 {
		return nil, fmt.Errorf("the input is %v, which has no pixel to sample", c.In[0])
	}
	down, across := newBinning[T](n, c, 2), newBinning[T](n, c, 3)
	pool := average[T]
	if n.Text("mode") == "max" {
		pool = greatest[T]
	}
	x, y := tensor.Data[T](c.In[0]), tensor.Data[T](c.Out[0])
	boxes, samples := tensor.Data[T](c.In[1]), tensor.Data[int64](c.In[2])
	blocks := (channels + channelsPerTask - 1) / channelsPerTask
	cost := min(channels, channelsPerTask) * bins * 16
	poolAll := split.Range(c, out[0]*blocks, cost, func(start, end, worker int) {
		for task := start; task < end; task++ {
			roi, first := task/blocks, task%blocks*channelsPerTask
			box := boxes[4*roi:][:4]
			rows, columns := down.taps(worker, box[1], box[3]), across.taps(worker, box[0], box[2])
			for channel := first; channel < min(first+channelsPerTask, channels); channel++ {
				image := x[(int(samples[roi])*channels+channel)*pixels:][:pixels]
				pool(y[(roi*channels+channel)*bins:][:bins], image, width, rows, columns)
			}
		}
	})
	return split.Sequence(checkBoxes(boxes, samples, in[0]), poolAll), nil
}

func checkBoxes[T split.Float](boxes []T, samples []int64, batch int) graph.Step {
	return func() error {
		for _, corner := range boxes {
			if corner-corner != 0 {
				return &graph.ElementError{Input: 1, Err: fmt.Errorf("a box has a corner at %v", corner)}
			}
		}
		for _, sample := range samples {
			if sample < 0 || sample >= int64(batch) {
				err := fmt.Errorf("index %d is outside a batch of %d", sample, batch)
				return &graph.ElementError{Input: 2, Err: err}
			}
		}
		return nil
	}
}

func average[T split.Float](dst, image []T, width int, rows, columns taps[T]) {
	clear(dst)
	for i := range rows.ends {
		bins := dst[i*len(columns.ends):][:len(columns.ends)]
		for _, row := range rows.list(i) {
			line, start := image[row.at*width:][:width], 0
			for j, end := range columns.ends {
				bins[j] += T(row.weight * weigh(line, columns.all[start:end]))
				start = end
			}
		}
	}
}

// greatest takes the largest weighted pixel, not the largest interpolated sample, as ONNX's tests and runtime do.
func greatest[T split.Float](dst, image []T, width int, rows, columns taps[T]) {
	for bin := range dst {
		down, across := rows.list(bin/len(columns.ends)), columns.list(bin%len(columns.ends))
		peak := T(math.Inf(-1))
		if len(down) == 0 || len(across) == 0 {
			peak = 0
		}
		for _, row := range down {
			for _, column := range across {
				peak = max(peak, row.weight*column.weight*image[row.at*width+column.at])
			}
		}
		dst[bin] = peak
	}
}

// A binning cuts one axis of a box into bins, and finds each one's taps.
type binning[T split.Float] struct {
	size, bins int
	ratio      int // samples in a bin, or if not positive, about one for each pixel
	scale      T
	halfPixel  bool
	average    bool
	storage    []taps[T]
}

func newBinning[T split.Float](n *graph.Node, c *graph.Call, axis int) *binning[T] {
	b := &binning[T]{
		size: c.In[0].Shape()[axis], bins: c.Out[0].Shape()[axis], ratio: n.Int("sampling_ratio"),
		scale: T(n.Float("spatial_scale")), halfPixel: n.Text("coordinate_transformation_mode") == "half_pixel",
		average: n.Text("mode") == "avg",
	}
	b.storage = tapsPerWorker[T](c, b.bins, 2*(b.bins*max(b.ratio, 4)+b.reach()))
	return b
}

// reach bounds how many samples can fall on the image if they are over half a pixel apart.
func (b *binning[T]) reach() int { return 2*b.size + 8 }

// taps returns a list for each bin between two edges of a box.
func (b *binning[T]) taps(worker int, from, to T) taps[T] {
	start, end := T(from*b.scale), T(to*b.scale)
	extent := max(end-start, 1)
	if b.halfPixel {
		start, end = start-0.5, end-0.5
		extent = end - start
	}
	binSize := extent / T(b.bins)
	t := b.storage[worker].emptied()
	for bin := range b.bins {
		own := b.appendBin(t.all[len(t.all):], start+T(T(bin)*binSize), binSize)
		t.all = append(t.all, own...)
		t.ends = append(t.ends, len(t.all))
	}
	return t
}

// appendBin appends one bin's taps to an empty list. A box can be of any size, so it tries only the samples
// near the image.
func (b *binning[T]) appendBin(list []tap[T], start, extent T) []tap[T] {
	samples, skipped, tries := T(b.ratio), T(0), b.ratio
	if b.ratio <= 0 {
		samples, tries = T(math.Ceil(float64(extent))), b.reach()
		skipped = max(T(math.Floor(float64((-1-start)/extent*samples)))-1, 0)
	}
	missed := skipped > 0 && samples > 0
	for try := range tries {
		i := skipped + T(try)
		if within := i < samples; !within { // or NaN
			break
		}
		x := start + (i+0.5)*extent/samples
		if inside := -1 <= x && x <= T(b.size); !inside {
			missed = true
			if x > 0 && extent > 0 {
				break
			}
			continue
		}
		x = min(max(x, 0), T(b.size-1))
		low := int(x)
		list = b.add(list, tap[T]{low, 1 - (x - T(low))}, samples)
		list = b.add(list, tap[T]{min(low+1, b.size-1), x - T(low)}, samples)
	}
	if missed && !b.average && len(list) > 0 { // a sample off the image counts as 0
		list = append(list, tap[T]{at: list[0].at})
	}
	return list
}

// add appends a tap of one of so many samples. For an average, neighbouring samples share their taps.
func (b *binning[T]) add(list []tap[T], t tap[T], samples T) []tap[T] {
	if b.average {
		t.weight /= samples
		for i := max(len(list)-2, 0); i < len(list); i++ {
			if list[i].at == t.at {
				list[i].weight += t.weight
				return list
			}
		}
	}
	return append(list, t)
}
