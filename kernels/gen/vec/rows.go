package main

import (
	"math"

	"github.com/qcompile/qcompile/kernels/gen/lanes"
)

var rowKernels = []lanes.Definition{
	define("softmax", softmax),
	define("layerNorm", layerNorm),
	define("rmsNorm", rmsNorm),
}

func softmax(k *kernel) {
	dst, src := k.Slice("dst"), k.Slice("src")
	greatest := k.Accumulator(lanes.AtLeast, math.Inf(-1)) // a NaN may spoil it, but then it spoils the sum too
	k.Each(k.Len("dst"), func(i at) { greatest.Fold(i, src.Load(i)) })
	peak := greatest.Result()
	k.Return("peak", peak)
	peak = peak.Op(lanes.AtLeast, -math.MaxFloat32)
	total := sum(k, k.Len("dst"), func(i at) vec {
		term := src.Load(i).Sub(peak).ExpAbove(-80)
		dst.Store(i, term)
		return term
	})
	k.Return("sum", total)
	k.If(k.Int("normalize"), lanes.NotEqual, 0, func() {
		gain := k.Const(1).Div(total)
		k.Each(k.Len("dst"), func(i at) { dst.Store(i, dst.Load(i).Mul(gain)) })
	}, nil)
}

func layerNorm(k *kernel) {
	dst, src, gamma, beta, n := k.Slice("dst"), k.Slice("src"), k.Slice("gamma"), k.Slice("beta"), k.Len("gamma")
	k.Repeat(k.Int("rows"), 1, func() {
		mean := sum(k, n.Clone(), src.Load).Div(n.Splat().Float())
		centered := func(i at) vec { return src.Load(i).Sub(mean) }
		gain := inverseRMS(k, n, centered)
		k.Either(k.Len("beta"), func(shifted bool) {
			k.Each(n.Clone(), func(i at) {
				if x := centered(i).Mul(gain); shifted {
					dst.Store(i, x.MulAdd(gamma.Load(i), beta.Load(i)))
				} else {
					dst.Store(i, x.Mul(gamma.Load(i)))
				}
			})
		})
		dst.Advance(n)
		src.Advance(n)
	})
}

func rmsNorm(k *kernel) {
	dst, src, gamma, n := k.Slice("dst"), k.Slice("src"), k.Slice("gamma"), k.Len("gamma")
	k.Repeat(k.Int("rows"), 1, func() {
		gain := inverseRMS(k, n, src.Load)
		k.Each(n.Clone(), func(i at) { dst.Store(i, src.Load(i).Mul(gain).Mul(gamma.Load(i))) })
		dst.Advance(n)
		src.Advance(n)
	})
}

// inverseRMS returns 1 / √(mean(x²) + epsilon) over n lanes.
func inverseRMS(k *kernel, n lanes.Int, x source) vec {
	squares := sum(k, n.Clone(), func(i at) vec {
		v := x(i)
		return v.Mul(v)
	})
	return k.Const(1).Div(squares.Div(n.Splat().Float()).Add(k.Scalar("epsilon")).Op(lanes.Sqrt))
}
