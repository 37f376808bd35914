package main

import (
	"math/bits"

	"github.com/qcompile/qcompile/kernels/gen/lanes"
)

// These kernels count in bytes but for rows and cols, which are whole tiles of elements of the given size.
var transposes = []lanes.Definition{
	{Name: "transposeTiles", Narrow: true, Formula: bySize(transposeTiles)},
	{Name: "interleave", Narrow: true, Formula: bySize(interleave)},
	{Name: "deinterleave", Narrow: true, Formula: bySize(deinterleave)},
}

const block = 16 // bytes in a vector

func bySize(f func(k *kernel, dst, src lanes.Pointer, size int)) lanes.Formula {
	return func(k *kernel) {
		dst, src := k.Slice("dst").As(lanes.Lanes), k.Slice("src").As(lanes.Lanes)
		k.If(k.Int("size"), lanes.Equal, 1, func() { f(k, dst, src, 1) }, func() { f(k, dst, src, 4) })
	}
}

// transposeTiles moves tiles of 16 rows by 8 bytes, or of 4 by 4 lanes. Zipping the first half of the rows with the
// second moves one bit of an element's row number into its column number; enough rounds move them all.
func transposeTiles(k *kernel, dst, src lanes.Pointer, size int) {
	height, width, low, high := 4, 4, lanes.ZipLowLanes, lanes.ZipHighLanes
	if size == 1 {
		height, width, low, high, src = 16, 8, lanes.ZipLowBytes, lanes.ZipHighBytes, src.As(lanes.Low)
	}
	dstStride, srcStride := k.Int("dstStride"), k.Int("srcStride")
	k.Repeat(k.Int("cols"), width, func() {
		to, from := dst.Clone(), src.Clone()
		k.Repeat(k.Int("rows"), height, func() {
			var tile []vec
			for r := range height {
				if row := from.Load(at{}); r < width {
					tile = append(tile, row)
				} else { // rows of half a vector have no high half, so their first round leaves half as many
					tile[r-width] = tile[r-width].Op(low, row)
				}
				from.Advance(srcStride)
			}
			for range bits.Len(uint(width - 1)) {
				var zipped []vec
				for r, upper := range tile[:width/2] {
					zipped = append(zipped, upper.Op(low, tile[r+width/2]), upper.Op(high, tile[r+width/2]))
				}
				tile = zipped
			}
			scatter(to, dstStride, tile)
			to.Skip(block)
		})
		dst.AdvanceTimes(dstStride, width)
		src.Skip(width * size)
	})
}

// interleave moves 2 to 4 rows to a dense dst.
func interleave(k *kernel, dst, src lanes.Pointer, size int) {
	stride := k.Int("srcStride")
	k.Switch(k.Int("rows"), 2, 4, func(planes int) {
		k.Repeat(k.Int("cols"), block/size, func() {
			from, in := src.Clone(), make([]vec, planes)
			for p := range in {
				in[p] = from.Load(at{})
				from.Advance(stride)
			}
			for p, v := range permute(in, size, planes, block/size) {
				dst.Plus(p*block).Store(at{}, v)
			}
			dst.Skip(planes * block)
			src.Skip(block)
		})
	})
}

// deinterleave moves 2 to 4 columns from a dense src.
func deinterleave(k *kernel, dst, src lanes.Pointer, size int) {
	stride := k.Int("dstStride")
	k.Switch(k.Int("cols"), 2, 4, func(planes int) {
		k.Repeat(k.Int("rows"), block/size, func() {
			in := make([]vec, planes)
			for p := range in {
				in[p] = src.Plus(p * block).Load(at{})
			}
			scatter(dst, stride, permute(in, size, block/size, planes))
			dst.Skip(block)
			src.Skip(planes * block)
		})
	})
}

// scatter stores vectors stride apart.
func scatter(to lanes.Pointer, stride lanes.Int, vectors []vec) {
	to = to.Clone()
	for _, v := range vectors {
		to.Store(at{}, v)
		to.Advance(stride)
	}
}

// permute transposes the matrix that fills the vectors: each result collects its bytes from all of them in turn.
func permute(in []vec, size, rows, cols int) []vec {
	out := make([]vec, len(in))
	for to := range out {
		for from, v := range in {
			var indices [block]byte
			for b := range indices {
				element := (to*block + b) / size
				origin := (element%rows*cols+element/rows)*size + b%size
				indices[b] = 255
				if origin/block == from {
					indices[b] = byte(origin % block)
				}
			}
			if part := v.Op(lanes.Shuffle, indices); from == 0 {
				out[to] = part
			} else {
				out[to] = out[to].Op(lanes.Or, part)
			}
		}
	}
	return out
}
