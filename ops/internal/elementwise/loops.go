package elementwise

import (
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/tensor"
)

// loops holds the plain loop of each operation for one element type.
type loops struct {
	add, sub, mul, div, mod, fmod, max, min, prelu broadcast.Loop
	abs, neg, sign, relu                           broadcast.Loop
	equal, less, lessOrEqual                       broadcast.Loop
	hasZero                                        func([]byte) bool
}

// An operation picks its loop.
type operation func(*loops) broadcast.Loop

var loopsByType = map[tensor.DType]*loops{
	tensor.Float32: floatLoops[float32](), tensor.Float64: floatLoops[float64](),
	tensor.Int8: integerLoops[int8](), tensor.Uint8: byteLoops(),
	tensor.Int16: integerLoops[int16](), tensor.Uint16: integerLoops[uint16](),
	tensor.Int32: integerLoops[int32](), tensor.Uint32: integerLoops[uint32](),
	tensor.Int64: integerLoops[int64](), tensor.Uint64: integerLoops[uint64](),
	tensor.Bool: byteLoops(),
}

func (op operation) loop(d tensor.DType) (broadcast.Loop, error) {
	if l := loopsByType[d]; l != nil {
		return op(l), nil
	}
	return nil, noKernel(d)
}

func noKernel(d tensor.DType) error {
	return fmt.Errorf("there is no kernel for %v: canonicalize the graph to compute it in float32", d)
}

type (
	float   interface{ float32 | float64 }
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
)

func numberLoops[T tensor.Number]() *loops {
	return &loops{
		add: add[T], sub: sub[T], mul: mul[T], max: greatest[T], min: least[T],
		equal: equal[T], less: less[T], lessOrEqual: lessOrEqual[T],
		div: zip(func(x, y T) T { return x / y }), prelu: zip(prelu[T]),
		abs: each(abs[T]), sign: each(sign[T]),
		neg: each(func(x T) T { return -x }), relu: each(func(x T) T { return max(x, 0) }),
	}
}

func floatLoops[T float]() *loops {
	l := numberLoops[T]()
	l.fmod = zip(func(x, y T) T { return T(math.Mod(float64(x), float64(y))) })
	l.mod = zip(func(x, y T) T { return T(floorModOfFloats(float64(x), float64(y))) })
	return l
}

// floorModOfFloats returns the remainder that has y's sign.
func floorModOfFloats(x, y float64) float64 {
	rest := math.Mod(x, y)
	if rest != 0 && rest < 0 != (y < 0) {
		rest += y
	}
	return math.Copysign(rest, y)
}

func integerLoops[T integer]() *loops {
	l := numberLoops[T]()
	l.fmod, l.mod = zip(func(x, y T) T { return x % y }), zip(floorMod[T])
	l.hasZero = func(data []byte) bool { return slices.Contains(broadcast.As[T](data), 0) }
	return l
}

// byteLoops serves quantized data and booleans.
func byteLoops() *loops {
	l := integerLoops[uint8]()
	l.max, l.min = greatestByte, leastByte
	l.relu = func(dst, a, _, _ []byte) { copy(dst, a) }
	return l
}

func abs[T tensor.Number](x T) T {
	if x <= 0 {
		return 0 - x
	}
	return x
}

func sign[T tensor.Number](x T) T {
	one := T(1)
	switch {
	case x > 0:
		return one
	case x < 0:
		return -one
	}
	return x
}

func prelu[T tensor.Number](x, slope T) T {
	if x < 0 {
		return x * slope
	}
	return x
}

// floorMod returns the remainder that has the divisor's sign.
func floorMod[T integer](x, y T) T {
	r := x % y
	if r != 0 && (r < 0) != (y < 0) {
		return r + y
	}
	return r
}

// each and zip make a loop that pays a call for each element, which will do for an operation that is rare or slow.
func each[T any](f func(T) T) broadcast.Loop {
	return func(dst, a, _, _ []byte) {
		out, x := broadcast.As[T](dst), broadcast.As[T](a)
		for i := range out {
			out[i] = f(x[i])
		}
	}
}

func zip[A, B any](f func(A, B) A) broadcast.Loop {
	return func(dst, a, b, _ []byte) {
		out, x, y := broadcast.As[A](dst), broadcast.As[A](a), broadcast.As[B](b)
		for i := range out {
			out[i] = f(x[i], y[i])
		}
	}
}
