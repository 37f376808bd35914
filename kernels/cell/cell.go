// Package cell advances one row of a recurrent layer by one step, given the products that feed its gates.
//
// The usual cells are one vector pass each: gates, state update and quantization. [Variant] has the others. Rounding a
// state magnifies a difference in the last bit, so unlike those of package vec, the sigmoid and the hyperbolic tangent
// here are bit-identical on every tier. They are within 3e-7 of the true values.
//
// Nothing here allocates. Lengths that disagree are a bug in the caller, and panic.
package cell

//go:generate go run -C ../gen ./cell ../cell

import (
	"github.com/qcompile/qcompile/kernels/isa"
	"github.com/qcompile/qcompile/kernels/vec"
)

// tier chooses the version of every kernel.
var tier isa.Tier

// These kernels come from the generator of package vec, whose trial vouches for them.
func init() {
	isa.Join(func(t isa.Tier) bool {
		tier = t
		return true
	})
}

// A State is a row of results. If it has Codes, those are set to what QuantizeLinear makes of Real.
type State struct {
	Real      []float32
	Codes     []uint8
	Scale     float32 // from MinScale to MaxScale
	ZeroPoint uint8
}

// The bounds of a [State]'s scale.
const MinScale, MaxScale = 0x1p-60, 0x1p60

// Quantize brings Codes up to date with Real.
func (s State) Quantize() {
	if len(s.Codes) > 0 {
		vec.Quantize(s.Codes, s.Real, vec.Scalar(s.Scale), s.ZeroPoint)
	}
}

// check panics unless operand has so many parts of s's width.
func (s *State) check(operand []float32, parts int) {
	if len(operand) != parts*len(s.Real) || len(s.Codes) != 0 && len(s.Codes) != len(s.Real) {
		panic("cell: the operands have different widths")
	}
}

// LSTM sets c to σ(f)*c + σ(i)*tanh(g), and then h to σ(o)*tanh(c). The gates are in the order i, o, f, g.
func LSTM(h State, c, gates []float32) {
	h.check(c, 1)
	h.check(gates, 4)
	lstm(h, c, gates)
}

func lstmGo(out State, c, gates []float32) {
	n := len(c)
	for j := range c {
		c[j] = c[j]/oneOverSigmoid(gates[2*n+j]) + gatedTanh(gates[j], gates[3*n+j])
		out.Real[j] = gatedTanh(gates[n+j], c[j])
	}
	out.Quantize()
}

// GRU moves h toward tanh(xg + σ(xr+hr)*hg), keeping the share σ(xz+hz). Both the input's products and the recurrent
// ones are in the order z, r, g.
func GRU(h State, input, recurrent []float32) {
	h.check(input, 3)
	h.check(recurrent, 3)
	gru(h, input, recurrent)
}

func gruGo(out State, input, recurrent []float32) {
	n := len(out.Real)
	for j, h := range out.Real {
		g := input[2*n+j] + recurrent[2*n+j]/oneOverSigmoid(input[n+j]+recurrent[n+j])
		out.Real[j] = blended(h, input[j]+recurrent[j], g)
	}
	out.Quantize()
}

// Reset sets out to σ(r)*h. It is the first half of a GRU that resets its state before multiplying it.
func Reset(out State, h, r []float32) {
	out.check(h, 1)
	out.check(r, 1)
	reset(out, h, r)
}

func resetGo(out State, h, r []float32) {
	for j := range h {
		out.Real[j] = h[j] / oneOverSigmoid(r[j])
	}
	out.Quantize()
}

// Blend is the second half: it moves h toward tanh(g), keeping the share σ(z).
func Blend(h State, z, g []float32) {
	h.check(z, 1)
	h.check(g, 1)
	blend(h, z, g)
}

func blendGo(out State, z, g []float32) {
	for j, h := range out.Real {
		out.Real[j] = blended(h, z[j], g[j])
	}
	out.Quantize()
}

// Tanh sets out to the hyperbolic tangent of x, which may be out.Real. That is all of a plain RNN's cell.
func Tanh(out State, x []float32) {
	out.check(x, 1)
	tanh(out, x)
}

func tanhGo(out State, x []float32) {
	for j := range x {
		out.Real[j] = hyperbolic(x[j])
	}
	out.Quantize()
}

// Sigmoid is like [Tanh], for σ(x).
func Sigmoid(out State, x []float32) {
	out.check(x, 1)
	sigmoid(out, x)
}

func sigmoidGo(out State, x []float32) {
	for j := range x {
		out.Real[j] = 1 / oneOverSigmoid(x[j])
	}
	out.Quantize()
}
