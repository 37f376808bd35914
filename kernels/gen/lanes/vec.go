package lanes

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// A Vec is a vector of 32-bit lanes. In an unrolled loop it is several registers wide, and operations on them are
// interleaved. One made outside the loop is a single register, which serves for them all.
type Vec struct {
	k *Kernel
	r []*register
}

// A Value is a [Vec] or a constant: an int or a float64, which both stand for a float32, [Bits], or a [16]byte for each
// block. A constant is loaded where it is used; [Kernel.Const] keeps one in a register.
type Value any

// Bits is a constant lane that is not a float32.
type Bits uint32

// Const loads a constant.
func (k *Kernel) Const(v Value) Vec { return k.vec(v) }

func (k *Kernel) vec(v Value) Vec {
	var data []byte
	switch v := v.(type) {
	case Vec:
		return v
	case int:
		return k.vec(float64(v))
	case float64:
		return k.vec(Bits(math.Float32bits(float32(v))))
	case Bits:
		data = binary.LittleEndian.AppendUint32(nil, uint32(v))
	case [16]byte:
		data = v[:]
	default:
		panic(fmt.Sprintf("%T is not a value", v))
	}
	return k.single(func(dst int) { k.m.constant(dst, data) })
}

func (k *Kernel) single(emit func(dst int), uses ...*register) Vec {
	return Vec{k, []*register{k.compute(true, emit, uses...)}}
}

// Scalar returns a float32 or integer parameter in every lane.
func (k *Kernel) Scalar(path string) Vec { return k.Int(path).Splat() }

// Splat returns the low 32 bits of n in every lane.
func (n Int) Splat() Vec { return n.k.single(func(dst int) { n.k.m.splat(dst, n.r.number) }, n.r) }

// Return sets the reference's float32 result of this name, or "ret" if it has none, to the first lane of v.
func (k *Kernel) Return(name string, v Vec) {
	p := k.reference.parameter(name)
	k.do(func() { k.m.result(p, v.r[0].number) }, v.r[0])
}

// Variable returns a vector for [Vec.Update] to change, as wide as those at i.
func (k *Kernel) Variable(i At, initial Value) Vec {
	v := Vec{k: k}
	for _, src := range k.vec(initial).spread(max(i.vectors, 1)) {
		v.r = append(v.r, k.compute(true, func(dst int) { k.m.move(dst, src.number) }, src))
	}
	return v
}

// Update sets the variable v to v op operand.
func (v Vec) Update(op Op, operand Vec) {
	for j, src := range operand.spread(len(v.r)) {
		v.k.do(func() { v.k.m.apply(op, v.r[j].number, v.r[j].number, src.number) }, v.r[j], src)
	}
}

// Join returns vectors side by side as one, so that the operations on them are interleaved.
func Join(parts ...Vec) Vec {
	whole := Vec{k: parts[0].k}
	for _, part := range parts {
		whole.r = append(whole.r, part.r...)
	}
	return whole
}

// Split undoes a [Join] of n vectors of one width.
func (v Vec) Split(n int) (parts []Vec) {
	for registers := range slices.Chunk(v.r, len(v.r)/n) {
		parts = append(parts, Vec{v.k, registers})
	}
	return parts
}

func (v Vec) spread(width int) []*register {
	if len(v.r) == width {
		return v.r
	}
	if len(v.r) != 1 {
		panic("a vector has escaped from its loop")
	}
	return slices.Repeat(v.r, width)
}

// Op applies an operation to v and its other operands.
func (v Vec) Op(op Op, others ...Value) Vec {
	operands, width := []Vec{v}, len(v.r)
	for _, other := range others {
		o := v.k.vec(other)
		operands, width = append(operands, o), max(width, len(o.r))
	}
	out := Vec{k: v.k}
	for j := range width {
		var src []*register
		for _, o := range operands {
			src = append(src, o.spread(width)[j])
		}
		out.r = append(out.r, v.k.compute(true, func(dst int) { v.k.m.apply(op, dst, numbers(src)...) }, src...))
	}
	return out
}

func (v Vec) withCount(op Op, count int) Vec {
	out := Vec{k: v.k}
	for _, src := range v.r {
		out.r = append(out.r, v.k.compute(true, func(dst int) { v.k.m.applyCount(op, dst, src.number, count) }, src))
	}
	return out
}

// Add returns v + w.
func (v Vec) Add(w Value) Vec { return v.Op(Add, w) }

// Sub returns v - w.
func (v Vec) Sub(w Value) Vec { return v.Op(Sub, w) }

// Mul returns v * w.
func (v Vec) Mul(w Value) Vec { return v.Op(Mul, w) }

// Div returns v / w.
func (v Vec) Div(w Value) Vec { return v.Op(Div, w) }

// MulAdd returns v*factor + term, rounded once.
func (v Vec) MulAdd(factor, term Value) Vec { return v.Op(MulAdd, factor, term) }

// Abs returns the magnitude of v.
func (v Vec) Abs() Vec { return v.Op(And, ^signBit) }

// Neg returns -v.
func (v Vec) Neg() Vec { return v.Op(Xor, signBit) }

// Clamp returns min(max(v, lo), hi), or NaN where v is.
func (v Vec) Clamp(lo, hi Value) Vec { return v.Op(AtLeast, lo).Op(AtMost, hi) }

// IfLess returns then where v < bound, and otherwise elsewhere, which includes where v is NaN.
func (v Vec) IfLess(bound, then, otherwise Value) Vec {
	return v.Op(SelectLess, bound, then, otherwise)
}

// Float converts int32 lanes to float32.
func (v Vec) Float() Vec { return v.Op(ToFloat) }

// ShiftLeft shifts the bits of each lane.
func (v Vec) ShiftLeft(bits int) Vec { return v.withCount(shiftLeft, bits) }

// ShiftRight shifts the bits of each lane, keeping its sign.
func (v Vec) ShiftRight(bits int) Vec { return v.withCount(shiftRight, bits) }

const signBit Bits = 1 << 31
