package integer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/window"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// The operators here carry their own scales. Each expands to the standard nodes that lowering turns into integer
// kernels, whoever wrote them. Products expand to integer ones, so that their sums are exact even without lowering.

const microsoft = "com.microsoft."

func qlinearOps() []*graph.Op {
	pool := window.Attrs(graph.Attrs{"ceil_mode": 0, "count_include_pad": 0, "channels_last": 0})
	return []*graph.Op{
		qlinearConv, qlinearMatMul, qgemm, qlinearConcat, qlinearSoftmax,
		alias(quant.QuantizeOp), alias(quant.DequantizeOp),
		qlinearBinary("Add"), qlinearBinary("Mul"),
		qlinearUnary("Sigmoid", nil), qlinearUnary("LeakyRelu", graph.Attrs{"alpha": float32(0.01)}),
		qlinearUnary("AveragePool", pool), qlinearUnary("GlobalAveragePool", graph.Attrs{"channels_last": 0}),
	}
}

// dequantized takes data, a scale and a zero point.
func dequantized(b graph.Builder, in []*graph.Value) *graph.Value {
	return b.Op(quant.DequantizeOp, in[:3]...)
}

// quantizedLike gives y the element type of like, unless there is a zero point to give it one.
func quantizedLike(b graph.Builder, like, y, scale, zeroPoint *graph.Value) *graph.Value {
	if zeroPoint == nil {
		zeroPoint = b.Const(tensor.New(like.Operand().DType))
	}
	return b.Op(quant.QuantizeOp, y, scale, zeroPoint)
}

func toFloat(b graph.Builder, v *graph.Value) *graph.Value {
	if v.Operand().DType == tensor.Float32 {
		return v
	}
	return b.With(graph.Attrs{"to": int(tensor.Float32)}).Op("Cast", v)
}

// scaledSums returns the real value of the sums of an integer product.
func scaledSums(b graph.Builder, sums, bias, scale *graph.Value) *graph.Value {
	if bias != nil {
		sums = b.Op("Add", sums, bias)
	}
	return b.Op("Mul", toFloat(b, sums), scale)
}

var qlinearConv = rule.Composite(graph.Op{
	Name: "QLinearConv", Since: 10, Inputs: rule.Between(8, 9), Attrs: window.Attrs(graph.Attrs{"group": 1}),
}, func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
	x, w, bias := in[0], in[3], in[8]
	if w.Type().Unranked {
		return in[7], rule.ErrUnranked
	}
	byChannel := b.Ints(append([]int{-1}, slices.Repeat([]int{1}, max(0, w.Type().Rank()-2))...)...)
	if bias != nil {
		bias = b.Op("Reshape", bias, byChannel)
	}
	sums := b.With(n.Attrs()).Op("ConvInteger", x, w, in[2], in[5])
	y := scaledSums(b, sums, bias, b.Op("Reshape", b.Op("Mul", in[1], in[4]), byChannel))
	return b.Op(quant.QuantizeOp, y, in[6], in[7]), nil
})

var qlinearMatMul = rule.Composite(graph.Op{Name: "QLinearMatMul", Since: 10, Inputs: rule.Exactly(8)},
	func(b graph.Builder, _ *graph.Node, in []*graph.Value) (*graph.Value, error) {
		sums := b.Op("MatMulInteger", in[0], in[3], in[2], in[5])
		y := scaledSums(b, sums, nil, b.Op("Mul", byRow(b, toFloat(b, in[1])), toFloat(b, in[4])))
		return b.Op(quant.QuantizeOp, y, toFloat(b, in[6]), in[7]), nil
	})

// byRow makes a vector, which has an element for each row of a matrix, broadcast against that matrix.
func byRow(b graph.Builder, v *graph.Value) *graph.Value {
	if v.Type().Rank() != 1 || v.Type().Dim(0) == graph.Fixed(1) {
		return v
	}
	return b.Op("Unsqueeze", v, b.Ints(1))
}

var qgemm = rule.Composite(graph.Op{
	Name: microsoft + "QGemm", Inputs: rule.Between(6, 9),
	Attrs: graph.Attrs{"alpha": float32(1), "transA": 0, "transB": 0},
}, func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
	matrix := func(v *graph.Value, transposed string) *graph.Value {
		if n.Int(transposed) == 0 {
			return v
		}
		return b.Transpose(v, 1, 0)
	}
	sums := b.Op("MatMulInteger", matrix(in[0], "transA"), matrix(in[3], "transB"), in[2], in[5])
	y := scaledSums(b, sums, in[6], b.Op("Mul", b.Op("Mul", in[1], b.Float(n.Float("alpha"))), in[4]))
	if in[7] == nil {
		return y, nil
	}
	return quantizedLike(b, in[0], y, in[7], in[8]), nil
})

// alias defines the copy of a standard operator that the com.microsoft domain has.
func alias(op string) *graph.Op {
	return rule.Composite(graph.Op{Name: microsoft + op, Inputs: rule.Between(2, 3), Attrs: graph.Attrs{"axis": 1}},
		func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
			return b.With(n.Attrs()).Op(op, in...), nil
		})
}

func qlinearBinary(op string) *graph.Op {
	return rule.Composite(graph.Op{Name: microsoft + "QLinear" + op, Inputs: rule.Between(2, 8)},
		func(b graph.Builder, _ *graph.Node, in []*graph.Value) (*graph.Value, error) {
			return quantizedLike(b, in[0], b.Op(op, dequantized(b, in), dequantized(b, in[3:])), in[6], in[7]), nil
		})
}

func qlinearUnary(op string, declared graph.Attrs) *graph.Op {
	return rule.Composite(graph.Op{Name: microsoft + "QLinear" + op, Inputs: rule.Between(2, 5), Attrs: declared},
		func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
			if n.Has("channels_last") && n.Int("channels_last") != 0 {
				return nil, errors.New("channels_last is not supported")
			}
			attrs := n.Attrs()
			delete(attrs, "channels_last")
			return quantizedLike(b, in[0], b.With(attrs).Op(op, dequantized(b, in)), in[3], in[4]), nil
		})
}

var qlinearSoftmax = rule.Composite(graph.Op{
	Name: microsoft + "QLinearSoftmax", Inputs: rule.Between(2, 5), Attrs: graph.Attrs{"axis": -1, "opset": 13},
}, func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
	x, along := dequantized(b, in), b.With(graph.Attrs{"axis": n.Int("axis")})
	if axis := n.Int("axis"); n.Int("opset") >= 13 || axis == -1 || axis == x.Type().Rank()-1 {
		return quantizedLike(b, in[0], along.Op("Softmax", x), in[3], in[4]), nil
	}
	y := b.Op("Reshape", b.Op("Softmax", along.Op("Flatten", x)), b.Op("Shape", in[0]))
	return quantizedLike(b, in[0], y, in[3], in[4]), nil
})

var qlinearConcat = rule.Composite(graph.Op{
	Name: microsoft + "QLinearConcat", Inputs: rule.Between(5, graph.Many),
	Attrs: graph.Attrs{"axis": 0}, Required: []string{"axis"},
}, func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
	if len(in)%3 != 2 {
		return nil, fmt.Errorf("has %d inputs, want 2 and then 3 for each part", len(in))
	}
	var parts []*graph.Value
	for part := range slices.Chunk(in[2:], 3) {
		parts = append(parts, dequantized(b, part))
	}
	return b.Op(quant.QuantizeOp, b.With(n.Attrs()).Op("Concat", parts...), in[0], in[1]), nil
})
