package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

const (
	vectors = 2 // across a panel
	// ahead is how far weights are prefetched. Panels are adjacent, so that runs on into the next one.
	ahead = 2048
)

// A tile is a kernel that emits the assembly of tileGo. A block's integer sums stay in registers, and their float
// totals in the results.
type tile struct {
	*x86.Function
	format
	dot           x86.DotBytes
	dst, x, w     reg.Register
	dstRows, rows x86.Strided
	sums          [][]reg.VecPhysical // by row
	weights       []reg.VecPhysical
	magnitudes    []reg.VecPhysical // of the weights; also their scales, once a block is summed
	input, spare  reg.VecPhysical
}

func newTile(name string, f format, rows int, dot x86.DotBytes) *tile {
	t := &tile{Function: x86.Begin(x86.AVX2, name, "tileArgs"), format: f, dot: dot}
	t.dst, t.x, t.w = x86.Load("dst"), x86.Load("x"), x86.Load("w")
	if rows > 1 {
		t.dstRows, t.rows = x86.NewStrided(x86.Load("dstStride"), rows), x86.NewStrided(x86.Load("xStride"), rows)
	}
	for range rows {
		t.sums = append(t.sums, t.Vectors(vectors))
	}
	t.weights, t.magnitudes, t.input, t.spare = t.Vectors(vectors), t.Vectors(vectors), t.Vector(), t.Vector()
	return t
}

func (t *tile) result(row, vector int) operand.Mem {
	return t.dstRows.Item(t.dst, row).Offset(vector * t.Bytes)
}

// field returns a place in a row's current Block.
func (t *tile) field(row, offset int) operand.Mem { return t.rows.Item(t.x, row).Offset(offset) }

func (t *tile) emit() {
	bias := x86.Load("bias")
	for v := range vectors {
		VMOVUPS(x86.At(bias, v*t.Bytes), t.spare)
		for row := range t.sums {
			VMOVUPS(t.spare, t.result(row, v))
		}
	}
	l := t.loop()
	t.Repeat("block", x86.Load("blocks"), 1, func() {
		for offset := 0; offset < t.bytes(); offset += lineBytes {
			PREFETCHT0(x86.At(t.w, ahead+offset))
		}
		t.sumBlock(l)
		t.subtractZeroPoints(l)
		t.scale()
		ADDQ(x86.Imm(t.bytes()), t.w)
		ADDQ(x86.Imm(blockBytes), t.x)
	})
	t.End()
}

// A loop is how the weights of a cell meet its inputs.
type loop struct {
	// load puts a vector of a cell's weights in their register.
	load func(cell, vector int)
	// multiply adds their products with t.input to sum, which it starts if first is set.
	multiply func(vector int, sum reg.VecPhysical, first bool)
	// widen, if not nil, makes a block's sum 32 bits wide.
	widen func(sum reg.VecPhysical)
	// flipped says that load adds 128 to the codes.
	flipped bool
}

func (t *tile) loop() loop {
	switch {
	case t.dot != nil && t.bits == 4:
		return loop{load: t.nibbles(), multiply: t.dotProduct}
	case t.dot != nil:
		signs := t.Splat(0x8080_8080)
		load := func(cell, v int) { VPXOR(t.codes(cell, v), signs, t.weights[v]) }
		return loop{load: load, multiply: t.dotProduct, flipped: true}
	case t.bits == 4:
		return t.narrowLoop()
	}
	return t.signLoop()
}

func (t *tile) codes(line, vector int) operand.Mem {
	return x86.At(t.w, t.headBytes()+line*lineBytes+vector*t.Bytes)
}

func (t *tile) nibbles() func(cell, vector int) {
	low := t.Splat(0x0f0f_0f0f)
	return func(cell, v int) {
		if cell%2 == 0 {
			VPAND(t.codes(cell/2, v), low, t.weights[v])
			return
		}
		VPANDN(t.codes(cell/2, v), low, t.weights[v]) // masking first lets the load be an operand
		VPSRLW(operand.U8(4), t.weights[v], t.weights[v])
	}
}

func (t *tile) dotProduct(v int, sum reg.VecPhysical, first bool) {
	if first {
		VPXOR(sum, sum, sum)
	}
	t.dot(t.weights[v], t.input, sum, t.spare)
}

// narrowLoop sums a whole block in 16 bits. Each lane gets 16 products of at most 15·127, which fit.
func (t *tile) narrowLoop() loop {
	ones := t.Splat(x86.WordOnes)
	return loop{
		load: t.nibbles(),
		multiply: func(v int, sum reg.VecPhysical, first bool) {
			if first {
				VPMADDUBSW(t.input, t.weights[v], sum)
				return
			}
			VPMADDUBSW(t.input, t.weights[v], t.spare)
			VPADDW(t.spare, sum, sum)
		},
		widen: func(sum reg.VecPhysical) { VPMADDWD(ones, sum, sum) },
	}
}

// signLoop moves each weight's sign to its input. Two products of at most 128·127 then fit in 16 bits.
func (t *tile) signLoop() loop {
	ones := t.Splat(x86.WordOnes)
	return loop{
		load: func(cell, v int) {
			VMOVDQU(t.codes(cell, v), t.weights[v])
			VPABSB(t.weights[v], t.magnitudes[v])
		},
		multiply: func(v int, sum reg.VecPhysical, first bool) {
			VPSIGNB(t.weights[v], t.input, t.spare)
			VPMADDUBSW(t.spare, t.magnitudes[v], t.spare)
			if first {
				VPMADDWD(ones, t.spare, sum)
				return
			}
			VPMADDWD(ones, t.spare, t.spare)
			VPADDD(t.spare, sum, sum)
		},
	}
}

func (t *tile) sumBlock(l loop) {
	for cell := range blockSize / cellBytes {
		for v := range vectors {
			l.load(cell, v)
		}
		for row, sums := range t.sums {
			VPBROADCASTD(t.field(row, cell*cellBytes), t.input)
			for v, sum := range sums {
				l.multiply(v, sum, cell == 0)
			}
		}
	}
	if l.widen != nil {
		for _, sum := range slices.Concat(t.sums...) {
			l.widen(sum)
		}
	}
}

func (t *tile) subtractZeroPoints(l loop) {
	// addEach adds to each sum what term makes of the negated sum of its row's inputs.
	addEach := func(shift int, term func(vector int) reg.VecPhysical) {
		for row, sums := range t.sums {
			VPBROADCASTD(t.field(row, minusSumField), t.input)
			if shift > 0 {
				VPSLLD(operand.U8(shift), t.input, t.input)
			}
			for v, sum := range sums {
				VPADDD(term(v), sum, sum)
			}
		}
	}
	if l.flipped || t.bits == 4 && !t.fullHead { // the middle of the range
		addEach(t.bits-1, func(int) reg.VecPhysical { return t.input })
	}
	if t.fullHead {
		for v, zeros := range t.weights {
			VPMOVSXWD(x86.At(t.w, 4*panelColumns+v*t.Bytes/2), zeros)
		}
		addEach(0, func(v int) reg.VecPhysical {
			VPMULLD(t.input, t.weights[v], t.spare)
			return t.spare
		})
	}
}

// scale adds the sums, as real values, to the results.
func (t *tile) scale() {
	scales := t.magnitudes
	for v, scale := range scales {
		if t.fullHead {
			VMOVUPS(x86.At(t.w, v*t.Bytes), scale)
		} else {
			VCVTPH2PS(x86.At(t.w, v*t.Bytes/2), scale)
		}
	}
	for row, sums := range t.sums {
		VBROADCASTSS(t.field(row, scaleField), t.input)
		for v, sum := range sums {
			VMULPS(t.input, scales[v], t.spare)
			VCVTDQ2PS(sum, sum)
			VFMADD213PS(t.result(row, v), t.spare, sum)
			VMOVUPS(sum, t.result(row, v))
		}
	}
}
