package vec

import (
	"unsafe"

	"github.com/qcompile/qcompile/kernels/isa"
)

// An Element is a number or a truth value.
type Element interface {
	~bool | ~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// Transpose sets dst[c*dstStride+r] to src[r*srcStride+c] for each r under rows and c under cols. The two must not
// overlap. Elements of one and of four bytes are vectorized, also between up to four planes and their interleaved form.
func Transpose[T Element](dst []T, dstStride int, src []T, srcStride, rows, cols int) {
	if rows == 0 || cols == 0 {
		return
	}
	within(len(dst), rows, axis{cols, dstStride})
	within(len(src), cols, axis{rows, srcStride})
	size := int(unsafe.Sizeof(src[0]))
	t := tilingFor(size, dstStride, srcStride, rows, cols)
	switch {
	case rows == 1 && dstStride == 1 || cols == 1 && srcStride == 1:
		copy(dst[:rows*cols], src)
	case tier == isa.Go || size != 1 && size != 4 || rows < t.rows || cols < t.cols:
		transposeElements(dst, src, dstStride, srcStride, rows, cols)
	default:
		t.cover(view[uint8](dst), view[uint8](src), dstStride*size, srcStride*size, rows, cols, size)
	}
}

// A tiling is the smallest matrix that a kernel can move, and how many rows it should move at a time.
type tiling struct{ rows, cols, band int }

const (
	maxPlanes = 4
	tileBytes = 16
	cacheLine = 64
)

func tilingFor(size, dstStride, srcStride, rows, cols int) tiling {
	run := tileBytes / size
	switch {
	case rows > 1 && rows <= maxPlanes && rows < run && dstStride == rows:
		return tiling{rows, run, rows}
	case cols > 1 && cols <= maxPlanes && cols < run && srcStride == cols:
		return tiling{run, cols, rows}
	}
	return tiling{run, min(run, 8), cacheLine / size}
}

// cover transposes a matrix that is at least one tile, with strides in bytes. Where tiles do not fit exactly, the last
// ones overlap their neighbours.
func (t tiling) cover(dst, src []uint8, dstStride, srcStride, rows, cols, size int) {
	for r := 0; r < rows; {
		top, height := whole(r, min(r+t.band, rows), t.rows)
		for c := 0; c < cols; {
			left, width := whole(c, cols, t.cols)
			to, from := dst[left*dstStride+top*size:], src[top*srcStride+left*size:]
			switch {
			case t.rows < tileBytes/size:
				interleave(to, from, dstStride, srcStride, height, width, size)
			case t.cols < min(tileBytes/size, 8):
				deinterleave(to, from, dstStride, srcStride, height, width, size)
			default:
				transposeTiles(to, from, dstStride, srcStride, height, width, size)
			}
			c = left + width
		}
		r = top + height
	}
}

// whole returns the longest run of whole tiles from start to end or, if there is none, the tile that stops at end.
func whole(start, end, tile int) (first, count int) {
	if end-start < tile {
		return end - tile, tile
	}
	return start, (end - start) / tile * tile
}

// transposeElements goes band by band, so that each cache line of dst is written at once.
func transposeElements[T any](dst, src []T, dstStride, srcStride, rows, cols int) {
	const band = 16
	for top := 0; top < rows; top += band {
		for c := range cols {
			for r := top; r < min(top+band, rows); r++ {
				dst[c*dstStride+r] = src[r*srcStride+c]
			}
		}
	}
}

// The three kernels mean the same, and differ in the tilings that they accept.

func transposeTilesGo(dst, src []uint8, dstStride, srcStride, rows, cols, size int) {
	for r := range rows {
		for c := range cols {
			copy(dst[c*dstStride+r*size:][:size], src[r*srcStride+c*size:])
		}
	}
}

func interleaveGo(dst, src []uint8, dstStride, srcStride, rows, cols, size int) {
	transposeTilesGo(dst, src, dstStride, srcStride, rows, cols, size)
}

func deinterleaveGo(dst, src []uint8, dstStride, srcStride, rows, cols, size int) {
	transposeTilesGo(dst, src, dstStride, srcStride, rows, cols, size)
}
