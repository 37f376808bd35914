package ops

import (
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/tensor"
)

// A Range gives integer codes their real values. For the signed types it is symmetric: with m = max(|Min|, |Max|),
//
//	int8:   real = code * m / 127
//	int32:  real = code * m / (2³¹-1)
//	uint8:  real = (code - zeroPoint) * (Max - Min) / 255, after the range is widened to hold 0
//
// Conversions to codes round half to even, and saturate at the ends of the type.
//
// [Quantize], [Dequantize], [Requantize] and [Mul] are also graph nodes, which give the same values. A node takes a
// range as two inputs, which may be bound at run time: a float32 min and max, or else a float32 scale and a zero point
// of the codes' type. Where no zero point gives the result's type, the attribute "to" does: 3 for int8, which is the
// default, or 2 for uint8. In a file, these nodes are written as standard ONNX.
type Range struct{ Min, Max float32 }

// A Quantized is a tensor of int8, uint8 or int32 codes, with their range.
type Quantized struct {
	Codes *tensor.Tensor
	Range Range
}

// Quantize converts the float32 tensor x to int8 or uint8. Its node is
//
//	codes = qcompile.Quantize(x, min, max)
func Quantize(x *tensor.Tensor, to tensor.DType, r Range) (Quantized, error) {
	out, err := call(dialect.Quantize, graph.Attrs{"to": int(to)}, 1, Quantized{x, r}.inputs()...)
	if err != nil {
		return Quantized{}, err
	}
	return Quantized{out[0], r}, nil
}

// Dequantize returns the real values of q as float32. Its node is
//
//	x = qcompile.Dequantize(codes, min, max)
func Dequantize(q Quantized) (*tensor.Tensor, error) {
	out, err := call(dialect.Dequantize, nil, 1, q.inputs()...)
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// Requantize converts int32 codes to int8 or uint8 with the calibrated range. If that is nil, it uses the least and the
// greatest real value in q. Its node, whose last two inputs may be omitted, is
//
//	codes, usedMin, usedMax = qcompile.Requantize(wide, min, max, calibratedMin, calibratedMax)
func Requantize(q Quantized, to tensor.DType, calibrated *Range) (Quantized, error) {
	inputs := q.inputs()
	if calibrated != nil {
		inputs = append(inputs, tensor.Scalar(calibrated.Min), tensor.Scalar(calibrated.Max))
	}
	return withRange(call(dialect.Requantize, graph.Attrs{"to": int(to)}, 3, inputs...))
}

// Mul multiplies 8-bit tensors element by element, with broadcasting. The result is exact, in int32. Its scale is the
// product of the operands' scales, so its range reaches 2³¹-1 times that. Its node is
//
//	wide, min, max = qcompile.Mul(a, aMin, aMax, b, bMin, bMax)
//
// Lowering folds a calibrated Requantize, or a Dequantize, of those three results into the multiplication.
func Mul(a, b Quantized) (Quantized, error) {
	return withRange(call(dialect.MulCodes, nil, 3, append(a.inputs(), b.inputs()...)...))
}

func (q Quantized) inputs() []*tensor.Tensor {
	return []*tensor.Tensor{q.Codes, tensor.Scalar(q.Range.Min), tensor.Scalar(q.Range.Max)}
}

func withRange(out []*tensor.Tensor, err error) (Quantized, error) {
	if err != nil {
		return Quantized{}, err
	}
	return Quantized{out[0], Range{tensor.Data[float32](out[1])[0], tensor.Data[float32](out[2])[0]}}, nil
}

// call evaluates one node on the calling goroutine.
func call(op string, attrs graph.Attrs, outputs int, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	b, values := graph.New(Standard()).Append(), make([]*graph.Value, len(inputs))
	for i, t := range inputs {
		if t == nil {
			return nil, fmt.Errorf("%s: a tensor is nil", op)
		}
		values[i] = b.Const(t)
	}
	n := b.With(attrs).Node(op, outputs, values...)
	if failure, ok := errors.AsType[*graph.NodeError](b.Err()); ok {
		return nil, fmt.Errorf("%s: %w", op, failure.Err)
	}
	c := &graph.Call{In: make([]*tensor.Tensor, n.Op().Inputs.Max), Host: inline{}}
	copy(c.In, inputs)
	for _, v := range n.Outputs() {
		shape, _ := v.Type().Shape()
		c.Out = append(c.Out, tensor.New(v.Type().DType, shape...))
	}
	if err := run(n, c); err != nil {
		return nil, fmt.Errorf("%s: %w", op, err)
	}
	return c.Out, nil
}

func run(n *graph.Node, c *graph.Call) error {
	kernel, err := n.Op().Prepare(n)
	if err != nil {
		return err
	}
	step, err := kernel(c)
	if err != nil {
		return err
	}
	return step()
}

// inline is as much of a host as these operators ask for.
type inline struct{ graph.Host }

func (inline) Workers() int             { return 1 }
func (inline) Scratch(bytes int) []byte { return tensor.New(tensor.Uint8, bytes).Bytes() }
