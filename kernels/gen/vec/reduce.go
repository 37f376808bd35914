package main

import (
	"math"

	"github.com/qcompile/qcompile/kernels/gen/lanes"
)

var reductions = []lanes.Definition{
	define("sum", func(k *kernel) { k.Return("ret", sum(k, k.Len("x"), k.Slice("x").Load)) }),
	define("dot", func(k *kernel) {
		x, y := k.Slice("x"), k.Slice("y")
		k.Return("ret", sum(k, k.Len("x"), func(i at) vec { return x.Load(i).Mul(y.Load(i)) }))
	}),
	define("minMax", func(k *kernel) {
		x, lo, hi := k.Slice("x"), k.Accumulator(lanes.Min, math.Inf(1)), k.Accumulator(lanes.Max, math.Inf(-1))
		k.Each(k.Len("x"), func(i at) {
			v := x.Load(i)
			lo.Fold(i, v)
			hi.Fold(i, v)
		})
		k.Return("lo", lo.Result())
		k.Return("hi", hi.Result())
	}),
	define("maxAbs", func(k *kernel) {
		x := k.Slice("x") // as integers, magnitudes keep their order, and NaN is above them all
		k.Return("ret", reduce(k, lanes.IntMax, 0, k.Len("x"), func(i at) vec { return x.Load(i).Abs() }))
	}),
}

// reduce folds n lanes of x.
func reduce(k *kernel, op lanes.Op, neutral lanes.Value, n lanes.Int, x source) vec {
	total := k.Accumulator(op, neutral)
	k.Each(n, func(i at) { total.Fold(i, x(i)) })
	return total.Result()
}

func sum(k *kernel, n lanes.Int, x source) vec { return reduce(k, lanes.Add, 0, n, x) }
