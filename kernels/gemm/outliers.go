package gemm

import (
	"slices"
	"unsafe"

	"github.com/qcompile/qcompile/kernels/vec"
)

// Trained weights that use the whole range of int8 have only a few unsafe pairs. Taking one weight out of each leaves
// a matrix for the Pair loop, which is a third faster than the Word loop and half the size. The products of those
// outliers are summed first, with vectors that run down the rows of A, and the micro-kernels start from these sums.

// The limits within which that pays.
const (
	minOutlierInputs, minOutlierOutputs = 128, 128
	weightsPerOutlier                   = 64
)

type outliers struct {
	list   []outlier
	starts []int // where in the list each multiple of ColumnUnit starts, and then its end
}

// takeOutliers returns n rows of k weights with all pairs made safe, and what it took out. Both are nil if it would
// not pay.
func takeOutliers(w []int8, n, k int) ([]int8, *outliers) {
	if k < minOutlierInputs || n < minOutlierOutputs {
		return nil, nil
	}
	safe, taken := slices.Clone(w), new(outliers)
	for i := range n {
		if i%ColumnUnit == 0 {
			taken.starts = append(taken.starts, len(taken.list))
		}
		pairs := reinterpret[[2]int8](safe[i*k:][:k])
		for j := range pairs {
			if pair := &pairs[j]; uint(int(pair[0])+int(pair[1])+SafeSum) > 2*SafeSum {
				taken.list = append(taken.list, outlier{int32(i), int32(2 * j), int32(pair[0])})
				pair[0] = 0
			}
		}
		if len(taken.list) > n*k/weightsPerOutlier {
			return nil, nil
		}
	}
	taken.starts = append(taken.starts, len(taken.list))
	return safe, taken
}

// outlierScratch returns the scratch that [Weights.transposeInputs] and [Weights.sumOutliers] take together.
func (l *Layout[T]) outlierScratch(rows int) int {
	pitch := l.sumRows(rows)
	return Room[uint8](l.k*pitch) + Room[int32](l.sumCells(rows))
}

// transposeInputs returns rows of A as columns in scratch, and what is left of it.
func (w *Weights[T]) transposeInputs(a Matrix[byte], rows int, scratch []byte) (Matrix[byte], []byte) {
	inputs := Matrix[byte]{Stride: w.sumRows(rows)}
	inputs.Data, scratch = Carve[byte](scratch, w.k*inputs.Stride)
	vec.Transpose(inputs.Data, inputs.Stride, a.Data, a.Stride, rows, w.k)
	return inputs, scratch
}

// sumOutliers sets the sums of cols outputs from the first to their bias plus their outliers' products. It writes up to
// a multiple of transposeUnit rows.
func (w *Weights[T]) sumOutliers(sums Matrix[int32], inputs Matrix[byte], rows, first, cols int, scratch []byte) {
	list := w.outliers.list[w.outliers.starts[first/ColumnUnit]:w.outliers.starts[ceilDiv(first+cols, ColumnUnit)]]
	for len(list) > 0 && int(list[len(list)-1].output) >= first+cols {
		list = list[:len(list)-1]
	}
	rows, cols = roundUp(rows, transposeUnit), roundUp(cols, widestLanes)
	turned, _ := Carve[int32](scratch, cols*inputs.Stride)
	w.kernels.outliers(outlierArgs{
		dst: unsafe.Pointer(&turned[0]), inputs: unsafe.Pointer(&inputs.Data[0]), pitch: inputs.Stride,
		bias: unsafe.Pointer(&w.bias[first : first+cols][0]), first: first, cols: cols,
		outliers: unsafe.Pointer(unsafe.SliceData(list)), count: len(list),
	})
	m := moveArgs{src: unsafe.Pointer(&turned[0]), srcStride: inputs.Stride * cellBytes, rows: cols, cols: rows}
	m.dst, m.dstStride = sums.address(Region{Rows: rows, Cols: cols})
	w.kernels.transpose(m)
}

// outliersGo is the reference of the outlier kernels.
func outliersGo(o outlierArgs) {
	for j, bias := range rowAt[int32](o.bias, 0, 0, o.cols) {
		dst := rowAt[int32](o.dst, o.pitch*cellBytes, j, o.pitch)
		for i := range dst {
			dst[i] = bias
		}
	}
	for _, w := range rowAt[outlier](o.outliers, 0, 0, o.count) {
		dst := rowAt[int32](o.dst, o.pitch*cellBytes, int(w.output)-o.first, o.pitch)
		for i, v := range rowAt[uint8](o.inputs, o.pitch, int(w.input), o.pitch) {
			dst[i] += int32(v) * w.weight
		}
	}
}
