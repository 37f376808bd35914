package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

const depthwisePixels = 7 // as in package conv

// A depthwise kernel takes taps in runs of a fixed width, which lie a pixel apart. Neighbouring outputs then share
// most of their inputs, which are fetched once.
type depthwise struct {
	*x86.Function
	width         int
	sums, weights []reg.VecPhysical
	input         reg.VecPhysical
	pixels        x86.Strided
}

func newDepthwise(f *x86.Function, width int) *depthwise {
	pixels := x86.NewStrided(x86.Load("pixelStride"), depthwisePixels+width-1)
	return &depthwise{f, width, f.Vectors(depthwisePixels), f.Vectors(width), f.Vector(), pixels}
}

// A cursor is a kernel's place in the window, the offsets and the weights.
type cursor struct{ window, offsets, stream reg.Register }

// depthwiseBytes emits the assembly of depthwiseBytesGo. It takes two runs at a time and puts their inputs side by side
// as int16, so that both halves of each multiplier work.
func depthwiseBytes(f *x86.Function, width int) {
	d := newDepthwise(f, width)
	spare := f.Vector()
	interleave := interleaver(f, d.input, spare)
	multiplyAdd := func(weights, sum operand.Op) {
		VPMADDWD(weights, d.input, spare)
		VPADDD(spare, sum, sum)
	}
	d.walk(1, func(c cursor) {
		pairs := x86.Load("runs")
		SHRQ(operand.U8(1), pairs)
		f.IfSet(pairs, func() { f.Repeat("pair", pairs, 1, func() { d.step(c, 2, interleave, multiplyAdd) }) })
		odd := x86.Load("runs")
		ANDQ(x86.Imm(1), odd)
		f.IfSet(odd, func() { d.step(c, 1, func(at []operand.Mem) { VPMOVZXBD(at[0], d.input) }, multiplyAdd) })
	})
}

// interleaver returns a function that emits the loading of two vectors' worth of bytes as the words of dst.
func interleaver(f *x86.Function, dst, spare reg.VecPhysical) func(at []operand.Mem) {
	const zero = 0x8000_8000 // shuffle controls that clear the high byte of each word
	control, controls := f.Vector(), make([]uint32, f.Lanes())
	if f.Width == x86.AVX2 {
		for lane := range uint32(len(controls)) {
			controls[lane] = zero | 2*lane | (2*lane+1)<<16
		}
		VMOVUPS(x86.Table("widenPairs", controls...), control)
		return func(at []operand.Mem) {
			VPBROADCASTQ(at[0], dst)
			VPBROADCASTQ(at[1], spare)
			VPUNPCKLBW(spare, dst, dst)
			VPSHUFB(control, dst, dst)
		}
	}
	for lane := range uint32(len(controls)) {
		controls[lane] = zero | lane | lane<<16
	}
	VMOVUPS(x86.Table("widenTwice", controls...), control)
	thirdBytes := GP64()
	MOVQ(operand.U64(0x4444_4444_4444_4444), thirdBytes)
	KMOVQ(thirdBytes, reg.K1)
	return func(at []operand.Mem) {
		VBROADCASTI32X4(at[0], dst)
		VBROADCASTI32X4(at[1], spare)
		VPSHUFB(control, dst, dst)
		VPSHUFB(control, spare, reg.K1, dst)
	}
}

// depthwiseFloats emits the assembly of depthwiseFloatsGo.
func depthwiseFloats(f *x86.Function, width int) {
	d := newDepthwise(f, width)
	load := func(at []operand.Mem) { VMOVUPS(at[0], d.input) }
	multiplyAdd := func(weights, sum operand.Op) { VFMADD231PS(weights, d.input, sum) }
	d.walk(4, func(c cursor) { f.Repeat("run", x86.Load("runs"), 1, func() { d.step(c, 1, load, multiplyAdd) }) })
}

// step emits the products of so many runs with their vector of weights for each tap.
func (d *depthwise) step(c cursor, runs int, load func(at []operand.Mem), multiplyAdd func(weights, sum operand.Op)) {
	for tap, v := range d.weights {
		VMOVUPS(x86.At(c.stream, tap*d.Bytes), v)
	}
	starts, at := make([]reg.Register, runs), make([]operand.Mem, runs)
	for i := range starts {
		starts[i] = GP64()
		MOVLQSX(x86.At(c.offsets, 4*i), starts[i])
		ADDQ(c.window, starts[i])
	}
	for pixel := range depthwisePixels + d.width - 1 {
		for i, start := range starts {
			at[i] = d.pixels.Item(start, pixel)
		}
		load(at)
		for tap, weights := range d.weights {
			if out := pixel - tap; 0 <= out && out < depthwisePixels {
				multiplyAdd(weights, d.sums[out])
			}
		}
	}
	ADDQ(x86.Imm(4*runs), c.offsets)
	ADDQ(x86.Imm(d.width*d.Bytes), c.stream)
}

// walk emits the loops over pixels and over vectors of channels, for elements of the given size.
func (d *depthwise) walk(size int, allRuns func(cursor)) {
	d.Repeat("pixels", x86.Arg("pixels"), depthwisePixels, func() {
		window, out, stream := x86.Load("window"), x86.Load("sums"), x86.Load("weights")
		d.Repeat("channels", x86.Load("channels"), d.Lanes(), func() {
			for _, sum := range d.sums {
				VMOVUPS(x86.At(stream, 0), sum)
			}
			ADDQ(x86.Imm(d.Bytes), stream)
			allRuns(cursor{window, x86.Load("offsets"), stream})
			row := x86.Copy(out)
			for _, sum := range d.sums {
				VMOVUPS(sum, x86.At(row, 0))
				ADDQ(x86.Arg("sumStride"), row)
			}
			ADDQ(x86.Imm(d.Lanes()*size), window)
			ADDQ(x86.Imm(d.Bytes), out)
		})
		x86.Advance(x86.Arg("window"), "pixelStride", depthwisePixels)
		x86.Advance(x86.Arg("sums"), "sumStride", depthwisePixels)
	})
}
