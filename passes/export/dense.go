package export

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
)

// scaleRowsLast rewrites
//
//	Linear(DequantizeRows(q, scales, zero), w, bias)  to  Linear(DQ(q, 1, zero), w) * scales + bias
//
// so that both operands of the product come straight from a DQ node with constant scales.
var scaleRowsLast = passes.Rewrite("scale-rows-last", "Apply the scales of rows after the product.", passes.Rule{
	Name:  "scale-rows-last",
	Match: dialect.Linear + "(&" + quant.DequantizeRowsOp + "(q, scales, zero?), w, bias?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if _, ok := quant.Stored(m.Value("w")); !ok || !scalesRowsOf(m.Value("scales"), m.Value("q")) {
			return nil, passes.Decline("the weights are not in 8 bits, or a scale is not that of whole rows")
		}
		unit := quant.Params{Scale: 1, ZeroPoint: quant.RowZeroPoint}.Scheme()
		unit.ZeroPoint = cmp.Or(m.Value("zero"), unit.ZeroPoint)
		sums := m.Op(dialect.Linear, unit.Dequantize(beside(m, "_steps"), m.Value("q")), m.Value("w"))
		y := beside(m, "_rows").Op("Mul", sums, m.Value("scales"))
		if bias := m.Value("bias"); bias != nil {
			y = beside(m, "_bias").Op("Add", y, bias)
		}
		return y, nil
	},
})

// restoreRowScales and restoreRowBias undo [scaleRowsLast].
var (
	restoreRowScales = passes.Rule{
		Name:  "row-scales",
		Match: "Mul(p:" + dialect.Linear + "(&" + quant.DequantizeOp + "(q, 1, #zero), w), scales)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if !scalesRowsOf(m.Value("scales"), m.Value("q")) {
				return nil, nil
			}
			rows, _ := quant.Read(m.Value("scales").Producer())
			if !rows.ZeroPoint.Const().Equal(m.Data("zero")) {
				return nil, nil
			}
			return m.Like(m.Producer("p"), rows.Dequantize(m.Builder, m.Value("q")), m.Value("w")).Output(0), nil
		},
	}
	restoreRowBias = passes.Rule{
		Name:  "row-bias",
		Match: "Add(p:" + dialect.Linear + "(x:&" + quant.DequantizeRowsOp + "(...), w), #bias)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if !isBiasOf(m.Value("bias"), m.Value("w")) {
				return nil, nil
			}
			return m.Like(m.Producer("p"), m.Value("x"), m.Value("w"), m.Value("bias")).Output(0), nil
		},
	}
)

// scalesRowsOf reports whether scales were found with codes, and each is the same along the last axis of those. The
// codes of whole samples may have been taken as patches.
func scalesRowsOf(scales, codes *graph.Value) bool {
	found := scales.Producer()
	if !found.Is(quant.QuantizeRowsOp) || scales != found.Output(1) {
		return false
	}
	if image, _ := imageBehind(codes); image == found.Output(0) {
		rank := codes.Type().Rank()
		return (found.Int("axis")+rank)%rank == 1
	}
	return codes == found.Output(0)
}

// isBiasOf reports whether v is a vector with an element for each column of w.
func isBiasOf(v, w *graph.Value) bool {
	return v.Type().Rank() == 1 && v.Type().Dim(0) == w.Type().Dim(1)
}

// separateBias rewrites
//
//	Linear(DQ(x), DQ(w), float bias)  to  Linear(DQ(x), DQ(w)) + bias
//
// since ONNX Runtime keeps a Gemm with a float bias in float. Where it knows the shapes, it also joins a MatMul and the
// Add of a vector into such a Gemm, so the bias gets the rank of the result. Canonicalizing folds it in again.
var separateBias = passes.Rewrite("separate-bias", "Keep float biases out of integer products.", passes.Rule{
	Name:  "separate-bias",
	Match: dialect.Linear + "(x:&" + quant.DequantizeOp + "(...), w:&" + quant.DequantizeOp + "(...), #bias)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, bias := m.Value("x").Type(), m.Data("bias")
		if x.Rank() < 2 || x.Rank() > 2 && openSizes(x) > 1 {
			return nil, nil // it is written as MatMul and Add, which stay apart
		}
		shape := append(slices.Repeat([]int{1}, x.Rank()-1), bias.Len())
		wide := graph.Constant(m.Value("bias").Name(), bias.Reshape(shape...))
		return beside(m, "_bias").Op("Add", m.Op(dialect.Linear, m.Value("x"), m.Value("w")), wide), nil
	},
})

// openSizes counts the axes of t whose size is not fixed.
func openSizes(t graph.Type) (count int) {
	for _, d := range t.Dims {
		if _, fixed := d.Size(); !fixed {
			count++
		}
	}
	return count
}

// beside returns a builder for a node that must not be mistaken for the matched layer, whose name plans and tunings
// use.
func beside(m *passes.Match, suffix string) graph.Builder { return m.Named(m.Root.Name() + suffix) }
