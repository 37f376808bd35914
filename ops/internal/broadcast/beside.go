package broadcast

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// Beside returns the step that calls f on consecutive parts of the elements of whole, each with the matching part of a
// tensor that broadcasts to it.
func Beside[T tensor.Number](
	c *graph.Call, whole, t *tensor.Tensor, f func(start, end int, part vec.Operand[T]),
) graph.Step {
	if whole.Len() == 0 {
		return func() error { return nil }
	}
	p, data := newPlan(whole.Shape(), []*tensor.Tensor{whole, t}, pairTile), tensor.Data[T](t)
	return split.Range(c, p.count, p.width*p.height, func(start, end, _ int) {
		for i := start; i < end; i++ {
			tile := p.tile(i)
			f(tile.start, tile.start+tile.rows*tile.cols, operand(p, &tile, 1, data))
		}
	})
}
