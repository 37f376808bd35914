package conv

import (
	"slices"

	"github.com/qcompile/qcompile/kernels/gemm"
)

// maxKeptBytes bounds a filter that is stored transformed, which makes it eight times the size. A larger one is
// transformed a block at a time, in cache, whenever it is used.
const maxKeptBytes = 5 << 18

// blockChannels returns the input channels of a block: as many as let its transform stay in the second-level cache.
func blockChannels(tileCols int) int { return min(max(4096/tileCols, 128), 256) }

// winogradWeights are a filter cut into strips of output channels, and those into blocks.
type winogradWeights struct {
	strips       [][]filterBlock
	kept         bool // whether the blocks hold points, and not taps
	bias, totals []int32
}

// A filterBlock is the weights between some input channels and some outputs of a strip. It has a plane for each tap or
// for each point. Every plane is in the order of the layout, so the transform is the same for all its elements.
type filterBlock struct {
	layout       gemm.Layout[int16]
	col, channel int // the first in the strip, and of the input
	pitch        int // elements from one plane to the next
	taps         []int8
	points       []int16
}

// keepsPoints reports whether a filter of this shape is stored transformed.
func keepsPoints(s Shape) bool { return 2*points*s.Inputs*s.Outputs <= maxKeptBytes }

// packWinograd returns nil unless the weights prove that results are exact.
func packWinograd(f *Filter[uint8], w []int8, o gemm.Int8Options) *winogradWeights {
	if slices.ContainsFunc(o.WeightZeroPoints, func(zero int8) bool { return zero != 0 }) {
		return nil
	}
	n, k := f.shape.Outputs, f.shape.Inputs
	padded := roundUp(n, widestLanes)
	packed := &winogradWeights{kept: keepsPoints(f.shape), bias: aligned[int32](padded), totals: aligned[int32](padded)}
	for i, profile := range f.kernels.Survey(w, n, 9*k) {
		if 255*max(profile.Positive, -profile.Negative) >= maxWinogradSum {
			return nil
		}
		packed.bias[i], packed.totals[i] = startingSum(o, i, profile.Total()), profile.Total()
	}
	for strip := range slices.Chunk(w, stripCols*9*k) {
		packed.strips = append(packed.strips, packStrip(f, strip, packed.kept))
	}
	return packed
}

// packStrip cuts the weights of some outputs into blocks. Those that will be transformed in cache are one tile wide.
func packStrip(f *Filter[uint8], w []int8, kept bool) (blocks []filterBlock) {
	k, width := f.shape.Inputs, f.kernels.Tiles(gemm.Word)[0]
	cols, depth := roundUp(len(w)/(9*k), widestLanes), blockChannels(width)
	if kept {
		width = cols
	}
	for channel := 0; channel < k; channel += depth {
		for col := 0; col < cols; col += width {
			b := filterBlock{col: col, channel: channel}
			b.layout = gemm.WordLayout(min(width, cols-col), min(depth, k-channel), f.kernels)
			b.gatherTaps(w, k)
			if kept {
				b.keepPoints(f.routines)
			}
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// gatherTaps takes the block's weights from those of its strip, which has k input channels.
func (b *filterBlock) gatherTaps(w []int8, k int) {
	b.pitch = planePitch(b.layout.Len())
	b.taps = make([]int8, 9*b.pitch)
	for place, at := range b.layout.Places() {
		if first := ((b.col+at.Output)*k + b.channel + at.Input) * 9; first < len(w) {
			for tap, v := range w[first:][:9] {
				b.taps[tap*b.pitch+place] = v
			}
		}
	}
}

// planePitch adds an odd cache line to planes of so many elements, which keeps them out of each other's cache sets.
func planePitch(size int) int { return roundUp(size, 2*wordLanes) + wordLanes }

// halfPlanes is the number of planes of a block that has been through one side of the transform.
const halfPlanes = tileSpan * 3

// transformColumns takes the block's taps through the first side of the transform.
func (b *filterBlock) transformColumns(r *routines, half []int16) {
	r.filterBytes(transformArgs{
		dst: address(half[:halfPlanes*b.pitch]), dstStep: 3 * 2 * b.pitch, dstStride: 2 * b.pitch,
		src: address(b.taps), srcStep: 3 * b.pitch, srcStride: b.pitch, count: 3, width: b.layout.Len(),
	})
}

// transformRow finishes the planes of one row of points.
func (b *filterBlock) transformRow(r *routines, dst, half []int16, row int) {
	r.filter(transformArgs{
		dst: address(dst[:tileSpan*b.pitch]), dstStep: 2 * b.pitch,
		src: address(half[3*row*b.pitch:]), srcStep: 2 * b.pitch, count: 1, width: b.layout.Len(),
	})
}

// keepPoints replaces the block's taps by its points.
func (b *filterBlock) keepPoints(r *routines) {
	half := aligned[int16](halfPlanes * b.pitch)
	b.transformColumns(r, half)
	b.taps, b.points = nil, aligned[int16](points*b.pitch)
	for row := range tileSpan {
		b.transformRow(r, b.points[row*tileSpan*b.pitch:], half, row)
	}
}
