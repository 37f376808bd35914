package integer

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// The expansions here say in standard ONNX what Quantize, Dequantize, Requantize and Mul do, with the same roundings.

// A spelledMapping is a [mapping] as values of a graph. The zero point is a scalar, as is a scale of one element.
type spelledMapping struct{ scale, zero *graph.Value }

// spellMapping restates [mappingOf] and [fromBounds].
func spellMapping(b graph.Builder, d tensor.DType, first, second *graph.Value) spelledMapping {
	if shape, ok := first.Type().Shape(); ok && shape.Len() == 1 {
		first = asScalar(b, first)
	}
	zero := b.Const(tensor.New(d))
	if second == nil {
		return spelledMapping{first, zero}
	}
	second = asScalar(b, second)
	if second.Type().DType != tensor.Float32 {
		return spelledMapping{first, second}
	}
	scaleOf := func(width *graph.Value, steps float32) *graph.Value {
		return b.Op("Max", b.Op("Div", width, b.Float(steps)), b.Float(leastScale))
	}
	below := b.Op("Neg", asScalar(b, first))
	switch d {
	case tensor.Int32:
		return spelledMapping{scaleOf(b.Op("Max", below, second), math.MaxInt32), zero}
	case tensor.Int8:
		return spelledMapping{scaleOf(b.Op("Max", below, second), math.MaxInt8), zero}
	}
	scale := scaleOf(b.Op("Add", b.Op("Relu", second), b.Op("Relu", below)), math.MaxUint8)
	return spelledMapping{scale, b.Op(quant.QuantizeOp, below, scale, zero)}
}

// spellInputs returns the mapping of input i of n, whose range follows it.
func spellInputs(b graph.Builder, n *graph.Node, i int) spelledMapping {
	return spellMapping(b, n.Input(i).Type().DType, n.Input(i+1), n.Input(i+2))
}

func asScalar(b graph.Builder, v *graph.Value) *graph.Value {
	if v.Type().Rank() == 0 {
		return v
	}
	return b.Op("Reshape", v, b.Const(tensor.New(tensor.Int64, 0)))
}

func expandQuantize(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x, m := n.Input(0), spellMapping(b, n.Output(0).Type().DType, n.Input(1), n.Input(2))
	if m.scale.Type().Rank() != 0 {
		x, m.scale = b.Op("Div", x, m.scale), b.Float(1)
	}
	return []*graph.Value{b.Op(quant.QuantizeOp, x, m.scale, m.zero)}, nil
}

func expandDequantize(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	q, m := n.Input(0), spellInputs(b, n, 0)
	if m.scale.Type().Rank() == 0 {
		return []*graph.Value{b.Op(quant.DequantizeOp, q, m.scale, m.zero)}, nil
	}
	return []*graph.Value{b.Op("Mul", b.Op(quant.DequantizeOp, q, b.Float(1), m.zero), m.scale)}, nil
}

func expandRequantize(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	wide, from, first, second := toFloat(b, n.Input(0)), spellInputs(b, n, 0), n.Input(3), n.Input(4)
	if first == nil {
		whole := b.With(graph.Attrs{"keepdims": 0})
		first = b.Op("Mul", whole.Op("ReduceMin", wide), from.scale)
		second = b.Op("Mul", whole.Op("ReduceMax", wide), from.scale)
	}
	to := spellMapping(b, n.Output(0).Type().DType, first, second)
	if second == nil {
		second = to.zero
	}
	steps := b.Op("Mul", wide, b.Op("Div", from.scale, to.scale))
	q := b.Op(quant.QuantizeOp, steps, b.Float(1), to.zero)
	return []*graph.Value{q, b.Op("Identity", first), b.Op("Identity", second)}, nil
}

func expandMul(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	left, right, widen := spellInputs(b, n, 0), spellInputs(b, n, 3), b.With(graph.Attrs{"to": int(tensor.Int32)})
	centered := func(q *graph.Value, m spelledMapping) *graph.Value {
		return b.Op("Sub", widen.Op("Cast", q), widen.Op("Cast", m.zero))
	}
	product := b.Op("Mul", centered(n.Input(0), left), centered(n.Input(3), right))
	reach := b.Op("Mul", asScalar(b, b.Op("Mul", left.scale, right.scale)), b.Float(math.MaxInt32))
	return []*graph.Value{product, b.Op("Neg", reach), reach}, nil
}
