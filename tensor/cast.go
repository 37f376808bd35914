package tensor

import (
	"fmt"

	"github.com/x448/float16"
)

// Cast returns t's elements as type d: t itself if they already are. See [Convert] for the rules.
func (t *Tensor) Cast(d DType) *Tensor {
	if t.dtype == d {
		return t
	}
	c := New(d, t.shape...)
	Convert(c, t)
	return c
}

// Ints returns t's elements converted to int.
func (t *Tensor) Ints() []int {
	ints := make([]int, t.Len())
	for i, v := range Data[int64](t.Cast(Int64)) {
		ints[i] = int(v)
	}
	return ints
}

// Convert fills dst from src, which has as many elements, as ONNX's Cast does: floats are truncated toward zero,
// integers wrap, and anything but zero is true.
func Convert(dst, src *Tensor) {
	if dst.Len() != src.Len() {
		panic(fmt.Sprintf("tensor: %v converted to %v", src, dst))
	}
	switch src.dtype {
	case dst.dtype:
		copy(dst.data, src.data)
	case Bool, Uint8:
		convertFrom(dst, 0, src.data)
	case Int8:
		convertFrom(dst, 0, Data[int8](src))
	case Int16:
		convertFrom(dst, 0, Data[int16](src))
	case Int32:
		convertFrom(dst, 0, Data[int32](src))
	case Int64:
		convertFrom(dst, 0, Data[int64](src))
	case Uint16:
		convertFrom(dst, 0, Data[uint16](src))
	case Uint32:
		convertFrom(dst, 0, Data[uint32](src))
	case Uint64:
		convertFrom(dst, 0, Data[uint64](src))
	case Float32:
		convertFrom(dst, 0, Data[float32](src))
	case Float64:
		convertFrom(dst, 0, Data[float64](src))
	case Float16, BFloat16:
		var wide [chunkLen]float32
		for at, count := 0, src.Len(); at < count; at += chunkLen {
			chunk := wide[:min(chunkLen, count-at)]
			widen(chunk, src, at)
			convertFrom(dst, at, chunk)
		}
	case Int4, Uint4:
		var wide [chunkLen]int8
		for at, count := 0, src.Len(); at < count; at += chunkLen {
			chunk := wide[:min(chunkLen, count-at)]
			unpack(chunk, src, at)
			convertFrom(dst, at, chunk)
		}
	}
}

// convertFrom stores src in dst, starting at element at.
func convertFrom[S Number](dst *Tensor, at int, src []S) {
	switch dst.dtype {
	case Int8:
		convert(Data[int8](dst)[at:], src)
	case Int16:
		convert(Data[int16](dst)[at:], src)
	case Int32:
		convert(Data[int32](dst)[at:], src)
	case Int64:
		convert(Data[int64](dst)[at:], src)
	case Uint8:
		convert(Data[uint8](dst)[at:], src)
	case Uint16:
		convert(Data[uint16](dst)[at:], src)
	case Uint32:
		convert(Data[uint32](dst)[at:], src)
	case Uint64:
		convert(Data[uint64](dst)[at:], src)
	case Float32:
		convert(Data[float32](dst)[at:], src)
	case Float64:
		convert(Data[float64](dst)[at:], src)
	case Float16:
		out := Data[float16.Float16](dst)[at:]
		for i, v := range src {
			out[i] = float16.Fromfloat32(float32(v))
		}
	case BFloat16:
		out := words[uint16](dst)[at:]
		for i, v := range src {
			out[i] = bfloat16Bits(float32(v))
		}
	case Int4, Uint4:
		pack(dst.data[at/2:], src)
	case Bool:
		out := Data[bool](dst)[at:]
		for i, v := range src {
			out[i] = v != 0
		}
	}
}

func convert[D, S Number](dst []D, src []S) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = D(v)
	}
}
