package main

import "github.com/qcompile/qcompile/kernels/gen/lanes"

func scoreRows(k *lanes.Kernel) {
	scores, q, keys, stride := k.Slice("scores"), k.Slice("q"), k.Slice("keys"), k.Int("stride")
	k.Repeat(k.Int("rows"), 1, func() {
		sum := k.Accumulator(lanes.Add, 0)
		k.Each(k.Len("q"), func(i lanes.At) { sum.Fold(i, q.Load(i).Mul(keys.Load(i))) })
		scores.Store(lanes.At{}, sum.Result()) // the next row overwrites all lanes but the first
		scores.Skip(1)
		keys.Advance(stride)
	})
}

func mixRows(k *lanes.Kernel) {
	y, stride := k.Slice("y"), k.Int("stride")
	k.Each(k.Len("y"), func(i lanes.At) {
		sum, weights, values := k.Variable(i, 0), k.Slice("weights"), k.Slice("values")
		k.Repeat(k.Len("weights"), 1, func() {
			sum.AddProduct(values.Load(i), weights.First())
			weights.Skip(1)
			values.Advance(stride)
		})
		y.Store(i, sum.MulAdd(k.Scalar("ownGain"), y.Load(i).Mul(k.Scalar("gain"))))
	})
}
