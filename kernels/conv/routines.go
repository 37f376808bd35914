package conv

import (
	"unsafe"

	"github.com/qcompile/qcompile/kernels/isa"
)

// routines are a tier's kernels, beyond those of package gemm.
type routines struct {
	tier                            isa.Tier
	lanes                           int // divides widestLanes
	depthwiseBytes, depthwiseFloats depthwiseKernels

	// One side of each Winograd transform.
	filterBytes, filter func(transformArgs) // int8 or int16, to int16
	inputBytes, input   func(transformArgs) // uint8 or int16, to int16
	output, outputSums  func(transformArgs) // int32; the second also undoes the filter's scale and adds the bias
}

// depthwiseKernels are keyed by the width of their runs of taps. Every tier has a width of one.
type depthwiseKernels map[int]func(depthwiseArgs)

const (
	widestLanes     = 16
	goLanes         = 8
	depthwisePixels = 7 // as many as one register can address with three strides
)

// goRoutines are the plain Go references: the specification of the assembly, and the kernels of CPUs that have none.
var goRoutines = routines{
	tier:            isa.Go,
	lanes:           goLanes,
	depthwiseBytes:  depthwiseKernels{1: depthwiseBytesGo},
	depthwiseFloats: depthwiseKernels{1: depthwiseFloatsGo},
	filterBytes:     func(t transformArgs) { transformGo[int16, int8](t, filterMatrix, 3) },
	filter:          func(t transformArgs) { transformGo[int16, int16](t, filterMatrix, 3) },
	inputBytes:      func(t transformArgs) { transformGo[int16, uint8](t, inputMatrix, 6) },
	input:           func(t transformArgs) { transformGo[int16, int16](t, inputMatrix, 6) },
	output:          func(t transformArgs) { transformGo[int32, int32](t, outputMatrix, 6) },
	outputSums:      outputSumsGo,
}

// slice returns n elements at an offset in bytes from p.
func slice[T any](p unsafe.Pointer, offset, n int) []T {
	return unsafe.Slice((*T)(unsafe.Add(p, offset)), n)
}

func depthwiseBytesGo(d depthwiseArgs) {
	offsets, pairs := slice[int32](d.offsets, 0, d.runs), ceilDiv(d.runs, 2)
	for c := 0; c < d.channels; c += goLanes {
		stream := unsafe.Add(d.weights, c*4*(1+pairs))
		weights := slice[[goLanes][2]int16](stream, 4*goLanes, pairs)
		for p := range d.pixels {
			sums := *(*[goLanes]int32)(stream)
			for i := range weights {
				a := slice[uint8](d.window, p*d.pixelStride+c+int(offsets[2*i]), goLanes)
				b := slice[uint8](d.window, p*d.pixelStride+c+int(offsets[min(2*i+1, d.runs-1)]), goLanes)
				for j, w := range &weights[i] {
					sums[j] += int32(a[j])*int32(w[0]) + int32(b[j])*int32(w[1])
				}
			}
			copy(slice[int32](d.sums, p*d.sumStride+4*c, goLanes), sums[:])
		}
	}
}

func depthwiseFloatsGo(d depthwiseArgs) {
	offsets := slice[int32](d.offsets, 0, d.runs)
	for c := 0; c < d.channels; c += goLanes {
		stream := slice[[goLanes]float32](d.weights, c*4*(1+d.runs), 1+d.runs)
		for p := range d.pixels {
			sums := stream[0]
			for i, offset := range offsets {
				a := slice[float32](d.window, p*d.pixelStride+4*c+int(offset), goLanes)
				for j, w := range &stream[1+i] {
					sums[j] += a[j] * w
				}
			}
			copy(slice[float32](d.sums, p*d.sumStride+4*c, goLanes), sums[:])
		}
	}
}

// The matrices of F(4, 3). The filter's is scaled by 24 to make it whole, except that a factor of 4 has moved from its
// last row to the output's last column, so that transformed weights fit in int16.
var (
	filterMatrix = [][6]int32{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}
	inputMatrix  = [][6]int32{
		{4, 0, -5, 0, 1, 0}, {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
		{0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1},
	}
	outputMatrix = [][6]int32{{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 4}}
)

func transformGo[To int16 | int32, From int8 | uint8 | int16 | int32](t transformArgs, matrix [][6]int32, inputs int) {
	for item := range t.count {
		for i, row := range matrix {
			dst := slice[To](t.dst, item*t.dstStride+i*t.dstStep, t.width)
			clear(dst)
			for j, factor := range row[:inputs] {
				if factor == 0 {
					continue
				}
				for x, v := range slice[From](t.src, item*t.srcStride+j*t.srcStep, len(dst)) {
					dst[x] += To(factor) * To(v)
				}
			}
		}
	}
}

// outputSumsGo ends with 24² = 9·64 times the sums, modulo 2³². Nine has an inverse there, and a shift drops the rest.
func outputSumsGo(t transformArgs) {
	const inverseOfNine = 0x38e3_8e39
	transformGo[int32, int32](t, outputMatrix, 6)
	for item := range t.count {
		for i := range outputMatrix {
			dst := slice[int32](t.dst, item*t.dstStride+i*t.dstStep, t.width)
			for x, bias := range slice[int32](t.bias, 0, len(dst)) {
				dst[x] = dst[x]*inverseOfNine>>6 + bias
			}
		}
	}
}
