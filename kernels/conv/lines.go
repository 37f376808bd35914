package conv

import "github.com/qcompile/qcompile/kernels/gemm"

// A lineReader copies lines out of a two-dimensional input with their padding, so that kernels need know no borders.
type lineReader[T Element] struct {
	*space
	kernels *gemm.Kernels
	input   []T
	repeat  int // the copies to make of each channel
	padding []T // one pixel, with its copies
}

// newLineReader takes gemm.Room[T](s.channels*repeat) from scratch, and returns the rest.
func newLineReader[T Element](
	f *Filter[T], s *space, repeat int, x []T, out *gemm.Output, scratch []byte,
) (lineReader[T], []byte) {
	r := lineReader[T]{space: s, kernels: f.kernels, input: x, repeat: repeat}
	r.padding, scratch = gemm.Carve[T](scratch, s.channels*repeat)
	fill(r.padding, f.padding(out))
	return r, scratch
}

// read copies n pixels of line y of an image, from position x. Any of them may lie outside.
func (r *lineReader[T]) read(dst []T, image, y, x, n int) {
	size, padding := len(r.padding), gemm.Matrix[T]{Data: r.padding}
	pixels := gemm.Matrix[T]{Data: dst, Stride: size}
	from, to := max(0, -x), min(n, r.x.in-x)
	if !r.y.holds(y) || from >= to {
		gemm.CopyRows(r.kernels, pixels, padding, n, size)
		return
	}
	gemm.CopyRows(r.kernels, pixels, padding, from, size)
	gemm.CopyRows(r.kernels, pixels.From(to, 0), padding, n-to, size)
	src := r.input[((image*r.y.in+y)*r.x.in+x+from)*r.channels:][:(to-from)*r.channels]
	if r.repeat == 1 {
		gemm.CopyRows(r.kernels, pixels.From(from, 0), gemm.Matrix[T]{Data: src}, 1, len(src))
		return
	}
	for i, v := range src {
		copies := dst[from*size+i*r.repeat:][:r.repeat]
		for j := range copies {
			copies[j] = v
		}
	}
}
