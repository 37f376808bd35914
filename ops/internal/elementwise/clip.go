package elementwise

import (
	"errors"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// clipOp returns Clip, in which an omitted bound is the least or the greatest finite number.
func clipOp() *graph.Op {
	op := pointwise("Clip", 1, inferClip)
	op.Inputs.Max = 3
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) {
		if dtype(n) == tensor.Float32 {
			return clipFloat32, nil
		}
		return clipAny, nil
	}
	op.Quantize = quantized(asClamp, func(n *graph.Node) error {
		for _, bound := range n.Inputs()[1:] {
			if bound != nil && bound.Const() == nil {
				return errors.New("its bounds are not constant")
			}
		}
		return nil
	})
	return op
}

func inferClip(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	for _, bound := range in[1:] {
		if shape, ok := bound.Shape(); ok && shape.Len() != 1 {
			return nil, fmt.Errorf("a bound is %v, want a scalar", bound.Type)
		}
	}
	if err := rule.DType("the input", in[0], numbers...); err != nil {
		return nil, err
	}
	return []graph.Type{in[0].Type}, rule.SameDType(in...)
}

func clipFloat32(c *graph.Call) (graph.Step, error) {
	bound := func(t *tensor.Tensor, otherwise float32) *float32 {
		if t == nil {
			return &otherwise
		}
		return &tensor.Data[float32](t)[0]
	}
	lo, hi := bound(c.In[1], -math.MaxFloat32), bound(c.In[2], math.MaxFloat32)
	dst, src := tensor.Data[float32](c.Out[0]), tensor.Data[float32](c.In[0])
	return split.Range(c, len(dst), 1, func(start, end, _ int) {
		vec.Clamp(dst[start:end], src[start:end], *lo, *hi)
	}), nil
}

func clipAny(c *graph.Call) (graph.Step, error) {
	var steps []graph.Step
	dst, src := c.Out[0], c.In[0]
	for i, limit := range []binary{maximum, minimum} {
		bound := c.In[1+i]
		if bound == nil && src.DType() == tensor.Float64 {
			bound = tensor.Scalar([]float64{-math.MaxFloat64, math.MaxFloat64}[i])
		}
		if bound != nil {
			step, err := limit.step(c, dst, src, bound.Reshape())
			if err != nil {
				return nil, err
			}
			steps, src = append(steps, step), dst
		}
	}
	if steps == nil {
		return conversion(c, dst, src), nil
	}
	return split.Sequence(steps...), nil
}
