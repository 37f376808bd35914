package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// survey emits the assembly of surveyGo.
func survey() {
	const (
		safeSum    = 128
		swapCells  = operand.U8(0b10_11_00_01)
		swapHalves = operand.U8(0b01_00_11_10)
	)
	f := x86.Begin(x86.AVX2, "surveyAVX2", "surveyArgs")
	totals, largest, magnitudes := f.Vectors(2), f.Vectors(3), f.Vectors(2)
	ones, zero, spare := f.Splat(0x0101_0101), f.Vector(), f.Vector()
	for _, v := range append(append([]reg.VecPhysical{zero}, totals...), largest...) {
		VPXOR(v, v, v)
	}
	weights, findings := x86.Load("weights"), x86.Load("findings")
	f.Repeat("vector", x86.Load("count"), f.Bytes, func() {
		VPMAXSB(x86.At(weights, 0), zero, magnitudes[0])
		VPSUBB(x86.At(weights, 0), magnitudes[0], magnitudes[1])
		for sign, v := range magnitudes {
			VPSADBW(zero, v, spare)
			VPADDQ(spare, totals[sign], totals[sign])
			VPMADDUBSW(ones, v, v)
			VPMAXSW(v, largest[0], largest[0])
			for i, swap := range []operand.Op{swapCells, swapHalves} {
				VPSHUFD(swap, v, spare)
				VPADDW(spare, v, v)
				VPMAXSW(v, largest[i+1], largest[i+1])
			}
		}
		ADDQ(x86.Imm(f.Bytes), weights)
	})
	result, limit := GP64(), f.Splat(safeSum*x86.WordOnes)
	for sign, v := range totals {
		VEXTRACTI128(operand.U8(1), v, spare.AsX())
		VPADDQ(spare, v, v)
		VPSHUFD(swapHalves, v, spare)
		VPADDQ(spare, v, v)
		VMOVQ(v.AsX(), result)
		ADDQ(result, x86.At(findings, 8*sign))
	}
	for i, v := range largest {
		VPCMPGTW(limit, v, v)
		VPMOVMSKB(v, result.As32())
		ORL(result.As32(), x86.At(findings, 16+4*i))
	}
	f.End()
}
