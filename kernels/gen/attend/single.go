package main

import "github.com/qcompile/qcompile/kernels/gen/lanes"

// scoreRows takes four keys at a time, which share the loads of the query and hide the latency of each other's sums.
func scoreRows(k *lanes.Kernel) {
	scores, q, keys, rows := k.Slice("scores"), k.Slice("q"), k.Slice("keys"), k.Int("rows")
	for _, height := range []int{4, 1} {
		k.Repeat(rows, height, func() {
			sums, cursors, stride := make([]lanes.Accumulator, height), make([]lanes.Pointer, height), k.Int("stride")
			for r := range sums {
				sums[r], cursors[r] = k.Accumulator(lanes.Add, 0), keys.Clone()
				keys.Advance(stride)
			}
			k.Each(k.Len("q"), func(i lanes.At) {
				query := q.Load(i)
				for r, sum := range sums {
					sum.FoldProduct(query, cursors[r].Load(i))
				}
			})
			for r, sum := range sums {
				scores.Plus(r).Store(lanes.At{}, sum.Result()) // the next row overwrites all lanes but the first
			}
			scores.Skip(height)
		})
	}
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
