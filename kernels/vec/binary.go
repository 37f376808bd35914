package vec

// An Op is an operation on two float32 values.
type Op int

// The operations. Max and Min give NaN if either operand is NaN.
const (
	Add Op = iota
	Sub
	Mul
	Div
	Max
	Min
	PRelu // a*b where a is negative, and a elsewhere
)

// Binary sets dst to a op b. For example, Binary(Add, dst, Full(x), Row(bias)) adds bias to each row of x.
func Binary(op Op, dst []float32, a, b Operand[float32]) {
	g := layOut(len(dst), &a, &b)
	binary(op, dst, &a, &b, g)
}

// Accumulate folds the rows of src into acc, in order: acc[c] = acc[c] op src[r*len(acc)+c]. With [Add], [Min] and
// [Max] it keeps running sums and extremes by column.
func Accumulate(op Op, acc, src []float32) {
	a, b := Row(acc), Full(src)
	g := layOut(len(src), &a, &b)
	g.stride = 0
	binary(op, acc, &a, &b, g)
}

func binaryGo(op Op, dst []float32, a, b *Operand[float32], g grid) {
	cells(g, a, b, func(i int, a, b float32) { dst[i] = op.apply(a, b) })
}

func (op Op) apply(a, b float32) float32 {
	switch op {
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case Div:
		return a / b
	case Max:
		return max(a, b)
	case Min:
		return min(a, b)
	}
	if a < 0 {
		return a * b
	}
	return a
}

// ScaleShift sets dst to src*scale + shift, rounding the product.
func ScaleShift(dst, src []float32, scale, shift Operand[float32]) {
	sameLength(len(dst), len(src))
	g := layOut(len(dst), &scale, &shift)
	scaleShift(dst, src, &scale, &shift, g)
}

func scaleShiftGo(dst, src []float32, scale, shift *Operand[float32], g grid) {
	cells(g, scale, shift, func(i int, scale, shift float32) { dst[i] = float32(src[i]*scale) + shift })
}
