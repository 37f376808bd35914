package random

import (
	"fmt"
	"math/rand/v2"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A distribution is a standard one, shifted and scaled as a node's attributes say.
type distribution struct {
	name     string
	attrs    graph.Attrs
	standard func(r *rand.Rand, d tensor.DType) float64
	affine   func(n *graph.Node) (shift, scale float64)
}

var normal = distribution{
	name:     "RandomNormal",
	attrs:    graph.Attrs{"mean": float32(0), "scale": float32(1)},
	standard: func(r *rand.Rand, _ tensor.DType) float64 { return r.NormFloat64() },
	affine:   func(n *graph.Node) (_, _ float64) { return float64(n.Float("mean")), float64(n.Float("scale")) },
}

var uniform = distribution{
	name:  "RandomUniform",
	attrs: graph.Attrs{"low": float32(0), "high": float32(1)},
	standard: func(r *rand.Rand, d tensor.DType) float64 {
		if d == tensor.Float32 { // a float64 could round up to 1
			return float64(r.Float32())
		}
		return r.Float64()
	},
	affine: func(n *graph.Node) (_, _ float64) {
		low := float64(n.Float("low"))
		return low, float64(n.Float("high")) - low
	},
}

// op defines the operator whose shape is an attribute.
func (d distribution) op() *graph.Op {
	return &graph.Op{
		Name: d.name, Outputs: rule.Exactly(1), Random: true,
		Attrs:    withSeed(d.attrs, graph.Attrs{"shape": []int(nil), "dtype": int(tensor.Float32)}),
		Required: []string{"shape"},
		Infer: func(n *graph.Node, _ []graph.Operand) ([]graph.Type, error) {
			return drawn(n, graph.Type{DType: tensor.Float32, Dims: graph.Dims(n.Ints("shape")...)})
		},
		Prepare: split.ByPrecision(sample[float32](d), sample[float64](d)),
	}
}

// likeOp defines the operator that takes its shape from its input.
func (d distribution) likeOp() *graph.Op {
	return &graph.Op{
		Name: d.name + "Like", Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Random: true,
		Attrs:   withSeed(d.attrs, graph.Attrs{"dtype": 0}),
		Infer:   func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) { return drawn(n, in[0].Type) },
		Prepare: split.ByPrecision(sample[float32](d), sample[float64](d)),
	}
}

// drawn returns like, with the element type that n names, if it does.
func drawn(n *graph.Node, like graph.Type) ([]graph.Type, error) {
	d, err := rule.NamedDType(n, "dtype", like.DType)
	if err == nil && !d.IsFloat() {
		err = fmt.Errorf("it draws %v, want floats", d)
	}
	return []graph.Type{like.As(d)}, err
}

func sample[T split.Float](d distribution) split.Binder {
	return func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		y, dtype := tensor.Data[T](c.Out[0]), c.Out[0].DType()
		shift, scale := d.affine(n)
		return draw(n, c, len(y), func(start, end int, r *rand.Rand) {
			for i := start; i < end; i++ {
				y[i] = T(shift + float64(scale*d.standard(r, dtype)))
			}
		}), nil
	}
}
