package main

import "github.com/qcompile/qcompile/kernels/gen/arm64"

const depthwisePixels = 7 // as in package conv

// A depthwise kernel takes taps in runs of a fixed width, which lie a pixel apart. Neighbouring outputs then share
// most of their inputs, which are fetched once.
type depthwise struct {
	*function
	sums, weights []pair // by pixel, and by tap
	input         pair

	window, offsets, stream, pixel int // cursors
	runs, pixelStride              int
}

func newDepthwise(f *function, width int) depthwise {
	return depthwise{
		function: f, sums: several(depthwisePixels, f.newPair), weights: several(width, f.newPair), input: f.newPair(),
		window: f.newInt(), offsets: f.newInt(), stream: f.newInt(), pixel: f.newInt(),
		runs: f.newInt(), pixelStride: f.load("pixelStride"),
	}
}

// depthwiseBytes emits the assembly of depthwiseBytesGo. A cell has the weights of two runs, which its load parts.
func depthwiseBytes(f *function, width int) {
	d := newDepthwise(f, width)
	input := d.input[0]
	load := func() {
		f.emit(arm64.LDR(lanes, input, d.pixel, 0))
		f.op(arm64.UXTL8, input, input)
	}
	run := func(half int) {
		d.run(load, func(sums, weights pair) {
			f.op(arm64.SMLAL, sums[0], input, weights[half])
			f.op(arm64.SMLAL2, sums[1], input, weights[half])
		})
	}
	d.walk(1, func() {
		d.loadWeights(arm64.LD2Pair)
		run(0)
		f.line("SUB $1, R%d", d.runs)
		f.ifSet(d.runs, func() { run(1) })
	})
}

// depthwiseFloats emits the assembly of depthwiseFloatsGo.
func depthwiseFloats(f *function, width int) {
	d := newDepthwise(f, width)
	d.walk(cellBytes, func() {
		d.loadWeights(arm64.LD1Pair)
		d.run(func() { f.loadPair(d.input, d.pixel, 0) }, func(sums, weights pair) {
			for i := range sums {
				f.op(arm64.FMLA, sums[i], d.input[i], weights[i])
			}
		})
	})
}

func (d depthwise) loadWeights(load func(first, base int) arm64.Instruction) {
	for _, weights := range d.weights {
		d.emit(load(weights[0], d.stream))
	}
}

// run emits the products of the next run of taps.
func (d depthwise) run(load func(), multiplyAdd func(sums, weights pair)) {
	d.line("MOVW.P 4(R%d), R%d", d.offsets, d.pixel)
	d.add(d.pixel, d.pixel, d.window)
	for pixel := range len(d.sums) + len(d.weights) - 1 {
		if pixel > 0 {
			d.add(d.pixel, d.pixel, d.pixelStride)
		}
		load()
		for tap, weights := range d.weights {
			if out := pixel - tap; 0 <= out && out < len(d.sums) {
				multiplyAdd(d.sums[out], weights)
			}
		}
	}
}

// walk emits the loops over pixels, over vectors of channels and over runs, for elements of the given size.
func (d depthwise) walk(size int, step func()) {
	firstWindow, firstSums, sumStride := d.load("window"), d.load("sums"), d.load("sumStride")
	out, row, channels, pixels := d.newInt(), d.newInt(), d.newInt(), d.newInt()
	d.line("MOVD $%d, R%d", len(d.sums), pixels)
	d.repeat("pixels", d.load("pixels"), len(d.sums), func() {
		d.move(d.window, firstWindow)
		d.move(out, firstSums)
		d.fetch(d.stream, "weights")
		d.repeat("channels", d.fetch(channels, "channels"), lanes, func() {
			for _, sums := range d.sums {
				d.loadPair(sums, d.stream, 0)
			}
			d.line("ADD $%d, R%d", lanes*cellBytes, d.stream)
			d.fetch(d.offsets, "offsets")
			d.repeat("run", d.fetch(d.runs, "runs"), 1, step)
			d.move(row, out)
			for _, sums := range d.sums {
				d.storePair(sums, row, 0)
				d.add(row, row, sumStride)
			}
			d.line("ADD $%d, R%d", lanes*size, d.window)
			d.line("ADD $%d, R%d", lanes*cellBytes, out)
		})
		d.multiplyAdd(firstWindow, pixels, d.pixelStride)
		d.multiplyAdd(firstSums, pixels, sumStride)
	})
}
