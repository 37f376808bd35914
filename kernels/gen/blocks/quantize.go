package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// quantize emits the assembly of quantizeGo. Magnitudes are compared as integers, so that a NaN is the greatest.
func quantize() {
	f := x86.Begin(x86.AVX2, "quantizeAVX2", "quantizeArgs")
	dst, src := x86.Load("dst"), x86.Load("src")
	splat := func(v float32) reg.VecPhysical { return f.Splat(math.Float32bits(v)) }
	magnitude, top, least, one := f.Splat(math.MaxInt32), splat(math.MaxInt8), splat(0x1p-100), splat(1)
	values, order, total, spare := f.Vectors(blockSize/f.Lanes()), f.Vector(), f.Vector(), f.Vector()
	VMOVDQU(x86.Table("unweave", 0, 4, 1, 5, 2, 6, 3, 7), order) // packing interleaves the halves of its operands

	// across leaves in each lane of total what combining all of them gives.
	across := func(combine func(...operand.Op)) {
		VPERM2I128(operand.U8(1), total, total, spare)
		combine(spare, total, total)
		for _, swap := range []operand.U8{0b01_00_11_10, 0b10_11_00_01} {
			VPSHUFD(swap, total, spare)
			combine(spare, total, total)
		}
	}
	f.Repeat("block", x86.Load("blocks"), 1, func() {
		VPXOR(total, total, total)
		for i, v := range values {
			VMOVUPS(x86.At(src, i*f.Bytes), v)
			VPAND(magnitude, v, spare)
			VPMAXUD(spare, total, total)
		}
		across(VPMAXUD)
		VDIVPS(top, total, total)
		VPMAXUD(least, total, total)
		VMOVSS(total.AsX(), x86.At(dst, scaleField))
		VDIVPS(total, one, spare)

		VPXOR(total, total, total)
		for _, v := range values {
			VMULPS(spare, v, v)
			VCVTPS2DQ(v, v)
			VPSUBD(v, total, total)
		}
		across(VPADDD)
		VMOVSS(total.AsX(), x86.At(dst, minusSumField))
		VPACKSSDW(values[1], values[0], values[0])
		VPACKSSDW(values[3], values[2], values[2])
		VPACKSSWB(values[2], values[0], values[0])
		VPERMD(values[0], order, values[0])
		VMOVDQU(values[0], x86.At(dst, 0))
		ADDQ(x86.Imm(4*blockSize), src)
		ADDQ(x86.Imm(blockBytes), dst)
	})
	f.End()
}
