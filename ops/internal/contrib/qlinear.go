package contrib

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// qlinearOps returns the operators that carry their own scales. Most become a float operator inside Q/DQ. Products
// become integer ones, so that their sums are exact even without lowering.
func qlinearOps() []*graph.Op {
	pool := window.Attrs(graph.Attrs{"ceil_mode": 0, "count_include_pad": 0, "channels_last": 0})
	return []*graph.Op{
		qgemm, qlinearConv, qlinearConcat, qlinearSoftmax, qlinearWhere, qlinearReduceMean,
		alias(quant.QuantizeOp), alias(quant.DequantizeOp),
		qlinearBinary("Add"), qlinearBinary("Mul"),
		qlinearUnary("Sigmoid", nil), qlinearUnary("LeakyRelu", graph.Attrs{"alpha": float32(0.01)}),
		qlinearUnary("AveragePool", pool), qlinearUnary("GlobalAveragePool", graph.Attrs{"channels_last": 0}),
	}
}

// dequantized returns the real values of an input that its scale and zero point follow.
func (e *expansion) dequantized(input int) *graph.Value {
	return e.Op(quant.DequantizeOp, e.in[input:input+3]...)
}

// quantized returns y by the scale at the given input and the zero point after it. Without one, the codes have the
// first input's type.
func (e *expansion) quantized(y *graph.Value, scale int) []*graph.Value {
	zeroPoint := e.in[scale+1]
	if zeroPoint == nil {
		zeroPoint = e.Const(tensor.New(e.in[0].Type().DType))
	}
	return one(e.Op(quant.QuantizeOp, y, e.in[scale], zeroPoint))
}

// channelsFirst applies f, which wants channels on the second axis, to x, which has them last if the node says so. f
// gets the node's other attributes.
func (e *expansion) channelsFirst(x *graph.Value, f func(x *graph.Value, b graph.Builder) *graph.Value) *graph.Value {
	attrs := e.n.Attrs()
	delete(attrs, "channels_last")
	if !e.n.Has("channels_last") || e.n.Int("channels_last") == 0 {
		return f(x, e.With(attrs))
	}
	rank := x.Type().Rank()
	if rank < 3 {
		e.refuse("the input is %v, want at least 3 axes", x.Type())
		return x
	}
	there, back := []int{0, rank - 1}, []int{0}
	for axis := 1; axis < rank-1; axis++ {
		there, back = append(there, axis), append(back, axis+1)
	}
	return e.Transpose(f(e.Transpose(x, there...), e.With(attrs)), append(back, 1)...)
}

// alias defines the copy of a standard operator that the com.microsoft domain has.
func alias(op string) *graph.Op {
	return define(graph.Op{Name: microsoft + op, Inputs: rule.Between(2, 3), Attrs: graph.Attrs{"axis": 1}},
		func(e *expansion) []*graph.Value { return one(e.With(e.n.Attrs()).Op(op, e.in...)) })
}

func qlinearBinary(op string) *graph.Op {
	return define(graph.Op{Name: microsoft + "QLinear" + op, Inputs: rule.Between(2, 8)},
		func(e *expansion) []*graph.Value { return e.quantized(e.Op(op, e.dequantized(0), e.dequantized(3)), 6) })
}

func qlinearUnary(op string, declared graph.Attrs) *graph.Op {
	apply := func(x *graph.Value, b graph.Builder) *graph.Value { return b.Op(op, x) }
	return define(graph.Op{Name: microsoft + "QLinear" + op, Inputs: rule.Between(2, 5), Attrs: declared},
		func(e *expansion) []*graph.Value { return e.quantized(e.channelsFirst(e.dequantized(0), apply), 3) })
}

var qgemm = define(graph.Op{
	Name: microsoft + "QGemm", Inputs: rule.Between(6, 9),
	Attrs: graph.Attrs{"alpha": float32(1), "transA": 0, "transB": 0},
}, func(e *expansion) []*graph.Value {
	matrix := func(v *graph.Value, transposed string) *graph.Value {
		if e.n.Int(transposed) == 0 {
			return v
		}
		return e.Transpose(v, 1, 0)
	}
	sums := e.Op("MatMulInteger", matrix(e.in[0], "transA"), matrix(e.in[3], "transB"), e.in[2], e.in[5])
	scale := e.Op("Mul", e.Op("Mul", e.in[1], e.Float(e.n.Float("alpha"))), e.in[4])
	y := e.Op("Mul", e.cast(e.plus(sums, e.in[6]), tensor.Float32), scale)
	if e.in[7] == nil {
		return one(y)
	}
	return e.quantized(y, 7)
})

var qlinearConv = define(graph.Op{
	Name: microsoft + "QLinearConv", Inputs: rule.Between(8, 9),
	Attrs: window.Attrs(graph.Attrs{"group": 1, "channels_last": 0}),
}, func(e *expansion) []*graph.Value {
	return one(e.channelsFirst(e.in[0], func(x *graph.Value, b graph.Builder) *graph.Value {
		return b.Op("QLinearConv", append(one(x), e.in[1:]...)...)
	}))
})

var qlinearSoftmax = define(graph.Op{
	Name: microsoft + "QLinearSoftmax", Inputs: rule.Between(2, 5), Attrs: graph.Attrs{"axis": -1, "opset": 13},
}, func(e *expansion) []*graph.Value {
	x, axis := e.dequantized(0), e.n.Int("axis")
	if e.n.Int("opset") >= 13 || axis == -1 || axis == x.Type().Rank()-1 {
		return e.quantized(e.along(axis).Op("Softmax", x), 3)
	}
	return e.quantized(e.Op("Reshape", e.Op("Softmax", e.along(axis).Op("Flatten", x)), e.Op("Shape", e.in[0])), 3)
})

var qlinearConcat = define(graph.Op{
	Name: microsoft + "QLinearConcat", Inputs: rule.Between(5, graph.Many),
	Attrs: graph.Attrs{"axis": 0}, Required: []string{"axis"},
}, func(e *expansion) []*graph.Value {
	if len(e.in)%3 != 2 {
		return e.refuse("has %d inputs, want 2 and then 3 for each part", len(e.in))
	}
	var parts []*graph.Value
	for input := 2; input < len(e.in); input += 3 {
		parts = append(parts, e.dequantized(input))
	}
	return e.quantized(e.With(e.n.Attrs()).Op("Concat", parts...), 0)
})

var qlinearWhere = define(graph.Op{Name: microsoft + "QLinearWhere", Inputs: rule.Exactly(9)},
	func(e *expansion) []*graph.Value {
		return e.quantized(e.Op("Where", e.in[0], e.dequantized(1), e.dequantized(4)), 7)
	})

var qlinearReduceMean = define(graph.Op{
	Name: microsoft + "QLinearReduceMean", Inputs: rule.Between(2, 5),
	Attrs: graph.Attrs{"axes": []int(nil), "keepdims": 1}, Required: []string{"axes"},
}, func(e *expansion) []*graph.Value {
	return e.quantized(e.With(e.attrs("keepdims")).Op("ReduceMean", e.dequantized(0), e.Ints(e.n.Ints("axes")...)), 3)
})
