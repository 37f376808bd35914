package main

import "github.com/qcompile/qcompile/kernels/gen/arm64"

// A block walks over a gemm.blockArgs for the output stage. It goes in the order of memory, which lets the results
// replace the sums, even with a smaller stride.
type block struct {
	*function
	sums, dst, residual, scale, bias int // cursors in a row; those that are nil stay nil
	integer                          int
	values                           []int
	spare                            int
}

// A span is some columns of a row: whole registers, or at the end a single column, so that nothing reads past it.
type span struct {
	values []int
	cols   int // in each of the values
}

func newBlock(f *function) *block {
	b := &block{function: f, values: several(4, f.newVector), spare: f.newVector()}
	for _, r := range []*int{&b.sums, &b.dst, &b.residual, &b.scale, &b.bias, &b.integer} {
		*r = f.newInt()
	}
	f.line("MOVBU %s, R%d", f.field(inBlock+"integer"), b.integer)
	return b
}

const inBlock = "block+blockArgs_"

// walk emits the loops over the rows and their spans.
func (b *block) walk(beginRow func(), visit func(span)) {
	row, cols := b.newInt(), b.newInt()
	b.line("MOVD ZR, R%d", row)
	seek := func(cursor int, field, stride string) {
		b.multiplyAdd(b.fetch(cursor, inBlock+field), row, b.fetch(cols, inBlock+stride))
	}
	b.repeat("row", b.load(inBlock+"rows"), 1, func() {
		seek(b.sums, "sums", "sumStride")
		seek(b.dst, "dst", "dstStride")
		seek(b.residual, "residual", "residualStride")
		b.fetch(b.scale, inBlock+"scale")
		b.fetch(b.bias, inBlock+"bias")
		b.fetch(cols, inBlock+"cols")
		beginRow()
		for _, s := range []span{{b.values, registerCells}, {b.values[:1], registerCells}, {b.values[:1], 1}} {
			b.ifSet(cols, func() { b.whole("span", cols, len(s.values)*s.cols, func() { visit(s) }) })
		}
		b.line("ADD $1, R%d", row)
	})
}

// apply emits v = form(v, others...) for each value of a span.
func (b *block) apply(s span, form arm64.Form, others ...int) {
	for _, v := range s.values {
		b.op(form, append([]int{v, v}, others...)...)
	}
}

// loadScaled loads a span's sums as float32, times their scales if there are any.
func (b *block) loadScaled(s span) {
	for _, v := range s.values {
		b.emit(arm64.LDRNext(s.cols*cellBytes, v, b.sums))
	}
	b.ifSet(b.integer, func() { b.apply(s, arm64.SCVTF) })
	b.combine(s, arm64.FMUL, b.scale)
}

// combine applies an operation to a span and the float32 at a cursor, unless that is nil.
func (b *block) combine(s span, form arm64.Form, cursor int) {
	b.ifSet(cursor, func() {
		for _, v := range s.values {
			b.emit(arm64.LDRNext(s.cols*cellBytes, b.spare, cursor))
			b.op(form, v, v, b.spare)
		}
	})
}

// toFloat emits the assembly of toFloatGo.
func toFloat(f *function) {
	b, rowScale := newBlock(f), f.load("rowScale")
	alpha, factor := f.broadcast(arm64.DUP32, "alpha"), f.broadcast(arm64.DUP32, "alpha")
	lo, hi := f.broadcast(arm64.DUP32, "lo"), f.broadcast(arm64.DUP32, "hi")
	beginRow := func() {
		f.ifSet(rowScale, func() {
			f.op(arm64.LD1R32, factor, rowScale)
			f.op(arm64.FMUL, factor, factor, alpha)
			f.line("ADD $%d, R%d", cellBytes, rowScale)
		})
	}
	b.walk(beginRow, func(s span) {
		b.loadScaled(s)
		b.apply(s, arm64.FMUL, factor)
		b.combine(s, arm64.FADD, b.bias)
		b.combine(s, arm64.FADD, b.residual)
		for _, v := range s.values { // FMAX would turn -0 into a lower limit of 0, which no other tier does.
			f.op(arm64.FCMGT, b.spare, lo, v)
			f.op(arm64.BIT, v, lo, b.spare)
			f.op(arm64.FCMGT, b.spare, v, hi)
			f.op(arm64.BIT, v, hi, b.spare)
			f.emit(arm64.STRNext(s.cols*cellBytes, v, b.dst))
		}
	})
}

// toUint8 emits the assembly of toUint8Go.
func toUint8(f *function) {
	b := newBlock(f)
	addResidual, clamp, zero := b.residualAdder(), b.clamper("last"), f.broadcast(arm64.DUP8, "last+rounding_zero")
	b.walk(func() {}, func(s span) {
		b.loadScaled(s)
		b.combine(s, arm64.FADD, b.bias)
		f.ifSet(b.residual, func() { addResidual(s) })
		clamp(s)
		b.apply(s, arm64.FCVTNS)
		// Results are in range now, so their low bytes are all that is left to keep.
		value := func(i int) int { return s.values[i%len(s.values)] }
		for i := 0; i < len(s.values); i += 2 {
			f.op(arm64.UZP1x16, value(i), value(i), value(i+1))
		}
		f.op(arm64.UZP1x8, value(0), value(0), value(2))
		f.op(arm64.ADD8, value(0), value(0), zero)
		f.emit(arm64.STRNext(len(s.values)*s.cols, value(0), b.dst))
	})
}

// clamper returns a function that emits the limits of a gemm.rounding. FMINNM turns NaN into the upper one.
func (b *block) clamper(rounding string) func(span) {
	lo, hi := b.broadcast(arm64.DUP32, rounding+"+rounding_lo"), b.broadcast(arm64.DUP32, rounding+"+rounding_hi")
	return func(s span) {
		b.apply(s, arm64.FMINNM, hi)
		b.apply(s, arm64.FMAX, lo)
	}
}

// residualAdder returns a function that emits the first rounding of a span, and its weighted sum with the residual.
func (b *block) residualAdder() func(span) {
	clamp, zero := b.clamper("first"), b.broadcast(arm64.DUP8, "residualZero")
	scale, residualScale := b.broadcast(arm64.DUP32, "firstScale"), b.broadcast(arm64.DUP32, "residualScale")
	return func(s span) {
		clamp(s)
		b.apply(s, arm64.FRINTN)
		b.apply(s, arm64.FMUL, scale)
		for _, v := range s.values {
			b.emit(arm64.LDRNext(s.cols, b.spare, b.residual))
			b.op(arm64.USUBL8, b.spare, b.spare, zero)
			b.op(arm64.SXTL16, b.spare, b.spare)
			b.op(arm64.SCVTF, b.spare, b.spare)
			b.op(arm64.FMUL, b.spare, b.spare, residualScale)
			b.op(arm64.FADD, v, v, b.spare)
		}
	}
}

// shift emits the assembly of shiftGo.
func shift(f *function) {
	row, sumStride := f.load("sums"), f.load("sumStride")
	zeroPoints, zeroStride := f.load("zeroPoints"), f.load("zeroStride")
	sums, totals, r := f.newInt(), f.newInt(), f.newInt()
	zero, sum, total := f.newVector(), f.newVector(), f.newVector()
	f.repeat("row", f.load("rows"), 1, func() {
		f.line("MOVBU (R%d), R%d", zeroPoints, r)
		f.op(arm64.DUP32, zero, r)
		f.move(sums, row)
		f.fetch(totals, "totals")
		f.repeat("register", f.fetch(r, "cols"), registerCells, func() {
			f.emit(arm64.LDR(registerBytes, sum, sums, 0))
			f.emit(arm64.LDRNext(registerBytes, total, totals))
			f.op(arm64.MLS32, sum, total, zero)
			f.emit(arm64.STRNext(registerBytes, sum, sums))
		})
		f.add(row, row, sumStride)
		f.add(zeroPoints, zeroPoints, zeroStride)
	})
}
