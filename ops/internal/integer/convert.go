package integer

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var quantizeOp = &graph.Op{
	Name: dialect.Quantize, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1), Attrs: toInt8, Pointwise: true,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		d, err := resultType(n, in[2])
		return []graph.Type{in[0].As(d)}, cmp.Or(err, rule.DType("the data", in[0], tensor.Float32), checkData(d, in))
	},
	Prepare: always(func(c *graph.Call) (graph.Step, error) {
		return quantize(c, c.In[0], mappingOf(c.Out[0].DType(), c.In[1], c.In[2])), nil
	}),
	Expand: expandQuantize,
}

var dequantizeOp = &graph.Op{
	Name: dialect.Dequantize, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1), Pointwise: true,
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		return []graph.Type{in[0].As(tensor.Float32)},
			cmp.Or(rule.DType("the data", in[0], tensor.Uint8, tensor.Int8, tensor.Int32), checkData(in[0].DType, in))
	},
	Prepare: always(func(c *graph.Call) (graph.Step, error) {
		return dequantize(c, c.In[0], mappingOf(c.In[0].DType(), c.In[1], c.In[2])), nil
	}),
	Expand: expandDequantize,
}

var requantizeOp = &graph.Op{
	Name: dialect.Requantize, Inputs: rule.Between(2, 5), Outputs: rule.Between(1, 3), Attrs: toInt8,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		d, err := resultType(n, in[4])
		err = cmp.Or(err, rule.DType("the data", in[0], tensor.Int32), checkData(tensor.Int32, in))
		if !in[3].Present() && !in[4].Present() {
			return []graph.Type{in[0].As(d), scalar, scalar},
				cmp.Or(err, checkRange("the range", tensor.Int32, in[1], in[2], false))
		}
		second := in[4].Type
		second.DType = cmp.Or(second.DType, d)
		return []graph.Type{in[0].As(d), in[3].Type, second},
			cmp.Or(err, checkRange("the calibrated range", d, in[3], in[4], false))
	},
	Prepare: always(requantize), Expand: expandRequantize,
}

// checkData checks the range that follows the data, for codes of type d.
func checkData(d tensor.DType, in []graph.Operand) error {
	return cmp.Or(checkRange("the range", d, in[1], in[2], true), broadcast.Fits("the scale", in[1], in[0].Type))
}

func quantize(c *graph.Call, x *tensor.Tensor, m mapping) graph.Step {
	src, dst := tensor.Data[float32](x), c.Out[0].Bytes()
	return split.Sequence(m.resolve, broadcast.Beside(c, x, m.scales, func(start, end int, scale vec.Operand[float32]) {
		vec.Quantize(dst[start:end], src[start:end], scale, m.unsignedZero())
		m.restore(dst[start:end])
	}))
}

func dequantize(c *graph.Call, q *tensor.Tensor, m mapping) graph.Step {
	dst, src := tensor.Data[float32](c.Out[0]), q.Bytes()
	return split.Sequence(m.resolve, broadcast.Beside(c, q, m.scales, func(start, end int, scale vec.Operand[float32]) {
		switch q.DType() {
		case tensor.Uint8:
			vec.Dequantize(dst[start:end], src[start:end], scale, *m.zero)
		case tensor.Int8:
			vec.Dequantize(dst[start:end], broadcast.As[int8](src[start:end]), scale, int8(*m.zero))
		default:
			vec.DequantizeInt32(dst[start:end], broadcast.As[int32](src)[start:end], scale)
		}
	}))
}

func requantize(c *graph.Call) (graph.Step, error) {
	src, dst, from := tensor.Data[int32](c.In[0]), c.Out[0].Bytes(), mappingOf(tensor.Int32, c.In[1], c.In[2])
	target := c.In[3:]
	var measure graph.Step
	if target[0] == nil {
		target = []*tensor.Tensor{tensor.New(tensor.Float32), tensor.New(tensor.Float32)}
		measure = func() error {
			if len(src) > 0 {
				setScalars(target, float32(slices.Min(src))**from.scale, float32(slices.Max(src))**from.scale)
			}
			return nil
		}
	}
	to := mappingOf(c.Out[0].DType(), target[0], target[1])
	multipliers := split.Tensor(c, tensor.Float32, from.scales.Shape()...)
	scales, quotients := tensor.Data[float32](from.scales), tensor.Data[float32](multipliers)
	settle := func() error {
		vec.Binary(vec.Div, quotients, vec.Full(scales), vec.Scalar(*to.scale))
		for i, used := range c.Out[1:] {
			if used != nil && target[i] != nil {
				copy(used.Bytes(), target[i].Bytes())
			} else if used != nil {
				clear(used.Bytes())
			}
		}
		return nil
	}
	convert := broadcast.Beside(c, c.In[0], multipliers, func(start, end int, multiplier vec.Operand[float32]) {
		vec.Requantize(dst[start:end], src[start:end], multiplier, to.output(0, 255))
		to.restore(dst[start:end])
	})
	return split.Sequence(from.resolve, measure, to.resolve, settle, convert), nil
}
