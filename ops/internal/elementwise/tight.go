package elementwise

import (
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/tensor"
)

// These are the loops that masks, indices and quantized data run on. They are written out because the compiler does
// not inline a function that is passed to a generic loop.

func views[D, T any](dst, a, b []byte) (out []D, x, y []T) {
	return broadcast.As[D](dst), broadcast.As[T](a), broadcast.As[T](b)
}

func add[T tensor.Number](dst, a, b, _ []byte) {
	out, x, y := views[T, T](dst, a, b)
	for i := range out {
		out[i] = x[i] + y[i]
	}
}

func sub[T tensor.Number](dst, a, b, _ []byte) {
	out, x, y := views[T, T](dst, a, b)
	for i := range out {
		out[i] = x[i] - y[i]
	}
}

func mul[T tensor.Number](dst, a, b, _ []byte) {
	out, x, y := views[T, T](dst, a, b)
	for i := range out {
		out[i] = x[i] * y[i]
	}
}

func greatest[T tensor.Number](dst, a, b, _ []byte) {
	out, x, y := views[T, T](dst, a, b)
	for i := range out {
		out[i] = max(x[i], y[i])
	}
}

func least[T tensor.Number](dst, a, b, _ []byte) {
	out, x, y := views[T, T](dst, a, b)
	for i := range out {
		out[i] = min(x[i], y[i])
	}
}

func equal[T tensor.Number](dst, a, b, _ []byte) {
	out, x, y := views[bool, T](dst, a, b)
	for i := range out {
		out[i] = x[i] == y[i]
	}
}

func less[T tensor.Number](dst, a, b, _ []byte) {
	out, x, y := views[bool, T](dst, a, b)
	for i := range out {
		out[i] = x[i] < y[i]
	}
}

func lessOrEqual[T tensor.Number](dst, a, b, _ []byte) {
	out, x, y := views[bool, T](dst, a, b)
	for i := range out {
		out[i] = x[i] <= y[i]
	}
}

func isNaN[T float](dst, a, _, _ []byte) {
	out := broadcast.As[bool](dst)
	for i, x := range broadcast.As[T](a) {
		out[i] = x != x
	}
}

// shortfall returns max(b-a, 0). The compiler's max of bytes is a branch, which data would make it mispredict.
func shortfall(a, b byte) byte {
	d := int32(b) - int32(a)
	return byte(d &^ (d >> 31))
}

func greatestByte(dst, a, b, _ []byte) {
	for i := range dst {
		dst[i] = a[i] + shortfall(a[i], b[i])
	}
}

func leastByte(dst, a, b, _ []byte) {
	for i := range dst {
		dst[i] = b[i] - shortfall(a[i], b[i])
	}
}

func xor(dst, a, b, _ []byte) {
	for i := range dst {
		dst[i] = a[i] ^ b[i]
	}
}

func not(dst, a, _, _ []byte) {
	for i := range dst {
		dst[i] = a[i] ^ 1
	}
}

// choose loads both candidates first, so that the choice compiles to a conditional move.
func choose[T integer](dst, condition, a, b []byte) {
	out, x, y := views[T, T](dst, a, b)
	for i, holds := range condition {
		chosen, other := x[i], y[i]
		if holds == 0 {
			chosen = other
		}
		out[i] = chosen
	}
}
