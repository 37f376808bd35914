package conv

import (
	"unsafe"

	"github.com/qcompile/qcompile/kernels/gemm"
)

// An axis is one dimension of a convolution.
type axis struct{ in, out, kernel, stride, dilation, pad int }

// source returns the input position, perhaps in the padding, that a tap reads for an output position.
func (a axis) source(out, tap int) int { return out*a.stride + tap*a.dilation - a.pad }

func (a axis) holds(in int) bool { return 0 <= in && in < a.in }

// inside returns the output positions from lo to hi for which all taps from first to last read the image itself.
func (a axis) inside(first, last, lo, hi int) (from, to int) {
	from = min(max(lo, ceilDiv(max(0, -a.source(0, first)), a.stride)), hi)
	return from, max(from, min(hi, ceilDiv(max(0, a.in-a.source(0, last)), a.stride)))
}

// span returns how many input positions n adjacent outputs reach over.
func (a axis) span(n int) int { return (n-1)*a.stride + (a.kernel-1)*a.dilation + 1 }

func (a axis) dense() bool { return a.stride == 1 && a.dilation == 1 }

// identity reports whether each output reads just the input at its own position.
func (a axis) identity() bool { return a.kernel == 1 && a.stride == 1 && a.pad == 0 && a.in == a.out }

// A space is a geometry in three dimensions. Those that a convolution lacks come first, and have a size of one.
type space struct {
	batch    int
	channels int // of the input
	z, y, x  axis
}

func newSpace(s Shape, g Geometry) space {
	unit := axis{1, 1, 1, 1, 1, 0}
	axes := [3]axis{unit, unit, unit}
	for i, kernel := range s.Kernel {
		or := func(values []int, otherwise int) int {
			if len(values) == 0 {
				return otherwise
			}
			return values[i]
		}
		stride, dilation, pad := or(g.Strides, 1), or(g.Dilations, 1), or(g.Pads, 0)
		axes[3-len(s.Kernel)+i] = axis{g.Input[i], g.Output[i], kernel, stride, dilation, pad}
	}
	return space{g.Batch, s.Inputs, axes[0], axes[1], axes[2]}
}

// positions returns the number of rows of the result.
func (s *space) positions() int { return s.batch * s.z.out * s.y.out * s.x.out }

// taps returns the number of positions in the kernel.
func (s Shape) taps() int {
	n := 1
	for _, size := range s.Kernel {
		n *= size
	}
	return n
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }

// fill sets all of s to v.
func fill[T any](s []T, v T) {
	if len(s) > 0 {
		s[0] = v
	}
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

func address[T any](s []T) unsafe.Pointer { return unsafe.Pointer(&s[0]) }

// aligned returns n zeros that start at a cache line.
func aligned[T int16 | int32](n int) []T {
	s, _ := gemm.Carve[T](make([]byte, gemm.Room[T](n)), n)
	return s
}
