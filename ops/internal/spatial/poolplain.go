package spatial

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// plain pools a channels-first image of any element type, over up to three axes, in float64. If the call has an
// output for indices, it fills that too.
func (p pool) plain(c *graph.Call, paths [3]path, columnMajor bool) graph.Step {
	x, y, load, store := widened(c)
	var indices []int64
	if len(c.Out) > 1 && c.Out[1] != nil {
		indices = tensor.Data[int64](c.Out[1])
	}
	depth, rows, cols := paths[0], paths[1], paths[2]
	in, out := depth.In*rows.In*cols.In, depth.Out*rows.Out*cols.Out
	return split.Sequence(load, split.Range(c, len(y)/out, in, func(start, end, _ int) {
		for i := start * out; i < end*out; i++ {
			plane, o := i/out, i%out
			d, r, c := depth.stops[o/cols.Out/rows.Out], rows.stops[o/cols.Out%rows.Out], cols.stops[o%cols.Out]
			image := x[plane*in:][:in]
			sum, peak := scan(image, &paths, d, r, c)
			y[i] = image[peak]
			if p.average {
				y[i] = sum / float64(d.divisor*r.divisor*c.divisor)
			}
			if columnMajor {
				peak = (peak%cols.In*rows.In+peak/cols.In%rows.In)*depth.In + peak/cols.In/rows.In
			}
			if indices != nil {
				indices[i] = int64(plane*in + peak)
			}
		}
	}), store)
}

// scan returns the sum of one window, and the position of its first maximum or of a NaN.
func scan(image []float64, paths *[3]path, depth, row, col stop) (sum float64, peak int) {
	peak = -1
	for d := range depth.taps {
		for r := range row.taps {
			line := (depth.first+d*paths[0].Dilation)*paths[1].In + row.first + r*paths[1].Dilation
			for c := range col.taps {
				at := line*paths[2].In + col.first + c*paths[2].Dilation
				sum += image[at]
				if peak < 0 || image[at] > image[peak] || math.IsNaN(image[at]) {
					peak = at
				}
			}
		}
	}
	return sum, peak
}
