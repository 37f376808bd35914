package main

import (
	. "github.com/mmcloughlin/avo/build"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// outliers emits the assembly of outliersGo.
func outliers(w x86.Width) {
	const output, input, weight, size = 0, 4, 8, 12 // the fields of an outlier
	f := x86.Begin(w, "outliers"+w.Name, "outlierArgs")
	pitch, dst, bias := x86.Load("pitch"), x86.Load("dst"), x86.Load("bias")
	factor, v := f.Vector(), f.Vector()
	f.Repeat("column", x86.Load("cols"), 1, func() {
		VPBROADCASTD(x86.At(bias, 0), v)
		f.Repeat("vector", x86.Copy(pitch), f.Lanes(), func() {
			VMOVUPS(v, x86.At(dst, 0))
			ADDQ(x86.Imm(f.Bytes), dst)
		})
		ADDQ(x86.Imm(4), bias)
	})
	list, count, inputs := x86.Load("outliers"), x86.Load("count"), GP64()
	each := func() {
		MOVLQSX(x86.At(list, output), dst)
		SUBQ(x86.Arg("first"), dst)
		IMULQ(pitch, dst)
		LEAQ(x86.At(x86.Load("dst"), 0).Idx(dst, 4), dst)
		MOVLQSX(x86.At(list, input), inputs)
		IMULQ(pitch, inputs)
		ADDQ(x86.Arg("inputs"), inputs)
		VPBROADCASTD(x86.At(list, weight), factor)
		f.Repeat("vector", x86.Copy(pitch), f.Lanes(), func() {
			VPMOVZXBD(x86.At(inputs, 0), v)
			VPMADDWD(factor, v, v)
			VPADDD(x86.At(dst, 0), v, v)
			VMOVUPS(v, x86.At(dst, 0))
			ADDQ(x86.Imm(f.Lanes()), inputs)
			ADDQ(x86.Imm(f.Bytes), dst)
		})
		ADDQ(x86.Imm(size), list)
	}
	f.IfSet(count, func() { f.Repeat("outlier", count, 1, each) })
	f.End()
}
