package vec

import "github.com/x448/float16"

// FromFloat16 widens src.
func FromFloat16(dst []float32, src []float16.Float16) {
	sameLength(len(dst), len(src))
	fromFloat16(dst, view[uint16](src))
}

func fromFloat16Go(dst []float32, src []uint16) {
	for i, h := range src {
		dst[i] = float16.Frombits(h).Float32()
	}
}

// ToFloat16 rounds src half to even. What is too large becomes infinite.
func ToFloat16(dst []float16.Float16, src []float32) {
	sameLength(len(dst), len(src))
	toFloat16(view[uint16](dst), src)
}

func toFloat16Go(dst []uint16, src []float32) {
	for i, x := range src {
		dst[i] = float16.Fromfloat32(x).Bits()
	}
}
