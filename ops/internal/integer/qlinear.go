package integer

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// The operators here carry their own scales. They expand to integer products, so that their sums are exact even without
// lowering.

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
