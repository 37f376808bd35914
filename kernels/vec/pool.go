package vec

// A Window slides along a channels-last image. With src starting at the first window's first pixel, output pixel p
// pools, for each channel c and for each y under Height and x under Width,
//
//	src[p*Step + y*RowStride + x*ColStride + c]
//
// into dst[p*Channels + c]. A call fills all of dst, which must not overlap src. There is no padding: a window that
// hangs over the image's edge is a smaller window, in a call of its own. No window is empty.
type Window struct {
	Channels             int
	Height, Width        int // in pixels
	RowStride, ColStride int // elements between the window's rows, and between its columns
	Step                 int // elements between one window and the next
}

// count returns how many windows fill dst, and panics unless they lie in src.
func (w Window) count(dst, src int) int {
	n := divide(dst, w.Channels)
	if n > 0 {
		within(src, w.Channels, axis{n, w.Step}, axis{w.Height, w.RowStride}, axis{w.Width, w.ColStride})
	}
	return n
}

// MaxPool sets dst to each window's maximum, which is NaN if any element is.
func MaxPool(dst, src []float32, w Window) { maxPool(dst, src, w, w.count(len(dst), len(src))) }

func maxPoolGo(dst, src []float32, w Window, n int) {
	pool(dst, src, w, n, func(a, b float32) float32 { return max(a, b) })
}

// MaxPoolUint8 sets dst to each window's maximum.
func MaxPoolUint8(dst, src []uint8, w Window) {
	maxPoolUint8(dst, src, w, w.count(len(dst), len(src)))
}

func maxPoolUint8Go(dst, src []uint8, w Window, n int) {
	pool(dst, src, w, n, func(a, b uint8) uint8 { return max(a, b) })
}

// SumPool sets dst to each window's sum, taken in reading order, times scale.
func SumPool(dst, src []float32, w Window, scale float32) {
	sumPool(dst, src, w, w.count(len(dst), len(src)), scale)
}

func sumPoolGo(dst, src []float32, w Window, n int, scale float32) {
	pool(dst, src, w, n, func(a, b float32) float32 { return a + b })
	each(dst, dst, func(sum float32) float32 { return sum * scale })
}

// SumPoolUint8 sets dst to each window's sum of src - zeroPoint, ready for [Requantize] or [DequantizeInt32]. The sum
// of more than 2²³ pixels may wrap.
func SumPoolUint8(dst []int32, src []uint8, w Window, zeroPoint uint8) {
	sumPoolUint8(dst, src, w, w.count(len(dst), len(src)), -int32(zeroPoint)*int32(w.Height*w.Width))
}

func sumPoolUint8Go(dst []int32, src []uint8, w Window, n int, bias int32) {
	pool(dst, src, w, n, func(a, b int32) int32 { return a + b })
	for i := range dst {
		dst[i] += bias
	}
}

func pool[D, S uint8 | int32 | float32](dst []D, src []S, w Window, n int, combine func(a, b D) D) {
	for p := range n {
		out := dst[p*w.Channels:][:w.Channels]
		for y := range w.Height {
			for x := range w.Width {
				for c, v := range src[p*w.Step+y*w.RowStride+x*w.ColStride:][:w.Channels] {
					if x+y == 0 {
						out[c] = D(v)
					} else {
						out[c] = combine(out[c], D(v))
					}
				}
			}
		}
	}
}
