package conv

import (
	"slices"

	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/isa"
)

// Winograd's F(4×4, 3×3) turns a tile of 4×4 outputs into 36 products over the input channels, one for each point of
// the transformed 6×6 input, where the direct way takes 144. Operands fit in int16 and sums may wrap in int32; the
// result is exact as long as the true sums stay under maxWinogradSum.
const (
	tileSize = 4
	tileSpan = 6
	points   = tileSpan * tileSpan

	maxWinogradSum = 1 << 25

	stripCols           = 64     // the output channels computed together
	segmentTiles        = 32     // the most tiles of a line that are transformed together
	chunkTiles          = 4      // and turned into results together
	fewTiles, manyTiles = 32, 64 // in a task
	wordLanes           = 2 * widestLanes
)

// winogradWeights are transformed filters. A strip's matrix has a row for each point and each of its output channels.
type winogradWeights struct {
	strips       []gemm.Weights[int16]
	bias, totals []int32
}

// packWinograd returns nil unless the weights prove that results are exact.
func packWinograd(f *Filter[uint8], w []int8, o gemm.Int8Options) *winogradWeights {
	if slices.ContainsFunc(o.WeightZeroPoints, func(zero int8) bool { return zero != 0 }) {
		return nil
	}
	n, k := f.shape.Outputs, f.shape.Inputs
	padded := roundUp(n, widestLanes)
	packed := &winogradWeights{bias: aligned[int32](padded), totals: aligned[int32](padded)}
	for i, profile := range f.kernels.Survey(w, n, 9*k) {
		if 255*max(profile.Positive, -profile.Negative) >= maxWinogradSum {
			return nil
		}
		packed.bias[i], packed.totals[i] = startingSum(o, i, profile.Total()), profile.Total()
	}
	transformed := gemm.Matrix[int16]{Stride: roundUp(k, wordLanes)}
	transformed.Data = aligned[int16](points * min(stripCols, padded) * transformed.Stride)
	pitch := roundUp(3*k, wordLanes) + wordLanes
	taps, half := make([]int8, 9*k+wordLanes), aligned[int16](tileSpan*pitch)
	for first := 0; first < n; first += stripCols {
		// Outputs past the last keep stale weights, and their results are dropped.
		cols := min(stripCols, padded-first)
		plane := 2 * cols * transformed.Stride // bytes
		for i := range min(cols, n-first) {
			copy(taps, tapsFirst(taps, w[(first+i)*9*k:][:9*k], f.shape))
			f.routines.filterBytes(transformArgs{
				dst: address(half), dstStep: 2 * pitch, src: address(taps), srcStep: 3 * k, count: 1, width: 3 * k,
			})
			f.routines.filter(transformArgs{
				dst: address(transformed.From(i, 0).Data), dstStep: plane, dstStride: tileSpan * plane,
				src: address(half), srcStep: 2 * k, srcStride: 2 * pitch, count: tileSpan, width: k,
			})
		}
		l := gemm.WordLayout(points*cols, k, f.kernels)
		packed.strips = append(packed.strips, gemm.PackInto(make([]byte, l.Bytes()), l, transformed, gemm.NK))
	}
	return packed
}

// winogradWins estimates, in vector instructions, whether transforms beat patches.
func winogradWins(s space, shape Shape, k *gemm.Kernels, lanes int) bool {
	const (
		inputWork  = 140 // for a tile and a vector of input channels
		outputWork = 300 // for a tile and a vector of output channels
	)
	if k.Tier() == isa.NEON {
		return false // Its int16 products take four times the instructions, which is all that the transforms save.
	}
	perByte, perWord := 2.5/4, 2.0/2
	if slices.Contains(k.Loops(), gemm.Dot) {
		perByte, perWord = 1.0/4, 1.0/2
	}
	tiles := float64(s.batch * ceilDiv(s.y.out, tileSize) * ceilDiv(s.x.out, tileSize))
	in, out := float64(shape.Inputs), float64(ceilDiv(shape.Outputs, lanes))
	// Weights come from memory, no faster than about a dozen tiles can use them.
	products := max(tiles*perWord, 12) * points * in * out
	transforms := tiles * (inputWork*in/float64(lanes) + outputWork*out)
	return 1.1*(products+transforms) < float64(s.positions())*perByte*9*in*out
}
