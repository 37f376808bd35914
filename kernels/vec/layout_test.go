package vec

import (
	"fmt"
	"slices"
	"testing"
)

// pooled folds the window of dst's element i.
func pooled[T, S any](src []S, w Window, i int, total T, fold func(T, S) T) T {
	for tap := range w.Height * w.Width {
		total = fold(total, src[i/w.Channels*w.Step+tap/w.Width*w.RowStride+tap%w.Width*w.ColStride+i%w.Channels])
	}
	return total
}

func TestPools(t *testing.T) {
	const windows = 3
	atLengths(t, func(t trial, c int) {
		for _, w := range []Window{{c, 3, 2, 9 * c, 2 * c, 2 * c}, {c, 1, 1, 0, 0, c + 1}, global(7, c)} {
			n, size := windows*c, (windows-1)*w.Step+(w.Height-1)*w.RowStride+(w.Width-1)*w.ColStride+c
			x, q := fill(t, size, t.wild), fill(t, size, t.byte)
			floats, bytes, sums := fill(t, n, t.float), fill(t, n, t.byte), fill(t, n, t.int32)
			MaxPool(floats, x, w)
			exactly(t, "MaxPool", floats, func(i int) float32 { return pooled(x, w, i, -inf, Max.apply) })
			SumPool(floats, x, w, 0.3)
			exactly(t, "SumPool", floats, func(i int) float32 { return pooled(x, w, i, 0, Add.apply) * 0.3 })
			MaxPoolUint8(bytes, q, w)
			exactly(t, "MaxPoolUint8", bytes, func(i int) uint8 {
				return pooled(q, w, i, 0, func(a, b uint8) uint8 { return max(a, b) })
			})
			SumPoolUint8(sums, q, w, 200)
			exactly(t, "SumPoolUint8", sums, func(i int) int32 {
				return pooled(q, w, i, 0, func(a int32, b uint8) int32 { return a + int32(b) - 200 })
			})
		}
	})
}

func checkTranspose[T Element](t trial, rows, cols, dstGap, srcGap int, next func() T) {
	t.Helper()
	dstStride, srcStride := rows+dstGap, cols+srcGap
	dst, src := fill(t, cols*dstStride-dstGap, next), fill(t, rows*srcStride-srcGap, next)
	before := slices.Clone(dst)
	Transpose(dst, dstStride, src, srcStride, rows, cols)
	exactly(t, fmt.Sprintf("%dx%d %T, gaps %d and %d", rows, cols, src, dstGap, srcGap), dst, func(i int) T {
		if i%dstStride >= rows {
			return before[i]
		}
		return src[i%dstStride*srcStride+i/dstStride]
	})
}

func TestTranspose(t *testing.T) {
	atLengths(t, func(t trial, n int) {
		if n == 0 || n > 130 {
			return
		}
		for _, m := range []int{1, 2, 3, 4, 5, 8, 17} {
			for _, gap := range []int{0, 3} {
				checkTranspose(t, m, n, gap, t.IntN(2), t.byte)
				checkTranspose(t, n, m, t.IntN(2), gap, t.byte)
				checkTranspose(t, m, n, gap, t.IntN(2), t.int32)
				checkTranspose(t, n, m, t.IntN(2), gap, t.int32)
			}
		}
		checkTranspose(t, n, 19, 1, 2, t.Uint64)
	})
}

// global returns the window that pools a whole image. If dst has room for several, they are consecutive images.
func global(pixels, channels int) Window {
	return Window{Channels: channels, Height: 1, Width: pixels, ColStride: channels, Step: pixels * channels}
}
