package contrib

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

const defaultEpsilon = float32(1e-12)

func normOps() []*graph.Op {
	skipNorm := func(name string, inputs int, r recipe) *graph.Op {
		return define(graph.Op{
			Name: microsoft + name, Inputs: rule.Between(3, inputs), Outputs: rule.Between(1, 4),
			Attrs: graph.Attrs{"epsilon": defaultEpsilon},
		}, r)
	}
	return []*graph.Op{
		skipNorm("SkipLayerNormalization", 5, func(e *expansion) []*graph.Value {
			sum := e.residual(e.in[4])
			y := e.normalize("LayerNormalization", sum, e.in[2], e.in[3])
			if len(e.n.Outputs()) == 1 {
				return one(y)
			}
			wide := e.cast(sum, tensor.Float32)
			mean := e.Op("ReduceMean", wide, e.Ints(-1))
			return []*graph.Value{y, mean, e.inverseRMS(e.Op("Sub", wide, mean), -1), sum}
		}),
		skipNorm("SkipSimplifiedLayerNormalization", 4, func(e *expansion) []*graph.Value {
			sum := e.residual(e.in[3])
			y := e.normalize("RMSNormalization", sum, e.in[2], nil)
			if len(e.n.Outputs()) == 1 {
				return one(y)
			}
			inverse := e.inverseRMS(sum, -1)
			return []*graph.Value{y, e.Op("ConstantOfShape", e.Op("Shape", inverse)), inverse, sum}
		}),
		// ONNX Runtime writes this one in the standard domain, though no opset has it.
		define(graph.Op{
			Name: "SimplifiedLayerNormalization", Since: math.MaxInt,
			Inputs: rule.Exactly(2), Outputs: rule.Between(1, 2),
			Attrs: graph.Attrs{"axis": -1, "epsilon": float32(1e-5), "stash_type": 1},
		}, func(e *expansion) []*graph.Value {
			y := e.With(e.n.Attrs()).Op("RMSNormalization", e.in...)
			if len(e.n.Outputs()) == 1 || e.failed() {
				return one(y)
			}
			return []*graph.Value{y, e.inverseRMS(e.in[0], e.n.Int("axis"))}
		}),
	}
}

// residual returns the sum of the first two inputs and a bias, which may be nil. The bias goes back to the product
// that it was taken from, so that the two are one layer again.
func (e *expansion) residual(bias *graph.Value) *graph.Value {
	x, skip := e.in[0], e.in[1]
	if skip.Producer().Is("MatMul") {
		return e.Op("Add", x, e.plus(skip, bias))
	}
	return e.Op("Add", e.plus(x, bias), skip)
}

func (e *expansion) normalize(op string, x, scale, shift *graph.Value) *graph.Value {
	return e.With(graph.Attrs{"epsilon": e.n.Float("epsilon")}).Op(op, x, scale, shift)
}

// inverseRMS returns, as float32, the reciprocal of x's root mean square over the axes from the given one on.
func (e *expansion) inverseRMS(x *graph.Value, axis int) *graph.Value {
	if axis != -1 && x.Type().Unranked {
		e.refuse("%w", rule.ErrUnranked)
	}
	if axis >= 0 {
		axis -= x.Type().Rank()
	}
	var axes []int
	for ; axis < 0 && len(axes) < max(1, x.Type().Rank()); axis++ {
		axes = append(axes, axis)
	}
	x = e.cast(x, tensor.Float32)
	squares := e.Op("ReduceMean", e.Op("Mul", x, x), e.Ints(axes...))
	return e.Op("Reciprocal", e.Op("Sqrt", e.Op("Add", squares, e.Float(e.n.Float("epsilon")))))
}
