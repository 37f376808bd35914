package conv

import "unsafe"

// These are the arguments of the kernels, which the generator reads from this file. They are passed by value, since a
// pointer handed to a function variable would escape to the heap. Distances are in bytes, and counts are positive.

// depthwiseArgs describes the sums of adjacent output pixels. Kernels may round the pixels up to a multiple of
// depthwisePixels and the channels up to whole vectors. A run is as many taps, pixelStride apart, as the kernel's
// width. For bytes, a cell has the weights of two runs, or of the last run and a zero.
type depthwiseArgs struct {
	window      unsafe.Pointer // padded input
	offsets     unsafe.Pointer // an int32 for each run of taps: where in the window it starts for the first pixel
	runs        int
	pixelStride int
	weights     unsafe.Pointer // for each vector of channels: the starting sums, then a vector of cells for each tap
	sums        unsafe.Pointer
	sumStride   int
	pixels      int
	channels    int
}

// transformArgs describes count items, a stride apart. Each is a few rows, a step apart, that are multiplied by a small
// matrix from the left. Kernels may round the rows' width up to 64 bytes of dst.
type transformArgs struct {
	dst                unsafe.Pointer
	dstStep, dstStride int
	src                unsafe.Pointer
	srcStep, srcStride int
	count, width       int
	bias               unsafe.Pointer // an int32 for each column, only for outputSums
}
