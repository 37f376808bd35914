package tensor

import (
	"math"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/kernels/vec"
)

// The types that Go can't compute with are converted by way of one that it can, so many elements at a time. The count
// is even, so a chunk of 4-bit elements starts on a byte.
const chunkLen = 256

// unpack fills dst with t's 4-bit elements from an even index on.
func unpack(dst []int8, t *Tensor, at int) {
	packed := t.data[at/2:]
	for i := range dst {
		dst[i] = int8(packed[i/2] >> (i % 2 * 4) & 0xf)
		if t.dtype == Int4 {
			dst[i] = dst[i] << 4 >> 4
		}
	}
}

// pack stores the low four bits of each element. A last, odd one is paired with zeros.
func pack[S Number](dst []byte, src []S) {
	for i, v := range src {
		bits := byte(int64(v)) & 0xf
		if i%2 == 0 {
			dst[i/2] = bits
		} else {
			dst[i/2] |= bits << 4
		}
	}
}

// widen fills dst with t's 16-bit floats from an index on.
func widen(dst []float32, t *Tensor, at int) {
	if t.dtype == Float16 {
		vec.FromFloat16(dst, Data[float16.Float16](t)[at:][:len(dst)])
		return
	}
	for i, bits := range words[uint16](t)[at:][:len(dst)] {
		dst[i] = math.Float32frombits(uint32(bits) << 16)
	}
}

// bfloat16Bits rounds v half to even.
func bfloat16Bits(v float32) uint16 {
	bits := math.Float32bits(v)
	if v != v { // rounding could carry a NaN into an infinity
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}
