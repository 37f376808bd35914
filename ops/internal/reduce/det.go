package reduce

import (
	"context"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var detOp = &graph.Op{
	Name: "Det", Inputs: rule.Exactly(1), Outputs: rule.Exactly(1),
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		x := in[0]
		if err := rule.Floating(x); err != nil || x.Unranked {
			return []graph.Type{x.Type}, err
		}
		if _, square := graph.Unify(x.Dim(-2), x.Dim(-1)); x.Rank() < 2 || !square {
			return nil, fmt.Errorf("the input is %v, want square matrices", x.Type)
		}
		return rule.One(x.DType, x.Dims[:x.Rank()-2])
	},
	Prepare: split.ByPrecision(det[float32], det[float64]),
}

func det[T float](_ *graph.Node, c *graph.Call) (graph.Step, error) {
	size := c.In[0].Shape()[c.In[0].Rank()-1]
	x, y, copies := tensor.Data[T](c.In[0]), tensor.Data[T](c.Out[0]), split.PerWorker[float64](c, size*size)
	return split.Range(c, len(y), size*size*size, func(start, end, worker int) {
		matrix := copies[worker]
		for i := start; i < end; i++ {
			for j, v := range x[i*len(matrix):][:len(matrix)] {
				matrix[j] = float64(v)
			}
			y[i] = T(eliminate(c.Context(), matrix, size))
		}
	}), nil
}

// eliminate returns the determinant of a matrix, which it destroys, by Gaussian elimination with partial pivoting.
func eliminate(ctx context.Context, matrix []float64, size int) float64 {
	product := 1.0
	for k := 0; k < size && ctx.Err() == nil; k++ {
		rest := func(row int) []float64 { return matrix[row*size+k : (row+1)*size] }
		top := rest(k)
		for row := k + 1; row < size; row++ {
			if other := rest(row); math.Abs(other[0]) > math.Abs(top[0]) || math.IsNaN(other[0]) {
				for j := range top {
					top[j], other[j] = other[j], top[j]
				}
				product = -product
			}
		}
		if top[0] == 0 {
			return 0
		}
		product *= top[0]
		for row := k + 1; row < size; row++ {
			other := rest(row)
			factor := other[0] / top[0]
			for j, v := range top {
				other[j] -= float64(factor * v)
			}
		}
	}
	return product
}
