package spatial

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

// planes pools each whole plane of a channels-first float32 image.
func (p pool) planes(c *graph.Call) graph.Step {
	x, y := tensor.Data[float32](c.In[0]), tensor.Data[float32](c.Out[0])
	pixels := len(x) / len(y)
	return split.Range(c, len(y), pixels, func(start, end, _ int) {
		for i := start; i < end; i++ {
			plane := x[i*pixels:][:pixels]
			if p.average {
				y[i] = vec.Sum(plane) / float32(pixels)
			} else {
				_, y[i] = vec.MinMax(plane)
			}
		}
	})
}

// A stretch is consecutive outputs of a row whose windows have one shape.
type stretch struct {
	stop
	at, count int
}

func (p path) stretches() []stretch {
	var all []stretch
	for o, s := range p.stops {
		if o > 0 {
			last := &all[len(all)-1]
			if s == (stop{last.first + last.count*p.Stride, last.taps, last.divisor}) {
				last.count++
				continue
			}
		}
		all = append(all, stretch{s, o, 1})
	}
	return all
}

// maxSummed is the most uint8 codes whose sum fits int32.
const maxSummed = 1 << 23

// vector pools with the channels last, where the vector kernels want them. If they come first, it moves them there
// and back.
func (p pool) vector(c *graph.Call, rows, cols path) (graph.Step, error) {
	if p.integer && min(rows.Kernel, rows.In)*min(cols.Kernel, cols.In) > maxSummed {
		return nil, fmt.Errorf("a window of more than %d pixels is not supported in 8 bits", maxSummed)
	}
	x, y := c.In[0], c.Out[0]
	batch := x.Shape()[0]
	channels := y.Len() / (batch * rows.Out * cols.Out)
	if p.channelsLast {
		return p.sweep(c, y, x, channels, rows, cols), nil
	}
	moved := func(t *tensor.Tensor) (scratch *tensor.Tensor, first, last strided.View) {
		pixels := t.Len() / (batch * channels)
		scratch = split.Tensor(c, t.DType(), t.Len())
		return scratch, strided.As(t, batch, channels, pixels), strided.As(scratch, batch, pixels, channels)
	}
	src, xFirst, xLast := moved(x)
	dst, yFirst, yLast := moved(y)
	return split.Sequence(
		strided.Copy(c, xLast, xFirst.Transpose(0, 2, 1)),
		p.sweep(c, dst, src, channels, rows, cols),
		strided.Copy(c, yFirst, yLast.Transpose(0, 2, 1)),
	), nil
}

// sweep pools channels-last images, a stretch at a time.
func (p pool) sweep(c *graph.Call, y, x *tensor.Tensor, channels int, rows, cols path) graph.Step {
	inRow, outRow := cols.In*channels, cols.Out*channels
	stretches, reduce := cols.stretches(), p.reducer(c, y, x, outRow)
	cost := outRow * rows.stops[0].taps * cols.stops[0].taps
	return split.Range(c, y.Len()/outRow, cost, func(start, end, worker int) {
		w := vec.Window{
			Channels: channels, RowStride: rows.Dilation * inRow, ColStride: cols.Dilation * channels,
			Step: cols.Stride * channels,
		}
		for r := start; r < end; r++ {
			image, row := r/rows.Out, rows.stops[r%rows.Out]
			for _, s := range stretches {
				w.Height, w.Width = row.taps, s.taps
				to, from := r*outRow+s.at*channels, (image*rows.In+row.first)*inRow+s.first*channels
				reduce(to, to+s.count*channels, from, w, row.divisor*s.divisor, worker)
			}
		}
	})
}

// A reducer fills y[start:end], at most a row, from windows that begin at x[from].
type reducer func(start, end, from int, w vec.Window, divisor, worker int)

func (p pool) reducer(c *graph.Call, y, x *tensor.Tensor, row int) reducer {
	if x.DType() == tensor.Float32 {
		dst, src := tensor.Data[float32](y), tensor.Data[float32](x)
		if p.average {
			return func(start, end, from int, w vec.Window, divisor, _ int) {
				vec.SumPool(dst[start:end], src[from:], w, 1/float32(divisor))
			}
		}
		return func(start, end, from int, w vec.Window, _, _ int) { vec.MaxPool(dst[start:end], src[from:], w) }
	}
	dst, src := y.Bytes(), x.Bytes()
	if !p.average {
		return func(start, end, from int, w vec.Window, _, _ int) { vec.MaxPoolUint8(dst[start:end], src[from:], w) }
	}
	in, out := encodings(c)
	sums, rounding := split.PerWorker[int32](c, row), vec.Output{ZeroPoint: out.zeroPoint, Hi: 255}
	return func(start, end, from int, w vec.Window, divisor, worker int) {
		sum := sums[worker][:end-start]
		vec.SumPoolUint8(sum, src[from:], w, in.zeroPoint)
		vec.Requantize(dst[start:end], sum, vec.Scalar(in.scale/out.scale/float32(divisor)), rounding)
	}
}
