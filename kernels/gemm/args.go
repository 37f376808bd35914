package gemm

import "unsafe"

// These are the arguments of the kernels, which the generator reads from this file. They are passed by value, since a
// pointer handed to a function variable would escape to the heap. Strides are in bytes, and counts are positive.

// tileArgs describes a grid of tiles, to be computed column by column: sums = start + a·b.
type tileArgs struct {
	a            unsafe.Pointer
	aStride      int
	b            unsafe.Pointer // adjacent panels
	cells        int            // the depth of a and of each panel, a multiple of the loop's step
	start        unsafe.Pointer
	startStride  int
	sums         unsafe.Pointer
	sumStride    int
	down, across int     // the tiles
	ahead        uintptr // weights to prefetch
	aheadStep    int     // how far each step of the loop moves through them
}

// blockArgs describes a block of sums and the place of their results. Rows of sums are padded to whole vectors.
type blockArgs struct {
	sums           unsafe.Pointer
	sumStride      int
	dst            unsafe.Pointer
	dstStride      int
	residual       unsafe.Pointer // or nil
	residualStride int
	scale, bias    unsafe.Pointer // by column, or nil
	rows, cols     int
	integer        bool // the sums are int32, not float32
}

// floatArgs describes dst = clamp(sums*scale*(alpha*rowScale) + bias + residual, lo, hi).
type floatArgs struct {
	block         blockArgs
	rowScale      unsafe.Pointer // or nil
	alpha, lo, hi float32
}

// rounding is a [Quantization] whose limits are relative to its zero point.
type rounding struct {
	lo, hi float32
	zero   int32
}

// quantizeArgs describes dst = last(sums*scale + bias), or with a residual,
// dst = last((first(...) - first.zero)*firstScale + (residual - residualZero)*residualScale).
type quantizeArgs struct {
	block                     blockArgs
	first, last               rounding
	firstScale, residualScale float32
	residualZero              int32
}

// shiftArgs describes sums[i][j] -= zeroPoints[i*zeroStride] * totals[j], with rows padded to whole vectors.
type shiftArgs struct {
	sums       unsafe.Pointer
	sumStride  int
	zeroPoints unsafe.Pointer
	zeroStride int
	totals     unsafe.Pointer
	rows, cols int
}

// moveArgs describes a move of rows×cols units from src to dst.
type moveArgs struct {
	dst        unsafe.Pointer
	dstStride  int
	src        unsafe.Pointer
	srcStride  int
	rows, cols int
}

// surveyArgs describes some int8 weights that start a group, and the findings to add them to.
type surveyArgs struct {
	weights  unsafe.Pointer
	count    int // a multiple of surveyUnit
	findings *findings
}

// findings are what a survey learns about weights.
type findings struct {
	positive, negative int64     // the sum of each sign, as a magnitude
	unsafe             [3]uint32 // not zero if some group of 2, of 4 or of 8 is unsafe
}

// outlierArgs describes dst[j][i] = bias[j] + Σ weight * inputs[input][i], over the outliers whose output is first+j.
// Both matrices have rows of pitch elements, a multiple of 16.
type outlierArgs struct {
	dst, inputs unsafe.Pointer
	pitch       int
	bias        unsafe.Pointer
	first, cols int
	outliers    unsafe.Pointer
	count       int // may be zero
}

// An outlier is a weight that has been taken out of its matrix.
type outlier struct{ output, input, weight int32 }
