package main

import (
	"math"

	"github.com/qcompile/qcompile/kernels/gen/lanes"
)

var pools = []lanes.Definition{
	define("maxPool", func(k *kernel) { pool(k, false, lanes.Max, k.Const(math.Inf(-1)), converted) }),
	define("maxPoolUint8", func(k *kernel) {
		k.Either(k.Int("w.Channels").And(3), func(ragged bool) {
			pool(k, !ragged, lanes.ByteMax, k.Const(0), converted)
		})
	}),
	define("sumPool", func(k *kernel) {
		scale := k.Scalar("scale")
		pool(k, false, lanes.Add, k.Const(math.Copysign(0, -1)), func(sum vec) vec { return sum.Mul(scale) })
	}),
	define("sumPoolUint8", func(k *kernel) { pool(k, false, lanes.IntAdd, k.Scalar("bias"), converted) }),
}

// pool sets dst to finish(initial op each pixel of the window), for n windows. If packed, a lane holds four channels.
func pool(k *kernel, packed bool, op lanes.Op, initial vec, finish func(vec) vec) {
	dst, src := k.Slice("dst"), k.Slice("src")
	if packed {
		dst, src = dst.As(lanes.Lanes), src.As(lanes.Lanes)
	}
	colStride := k.Int("w.ColStride")
	k.Repeat(k.Int("n"), 1, func() {
		width := k.Int("w.Channels")
		if packed {
			width.ShiftRight(2)
		}
		k.Each(width, func(i at) {
			total, row := k.Variable(i, initial), src.Clone()
			k.Repeat(k.Int("w.Height"), 1, func() {
				pixel := row.Clone()
				k.Repeat(k.Int("w.Width"), 1, func() {
					total.Update(op, pixel.Load(i))
					pixel.Advance(colStride)
				})
				row.Advance(k.Int("w.RowStride"))
			})
			dst.Store(i, finish(total))
		})
		dst.Advance(k.Int("w.Channels"))
		src.Advance(k.Int("w.Step"))
	})
}
