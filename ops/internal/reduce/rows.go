package reduce

import (
	"math"

	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/tensor"
)

// Rows shorter than shortRow would not fill a vector, so they are turned into columns, turnedRows at a time.
const (
	shortRow   = 12
	turnedRows = 256
)

// foldRow returns the elements of x, which has some, joined by op: Add, Mul, Max or Min.
func foldRow[T tensor.Number](op vec.Op, x []T) T {
	if x, ok := any(x).([]float32); ok {
		switch op {
		case vec.Add:
			return T(vec.Sum(x))
		case vec.Max:
			_, hi := vec.MinMax(x)
			return T(hi)
		case vec.Min:
			lo, _ := vec.MinMax(x)
			return T(lo)
		}
	}
	result := x[0]
	for _, v := range x[1:] {
		result = apply(op, result, v)
	}
	return result
}

// foldColumns sets dst to the rows of src, which has some, joined by op.
func foldColumns[T tensor.Number](op vec.Op, dst, src []T) {
	src = src[copy(dst, src):]
	if dst, ok := any(dst).([]float32); ok {
		vec.Accumulate(op, dst, any(src).([]float32))
		return
	}
	for ; len(src) > 0; src = src[len(dst):] {
		for i, v := range dst {
			dst[i] = apply(op, v, src[i])
		}
	}
}

// eachRow sets each row of dst to that row of src op row.
func eachRow[T tensor.Number](op vec.Op, dst, src, row []T) {
	if dst, ok := any(dst).([]float32); ok {
		operand := vec.Row(any(row).([]float32))
		if len(row) == 1 {
			operand = vec.Column(any(row).([]float32))
		}
		vec.Binary(op, dst, vec.Full(any(src).([]float32)), operand)
		return
	}
	for start := 0; start < len(dst); start += len(row) {
		for i, v := range row {
			dst[start+i] = apply(op, src[start+i], v)
		}
	}
}

// eachElement sets dst to src op v.
func eachElement[T tensor.Number](op vec.Op, dst, src []T, v T) { eachRow(op, dst, src, []T{v}) }

func apply[T tensor.Number](op vec.Op, a, b T) T {
	switch op {
	case vec.Add:
		return a + b
	case vec.Sub:
		return a - b
	case vec.Mul:
		return a * b
	case vec.Div:
		return a / b
	case vec.Max:
		return max(a, b)
	}
	return min(a, b)
}

func sumSquares[T float](x []T) (sum T) {
	if x, ok := any(x).([]float32); ok {
		return T(vec.SumSquares(x))
	}
	for _, v := range x {
		sum += v * v
	}
	return sum
}

// exp and log work in place.
func exp[T float](x []T) {
	if x, ok := any(x).([]float32); ok {
		vec.Exp(x, x)
		return
	}
	for i, v := range x {
		x[i] = T(math.Exp(float64(v)))
	}
}

func log[T float](x []T) {
	if x, ok := any(x).([]float32); ok {
		vec.Log(x, x)
		return
	}
	for i, v := range x {
		x[i] = T(math.Log(float64(v)))
	}
}

func fill[T tensor.Number](dst []T, v T) {
	for i := range dst {
		dst[i] = v
	}
}
