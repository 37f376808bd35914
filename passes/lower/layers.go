package lower

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/qdq"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// swapLayers gives each product of 8-bit operands an int32 result, and says explicitly what becomes of that:
//
//	Layer(DequantizeLinear(x, sx), DequantizeLinear(w, sw), b)  to  Dequantize(IntLayer(x, w, b), sx*sw)
//	Mul(DequantizeLinear(a), DequantizeLinear(b))               to  Dequantize(qcompile.Mul(a, b))
//	MatMul(DequantizeLinear(a), DequantizeLinear(b))            to  IntMatMul(a, b), which scales its own sums
//	Cast(MatMulInteger(x, w)) * s                               to  Dequantize(IntLinear(x, w), s)
//	QuantizeLinear(Dequantize(sums))                            to  Requantize(sums)
//
// A scale that is found at run time, and a bias that is not an int32 of the sums' scale, follow as Mul and Add.
var swapLayers = passes.Rewrite("swap-layers", "Swap products of 8-bit operands for integer ones.",
	passes.Rule{Name: "layer", Match: "Conv|qcompile.Linear(x, w, bias?)", Rewrite: swapLayer},
	passes.Rule{Name: "integer", Match: "ConvInteger|MatMulInteger(x, w, xZero?, wZero?)", Rewrite: swapInteger},
	passes.Rule{Name: "mul", Match: "Mul(a:&DequantizeLinear(...), b:&DequantizeLinear(...))", Rewrite: swapMul},
	passes.Rule{Name: "matmul", Match: "MatMul(a:&DequantizeLinear(...), b)", Rewrite: swapMatMul},
	passes.Rule{
		Name: "integer-bias", Match: "Add(p:qcompile.IntConv|qcompile.IntLinear(...), #bias)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			p := productOf(m)
			bias := p.byChannel(m.Data("bias"))
			if bias == nil || p.last != dialect.Sums || p.Input(dialect.ProductOffset) != nil {
				return nil, nil
			}
			return p.with(nil, slot{dialect.ProductOffset, bias}), nil
		},
	},
	passes.Rule{
		Name:  "scaled-cast",
		Match: "Mul(Cast(p:&qcompile.IntConv|qcompile.IntLinear(...)), (&Mul(rows, #scale) | #scale))",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			p, scale := productOf(m), m.Value("scale")
			if p.last != dialect.Sums || scale.Type().DType != tensor.Float32 || p.byChannel(scale.Const()) == nil {
				return nil, nil
			}
			y := m.Op(dialect.Dequantize, m.Value("p"), scale)
			if rows := m.Value("rows"); rows != nil {
				y = m.Op("Mul", y, rows)
			}
			return y, nil
		},
	},
	passes.Rule{
		Name: "requantize", Match: "QuantizeLinear(qcompile.Dequantize(sums, scale, second?), ...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			to, ok := quantizeGrid(m.Root)
			if !ok || m.Value("sums").Type().DType != tensor.Int32 {
				return nil, nil
			}
			return m.Op(dialect.Requantize, to.operands(m.Value("sums"), m.Value("scale"), m.Value("second"))...), nil
		},
	},
)

// An operand is the 8-bit input of a layer. Its scale is the product of a constant and of rows, unless that is nil.
type operand struct {
	codes, zero, rows *graph.Value
	scale             float32
}

// operandOf finds the codes that x is dequantized from, if its scale is the same along its last so many axes.
func operandOf(b graph.Builder, x *graph.Value, summed int) (operand, bool) {
	n := x.Producer()
	if codes, g, ok := codesOf(b, x); ok {
		return operand{codes: codes, zero: code(g.zero), scale: g.scale}, true
	}
	switch {
	case n.Is("DequantizeLinear") && qdq.PerTensor(n) && n.Input(1).Type().Rank() <= 1:
		return operand{n.Input(0), n.Input(2), n.Input(1), 1}, true
	case !n.Is(dialect.DequantizeRows):
		return operand{}, false
	}
	scales := n.Input(1).Type()
	for back := 1; back <= summed; back++ {
		if scales.Dim(-back) != graph.Fixed(1) && !scales.Unranked {
			return operand{}, false
		}
	}
	// Without a rank, only the axis at which the scales were found can vouch for them.
	found := n.Input(1).Producer()
	return operand{n.Input(0), code(dialect.RowZeroPoint), n.Input(1), 1},
		!scales.Unranked || found.Is(dialect.QuantizeRows) && found.Int("axis") <= -summed
}

func swapLayer(m *passes.Match) (*graph.Value, error) {
	w, ok := storedOf(m.Value("w"))
	if !ok {
		return nil, nil
	}
	shape := w.codes.Const().Shape()
	op, outputs, trailing := dialect.IntLinear, 1, 0
	if m.Root.Is("Conv") {
		op, outputs, trailing = dialect.IntConv, 0, len(shape)-2
	}
	x, ok := operandOf(m.Builder, m.Value("x"), 1+trailing)
	if !ok {
		return nil, passes.Decline("the input is not in 8 bits, with one scale for all that a weight meets")
	}
	if !w.inBytes(outputs) {
		return nil, passes.Decline("the weights are not in 8 bits, with scales by output channel")
	}
	room := math.MaxInt32 - reach(w, shape.Len()/shape[outputs])
	if room < 0 {
		return nil, passes.Decline("its sums could overflow int32")
	}
	scales := slices.Clone(w.scales)
	for i := range scales {
		scales[i] *= x.scale
		if math.IsInf(float64(scales[i]), 0) {
			return nil, passes.Decline("the product of its scales is not finite")
		}
	}
	inputs, bias := dialect.IntegerSlots([]*graph.Value{x.codes, w.codes, x.zero, w.zero}), m.Value("bias")
	// An int32 bias is packed with the weights, so a matrix that several layers use would be packed for each.
	shared := op == dialect.IntLinear && (len(m.Value("w").Uses()) > 1 || len(w.codes.Uses()) > 1)
	if b, ok := storedOf(bias); ok && x.rows == nil && !shared && addsToSums(b, scales, room) {
		inputs[dialect.ProductOffset], bias = b.codes, nil
	}
	y := m.Op(dialect.Dequantize, m.With(m.Root.Attrs()).Op(op, inputs...), m.Const(along(tensor.Of(scales), trailing)))
	if x.rows != nil {
		y = m.Op("Mul", y, x.rows)
	}
	if bias != nil {
		y = m.Op("Add", y, m.Op("Reshape", bias, m.Ints(append([]int{-1}, slices.Repeat([]int{1}, trailing)...)...)))
	}
	return y, nil
}

// reach bounds the magnitude of a sum of so many products with the weights w.
func reach(w stored, depth int) int64 {
	weight := int64(math.MaxUint8)
	if w.codes.Type().DType == tensor.Int8 && slices.Max(w.zeroBytes()) == 0 {
		weight = -math.MinInt8
	}
	return int64(depth) * weight * math.MaxUint8
}

// addsToSums reports whether a bias is in the units of sums with the given scales, and fits the room they leave.
func addsToSums(bias stored, scales []float32, room int64) bool {
	if bias.codes.Type().DType != tensor.Int32 || slices.Max(bias.zeroBytes()) != 0 {
		return false
	}
	for i, v := range tensor.Data[int32](bias.codes.Const()) {
		ratio := float64(bias.scales[i%len(bias.scales)]) / float64(scales[i%len(scales)])
		if !(math.Abs(ratio-1) < 1e-6) || max(int64(v), -int64(v)) > room {
			return false
		}
	}
	return bias.codes.Const().Len() >= len(scales)
}

func swapInteger(m *passes.Match) (*graph.Value, error) {
	op, w := dialect.IntConv, m.Data("w")
	if m.Root.Is("MatMulInteger") {
		if zero := m.Value("xZero"); w == nil || w.Rank() != 2 || zero != nil && !qdq.Single(zero) {
			return nil, nil
		}
		op = dialect.IntLinear
	}
	return m.With(m.Root.Attrs()).Op(op, dialect.IntegerSlots(m.Root.Inputs())...), nil
}

func swapMul(m *passes.Match) (*graph.Value, error) {
	a, aGrid, aOK := codesOf(m.Builder, m.Value("a"))
	b, bGrid, bOK := codesOf(m.Builder, m.Value("b"))
	if !aOK || !bOK {
		return nil, nil
	}
	mul := m.Node(dialect.MulCodes, 3, append(aGrid.operands(a), bGrid.operands(b)...)...)
	return m.Op(dialect.Dequantize, mul.Outputs()...), nil
}

func swapMatMul(m *passes.Match) (*graph.Value, error) {
	a, aGrid, aOK := codesOf(m.Builder, m.Value("a"))
	b, bGrid, bOK := codesOf(m.Builder, m.Value("b"))
	scale := aGrid.scale * bGrid.scale
	if !aOK || !bOK || !usable(scale) {
		return nil, passes.Decline("the operands are not in 8 bits, each with one constant scale")
	}
	return m.With(graph.Attrs{"scale": scale}).Op(dialect.IntMatMul, a, b, code(aGrid.zero), code(bGrid.zero)), nil
}

// swapFloatLayers gives float layers an epilogue to fold into.
var swapFloatLayers = passes.Rewrite("swap-float-layers", "Give float products an epilogue.", passes.Rule{
	Name:  "float-layer",
	Match: "Conv|qcompile.Linear(x, ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		op := dialect.FloatLinear
		if m.Root.Is("Conv") {
			op = dialect.FloatConv
		}
		if m.Value("x").Type().DType != tensor.Float32 {
			return nil, nil
		}
		return m.With(m.Root.Attrs()).Op(op, m.Root.Inputs()...), nil
	},
})
