package linear

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var overlap = &graph.Op{
	Name: dialect.Overlap, Inputs: rule.Between(1, 2), Outputs: rule.Exactly(1), Required: []string{"kernel_shape"},
	Attrs: window.Attrs(graph.Attrs{
		"group": 1, "output_padding": []int(nil), "output_shape": []int(nil), "channels_last": 0,
	}),
	Infer: inferOverlap,
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		return inLayout(n, func(c *graph.Call) (graph.Step, error) {
			return addOverlaps(c, n, n.Ints("kernel_shape"), c.In[0], c.In[1]), nil
		}, 0), nil
	},
}

func inferOverlap(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	kernel := tensor.Shape(n.Ints("kernel_shape"))
	x, err := imageOf(n, in[0].Type, len(kernel)+2)
	if err != nil {
		return nil, err
	}
	columns, _ := x.channels.Size()
	if per := kernel.Len() * n.Int("group"); columns < 1 || per < 1 || columns%per != 0 {
		return nil, fmt.Errorf("the input %v has no channel for each group and tap of %v", in[0].Type, kernel)
	}
	channels := graph.Fixed(columns / kernel.Len())
	if in[1].Present() && (in[1].DType != in[0].DType || graph.Product(in[1].Dims...) != channels) {
		return nil, fmt.Errorf("the bias is %v, want %v[%v]", in[1].Type, in[0].DType, channels)
	}
	if err := rule.DType("the input", in[0], tensor.Float32); err != nil {
		return nil, err
	}
	return spreadType(n, in[0].DType, x, kernel, channels)
}

// A source is an input position and the tap by which it reaches a position of the result.
type source struct{ at, tap int }

// sources lists those of each position of the result along an axis.
func sources(a window.Axis) [][]source {
	lists := make([][]source, a.In)
	for at := range a.Out {
		for tap := range a.Kernel {
			if i, inside := a.At(at, tap); inside {
				lists[i] = append(lists[i], source{at, tap})
			}
		}
	}
	return lists
}

// addOverlaps returns the step that fills c's output from columns, line by line. Both have channels last.
func addOverlaps(c *graph.Call, n *graph.Node, kernel []int, columns, bias *tensor.Tensor) graph.Step {
	w, _ := window.TransposedOf(n, kernel) // the shape rule has checked it
	axes := spreadAxes(w, columns.Shape()[1:columns.Rank()-1])
	if columns.Len() == 0 { // its other axes may be of any length
		axes[0].Out, axes[1].Out = 0, 0
	}
	z, y, zs, ys := axes[0], axes[1], sources(axes[0]), sources(axes[1])
	dst, src := tensor.Data[float32](c.Out[0]), tensor.Data[float32](columns)
	x := spreader{axes[2], n.Int("group"), c.Out[0].Shape()[columns.Rank()-1], tensor.Shape(kernel).Len()}
	size, start := x.In*x.channels, vec.Scalar[float32](0)
	if bias != nil && x.channels == 1 { // a row of one element would make for very short loops
		start = vec.Column(tensor.Data[float32](bias))
	} else if bias != nil {
		start = vec.Row(tensor.Data[float32](bias))
	}
	layers := split.PerWorker[float32](c, size)
	return split.Range(c, len(dst)/size, size*x.taps, func(first, end, worker int) {
		for i := first; i < end; i++ {
			line, layer, sums := dst[i*size:][:size], layers[worker], start
			for _, sz := range zs[i/y.In%z.In] {
				for _, sy := range ys[i%y.In] {
					from := src[((i/y.In/z.In*z.Out+sz.at)*y.Out+sy.at)*x.Out*x.taps*x.channels:]
					for tap := 0; tap < x.Kernel; sums = vec.Full(line) {
						tap = x.spread(layer, from, (sz.tap*y.Kernel+sy.tap)*x.Kernel, tap)
						vec.Binary(vec.Add, line, vec.Full(layer), sums)
					}
				}
			}
			if len(zs[i/y.In%z.In])*len(ys[i%y.In]) == 0 {
				clear(line)
				vec.Binary(vec.Add, line, vec.Full(line), start)
			}
		}
	})
}

// A spreader lays out contributions along the last spatial axis.
type spreader struct {
	window.Axis
	groups, channels, taps int
}

// spread fills layer, a line of the result, from a line of columns, with as many taps from the given one as are sure
// not to meet. It returns the next. Taps count from base among all those of the kernel.
func (x *spreader) spread(layer, columns []float32, base, tap int) int {
	end, width := tap+1, x.channels/x.groups
	if x.Dilation == 1 {
		end = min(tap+x.Stride, x.Kernel)
	}
	clear(layer)
	for ; tap < end; tap++ {
		origin, _ := x.At(0, tap)
		first, last := (max(0, -origin)+x.Stride-1)/x.Stride, min(x.Out, (x.In-origin+x.Stride-1)/x.Stride)
		for g := 0; g < x.groups && first < last; g++ {
			to := gemm.Matrix[float32]{Data: layer[(origin+first*x.Stride)*x.channels:], Stride: x.Stride * x.channels}
			from := gemm.Matrix[float32]{Data: columns, Stride: x.taps * x.channels}
			to, from = to.From(0, g*width), from.From(first, (g*x.taps+base+tap)*width)
			gemm.CopyRows(gemm.Best(), to, from, last-first, width)
		}
	}
	return end
}
