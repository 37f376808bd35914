package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// A mover walks over a gemm.moveArgs. AVX2 serves every tier, since these kernels wait on memory.
type mover struct {
	*x86.Function
	dst, src, cols reg.Register
}

func newMover(name string) mover {
	f := x86.Begin(x86.AVX2, name+"AVX2", "moveArgs")
	return mover{f, x86.Load("dst"), x86.Load("src"), x86.Load("cols")}
}

// rowsOfAtLeast emits a loop over the rows, and a return, that are skipped if there are fewer columns than given.
func (m mover) rowsOfAtLeast(cols int, row func()) {
	narrower := m.Label("narrower")
	if cols > 1 {
		CMPQ(m.cols, x86.Imm(cols))
		JL(narrower)
		defer x86.Place(narrower)
	}
	m.Repeat("row", x86.Load("rows"), 1, func() {
		row()
		ADDQ(x86.Arg("srcStride"), m.src)
		ADDQ(x86.Arg("dstStride"), m.dst)
	})
	m.End()
}

// inChunks covers a row with chunks of a fixed size, of which the last may overlap the one before.
func (m mover) inChunks(size int, chunk func(col reg.Register)) {
	m.rowsOfAtLeast(size, func() {
		col, last, top := GP64(), GP64(), m.Label("chunk")
		XORQ(col, col)
		LEAQ(x86.At(m.cols, -size), last)
		x86.Place(top)
		chunk(col)
		ADDQ(x86.Imm(size), col)
		CMPQ(col, last)
		JL(top)
		chunk(last)
	})
}

// copyBytes emits the assembly of copyBytesGo. A short row takes two moves that may overlap.
func copyBytes() {
	m := newMover("copyBytes")
	v := m.Vector()
	move := func(instruction func(from, to operand.Op), via reg.Register, offset int, col reg.Register) {
		instruction(x86.At(m.src, offset).Idx(col, 1), via)
		instruction(via, x86.At(m.dst, offset).Idx(col, 1))
	}
	unaligned := func(from, to operand.Op) { VMOVDQU(from, to) }
	m.inChunks(64, func(col reg.Register) {
		move(unaligned, v, 0, col)
		move(unaligned, v, 32, col)
	})
	for _, short := range []struct {
		instruction func(from, to operand.Op)
		via         reg.Register
	}{{unaligned, v}, {unaligned, v.AsX()}, {MOVQ, GP64()}, {MOVL, GP32()}, {MOVW, GP16()}, {MOVB, GP8L()}} {
		size := int(short.via.Size())
		m.rowsOfAtLeast(size, func() {
			move(short.instruction, short.via, 0, nil)
			move(short.instruction, short.via, -size, m.cols)
		})
	}
}

// copyByBytes emits a loop that copies n bytes, and uses up n.
func copyByBytes(f *x86.Function, dst, src, n reg.Register) {
	f.Repeat("byte", n, 1, func() {
		b := GP32()
		MOVBLZX(x86.At(src, -1).Idx(n, 1), b)
		MOVB(b.As8(), x86.At(dst, -1).Idx(n, 1))
	})
}

// widen emits the assembly of widenGo.
func widen() {
	m := newMover("widen")
	v := m.Vector()
	m.inChunks(16, func(col reg.Register) {
		VPMOVZXBW(x86.At(m.src, 0).Idx(col, 1), v)
		VMOVDQU(v, x86.At(m.dst, 0).Idx(col, 2))
	})
	m.rowsOfAtLeast(1, func() {
		n, b := x86.Copy(m.cols), GP32()
		m.Repeat("byte", n, 1, func() {
			MOVBLZX(x86.At(m.src, -1).Idx(n, 1), b)
			MOVW(b.As16(), x86.At(m.dst, -2).Idx(n, 2))
		})
	})
}

// transpose emits the assembly of transposeGo, which takes eight rows by four cells at a time.
func transpose() {
	m := newMover("transpose")
	srcStride, dstStride := x86.Load("srcStride"), x86.Load("dstStride")
	srcRows, dstRows := x86.NewStrided(srcStride, 8), x86.NewStrided(dstStride, 4)
	rows, pairs := m.Vectors(4), m.Vectors(4)
	m.Repeat("rows", x86.Load("rows"), 8, func() {
		src, dst := x86.Copy(m.src), x86.Copy(m.dst)
		m.Repeat("cells", x86.Copy(m.cols), 4, func() {
			for i, v := range rows {
				VMOVUPS(srcRows.Item(src, i), v.AsX())
				VINSERTF128(operand.U8(1), srcRows.Item(src, i+4), v, v)
			}
			for i := range 2 {
				VUNPCKLPS(rows[2*i+1], rows[2*i], pairs[i])
				VUNPCKHPS(rows[2*i+1], rows[2*i], pairs[i+2])
			}
			for i := 0; i < 4; i += 2 {
				VUNPCKLPD(pairs[i+1], pairs[i], rows[i])
				VUNPCKHPD(pairs[i+1], pairs[i], rows[i+1])
			}
			for i, v := range rows {
				VMOVUPS(v, dstRows.Item(dst, i))
			}
			ADDQ(x86.Imm(16), src)
			LEAQ(x86.At(dst, 0).Idx(dstStride, 4), dst)
		})
		LEAQ(x86.At(m.src, 0).Idx(srcStride, 8), m.src)
		ADDQ(x86.Imm(32), m.dst)
	})
	m.End()
}
