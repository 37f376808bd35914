// Cell writes the assembly of package cell. Each formula restates the reference of the same name, rounding for
// rounding.
package main

import (
	"math"

	"github.com/qcompile/qcompile/kernels/gen/lanes"
)

func main() { lanes.Main(definitions) }

type (
	vec = lanes.Vec
	// A row gives the new state at a position.
	row func(i lanes.At) vec
)

var definitions = []lanes.Definition{
	define("lstm", func(k *lanes.Kernel, _ lanes.Pointer) row {
		cell, gates := k.Slice("c"), parts(k, "gates", 4)
		return func(i lanes.At) vec {
			c := cell.Load(i).Div(oneOverSigmoid(gates[2].Load(i))).Add(gatedTanh(gates[0].Load(i), gates[3].Load(i)))
			cell.Store(i, c)
			return gatedTanh(gates[1].Load(i), c)
		}
	}),
	define("gru", func(k *lanes.Kernel, h lanes.Pointer) row {
		input, recurrent := parts(k, "input", 3), parts(k, "recurrent", 3)
		return func(i lanes.At) vec {
			gate := func(part int) vec { return input[part].Load(i).Add(recurrent[part].Load(i)) }
			g := recurrent[2].Load(i).Div(oneOverSigmoid(gate(1))).Add(input[2].Load(i))
			return blended(h.Load(i), gate(0), g)
		}
	}),
	define("reset", func(k *lanes.Kernel, _ lanes.Pointer) row {
		h, r := k.Slice("h"), k.Slice("r")
		return func(i lanes.At) vec { return h.Load(i).Div(oneOverSigmoid(r.Load(i))) }
	}),
	define("blend", func(k *lanes.Kernel, h lanes.Pointer) row {
		z, g := k.Slice("z"), k.Slice("g")
		return func(i lanes.At) vec { return blended(h.Load(i), z.Load(i), g.Load(i)) }
	}),
	define("tanh", func(k *lanes.Kernel, _ lanes.Pointer) row {
		x := k.Slice("x")
		return func(i lanes.At) vec { return hyperbolic(x.Load(i)) }
	}),
	define("sigmoid", func(k *lanes.Kernel, _ lanes.Pointer) row {
		x := k.Slice("x")
		return func(i lanes.At) vec { return k.Const(1).Div(oneOverSigmoid(x.Load(i))) }
	}),
	{Name: "narrowFloat", Formula: func(k *lanes.Kernel) {
		narrow(k, lanes.Add, func(x, w vec) vec { return x.Mul(w) }, func(_ lanes.At, sum vec) vec { return sum })
	}},
	{Name: "narrowCodes", Formula: func(k *lanes.Kernel) {
		zeroPoint, rowScale, scale := k.Scalar("zeroPoint"), k.Scalar("rowScale"), k.Slice("scale")
		narrow(k, lanes.IntAdd,
			func(x, w vec) vec { return x.Op(lanes.IntSub, zeroPoint).Op(lanes.IntMul, w) },
			func(i lanes.At, sum vec) vec { return sum.Float().Mul(scale.Load(i)).Mul(rowScale) })
	}},
}

// define returns the kernel that stores a row in the parameter out, whose present values are at state.
func define(name string, setUp func(k *lanes.Kernel, state lanes.Pointer) row) lanes.Definition {
	return lanes.Definition{Name: name, Formula: func(k *lanes.Kernel) {
		state := k.Slice("out.Real")
		next := setUp(k, state)
		k.If(k.Len("out.Codes"), lanes.Equal, 0, func() {
			k.Each(k.Len("out.Real"), func(i lanes.At) { state.Store(i, next(i)) })
		}, func() {
			codes, least, most := k.Slice("out.Codes"), k.Const(lanes.Bits(0)), k.Const(lanes.Bits(math.MaxUint8))
			grid := lanes.NewQuantizer(k.Scalar("out.ZeroPoint"), least, most).Dividing(k.Scalar("out.Scale"))
			k.Each(k.Len("out.Real"), func(i lanes.At) {
				v := next(i)
				state.Store(i, v)
				codes.Store(i, grid.Round(v))
			})
		})
	}}
}

// parts returns pointers to the consecutive parts of a slice parameter, each as wide as the state.
func parts(k *lanes.Kernel, name string, count int) []lanes.Pointer {
	all, width := []lanes.Pointer{k.Slice(name)}, k.Len("out.Real")
	for len(all) < count {
		all = append(all, all[len(all)-1].Clone().Advance(width))
	}
	return all
}

// narrow sets dst to real(Σ times(x, w)) + bias + addend.
func narrow(k *lanes.Kernel, add lanes.Op, times func(x, w vec) vec, real func(i lanes.At, sum vec) vec) {
	stride := k.Len("dst")
	k.Each(k.Len("dst"), func(i lanes.At) {
		x, w, sum := k.Slice("x"), k.Slice("w"), k.Variable(i, 0)
		k.Repeat(k.Len("x"), 1, func() {
			sum.Update(add, times(x.First(), w.Load(i)))
			x.Skip(1)
			w.Advance(stride)
		})
		result := k.Variable(i, real(i, sum).Add(k.Slice("bias").Load(i)))
		k.If(k.Len("addend"), lanes.NotEqual, 0, func() { result.Update(lanes.Add, k.Slice("addend").Load(i)) }, nil)
		k.Slice("dst").Store(i, result)
	})
}

func exp2m1(t vec) vec {
	const limit, shift = 57, 3<<22 + 127
	t = t.Clamp(-limit, limit)
	shifted := t.Add(shift)
	r := t.Sub(shifted.Sub(shift))
	excess := r.Polynomial(0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727).Mul(r)
	power := shifted.ShiftLeft(23)
	return excess.MulAdd(power, power.Sub(1))
}

func oneOverSigmoid(x vec) vec { return exp2m1(x.Mul(-math.Log2E)).Add(2) }

func tanhNumerator(x vec) vec { return exp2m1(x.Mul(2 * math.Log2E)) }

func hyperbolic(x vec) vec {
	e := tanhNumerator(x)
	return e.Div(e.Add(2))
}

func gatedTanh(gate, x vec) vec {
	divisor, e := oneOverSigmoid(gate), tanhNumerator(x)
	return e.Div(e.Add(2).Mul(divisor))
}

func blended(h, z, g vec) vec {
	g = hyperbolic(g)
	return h.Sub(g).Div(oneOverSigmoid(z)).Add(g)
}
