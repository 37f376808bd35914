package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// toFloat emits the assembly of toFloatGo. VMINPS and VMAXPS return their first operand if either is NaN.
func toFloat(w x86.Width) {
	b := newBlock(x86.Begin(w, "toFloat"+w.Name, "floatArgs"), 4)
	alpha, factor := b.Broadcast(x86.Arg("alpha")), b.Broadcast(x86.Arg("alpha"))
	lo, hi := b.Broadcast(x86.Arg("lo")), b.Broadcast(x86.Arg("hi"))
	b.eachSpan(func(s span) {
		rowScale := x86.Load("rowScale")
		b.eachRow(func() {
			b.IfSet(rowScale, func() {
				VBROADCASTSS(x86.At(rowScale, 0), factor)
				VMULPS(alpha, factor, factor)
				ADDQ(x86.Imm(4), rowScale)
			})
			b.loadScaled(s)
			s.each(func(v operand.Op) { VMULPS(factor, v, v) })
			b.combine(s, b.bias, VADDPS)
			b.when("residual", func() { b.combine(s, b.residual, VADDPS) })
			s.each(func(v operand.Op) {
				VMAXPS(v, lo, v)
				VMINPS(v, hi, v)
			})
			b.storeFloats(s)
		})
	})
	b.End()
}

// toUint8 emits the assembly of toUint8Go. Integer sums with no float bias are commonest, and get loops with no test.
func toUint8(w x86.Width) {
	b := newBlock(x86.Begin(w, "toUint8"+w.Name, "quantizeArgs"), 1)
	addResidual, narrow := residualAdder(b), newNarrower(b)
	b.eachSpan(func(s span) {
		done := b.Label("done")
		rows := func(values func()) {
			b.eachRow(func() {
				values()
				narrow.apply(s)
				b.storeBytes(s)
			})
			JMP(done)
		}
		scaled := func() {
			b.load(s, VCVTDQ2PS)
			b.combine(s, b.scale, VMULPS)
		}
		b.when("integer", func() {
			b.unless("bias", func() {
				b.unless("residual", func() { rows(scaled) })
				rows(func() { scaled(); addResidual(s) })
			})
		})
		rows(func() {
			b.loadScaled(s)
			b.combine(s, b.bias, VADDPS)
			b.when("residual", func() { addResidual(s) })
		})
		x86.Place(done)
	})
	b.End()
}

// residualAdder returns a function that emits the first rounding of a span, and its weighted sum with the residual.
func residualAdder(b *block) func(span) {
	lo, hi := b.Broadcast(x86.Arg("first.lo")), b.Broadcast(x86.Arg("first.hi"))
	scale, residualScale := b.Broadcast(x86.Arg("firstScale")), b.Broadcast(x86.Arg("residualScale"))
	residualZero, magic := b.Broadcast(x86.Arg("residualZero")), b.Splat(math.Float32bits(3<<22))
	return func(s span) {
		for i, v := range s.values {
			VMINPS(hi, v, v)
			VMAXPS(lo, v, v)
			VADDPS(magic, v, v)
			VSUBPS(magic, v, v)
			VMULPS(scale, v, v)
			b.loadResidualBytes(s, i)
			VPSUBD(residualZero, b.spare, b.spare)
			VCVTDQ2PS(b.spare, b.spare)
			VMULPS(residualScale, b.spare, b.spare)
			VADDPS(b.spare, v, v)
		}
	}
}

// A narrower does the last rounding. Only the upper limit must be applied to floats, where an overflow in conversion
// would change the sign; the zero point and the lower limit wait until they take fewer instructions.
type narrower struct {
	hi, zeroWords, loBytes, order reg.VecPhysical
}

func newNarrower(b *block) narrower {
	last := func(field string) reg.VecPhysical { return b.Broadcast(x86.Arg("last." + field)) }
	n := narrower{last("hi"), last("zero"), last("lo"), b.Vector()}
	VCVTPS2DQ(n.loBytes, n.loBytes)
	VPADDD(n.zeroWords, n.loBytes, n.loBytes)
	VPBROADCASTB(n.loBytes.AsX(), n.loBytes)
	VPBROADCASTW(n.zeroWords.AsX(), n.zeroWords)
	// Packing works within 128-bit quarters, and leaves four bytes of each vector in each of them.
	order, quarters := make([]uint32, b.Lanes()), b.Lanes()/4
	for i := range order {
		order[i] = uint32(i%quarters*4 + i/quarters)
	}
	VMOVUPS(x86.Table("packOrder"+b.Name, order...), n.order)
	return n
}

// apply leaves a span's bytes at the start of its first vector.
func (n narrower) apply(s span) {
	s.each(func(v operand.Op) {
		VMINPS(n.hi, v, v)
		VCVTPS2DQ(v, v)
	})
	vector := func(i int) operand.Op { return s.values[i%len(s.values)] }
	for i := 0; i < len(s.values); i += 2 {
		VPACKSSDW(vector(i+1), vector(i), vector(i))
		VPADDSW(n.zeroWords, vector(i), vector(i))
	}
	v := vector(0)
	VPACKUSWB(vector(2), v, v)
	VPERMD(v, n.order, v)
	VPMAXUB(n.loBytes, v, v)
}

// shift emits the assembly of shiftGo.
func shift() {
	f := x86.Begin(x86.AVX2, "shiftAVX2", "shiftArgs")
	sums, zeroPoints, totals := x86.Load("sums"), x86.Load("zeroPoints"), x86.Load("totals")
	zero, v := f.Vector(), f.Vector()
	f.Repeat("row", x86.Load("rows"), 1, func() {
		negated, col := GP64(), x86.Load("cols")
		MOVBQZX(x86.At(zeroPoints, 0), negated)
		NEGQ(negated)
		VMOVQ(negated, zero.AsX())
		VPBROADCASTD(zero.AsX(), zero)
		f.Repeat("vector", col, f.Lanes(), func() {
			place := x86.At(sums, -f.Bytes).Idx(col, 4)
			VPMULLD(x86.At(totals, -f.Bytes).Idx(col, 4), zero, v)
			VPADDD(place, v, v)
			VMOVUPS(v, place)
		})
		ADDQ(x86.Arg("sumStride"), sums)
		ADDQ(x86.Arg("zeroStride"), zeroPoints)
	})
	f.End()
}
