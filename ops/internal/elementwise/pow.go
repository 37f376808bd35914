package elementwise

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

func powOp() *graph.Op {
	bases := append([]tensor.DType{tensor.Int32, tensor.Int64}, floats...)
	op := pointwise("Pow", 2, func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if err := rule.DType("the base", in[0], bases...); err != nil {
			return nil, err
		}
		if err := rule.DType("the exponent", in[1], numbers...); err != nil {
			return nil, err
		}
		return broadcastAs(in[0].DType, in)
	})
	op.Prepare = preparePow
	return op
}

// quickPowers has the exponents that need no logarithm.
var quickPowers = map[float64]func(dst, src []float32){
	-1:  vec.Reciprocal,
	0.5: vec.Sqrt,
	1:   func(dst, src []float32) { copy(dst, src) },
	2:   square,
	3: func(dst, src []float32) {
		square(dst, src)
		update(vec.Mul, dst, src)
	},
}

func square(dst, src []float32) { vec.Binary(vec.Mul, dst, vec.Full(src), vec.Full(src)) }

// Loops by the type of the base, for exponents that are float64 and int64.
var (
	realPowers = map[tensor.DType]broadcast.Loop{
		tensor.Float32: zip(realPower[float32]), tensor.Float64: zip(realPower[float64]),
		tensor.Int32: zip(realPower[int32]), tensor.Int64: zip(realPower[int64]),
	}
	wholePowers = map[tensor.DType]broadcast.Loop{
		tensor.Int32: zip(wholePower[int32]), tensor.Int64: zip(wholePower[int64]),
	}
)

func preparePow(n *graph.Node) (graph.Kernel, error) {
	base, exponent := dtype(n), n.Input(1)
	if t := exponent.Const(); base == tensor.Float32 && t != nil && t.Len() == 1 {
		if f := quickPowers[tensor.Data[float64](t.Cast(tensor.Float64))[0]]; f != nil {
			return mapping(f), nil
		}
	}
	loop, wide := realPowers[base], tensor.Float64
	if !base.IsFloat() && !exponent.Type().DType.IsFloat() {
		loop, wide = wholePowers[base], tensor.Int64
	}
	if loop == nil {
		return nil, noKernel(base)
	}
	return func(c *graph.Call) (graph.Step, error) {
		widened := split.Tensor(c, wide, c.In[1].Shape()...)
		raise := broadcast.Flat(c, loop, c.Out[0], c.In[0], widened)
		return split.Sequence(conversion(c, widened, c.In[1]), raise), nil
	}, nil
}

func realPower[T tensor.Number](x T, y float64) T { return T(math.Pow(float64(x), y)) }

// wholePower is exact until it wraps. A negative power is truncated toward zero.
func wholePower[T integer](x T, y int64) T {
	if y < 0 && abs(x) != 1 {
		return 0
	}
	result := T(1)
	for bits := uint64(y); bits != 0; bits, x = bits>>1, x*x {
		if bits&1 != 0 {
			result *= x
		}
	}
	return result
}
