package vec

import "math"

// The functions here are within a few units in the last place, or 2e-7, of the true value. NaN gives NaN.

// Exp sets dst to e to the power src. A result that would be subnormal is 0.
func Exp(dst, src []float32) {
	sameLength(len(dst), len(src))
	exp(dst, src)
}

func expGo(dst, src []float32) {
	each(dst, src, func(x float64) float64 { return flush(math.Exp(x)) })
}

// Log sets dst to the natural logarithm of src.
func Log(dst, src []float32) {
	sameLength(len(dst), len(src))
	log(dst, src)
}

func logGo(dst, src []float32) { each(dst, src, math.Log) }

// Sigmoid sets dst to 1 / (1 + exp(-src)).
func Sigmoid(dst, src []float32) {
	sameLength(len(dst), len(src))
	sigmoid(dst, src)
}

func sigmoidGo(dst, src []float32) { each(dst, src, logistic) }

// Tanh sets dst to the hyperbolic tangent of src.
func Tanh(dst, src []float32) {
	sameLength(len(dst), len(src))
	tanh(dst, src)
}

func tanhGo(dst, src []float32) { each(dst, src, math.Tanh) }

// Sin sets dst to the sine of src.
func Sin(dst, src []float32) {
	sameLength(len(dst), len(src))
	inSmallAngles(dst, src, false)
}

func sinGo(dst, src []float32) { each(dst, src, math.Sin) }

// Cos sets dst to the cosine of src.
func Cos(dst, src []float32) {
	sameLength(len(dst), len(src))
	inSmallAngles(dst, src, true)
}

func cosGo(dst, src []float32) { each(dst, src, math.Cos) }

// inSmallAngles gives the assembly only the angles that float32 can reduce accurately, and the reference the others.
func inSmallAngles(dst, src []float32, cosine bool) {
	small := maxAbs(src) <= 1<<20
	switch {
	case small && cosine:
		cos(dst, src)
	case small:
		sin(dst, src)
	case len(src) > 1:
		half := len(src) / 2
		inSmallAngles(dst[:half], src[:half], cosine)
		inSmallAngles(dst[half:], src[half:], cosine)
	case cosine:
		cosGo(dst, src)
	default:
		sinGo(dst, src)
	}
}

// Erf sets dst to the error function of src.
func Erf(dst, src []float32) {
	sameLength(len(dst), len(src))
	erf(dst, src)
}

func erfGo(dst, src []float32) { each(dst, src, math.Erf) }

// Gelu sets dst to x/2 * (1 + erf(x/√2)) for each x of src.
func Gelu(dst, src []float32) {
	sameLength(len(dst), len(src))
	gelu(dst, src)
}

func geluGo(dst, src []float32) {
	each(dst, src, func(x float64) float64 { return gate(x, math.Erfc(-x/math.Sqrt2)/2) })
}

// GeluTanh sets dst to x/2 * (1 + tanh(√(2/π) * (x + 0.044715x³))) for each x of src.
func GeluTanh(dst, src []float32) {
	sameLength(len(dst), len(src))
	geluTanh(dst, src)
}

func geluTanhGo(dst, src []float32) {
	each(dst, src, func(x float64) float64 { return gate(x, logistic(twiceRootTwoOverPi*(x+0.044715*x*x*x))) })
}

// Swish sets dst to x * sigmoid(alpha*x) for each x of src.
func Swish(dst, src []float32, alpha float32) {
	sameLength(len(dst), len(src))
	swish(dst, src, alpha)
}

func swishGo(dst, src []float32, alpha float32) {
	each(dst, src, func(x float64) float64 { return gate(x, logistic(float64(alpha)*x)) })
}

// HardSigmoid sets dst to alpha*src + beta, clamped to [0, 1].
func HardSigmoid(dst, src []float32, alpha, beta float32) {
	sameLength(len(dst), len(src))
	hardSigmoid(dst, src, alpha, beta)
}

func hardSigmoidGo(dst, src []float32, alpha, beta float32) {
	each(dst, src, func(x float32) float32 { return ramp(x, alpha, beta) })
}

// HardSwish sets dst to x times x/6 + 1/2 clamped to [0, 1], for each x of src.
func HardSwish(dst, src []float32) {
	sameLength(len(dst), len(src))
	hardSwish(dst, src)
}

func hardSwishGo(dst, src []float32) {
	each(dst, src, func(x float32) float32 { return x * ramp(x, 1.0/6, 0.5) })
}

// Clamp sets dst to min(max(src, lo), hi), for bounds that are not NaN. Relu is Clamp from 0 to infinity.
func Clamp(dst, src []float32, lo, hi float32) {
	sameLength(len(dst), len(src))
	clamp(dst, src, lo, hi)
}

func clampGo(dst, src []float32, lo, hi float32) {
	each(dst, src, func(x float32) float32 { return min(max(x, lo), hi) })
}

// Sqrt sets dst to the square root of src.
func Sqrt(dst, src []float32) {
	sameLength(len(dst), len(src))
	sqrt(dst, src)
}

func sqrtGo(dst, src []float32) { each(dst, src, math.Sqrt) }

// Abs sets dst to the magnitude of src.
func Abs(dst, src []float32) {
	sameLength(len(dst), len(src))
	abs(dst, src)
}

func absGo(dst, src []float32) { each(dst, src, math.Abs) }

// Neg sets dst to -src.
func Neg(dst, src []float32) {
	sameLength(len(dst), len(src))
	neg(dst, src)
}

func negGo(dst, src []float32) {
	each(dst, src, func(x float32) float32 { return -x })
}

// LeakyRelu sets dst to alpha*src where src is negative, and to src elsewhere.
func LeakyRelu(dst, src []float32, alpha float32) { Binary(PRelu, dst, Full(src), Scalar(alpha)) }

// Reciprocal sets dst to 1 / src.
func Reciprocal(dst, src []float32) { Binary(Div, dst, Scalar[float32](1), Full(src)) }

const twiceRootTwoOverPi = 2 * math.Sqrt2 / math.SqrtPi

// each applies f in the precision that it is written in.
func each[F float32 | float64](dst, src []float32, f func(F) F) {
	for i, x := range src {
		dst[i] = float32(f(F(x)))
	}
}

// flush returns 0 for a positive x that is subnormal as a float32: computing with those is very slow.
func flush(x float64) float64 {
	if x < 0x1p-126 {
		return 0
	}
	return x
}

func logistic(x float64) float64 { return flush(1 / (1 + math.Exp(-x))) }

// gate returns x*share, where a share of 0 shuts out even an infinite x.
func gate(x, share float64) float64 {
	if flush(share) == 0 {
		return 0
	}
	return x * share
}

func ramp(x, alpha, beta float32) float32 { return min(max(float32(x*alpha)+beta, 0), 1) }
