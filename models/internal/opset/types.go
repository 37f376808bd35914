package opset

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

func types(list ...tensor.DType) []tensor.DType { return list }

var bfloat16 = types(tensor.BFloat16)

// newTypes lists the element types that operators' inputs gained.
var newTypes = []struct {
	change
	types []tensor.DType
}{
	{at(14, "Add", "Sub", "Mul", "Div"), types(tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16)},
	{at(14, "Relu"), types(tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64)},
	{at(14, "CumSum"), types(tensor.Float16)},
	{at(19, quant.QuantizeOp, quant.DequantizeOp), types(tensor.Float16)},
	{at(20, "IsInf"), types(tensor.Float16)},
	{at(20, "ReduceMax", "ReduceMin"), types(tensor.Bool)},
	{at(21, "QLinearMatMul"), types(tensor.Float16)},
	{at(21, quant.QuantizeOp, quant.DequantizeOp), types(tensor.Int16, tensor.Uint16)},
	{at(27, "Range"), types(tensor.Float16, tensor.BFloat16)},
	{at(28, "Celu"), types(tensor.Float16, tensor.BFloat16, tensor.Float64)},
	{at(28, "BitShift"), types(tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64)},

	{at(14, "BatchNormalization", "CumSum"), bfloat16},
	{at(16, "GreaterOrEqual", "LeakyRelu", "LessOrEqual", "Loop", "PRelu", "Scan", "Where"), bfloat16},
	{at(19, quant.QuantizeOp, quant.DequantizeOp), bfloat16},
	{at(20, "IsInf"), bfloat16},
	{at(21, "QLinearMatMul"), bfloat16},
	{at(22, "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "AveragePool", "Conv", "ConvTranspose", "Cos", "Cosh",
		"DeformConv", "Det", "Elu", "EyeLike", "GRU", "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool",
		"GridSample", "HardSigmoid", "HardSwish", "InstanceNormalization", "LSTM", "LpNormalization", "LpPool",
		"MaxPool", "MaxUnpool", "Mish", "Multinomial", "RNN", "RandomNormalLike", "RandomUniformLike", "RoiAlign",
		"Round", "Selu", "Sin", "Sinh", "Softplus", "Softsign", "Tan", "ThresholdedRelu"), bfloat16},
	{at(24, "SplitToSequence", "TopK"), bfloat16},
	{at(28, "Compress", "Einsum", "OneHot", "ReverseSequence", "Unique"), bfloat16},
}

// fourBitsSince is the opset that brought 4-bit types, to every operator that takes them.
const fourBitsSince = 21

// checkTypes returns the reason why an opset can't have the element types of n, whose form there is f.
func checkTypes(n *graph.Node, f Form, version int) error {
	for _, v := range slices.Concat(f.Inputs, n.Outputs()) {
		if d := v.Operand().DType; d.IsPacked() && version < fourBitsSince {
			return &TooOldError{d.String(), fourBitsSince}
		}
	}
	for _, t := range newTypes {
		if !t.postdates(f.Op, version) {
			continue
		}
		for i, v := range f.Inputs {
			if d := v.Operand().DType; slices.Contains(t.types, d) {
				return &TooOldError{fmt.Sprintf("%v for input %d", d, i), t.since}
			}
		}
	}
	return nil
}
