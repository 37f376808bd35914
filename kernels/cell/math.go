package cell

import "math"

// These are the vector formulas, rounding for rounding.

// exp2m1 returns 2ᵗ - 1, accurately also near 0. It limits t so that a product of two results is finite.
func exp2m1(t float32) float32 {
	const limit, shift = 57, 3<<22 + 127 // adding shift leaves round(t), as an exponent field, in the low bits
	t = min(max(t, -limit), limit)
	shifted := t + shift
	r := t - (shifted - shift)
	excess := float32(0.0013264727)
	for _, c := range [...]float32{0.009671513, 0.055507336, 0.24022242, 0.693147} {
		excess = mulAdd(excess, r, c)
	}
	power := math.Float32frombits(math.Float32bits(shifted) << 23)
	return mulAdd(float32(excess*r), power, power-1)
}

// mulAdd returns x*y + z, rounded once. The product is exact in float64, and a sum that is not is rounded to odd, so
// that rounding it again gives what one rounding would have.
func mulAdd(x, y, z float32) float32 {
	product, term := float64(float64(x)*float64(y)), float64(z)
	sum := product + term
	added := sum - product
	if lost := (product - (sum - added)) + (term - added); lost != 0 && math.Float64bits(sum)&1 == 0 {
		sum = math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return float32(sum)
}

func oneOverSigmoid(x float32) float32 { return exp2m1(float32(x*-math.Log2E)) + 2 }

// tanhNumerator returns the e for which tanh(x) is e / (e+2).
func tanhNumerator(x float32) float32 { return exp2m1(float32(x * (2 * math.Log2E))) }

func hyperbolic(x float32) float32 {
	e := tanhNumerator(x)
	return e / (e + 2)
}

// gatedTanh returns σ(gate) * tanh(x), with one division.
func gatedTanh(gate, x float32) float32 {
	e := tanhNumerator(x)
	return e / float32((e+2)*oneOverSigmoid(gate))
}

// blended returns σ(z)*h + (1-σ(z))*tanh(g).
func blended(h, z, g float32) float32 {
	g = hyperbolic(g)
	return (h-g)/oneOverSigmoid(z) + g
}
