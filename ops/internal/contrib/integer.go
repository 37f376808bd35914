package contrib

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// A scaled is an operand that comes with its scale and, optionally, its zero point.
type scaled struct{ codes, scale, zeroPoint *graph.Value }

// integerOps returns the operators of dynamic quantization.
func integerOps() []*graph.Op {
	return []*graph.Op{
		define(graph.Op{Name: microsoft + "MatMulIntegerToFloat", Inputs: rule.Between(4, 7)},
			func(e *expansion) []*graph.Value {
				a, b := scaled{e.in[0], e.in[2], e.in[4]}, scaled{e.in[1], e.in[3], e.in[5]}
				return one(e.integerProduct(a, b, e.in[6]))
			}),
		define(graph.Op{Name: microsoft + "DynamicQuantizeMatMul", Inputs: rule.Between(3, 5)},
			func(e *expansion) []*graph.Value {
				found := e.Node("DynamicQuantizeLinear", 3, e.in[0]).Outputs()
				a, b := scaled{found[0], found[1], found[2]}, scaled{e.in[1], e.in[2], e.in[3]}
				return one(e.integerProduct(a, b, e.in[4]))
			}),
		dynamicQuantizeLSTM,
	}
}

// integerProduct returns the real value of a·b, plus a bias that may be nil.
func (e *expansion) integerProduct(a, b scaled, bias *graph.Value) *graph.Value {
	sums := e.cast(e.Op("MatMulInteger", a.codes, b.codes, a.zeroPoint, b.zeroPoint), tensor.Float32)
	scale := e.Op("Mul", e.cast(a.scale, tensor.Float32), e.cast(b.scale, tensor.Float32))
	return e.plus(e.cast(e.Op("Mul", sums, scale), a.scale.Type().DType), bias)
}

// dynamicQuantizeLSTM becomes an LSTM on the stored weights. If they are signed, it gets its input quantized by
// rows, which makes it an integer layer. ONNX Runtime has one range for all rows, so its results are noisier.
var dynamicQuantizeLSTM = define(graph.Op{
	Name: microsoft + "DynamicQuantizeLSTM", Inputs: rule.Between(3, 12), Outputs: rule.Between(1, 3),
	Attrs: graph.Attrs{
		"hidden_size": 0, "direction": "forward", "clip": float32(0), "input_forget": 0,
		"activations": []string(nil), "activation_alpha": []float32(nil), "activation_beta": []float32(nil),
	},
}, func(e *expansion) []*graph.Value {
	const lstmInputs = 8 // the scales and zero points follow
	e.require(lstmInputs, lstmInputs+2)
	if e.failed() {
		return nil
	}
	in, grids := e.in[:lstmInputs], e.in[lstmInputs:]
	if in[0].Type().DType == tensor.Float32 && in[1].Type().DType == tensor.Int8 {
		in[0] = quant.PerRowFrom(-1).Quantize(e.Builder, in[0]).Real(e.Builder)
	}
	in[1] = e.gateWeights(scaled{in[1], grids[0], grids[1]})
	in[2] = e.gateWeights(scaled{in[2], grids[2], grids[3]})
	return e.With(e.n.Attrs()).Node("LSTM", len(e.n.Outputs()), in...).Outputs()
})

// gateWeights returns the real [directions, gates, inputs] for codes of [directions, inputs, gates], which have a scale
// for each direction or for each of its gates.
func (e *expansion) gateWeights(w scaled) *graph.Value {
	size := func(axis int) int { return e.fixedSize("a matrix of weights", w.codes, axis) }
	directions, inputs, gates := size(0), size(1), size(2)
	byRow := func(v *graph.Value) *graph.Value {
		if v == nil {
			return nil
		}
		v = e.Op("Expand", e.Op("Reshape", v, e.Ints(directions, -1)), e.Ints(directions, gates))
		return e.Op("Reshape", v, e.Ints(-1))
	}
	rows := e.Op("Reshape", e.Transpose(w.codes, 0, 2, 1), e.Ints(-1, inputs))
	real := e.along(0).Op(quant.DequantizeOp, rows, byRow(w.scale), byRow(w.zeroPoint))
	return e.Op("Reshape", real, e.Ints(directions, gates, inputs))
}
