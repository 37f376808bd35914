package conv

import (
	"math"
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

// winogradWins estimates, in vector instructions, whether transforms beat patches.
func winogradWins(s space, shape Shape, k *gemm.Kernels, lanes int) bool {
	const (
		inputWork  = 140 // for a tile and a vector of input channels
		outputWork = 300 // for a tile and a vector of output channels
	)
	if k.Tier() == isa.NEON {
		return false // Its int16 products take four times the instructions, which is all that the transforms save.
	}
	perByte, perWord, perPoint := 2.5/4, 2.0/2, 2.0 // the last is for transforming a filter, which waits on its stores
	if slices.Contains(k.Loops(), gemm.Dot) {
		perByte, perWord, perPoint = 1.0/4, 1.0/2, 4
	}
	tiles := float64(s.batch * ceilDiv(s.y.out, tileSize) * ceilDiv(s.x.out, tileSize))
	in, out := float64(shape.Inputs), float64(ceilDiv(shape.Outputs, lanes))
	perWeight := tiles*perWord + math.Ceil(tiles/manyTiles)*perPoint
	if keepsPoints(shape) { // they come from memory, no faster than about a dozen tiles can use them
		perWeight = max(tiles*perWord, 12)
	}
	products := perWeight * points * in * out
	transforms := tiles * (inputWork*in/float64(lanes) + outputWork*out)
	return 1.1*(products+transforms) < float64(s.positions())*perByte*9*in*out
}
