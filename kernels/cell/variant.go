package cell

import "github.com/qcompile/qcompile/kernels/vec"

// An Activation sets dst to a function of x, which may be dst.
type Activation func(dst, x []float32)

// A Variant is a cell with options. Its methods are like the functions of the same names, but take several passes and
// overwrite the products that they are given.
type Variant struct {
	Gate, Candidate, Output Activation // in place of σ, of the first tanh, and of an LSTM's second
	Clip                    float32    // if positive, the bound on what Gate and Candidate are applied to
	Peepholes               []float32  // an LSTM's weights of c in the gates i, o and f, or nil
	Coupled                 bool       // an LSTM forgets as much as it takes in: its forget gate is 1 - i
}

func (v *Variant) activate(f Activation, x []float32) {
	if v.Clip > 0 {
		vec.Clamp(x, x, -v.Clip, v.Clip)
	}
	f(x, x)
}

// LSTM is like the function [LSTM].
func (v *Variant) LSTM(h State, c, gates []float32) {
	n, spare := len(c), h.Real
	open := func(gate int) []float32 {
		x := gates[gate*n:][:n]
		if v.Peepholes != nil {
			mul(spare, v.Peepholes[gate*n:][:n], c)
			add(x, x, spare)
		}
		v.activate(v.Gate, x)
		return x
	}
	i, f, g := open(0), gates[2*n:][:n], gates[3*n:]
	if v.Coupled {
		vec.Binary(vec.Sub, f, vec.Scalar[float32](1), vec.Full(i))
	} else {
		open(2)
	}
	v.activate(v.Candidate, g)
	mul(g, g, i)
	mul(c, c, f)
	add(c, c, g)
	o := open(1)
	v.Output(spare, c)
	mul(h.Real, spare, o)
	h.Quantize()
}

// GRU is like the function [GRU].
func (v *Variant) GRU(h State, input, recurrent []float32) {
	n := len(h.Real)
	add(input[:2*n], input[:2*n], recurrent[:2*n])
	g := recurrent[2*n:]
	v.Reset(State{Real: g}, g, input[n:2*n])
	add(g, g, input[2*n:])
	v.Blend(h, input[:n], g)
}

// Reset is like the function [Reset].
func (v *Variant) Reset(out State, h, r []float32) {
	v.activate(v.Gate, r)
	mul(out.Real, h, r)
	out.Quantize()
}

// Blend is like the function [Blend].
func (v *Variant) Blend(h State, z, g []float32) {
	v.activate(v.Gate, z)
	v.activate(v.Candidate, g)
	vec.Binary(vec.Sub, h.Real, vec.Full(h.Real), vec.Full(g))
	mul(h.Real, h.Real, z)
	add(h.Real, h.Real, g)
	h.Quantize()
}

// RNN is like [Tanh], with Candidate in its place.
func (v *Variant) RNN(h State, x []float32) {
	v.activate(v.Candidate, x)
	copy(h.Real, x)
	h.Quantize()
}

func add(dst, x, y []float32) { vec.Binary(vec.Add, dst, vec.Full(x), vec.Full(y)) }
func mul(dst, x, y []float32) { vec.Binary(vec.Mul, dst, vec.Full(x), vec.Full(y)) }
