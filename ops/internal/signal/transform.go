package signal

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// lanes says where the sequences of a batch of transforms lie in a tensor.
type lanes struct {
	start  func(lane int) int
	length int
	stride int
	parts  int // 1 for real numbers, 2 for complex
}

// along returns the lanes along an axis of a tensor whose last axis has the parts.
func along(shape tensor.Shape, axis int) lanes {
	length, stride, parts := shape[axis], shape[axis+1:].Len(), shape[len(shape)-1]
	inner := stride / parts
	return lanes{func(lane int) int { return lane/inner*length*stride + lane%inner*parts }, length, stride, parts}
}

// A transform is a batch of discrete Fourier transforms from input 0 to output 0. Each sequence is cut or padded with
// zeros to the length, and as much of the result is kept as the output has room for. An output of real numbers is the
// inverse of a one-sided spectrum.
type transform[T split.Float] struct {
	length  int
	inverse bool
	window  []T // or nil
	in, out lanes
}

func (t transform[T]) step(c *graph.Call) graph.Step {
	src, dst := tensor.Data[T](c.In[0]), tensor.Data[T](c.Out[0])
	buffers, ffts := split.PerWorker[complex128](c, t.length), make([]fft, c.Workers())
	for worker := range ffts {
		ffts[worker] = newFFT(c, t.length, t.in.parts == 1)
	}
	count, cost := len(dst)/(t.out.length*t.out.parts), 4*t.length*bits.Len(uint(t.length))
	return split.Range(c, count, cost, func(start, end, worker int) {
		x := buffers[worker]
		for lane := start; lane < end; lane++ {
			t.load(x, src[t.in.start(lane):])
			ffts[worker](x)
			t.store(dst[t.out.start(lane):], x)
		}
	})
}

// load fills x with one sequence. The inverse transform is the forward one between two conjugations, of which this
// does the first.
func (t transform[T]) load(x []complex128, src []T) {
	taken := min(t.in.length, len(x))
	for i := range taken {
		re, im := float64(src[i*t.in.stride]), 0.0
		if t.in.parts == 2 {
			im = float64(src[i*t.in.stride+1])
		}
		if t.window != nil {
			re, im = re*float64(t.window[i]), im*float64(t.window[i])
		}
		if t.inverse {
			im = -im
		}
		x[i] = complex(re, im)
	}
	clear(x[taken:])
	if t.out.parts == 1 {
		mirror(x)
	}
}

func (t transform[T]) store(dst []T, x []complex128) {
	for i, v := range x[:t.out.length] {
		re, im := real(v), imag(v)
		if t.inverse {
			re, im = re/float64(t.length), -im/float64(t.length)
		}
		dst[i*t.out.stride] = T(re)
		if t.out.parts == 2 {
			dst[i*t.out.stride+1] = T(im)
		}
	}
}

// checkParts checks that the last axis of x can have one of the given sizes.
func checkParts(x graph.Type, allowed ...int) error {
	if parts, known := x.Dim(-1).Size(); known && !slices.Contains(allowed, parts) {
		return fmt.Errorf("the input is %v, want a last axis among %v, where 1 is real and 2 is complex", x, allowed)
	}
	return nil
}

// oneSide returns how many bins of a real signal's spectrum are distinct.
func oneSide(length graph.Dim) graph.Dim {
	if size, known := length.Size(); known {
		return graph.Fixed(size/2 + 1)
	}
	return graph.Dim{}
}
