package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// An integer is a type of lane, with its instructions.
type integer struct {
	size                 int
	load                 func(...operand.Op) // into lanes of at least 16 bits
	add, subtract, shift func(...operand.Op)
}

var (
	bytes       = integer{size: 1, load: VPMOVZXBW}
	signedBytes = integer{size: 1, load: VPMOVSXBW}
	words       = integer{2, VMOVUPS, VPADDW, VPSUBW, VPSLLW}
	dwords      = integer{4, VMOVUPS, VPADDD, VPSUBD, VPSLLD}
)

// An arithmetic emits operations on vectors of one type of lane, each into a new register.
type arithmetic struct {
	x86.Width
	lane integer
}

func (a arithmetic) apply(op func(...operand.Op), x, y operand.Op) operand.Op {
	result := a.Temporary()
	op(y, x, result)
	return result
}

func (a arithmetic) add(x, y operand.Op) operand.Op { return a.apply(a.lane.add, x, y) }
func (a arithmetic) sub(x, y operand.Op) operand.Op { return a.apply(a.lane.subtract, x, y) }

func (a arithmetic) shl(x operand.Op, bits uint8) operand.Op {
	if bits == 1 {
		return a.add(x, x)
	}
	return a.apply(a.lane.shift, x, operand.U8(bits))
}

// These three multiply by the matrices in package conv, with the sums that rows share computed once.

func filterRows(a arithmetic, g []operand.Op) []operand.Op {
	six := func(x operand.Op) operand.Op { return a.shl(a.add(a.shl(x, 1), x), 1) }
	negated := a.sub(a.sub(g[0], g[0]), a.add(g[0], g[2]))
	even, odd := a.add(g[0], a.shl(g[2], 2)), a.shl(g[1], 1)
	return []operand.Op{
		six(g[0]), a.shl(a.sub(negated, g[1]), 2), a.shl(a.add(negated, g[1]), 2),
		a.add(even, odd), a.sub(even, odd), six(g[2]),
	}
}

func inputRows(a arithmetic, d []operand.Op) []operand.Op {
	p, q := a.sub(d[4], a.shl(d[2], 2)), a.sub(d[3], a.shl(d[1], 2))
	r, s := a.sub(d[4], d[2]), a.shl(a.sub(d[3], d[1]), 1)
	first, last := a.add(a.shl(a.sub(d[0], d[2]), 2), r), a.sub(a.sub(d[5], d[3]), a.shl(s, 1))
	return []operand.Op{first, a.add(p, q), a.sub(p, q), a.add(r, s), a.sub(r, s), last}
}

func outputRows(a arithmetic, m []operand.Op) []operand.Op {
	p, q := a.add(m[1], m[2]), a.sub(m[1], m[2])
	r, s := a.add(m[3], m[4]), a.shl(a.sub(m[3], m[4]), 1)
	first, last := a.add(a.add(m[0], p), r), a.add(q, a.shl(a.add(s, m[5]), 2))
	return []operand.Op{first, a.add(q, s), a.add(p, a.shl(r, 2)), last}
}

// A transform is one side of a Winograd transform, the assembly of conv.transformGo for one matrix.
type transform struct {
	name     string
	from, to integer
	inputs   int
	rows     func(arithmetic, []operand.Op) []operand.Op
	descale  bool // divide by 576 exactly, and add the bias
}

func (t transform) emit(f *x86.Function) {
	const inverseOfNine = 0x38e3_8e39
	a, lanes, inverse := arithmetic{f.Width, t.to}, f.Bytes/t.to.size, f.Temporary()
	if t.descale {
		VPBROADCASTD(x86.Table("inverseOfNine", inverseOfNine), inverse)
	}
	inputs, outputs := x86.NewStrided(x86.Load("srcStep"), t.inputs), x86.NewStrided(x86.Load("dstStep"), 6)
	f.Repeat("item", x86.Load("count"), 1, func() {
		src, dst, bias := x86.Load("src"), x86.Load("dst"), x86.Load("bias")
		f.Repeat("vector", x86.Load("width"), lanes, func() {
			values := make([]operand.Op, t.inputs)
			for i := range values {
				values[i] = f.Temporary()
				t.from.load(inputs.Item(src, i), values[i])
			}
			for i, v := range t.rows(a, values) {
				if t.descale {
					v = a.add(a.apply(VPSRAD, a.apply(VPMULLD, v, inverse), operand.U8(6)), x86.At(bias, 0))
				}
				VMOVUPS(v, outputs.Item(dst, i))
			}
			ADDQ(x86.Imm(lanes*t.from.size), src)
			ADDQ(x86.Imm(f.Bytes), dst)
			if t.descale {
				ADDQ(x86.Imm(f.Bytes), bias)
			}
		})
		x86.Advance(x86.Arg("src"), "srcStride", 1)
		x86.Advance(x86.Arg("dst"), "dstStride", 1)
	})
	f.End()
}
