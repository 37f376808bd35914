package linear

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// An epilogue is a node's stages, as the kernels take them.
type epilogue struct {
	node     *graph.Node
	last     dialect.Stage
	activate func(dst, src []float32)
	// direct says that the kernels requantize the sums themselves, with the output's scale folded into the constants.
	direct bool
	output gemm.Output // all but the memory of a call
}

func quantization(n *graph.Node, prefix string) gemm.Quantization {
	return gemm.Quantization{
		ZeroPoint: uint8(n.Int(prefix + "_zero_point")), Min: uint8(n.Int(prefix + "_min")),
		Max: uint8(n.Int(prefix + "_max")),
	}
}

func newEpilogue(n *graph.Node) *epilogue {
	e := &epilogue{node: n, last: dialect.LastStage(n)}
	if !n.Op().Declares("activation") { // a standard operator, which can have only a bias
		return e
	}
	e.output = gemm.Output{Clamp: n.Has("min") || n.Has("max"), Min: n.Float("min"), Max: n.Float("max")}
	if f := dialect.Activation(n.Text("activation")); f != nil {
		alpha, beta := n.Float("alpha"), n.Float("beta")
		e.activate = func(dst, src []float32) { f(dst, src, alpha, beta) }
	}
	e.direct = e.last >= dialect.Quantized && n.Input(Scale) != nil && n.Input(RowScale) == nil && e.activate == nil &&
		!e.output.Clamp && n.Input(Residual).Operand().DType != tensor.Float32 &&
		(n.Input(Bias) == nil || n.Input(Bias).Const() != nil)
	e.output.Quantization = quantization(n, "y")
	e.output.Add = gemm.Add{
		ResidualZeroPoint: uint8(n.Int("residual_zero_point")), Quantization: quantization(n, "sum"),
		Scale:         n.Float("y_scale") / n.Float("sum_scale"),
		ResidualScale: n.Float("residual_scale") / n.Float("sum_scale"),
	}
	return e
}

// bind returns the step of a product whose sums have the given shape, with channels last.
func (e *epilogue) bind(c *graph.Call, multiply binder, sums tensor.Shape) (graph.Step, error) {
	y, residual, channels := c.Out[0], c.In[Residual], sums[len(sums)-1]
	out := new(e.output)
	var spreadBias, spreadRows graph.Step
	out.Scale = byChannel[float32](c.In[Scale], channels)
	if bias := e.node.Input(Bias).Const(); bias != nil {
		out.Bias = byChannel[float32](bias, channels)
	} else if c.In[Bias] != nil {
		out.Bias, spreadBias = spread(c, c.In[Bias], channels)
	}
	if scales, rows := c.In[RowScale], sums.Len()/channels; scales != nil {
		if scales.Len() == 0 || rows%scales.Len() != 0 {
			return nil, fmt.Errorf("%v does not scale %d rows", scales, rows)
		}
		out.RowScale, spreadRows = spread(c, scales, rows)
	}
	if e.direct {
		out.Scale, out.Bias = divided(out.Scale, e.node.Float("y_scale")), divided(out.Bias, e.node.Float("y_scale"))
	}
	var finish graph.Step
	if residual != nil && (residual.Len() != sums.Len() || y.Len() != sums.Len() ||
		e.last == dialect.Summed && !e.direct) {
		finish = e.apart(c, out, sums)
	} else {
		e.aim(out, y, residual, channels)
	}
	return split.Sequence(spreadBias, spreadRows, multiply(c, out), finish), nil
}

// aim makes out leave its results in y.
func (e *epilogue) aim(out *gemm.Output, y, residual *tensor.Tensor, channels int) {
	if residual != nil && e.last == dialect.Summed {
		out.Add.Residual = matrix[uint8](residual, channels)
	} else if residual != nil {
		out.Residual = matrix[float32](residual, channels)
	}
	switch {
	case y.DType() == tensor.Int32:
		out.Int32 = matrix[int32](y, channels)
	case e.direct:
		out.Uint8 = matrix[uint8](y, channels)
	case y.DType() == tensor.Uint8:
		out.Visitor = &quantizer{e.activate, matrix[uint8](y, channels), e.node.Float("y_scale"), out.Quantization}
	case e.activate != nil:
		out.Visitor = &activator{e.activate, matrix[float32](y, channels)}
	default:
		out.Float32 = matrix[float32](y, channels)
	}
}

// apart makes out stop before the residual, and returns the step for the remaining stages. It serves a residual that
// turns out to need broadcasting, which shapes that are unknown before a run can't rule out.
func (e *epilogue) apart(c *graph.Call, out *gemm.Output, sums tensor.Shape) graph.Step {
	y, channels := c.Out[0], sums[len(sums)-1]
	early := split.Tensor(c, c.In[Residual].DType(), sums...)
	left, expandLeft := expanded(c, early, y.Shape())
	right, expandRight := expanded(c, c.In[Residual], y.Shape())
	if e.last == dialect.Summed {
		e.aim(out, early, nil, channels)
		add, zero := out.Add, out.Quantization.ZeroPoint
		to := vec.Output{ZeroPoint: add.Quantization.ZeroPoint, Lo: add.Quantization.Min, Hi: add.Quantization.Max}
		return split.Sequence(expandLeft, expandRight, func() error {
			vec.AddUint8(y.Bytes(), vec.Full(left.Bytes()), vec.Full(right.Bytes()),
				zero, add.ResidualZeroPoint, add.Scale, add.ResidualScale, to)
			return nil
		})
	}
	out.Float32, out.Clamp = matrix[float32](early, channels), false
	rest := e.output
	e.aim(&rest, y, nil, y.Len())
	total := rest.Float32.Data
	if total == nil {
		total = split.Scratch[float32](c, y.Len())
	}
	return split.Sequence(expandLeft, expandRight, func() error {
		vec.Binary(vec.Add, total, vec.Full(tensor.Data[float32](left)), vec.Full(tensor.Data[float32](right)))
		vec.Clamp(total, total, rest.Min, rest.Max)
		if rest.Visitor != nil {
			rest.Visitor.Visit(total, gemm.Region{Rows: 1, Cols: len(total)})
		}
		return nil
	})
}

// expanded returns t broadcast to a shape of its rank, and the step, if any, that fills that.
func expanded(c *graph.Call, t *tensor.Tensor, shape tensor.Shape) (*tensor.Tensor, graph.Step) {
	if t.Len() == shape.Len() {
		return t, nil
	}
	wide, size, offsets := split.Tensor(c, t.DType(), shape...), t.DType().Size(), broadcastIndex(t.Shape(), shape)
	return wide, func() error {
		for i, at := range offsets {
			copy(wide.Bytes()[i*size:][:size], t.Bytes()[at*size:])
		}
		return nil
	}
}

func matrix[T tensor.Number](t *tensor.Tensor, columns int) gemm.Matrix[T] {
	return gemm.Matrix[T]{Data: tensor.Data[T](t), Stride: columns}
}

func divided(values []float32, divisor float32) []float32 {
	quotients := slices.Clone(values)
	vec.Binary(vec.Div, quotients, vec.Full(values), vec.Scalar(divisor))
	return quotients
}

// spread returns count values that repeat each element of t in turn, and the step, if any, that fills them.
func spread(c *graph.Call, t *tensor.Tensor, count int) ([]float32, graph.Step) {
	values := tensor.Data[float32](t)
	if len(values) == count {
		return values, nil
	}
	repeated := split.Scratch[float32](c, count)
	return repeated, func() error {
		vec.Binary(vec.Mul, repeated, vec.Column(values), vec.Scalar[float32](1))
		return nil
	}
}

// product returns the kernel of a lowered product. shape gives that of the sums, with channels last, and how many
// products each has.
func product(n *graph.Node, multiply binder, shape func(in []*tensor.Tensor) (tensor.Shape, int)) graph.Kernel {
	e := newEpilogue(n)
	return func(c *graph.Call) (graph.Step, error) {
		inner := &graph.Call{In: make([]*tensor.Tensor, slots), Out: c.Out, Host: c.Host}
		copy(inner.In, c.In)
		sums, depth := shape(inner.In)
		step, err := e.bind(inner, multiply, sums)
		c.Work = graph.Work{
			Kernel: cmp.Or(inner.Work.Kernel, "packed_at_run_time"), MACs: int64(sums.Len()) * int64(depth),
			Integer: !c.In[X].DType().IsFloat(),
		}
		return step, err
	}
}
