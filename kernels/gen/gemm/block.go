package main

import (
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// A block walks over a gemm.blockArgs for the output stage, down the rows of one span of columns after another.
type block struct {
	*x86.Function
	size                             uint8        // of a result, and of a residual
	sums, dst, residual, scale, bias reg.Register // at the span, so that no operand needs an index
	col, tail                        reg.Register // the span's first column; the columns after the last whole vector
	values                           []reg.VecPhysical
	spare                            reg.VecPhysical
	mask                             reg.Register // the lanes of the tail
	bounce                           operand.Mem  // AVX2 moves the tail's bytes through here
}

// A span is some whole vectors of a row, or its tail.
type span struct {
	values  []reg.VecPhysical
	partial bool
}

func newBlock(f *x86.Function, size uint8) *block {
	b := &block{Function: f, size: size, col: GP64(), tail: x86.Load("block.cols")}
	b.values, b.spare = f.Vectors(4), f.Vector()
	ANDQ(x86.Imm(f.Lanes()-1), b.tail)
	if bits := GP64(); f.Width == x86.AVX512 {
		b.mask = reg.K1
		XORL(bits.As32(), bits.As32())
		BTSQ(b.tail, bits)
		DECQ(bits)
		KMOVW(bits.As32(), b.mask)
	} else {
		b.mask, b.bounce = f.Vector(), AllocLocal(8)
		VMOVQ(b.tail, b.spare.AsX())
		VPBROADCASTD(b.spare.AsX(), b.mask)
		VPCMPGTD(x86.Table("laneNumbers", 0, 1, 2, 3, 4, 5, 6, 7), b.mask, b.mask)
	}
	return b
}

// eachSpan emits the loop across the columns, widest spans first.
func (b *block) eachSpan(visit func(span)) {
	left, done := x86.Load("block.cols"), b.Label("done")
	XORQ(b.col, b.col)
	for _, n := range []int{4, 2, 1} {
		top, narrower := b.Label("span"), b.Label("narrower")
		x86.Place(top)
		CMPQ(left, x86.Imm(n*b.Lanes()))
		JL(narrower)
		b.enterSpan()
		visit(span{values: b.values[:n]})
		ADDQ(x86.Imm(n*b.Lanes()), b.col)
		SUBQ(x86.Imm(n*b.Lanes()), left)
		JZ(done)
		if n == len(b.values) {
			JMP(top)
		}
		x86.Place(narrower)
	}
	b.enterSpan()
	visit(span{b.values[:1], true})
	x86.Place(done)
}

// enterSpan points at the first row of the span. A missing scale or bias is replaced by one that changes nothing.
func (b *block) enterSpan() {
	column := func(field string, size uint8) reg.Register {
		p := x86.Load("block." + field)
		LEAQ(x86.At(p, 0).Idx(b.col, size), p)
		return p
	}
	optional := func(field string, neutral uint32) reg.Register {
		p := column(field, 4)
		b.unless(field, func() {
			LEAQ(x86.Table(field+"Neutral", slices.Repeat([]uint32{neutral}, len(b.values)*x86.AVX512.Lanes())...), p)
		})
		return p
	}
	const minusZero = 1 << 31
	b.sums, b.dst, b.residual = column("sums", 4), column("dst", b.size), column("residual", b.size)
	b.scale, b.bias = optional("scale", math.Float32bits(1)), optional("bias", minusZero)
}

// when emits code that runs only if a field of the block is not zero, and unless only if it is.
func (b *block) when(field string, body func())   { b.skip(JEQ, field, body) }
func (b *block) unless(field string, body func()) { b.skip(JNE, field, body) }

func (b *block) skip(jump func(operand.Op), field string, body func()) {
	compare, past := CMPQ, b.Label("skip")
	if field == "integer" {
		compare = CMPB
	}
	compare(x86.Arg("block."+field), x86.Imm(0))
	jump(past)
	body()
	x86.Place(past)
}

// eachRow emits the loop down the rows of a span.
func (b *block) eachRow(visit func()) {
	b.Repeat("row", x86.Load("block.rows"), 1, func() {
		visit()
		ADDQ(x86.Arg("block.sumStride"), b.sums)
		ADDQ(x86.Arg("block.dstStride"), b.dst)
		ADDQ(x86.Arg("block.residualStride"), b.residual)
	})
}

// loadScaled loads a span's sums as float32, times their scales.
func (b *block) loadScaled(s span) {
	b.load(s, VMOVUPS)
	b.when("integer", func() { s.each(func(v operand.Op) { VCVTDQ2PS(v, v) }) })
	b.combine(s, b.scale, VMULPS)
}

func (b *block) load(s span, op func(...operand.Op)) {
	for i, v := range s.values {
		op(b.at(b.sums, 4, i), v)
	}
}

func (s span) each(emit func(v operand.Op)) {
	for _, v := range s.values {
		emit(v)
	}
}

// at returns the place of a span's vector i, in a row whose elements have the given size.
func (b *block) at(row reg.Register, size, i int) operand.Mem {
	return x86.At(row, i*b.Lanes()*size)
}

// combine applies an operation to a span and a row of float32.
func (b *block) combine(s span, row reg.Register, op func(...operand.Op)) {
	for i, v := range s.values {
		switch place := b.at(row, 4, i); {
		case !s.partial:
			op(place, v, v)
		case b.Width == x86.AVX512:
			op(place, v, b.mask, v)
		default:
			VMASKMOVPS(place, b.mask, b.spare)
			op(b.spare, v, v)
		}
	}
}

func (b *block) storeFloats(s span) {
	for i, v := range s.values {
		switch place := b.at(b.dst, 4, i); {
		case !s.partial:
			VMOVUPS(v, place)
		case b.Width == x86.AVX512:
			VMOVUPS(v, b.mask, place)
		default:
			VMASKMOVPS(v, b.mask, place)
		}
	}
}

// loadResidualBytes widens the residual of a span's vector i into the spare register.
func (b *block) loadResidualBytes(s span, i int) {
	switch place := b.at(b.residual, 1, i); {
	case !s.partial:
		VPMOVZXBD(place, b.spare)
	case b.Width == x86.AVX512:
		VPMOVZXBD_Z(place, b.mask, b.spare)
	default:
		b.copyTail(place, b.bounce)
		VPMOVZXBD(b.bounce, b.spare)
	}
}

// storeBytes stores a span's results, which are at the start of its first vector.
func (b *block) storeBytes(s span) {
	v, place := s.values[0], b.at(b.dst, 1, 0)
	switch size := len(s.values) * b.Lanes(); {
	case s.partial && b.Width == x86.AVX512:
		VMOVDQU8(v.AsX(), b.mask, place)
	case s.partial:
		VMOVQ(v.AsX(), b.bounce)
		b.copyTail(b.bounce, place)
	case size == 8:
		VMOVQ(v.AsX(), place)
	default:
		VMOVUPS(map[int]reg.Register{16: v.AsX(), 32: v.AsY(), 64: v.AsZ()}[size], place)
	}
}

func (b *block) copyTail(from, to operand.Mem) {
	src, dst := GP64(), GP64()
	LEAQ(from, src)
	LEAQ(to, dst)
	copyByBytes(b.Function, dst, src, x86.Copy(b.tail))
}
