package integer

import (
	"cmp"
	"errors"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

var quantizeRows = &graph.Op{
	Name: quant.QuantizeRowsOp, Inputs: rule.Between(1, 2), Outputs: rule.Exactly(2),
	Attrs: graph.Attrs{"axis": -1}, Axes: rule.FromAxis, Static: []int{1},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		scales := in[0].Type
		if !scales.Unranked {
			axis, err := graph.Axis(n.Int("axis"), scales.Rank())
			if err != nil {
				return nil, err
			}
			scales.Dims = slices.Concat(scales.Dims[:axis], slices.Repeat(graph.Dims(1), scales.Rank()-axis))
		}
		return []graph.Type{in[0].As(tensor.Uint8), scales},
			cmp.Or(rule.DType("the data", in[0], tensor.Float32), checkRowZero(n.Input(1)))
	},
	Prepare: always(func(c *graph.Call) (graph.Step, error) {
		x, q, scales := tensor.Data[float32](c.In[0]), c.Out[0].Bytes(), tensor.Data[float32](c.Out[1])
		width, zero := len(x)/len(scales), rowZero(c.In[1])
		return split.Range(c, len(scales), width, func(start, end, _ int) {
			for row := start; row < end; row++ {
				scales[row] = vec.QuantizeDynamic(q[row*width:][:width], x[row*width:][:width], zero)
			}
		}), nil
	}),
	Expand: func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
		x, first, end := n.Input(0), n.Int("axis"), 0
		if first >= 0 {
			end = x.Type().Rank()
			if end < 0 {
				return nil, rule.ErrUnranked
			}
		}
		var axes []int
		for axis := first; axis < end; axis++ {
			axes = append(axes, axis)
		}
		sign, _ := quant.SignOf(n.Input(1))
		zero := sign.ZeroPoint()
		step := func(reduce string, v *graph.Value, steps int) *graph.Value {
			return b.Op("Div", b.Op(reduce, v, b.Ints(axes...)), b.Float(float32(steps)))
		}
		var scales *graph.Value
		if sign == quant.Skewed {
			scales = b.Op("Max", step("ReduceMax", x, 255-int(zero)), step("ReduceMin", x, -int(zero)))
		} else {
			scales = step("ReduceMax", b.Op("Abs", x), 255-int(zero))
		}
		scales = b.Op("Max", scales, b.Float(leastScale))
		q := b.Op(quant.QuantizeOp, b.Op("Div", x, scales), b.Float(1), b.Const(tensor.Scalar(zero)))
		return []*graph.Value{q, scales}, nil
	},
}

var dequantizeRows = &graph.Op{
	Name: quant.DequantizeRowsOp, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1), Pointwise: true,
	Static: []int{2},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		return []graph.Type{in[0].As(tensor.Float32)}, cmp.Or(rule.DType("the data", in[0], tensor.Uint8),
			rule.DType("the scale", in[1], tensor.Float32), broadcast.Fits("the scale", in[1], in[0].Type),
			checkRowZero(n.Input(2)))
	},
	Prepare: always(func(c *graph.Call) (graph.Step, error) {
		return dequantize(c, c.In[0], mappingOf(tensor.Uint8, c.In[1], tensor.Scalar(rowZero(c.In[2])))), nil
	}),
	Expand: func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
		steps := b.Op(quant.DequantizeOp, n.Input(0), b.Float(1), b.Const(tensor.Scalar(rowZero(n.Input(2).Const()))))
		return []*graph.Value{b.Op("Mul", steps, n.Input(1))}, nil
	},
}

// checkRowZero checks the zero point of quantized rows, which is nil if it was left out.
func checkRowZero(v *graph.Value) error {
	if sign, ok := quant.SignOf(v); !ok || v != nil && sign == quant.Signed {
		return errors.New("the zero point is not the constant 0 or 64 of uint8; for 128, leave it out")
	}
	return nil
}

func rowZero(given *tensor.Tensor) uint8 {
	if given == nil {
		return quant.RowZeroPoint
	}
	return given.Bytes()[0]
}

var dynamicQuantizeLinear = &graph.Op{
	Name: "DynamicQuantizeLinear", Since: 11, Inputs: rule.Exactly(1), Outputs: rule.Exactly(3),
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		return []graph.Type{in[0].As(tensor.Uint8), scalar, scalar.As(tensor.Uint8)},
			rule.DType("the data", in[0], tensor.Float32)
	},
	Prepare: always(func(c *graph.Call) (graph.Step, error) {
		x, m := tensor.Data[float32](c.In[0]), mappingOf(tensor.Uint8, c.Out[1], c.Out[2])
		return split.Sequence(func() error {
			lo, hi := vec.MinMax(x)
			*m.scale, *m.zero = fromBounds(tensor.Uint8, lo, hi)
			if lo >= 0 && hi <= 0 {
				*m.scale = 1
			}
			return nil
		}, quantize(c, c.In[0], m)), nil
	}),
}
