package main

import "github.com/qcompile/qcompile/kernels/gen/arm64"

// copyBytes emits the assembly of copyBytesGo.
func copyBytes(f *function) { moveRows(f, 1, func(int) {}) }

// widen emits the assembly of widenGo.
func widen(f *function) { moveRows(f, 2, func(v int) { f.op(arm64.UXTL8, v, v) }) }

// flip emits a copy that turns uint8 into int8, 128 less.
func flip(f *function) {
	sign := f.newVector()
	f.op(arm64.MOVISign, sign)
	moveRows(f, 1, func(v int) { f.op(arm64.EOR, v, v, sign) })
}

// moveRows emits a move that converts each byte into so many. It covers a row with the largest chunks that fit in it,
// of which the last may overlap the one before.
func moveRows(f *function, growth int, convert func(v int)) {
	dstRow, dstStride, srcRow, srcStride := f.load("dst"), f.load("dstStride"), f.load("src"), f.load("srcStride")
	rows, cols, dst, src, left, v := f.load("rows"), f.load("cols"), f.newInt(), f.newInt(), f.newInt(), f.newVector()
	for size := 4 * registerBytes; size > 0; size /= 2 {
		piece, narrower := min(size, registerBytes/growth), f.newLabel("narrower")
		chunk := func() {
			for range size / piece {
				f.emit(arm64.LDRNext(piece, v, src))
				convert(v)
				f.emit(arm64.STRNext(piece*growth, v, dst))
			}
		}
		f.line("CMP $%d, R%d", size, cols)
		f.line("BLT %s", narrower)
		f.repeat("row", rows, 1, func() {
			f.move(dst, dstRow)
			f.move(src, srcRow)
			f.whole("chunk", f.move(left, cols), size, chunk)
			f.ifSet(left, func() {
				f.line("SUB $%d, R%d", size, left)
				f.line("ADD R%d<<%d, R%d", left, log2(growth), dst)
				f.add(src, src, left)
				chunk()
			})
			f.add(dstRow, dstRow, dstStride)
			f.add(srcRow, srcRow, srcStride)
		})
		f.line("RET")
		f.place(narrower)
	}
}

// transpose emits the assembly of transposeGo, which takes four rows by four cells at a time.
func transpose(f *function) {
	const n = registerCells
	dstColumn, dstStride, src, srcStride := f.load("dst"), f.load("dstStride"), f.load("src"), f.load("srcStride")
	dst, cols, rows := f.newInt(), f.newInt(), several(n, f.newInt)
	values, zipped := several(n, f.newVector), several(n, f.newVector)
	zip := func(to, from []int) { // twice makes a transpose
		for i := range n / 2 {
			f.op(arm64.ZIP1x32, to[2*i], from[i], from[i+n/2])
			f.op(arm64.ZIP2x32, to[2*i+1], from[i], from[i+n/2])
		}
	}
	f.repeat("rows", f.load("rows"), n, func() {
		for _, row := range rows {
			f.move(row, src)
			f.add(src, src, srcStride)
		}
		f.move(dst, dstColumn)
		f.repeat("cells", f.fetch(cols, "cols"), n, func() {
			for i, v := range values {
				f.emit(arm64.LDRNext(registerBytes, v, rows[i]))
			}
			zip(zipped, values)
			zip(values, zipped)
			for _, v := range values {
				f.emit(arm64.STR(registerBytes, v, dst, 0))
				f.add(dst, dst, dstStride)
			}
		})
		f.line("ADD $%d, R%d", registerBytes, dstColumn)
	})
}
