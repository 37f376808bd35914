package recurrent_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/recurrent"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

func BenchmarkLayers(b *testing.B) {
	reset := graph.Attrs{"linear_before_reset": 1}
	for _, l := range []layer{
		{op: "LSTM", steps: 50, batch: 1, input: 512, cell: 512, attrs: graph.Attrs{}},
		{op: "LSTM", steps: 50, batch: 16, input: 512, cell: 512, attrs: graph.Attrs{}},
		{op: "GRU", steps: 50, batch: 1, input: 512, cell: 512, attrs: reset},
		{op: "GRU", steps: 50, batch: 16, input: 512, cell: 512, attrs: reset},
		{op: "LSTM", steps: 1, batch: 1, input: 128, cell: 128, attrs: graph.Attrs{}},
		{op: "GRU", steps: 33, batch: 1, input: 8, cell: 4, attrs: reset},
		{op: "GRU", steps: 1, batch: 33, input: 8, cell: 8, attrs: reset},
	} {
		name := fmt.Sprintf("%s/%dx%dx%d/", l.op, l.steps, l.batch, l.cell)
		in := l.draw(rand.New(rand.NewPCG(1, 1)))
		b.Run(name+"float", func(b *testing.B) {
			g, feed := l.build(b, in, recurrent.X)
			opstest.Bench(b, g, feed...)
		})
		b.Run(name+"int8", func(b *testing.B) {
			integer, codes := l.integer(in, false)
			for _, matrix := range codes[recurrent.W : recurrent.R+1] {
				for i := range matrix.Len() {
					tensor.Data[int8](matrix)[i] /= 4 // which makes groups of four safe
				}
			}
			g, feed := integer.build(b, codes, recurrent.X)
			opstest.Bench(b, g, feed...)
		})
	}
}
