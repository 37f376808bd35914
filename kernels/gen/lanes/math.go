package lanes

import "math"

// The polynomials in this file are weighted minimax fits. Every function gives NaN for NaN.

// rounder is so large that adding it rounds away a float32's fraction, and leaves the whole part in the low bits.
const rounder = 3 << 22

// exponentBias is what a float32 adds to its exponent.
const exponentBias = 127

// LeastExponent is just above the logarithm of the least normal float32.
const LeastExponent = -87.33654

// Polynomial returns c[0] + c[1]*v + c[2]*v² and so on.
func (v Vec) Polynomial(c ...float64) Vec {
	sum := v.k.Const(c[len(c)-1])
	for i := len(c) - 2; i >= 0; i-- {
		sum = sum.MulAdd(v, c[i])
	}
	return sum
}

// exponential splits exp(v) as 2ⁿ * (1 + excess). The shift is rounder plus a bias; power has the exponent field n plus
// that bias, so it is 0 where the field is.
func (v Vec) exponential(shift Value) (power, excess Vec) {
	const ln2High = 355.0 / 512 // few bits, so that n*ln2High is exact
	shifted := v.MulAdd(math.Log2E, shift)
	n := shifted.Sub(shift)
	r := n.MulAdd(ln2High-math.Ln2, n.MulAdd(-ln2High, v))
	excess = r.Polynomial(1, 0.49999997, 0.16666543, 0.0416672, 0.008366538, 0.0013882518).Mul(r)
	return shifted.ShiftLeft(23), excess
}

// zeroBelow moves what is under floor to where exponential gives exactly 0, so that no subnormal ever appears.
func (v Vec) zeroBelow(floor float64) Vec { return v.IfLess(floor, -88, v) }

// ExpAbove returns exp(v) for v up to 88, or 0 where v is under floor, which is at least [LeastExponent].
func (v Vec) ExpAbove(floor float64) Vec {
	power, excess := v.zeroBelow(floor).exponential(rounder + exponentBias)
	return excess.MulAdd(power, power)
}

// Exp returns exp(v), or 0 where that is subnormal.
func (v Vec) Exp() Vec {
	// The greatest results have n = 128, which a float32 cannot hold, so large ones are computed at half size.
	v = v.zeroBelow(LeastExponent).Op(AtMost, 89)
	power, excess := v.exponential(v.IfLess(1, rounder+exponentBias, rounder+exponentBias-1))
	return excess.MulAdd(power, power).Mul(v.IfLess(1, 1, 2))
}

// expm1 returns exp(v) - 1 for v from -87 to 0, accurately also near 0.
func (v Vec) expm1() Vec {
	power, excess := v.exponential(rounder + exponentBias)
	return excess.MulAdd(power, power.Sub(1))
}

// nearExp2 returns factor times 2 to the power v, for v from -½ to ½.
func (v Vec) nearExp2(factor float64) Vec {
	c := []float64{1, 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727}
	for i := range c {
		c[i] *= factor
	}
	return v.Polynomial(c...)
}

// ScaledExp returns factor*exp(v) for v up to 0, and exactly 0 from about -88 down. It is cheaper than [Vec.ExpAbove],
// and has twice the error. A factor of 2 or more keeps every result normal.
func (v Vec) ScaledExp(factor float64) Vec {
	const shift = rounder + exponentBias
	v = v.Op(AtLeast, -88)
	shifted := v.MulAdd(math.Log2E, shift)
	r := v.MulAdd(math.Log2E, v.k.Const(shift).Sub(shifted))
	return r.nearExp2(factor).Mul(shifted.ShiftLeft(23))
}

// Sigmoid returns 1 / (1 + exp(-v)).
func (v Vec) Sigmoid() Vec {
	e := v.Op(Or, signBit).ExpAbove(LeastExponent)
	return v.IfLess(0, e, 1).Div(e.Add(1))
}

// Tanh returns the hyperbolic tangent.
func (v Vec) Tanh() Vec {
	e := v.Abs().Op(AtMost, 10).Mul(-2).expm1()
	return e.Div(e.Add(2)).withSignOf(v)
}

// Erf returns the error function, from a fit of log(1 - erf(a)) / a.
func (v Vec) Erf() Vec {
	a := v.Abs().Op(AtMost, 4)
	return a.Polynomial(-1.1283792, -0.636615, -0.10283108, 0.019387111, -0.00032182017, -0.0011506377, 0.00033910517,
		-3.4141158e-05).Mul(a).expm1().withSignOf(v)
}

// Gelu returns v*Φ(v) for the v that load gives, as max(v, 0) + m*Φ(m) with m = -|v|, from a fit of log₂(2Φ(m)) / m.
// It is a long chain of multiplies, so it spares registers, for four vectors to be under way at once.
func Gelu(load func() Vec) Vec {
	const shift = rounder + exponentBias - 1
	m := load().Op(Or, signBit)
	m = m.IfLess(-6, 0, m) // further out the second term is negligible, as it is at 0
	slopes := m.Polynomial(1.1511154, -0.45910546, 0.052831184, 0.007564806, 0.0005270997, -2.3727887e-05,
		-5.2237347e-06)
	var fractions, factors []Vec
	for j, m := range m.Split(len(m.r)) {
		slope := slopes.Split(len(slopes.r))[j]
		shifted := slope.MulAdd(m, shift)
		fractions = append(fractions, slope.MulAdd(m, m.k.Const(shift).Sub(shifted)))
		factors = append(factors, shifted.ShiftLeft(23).Mul(m))
	}
	return Join(fractions...).nearExp2(1).MulAdd(Join(factors...), load().Op(AtLeast, 0))
}

// Log returns the natural logarithm. With v = 2ⁿ*m and m near 1, log(m) is 2*atanh((m-1) / (m+1)).
func (v Vec) Log() Vec {
	const leastNormal, one, rootHalf = 0x1p-126, Bits(0x3f800000), Bits(0x3f3504f3)
	normal := v.Mul(v.IfLess(leastNormal, 1<<23, one))
	n := normal.Op(IntSub, rootHalf).ShiftRight(23)
	m := normal.Op(IntSub, n.ShiftLeft(23))
	s := m.Sub(1).Div(m.Add(1))
	logM := s.Mul(s).Polynomial(2, 2.0/3, 2.0/5, 2.0/7, 2.0/9).Mul(s)
	y := n.Float().Sub(v.IfLess(leastNormal, 23, 0)).MulAdd(math.Ln2, logM)
	y = v.IfLess(math.Inf(1), y, v)
	return v.IfLess(0, math.NaN(), v.IfLess(math.SmallestNonzeroFloat32, math.Inf(-1), y))
}

// Sin returns the sine, for v up to 2²⁰ in magnitude.
func (v Vec) Sin() Vec {
	shifted := v.MulAdd(1/math.Pi, rounder)
	return v.sineBeyond(shifted.Sub(rounder)).Op(Xor, shifted.ShiftLeft(31))
}

// Cos returns the cosine, for v up to 2²⁰ in magnitude.
func (v Vec) Cos() Vec {
	shifted := v.MulAdd(1/math.Pi, 0.5).Add(rounder)
	return v.sineBeyond(shifted.Sub(rounder).Sub(0.5)).Op(Xor, shifted.ShiftLeft(31))
}

// sineBeyond returns sin(v - halfTurns*π), for an angle that is at most a little over π/2 in magnitude.
func (v Vec) sineBeyond(halfTurns Vec) Vec {
	const high, middle = 0x1.921fb6p1, -0x1.777a5cp-24 // π in parts that float32 holds
	r := halfTurns.MulAdd(high+middle-math.Pi, halfTurns.MulAdd(-middle, halfTurns.MulAdd(-high, v)))
	square := r.Mul(r)
	series := square.Polynomial(-0.16666667, 0.00833333, -0.00019840729, 2.751809e-06, -2.3759775e-08)
	return series.Mul(square).MulAdd(r, r)
}

func (v Vec) withSignOf(w Vec) Vec { return v.Abs().Op(Or, w.Op(And, signBit)) }

// A Quantizer turns real numbers of steps into integers within bounds. It takes three registers.
type Quantizer struct{ zeroPoint, least, most Vec }

// NewQuantizer returns the quantizer for a zero point and bounds, which are integer lanes.
func NewQuantizer(zeroPoint, lo, hi Vec) Quantizer {
	return Quantizer{zeroPoint, lo.Op(IntSub, zeroPoint).Float(), hi.Op(IntSub, zeroPoint).Float()}
}

// Round returns clamp(roundHalfEven(steps) + zeroPoint, lo, hi), and lo for NaN.
func (q Quantizer) Round(steps Vec) Vec {
	return steps.Op(MaxNumber, q.least).Op(AtMost, q.most).Op(Round).Op(IntAdd, q.zeroPoint)
}

// A Divider is a [Quantizer] of values over a fixed scale. It takes five registers.
type Divider struct{ zeroPoint, least, most, reciprocal, minusScale Vec }

// Dividing returns the divider for a scale from 2⁻⁶⁰ to 2⁶⁰.
func (q Quantizer) Dividing(scale Vec) Divider {
	return Divider{q.zeroPoint, q.least.Mul(scale), q.most.Mul(scale), scale.k.Const(1).Div(scale), scale.Neg()}
}

// Round returns what the quantizer gives for x / scale, without dividing: the product with the reciprocal, corrected
// once by its exact remainder, is the correctly rounded quotient (Brisebarre, Muller and Raina, 2004).
func (d Divider) Round(x Vec) Vec {
	x = x.Op(MaxNumber, d.least).Op(AtMost, d.most)
	estimate := x.Mul(d.reciprocal)
	return estimate.MulAdd(d.minusScale, x).MulAdd(d.reciprocal, estimate).Op(Round).Op(IntAdd, d.zeroPoint)
}
