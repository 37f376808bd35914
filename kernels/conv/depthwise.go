package conv

import (
	"fmt"
	"sync"

	"github.com/qcompile/qcompile/kernels/gemm"
)

// depthwiseWeights are the stream that [depthwiseArgs] describes.
type depthwiseWeights struct {
	stream []int32
	width  int     // the taps in a run
	totals []int32 // nil for float32
	run    func(depthwiseArgs)
}

// A depthwisePacker returns weights for runs of one tap or, if it may and the tier can, of the kernel's whole width.
type depthwisePacker func(mayRun bool) *depthwiseWeights

func newDepthwisePacker(kernels depthwiseKernels, s Shape, pack func(width int) depthwiseWeights) depthwisePacker {
	once := func(width int) func() *depthwiseWeights {
		return sync.OnceValue(func() *depthwiseWeights {
			w := pack(width)
			w.width, w.run = width, kernels[width]
			return &w
		})
	}
	width := s.Kernel[len(s.Kernel)-1]
	single, whole := once(1), once(width)
	return func(mayRun bool) *depthwiseWeights {
		if mayRun && width > 1 && kernels[width] != nil {
			return whole()
		}
		return single()
	}
}

// depthwiseStream packs so many outputs. For each, fill gives the starting sum and then n cells of weights.
func depthwiseStream(lanes, outputs, n int, fill func(output int, cells []int32)) []int32 {
	cells := make([]int32, 1+n)
	stream := aligned[int32](roundUp(outputs, lanes) * len(cells))
	for c := range outputs {
		fill(c, cells)
		first := c/lanes*lanes*len(cells) + c%lanes
		for i, cell := range cells {
			stream[first+i*lanes] = cell
		}
	}
	return stream
}

func packDepthwiseInt8(r *routines, w []int8, s Shape, o gemm.Int8Options) depthwisePacker {
	return newDepthwisePacker(r.depthwiseBytes, s, func(width int) depthwiseWeights {
		taps, totals := s.taps(), make([]int32, roundUp(s.Outputs, widestLanes))
		n := ceilDiv(taps/width, 2) * width
		stream := depthwiseStream(r.lanes, s.Outputs, n, func(c int, cells []int32) {
			var zero int16
			if o.WeightZeroPoints != nil {
				zero = int16(o.WeightZeroPoints[c])
			}
			pairs := slice[[2]int16](address(cells), 4, n)
			for run := range taps / width {
				for tap, v := range w[c*taps+run*width:][:width] {
					pairs[run/2*width+tap][run%2] = int16(v) - zero
					totals[c] += int32(int16(v) - zero)
				}
			}
			cells[0] = startingSum(o, c, totals[c])
		})
		return depthwiseWeights{stream: stream, totals: totals}
	})
}

func packDepthwiseFloat(r *routines, w []float32, s Shape) depthwisePacker {
	return newDepthwisePacker(r.depthwiseFloats, s, func(int) depthwiseWeights {
		taps := s.taps()
		return depthwiseWeights{stream: depthwiseStream(r.lanes, s.Outputs, taps, func(c int, cells []int32) {
			copy(slice[float32](address(cells), 4, taps), w[c*taps:])
		})}
	})
}

// Cache budgets, in bytes.
const (
	lineBytes    = 12 << 10 // one line of the ring, where the kernel allows it
	sumBytes     = 8 << 10
	maxRingBytes = 16 << 20
)

// A depthwisePlan runs down strips of the output. It keeps the padded input lines that one output line needs in a
// ring, so each is copied once and read while it is in cache.
type depthwisePlan[T Element] struct {
	space
	filter  *Filter[T]
	weights *depthwiseWeights
	cols    int // output pixels in a strip
	lines   int // output lines in a task, counted through the batch
	chunk   int // output pixels in a block of sums
	ring    int // lines in the ring
	pitch   int // elements in each of them, with room for what kernels read past the end
}

// newDepthwisePlan returns nil if the kernel reaches too far for a ring.
func newDepthwisePlan[T Element](f *Filter[T], s space, workers int) *depthwisePlan[T] {
	n := f.shape.Outputs
	pixel := n * sizeOf[T]()
	if float64(s.y.span(1))*float64(s.x.span(depthwisePixels))*float64(pixel) > maxRingBytes {
		return nil
	}
	p := &depthwisePlan[T]{space: s, filter: f, weights: f.depthwise(s.x.stride == s.x.dilation), ring: s.y.span(1)}
	budget := min(max(lineBytes, 4*(s.x.span(1)-1)*pixel), maxRingBytes/p.ring)
	fit := max(budget/pixel/s.x.stride, depthwisePixels)
	p.cols = roundUp(ceilDiv(s.x.out, ceilDiv(s.x.out, fit)), depthwisePixels)
	p.chunk = min(p.cols, max(1, sumBytes/4/p.sumStride()/depthwisePixels)*depthwisePixels)
	p.pitch = roundUp(s.x.span(p.cols)*n+widestLanes, 64)
	tasks := gemm.TaskCount(int64(s.positions())*int64(ceilDiv(n, f.routines.lanes)*(2*f.shape.taps()+8)), workers)
	p.lines = ceilDiv(s.batch*s.y.out, ceilDiv(tasks, p.strips()))
	return p
}

func (p *depthwisePlan[T]) runs() int      { return p.y.kernel * p.x.kernel / p.weights.width }
func (p *depthwisePlan[T]) strips() int    { return ceilDiv(p.x.out, p.cols) }
func (p *depthwisePlan[T]) sumStride() int { return roundUp(p.filter.shape.Outputs, widestLanes) }
func (p *depthwisePlan[T]) Tasks() int     { return p.strips() * ceilDiv(p.batch*p.y.out, p.lines) }

func (p *depthwisePlan[T]) ScratchBytes() int {
	return gemm.Room[T](p.filter.shape.Outputs) + gemm.Room[T](p.ring*p.pitch) +
		gemm.Room[int32](p.ring) + gemm.Room[int32](p.runs()) + gemm.Room[int32](p.chunk*p.sumStride())
}

func (p *depthwisePlan[T]) Name() string {
	kind, r := "u8s8", p.filter.routines
	if p.weights.totals == nil {
		kind = "f32"
	}
	return fmt.Sprintf("depthwise_%s_%dx%d_run%d_%v", kind, depthwisePixels, r.lanes, p.weights.width, r.tier)
}

func (p *depthwisePlan[T]) Run(task int, x []T, out *gemm.Output, scratch []byte) {
	n, size := p.filter.shape.Outputs, sizeOf[T]()
	reader, scratch := newLineReader(p.filter, &p.space, n/p.channels, x, out, scratch)
	ring, scratch := gemm.Carve[T](scratch, p.ring*p.pitch)
	held, scratch := gemm.Carve[int32](scratch, p.ring) // which line, counted from the padding's start, each slot has
	offsets, scratch := gemm.Carve[int32](scratch, p.runs())
	sums, _ := gemm.Carve[int32](scratch, p.chunk*p.sumStride())
	perLine := len(offsets) / p.y.kernel

	first, left := task/p.strips()*p.lines, task%p.strips()*p.cols
	cols := min(p.cols, p.x.out-left)
	x0, span := p.x.source(left, 0), p.x.span(cols)
	for line := first; line < min(first+p.lines, p.batch*p.y.out); line++ {
		image, y := line/p.y.out, line%p.y.out
		if line == first || y == 0 {
			fill(held, -1)
		}
		for ty := range p.y.kernel {
			wanted := int32(p.y.source(y, ty) + p.y.pad)
			slot := int(uint32(wanted) % uint32(p.ring))
			if held[slot] != wanted {
				held[slot] = wanted
				reader.read(ring[slot*p.pitch:][:p.pitch], image, p.y.source(y, ty), x0, span)
			}
			for tx := range perLine {
				offsets[ty*perLine+tx] = int32((slot*p.pitch + tx*p.x.dilation*n) * size)
			}
		}
		p.runLine(ring, offsets, sums, line*p.x.out+left, cols, out)
	}
}

// runLine computes cols rows of the result from the first.
func (p *depthwisePlan[T]) runLine(ring []T, offsets, sums []int32, first, cols int, out *gemm.Output) {
	n := p.filter.shape.Outputs
	s := gemm.Sums{Float: p.weights.totals == nil, Totals: p.weights.totals}
	s.Data, s.Stride = sums, p.sumStride()
	for done := 0; done < cols; done += p.chunk {
		s.Region = gemm.Region{Row: first + done, Rows: min(p.chunk, cols-done), Cols: n}
		p.weights.run(depthwiseArgs{
			window: address(ring[done*p.x.stride*n:]), pixelStride: p.x.stride * n * sizeOf[T](),
			offsets: address(offsets), runs: len(offsets), weights: address(p.weights.stream),
			sums: address(sums), sumStride: 4 * s.Stride, pixels: s.Rows, channels: n,
		})
		p.filter.kernels.Finish(&s, out)
	}
}
