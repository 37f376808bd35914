package elementwise

import (
	"iter"
	"math"

	"github.com/qcompile/qcompile/kernels/vec"
)

// These are the float32 forms of the activations that take several vector kernels.

// piece is the length of the temporaries that fast forms keep on the stack.
const piece = 512

// pieces yields matching parts of dst and src that are at most [piece] long.
func pieces(dst, src []float32) iter.Seq2[[]float32, []float32] {
	return func(yield func(dst, src []float32) bool) {
		for start := 0; start < len(dst); start += piece {
			if end := min(start+piece, len(dst)); !yield(dst[start:end], src[start:end]) {
				return
			}
		}
	}
}

// update sets dst to dst op src, and adjust sets it to dst op v.
func update(op vec.Op, dst, src []float32)       { vec.Binary(op, dst, vec.Full(dst), vec.Full(src)) }
func adjust(op vec.Op, dst []float32, v float32) { vec.Binary(op, dst, vec.Full(dst), vec.Scalar(v)) }

func fastSoftsign(dst, src []float32) {
	vec.Abs(dst, src)
	adjust(vec.Add, dst, 1)
	vec.Binary(vec.Div, dst, vec.Full(src), vec.Full(dst))
}

// fastSoftplus is max(x, 0) + log(1+e), where e = exp(-|x|). What rounding adds to 1+e is taken off the logarithm
// again, which keeps the precision of a small result.
func fastSoftplus(dst, src []float32) {
	var first, second [piece]float32
	for y, x := range pieces(dst, src) {
		e, excess := first[:len(y)], second[:len(y)]
		vec.Abs(e, x)
		vec.Neg(e, e)
		vec.Exp(e, e)
		vec.Binary(vec.Add, y, vec.Full(e), vec.Scalar[float32](1))
		vec.Binary(vec.Sub, excess, vec.Full(y), vec.Scalar[float32](1))
		update(vec.Sub, excess, e)
		vec.Log(y, y)
		update(vec.Sub, y, excess)
		vec.Clamp(e, x, 0, infinity)
		update(vec.Add, y, e)
	}
}

// fastMish uses tanh(log(1+e)) = n / (n+2), where n = e(e+2). Past x = 20 that is 1.
func fastMish(dst, src []float32) {
	var buffer [piece]float32
	for y, x := range pieces(dst, src) {
		plusTwo := buffer[:len(y)]
		vec.Clamp(y, x, -infinity, 20)
		vec.Exp(y, y)
		for _, op := range [...]vec.Op{vec.Mul, vec.Div} {
			vec.Binary(vec.Add, plusTwo, vec.Full(y), vec.Scalar[float32](2))
			update(op, y, plusTwo)
		}
		update(vec.Mul, y, x)
	}
}

func fastExponentialUnit(dst, src []float32, slope, depth, rate float32) {
	var buffer [piece]float32
	for y, x := range pieces(dst, src) {
		vec.Clamp(y, x, -infinity, 0)
		adjust(vec.Mul, y, rate)
		vec.Exp(y, y)
		vec.ScaleShift(y, y, vec.Scalar(depth), vec.Scalar(-depth))
		positive := buffer[:len(y)]
		vec.Clamp(positive, x, 0, infinity)
		adjust(vec.Mul, positive, slope)
		update(vec.Add, y, positive)
	}
}

var infinity = float32(math.Inf(1))
