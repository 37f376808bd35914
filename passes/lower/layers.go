package lower

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// swapLayers gives each product of 8-bit operands an int32 result, and says explicitly what becomes of that:
//
//	Layer(DQ(x, sx), DQ(w, sw), b)  to  Dequantize(IntLayer(x, w, b), sx*sw)
//	Mul(DQ(a), DQ(b))               to  Dequantize(qcompile.Mul(a, b))
//	MatMul(DQ(a), DQ(b))            to  IntMatMul(a, b), which scales its own sums
//	Cast(MatMulInteger(x, w)) * s   to  Dequantize(IntLinear(x, w), s)
//	Q(Dequantize(sums))             to  Requantize(sums)
//
// A scale that is found at run time, and a bias that is not an int32 of the sums' scale, follow as Mul and Add.
var swapLayers = passes.Rewrite("swap-layers", "Swap products of 8-bit operands for integer ones.",
	passes.Rule{Name: "layer", Match: "Conv|" + dialect.Linear + "(x, w, bias?)", Rewrite: swapLayer},
	passes.Rule{Name: "integer", Match: "ConvInteger|MatMulInteger(x, w, xZero?, wZero?)", Rewrite: swapInteger},
	passes.Rule{Name: "mul", Match: "Mul(a:&" + dq + "(...), b:&" + dq + "(...))", Rewrite: swapMul},
	passes.Rule{Name: "matmul", Match: "MatMul(a:&" + dq + "(...), b)", Rewrite: swapMatMul},
	passes.Rule{
		Name: "integer-bias", Match: "Add(p:" + dialect.IntConv + "|" + dialect.IntLinear + "(...), #bias)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			p := productOf(m)
			bias := p.byChannel(m.Data("bias"))
			if bias == nil || p.last != dialect.Sums || p.Input(dialect.ProductOffset) != nil {
				return nil, passes.Decline("the constant is not a first bias by channel on the int32 sums")
			}
			return p.with(nil, slot{dialect.ProductOffset, bias}), nil
		},
	},
	passes.Rule{
		Name:  "scaled-cast",
		Match: "Mul(Cast(p:&" + dialect.IntConv + "|" + dialect.IntLinear + "(...)), (&Mul(rows, #scale) | #scale))",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			p, scale := productOf(m), m.Value("scale")
			if p.last != dialect.Sums || scale.Type().DType != tensor.Float32 || p.byChannel(scale.Const()) == nil {
				return nil, passes.Decline("the factor is not a float32 scale by channel on the int32 sums")
			}
			y := m.Op(dialect.Dequantize, m.Value("p"), scale)
			if rows := m.Value("rows"); rows != nil {
				y = m.Op("Mul", y, rows)
			}
			return y, nil
		},
	},
	passes.Rule{
		Name: "requantize", Match: q + "(" + dialect.Dequantize + "(sums, scale, second?), ...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			to, ok := quantizesBy(m.Root)
			switch {
			case m.Value("sums").Type().DType != tensor.Int32:
				return nil, nil
			case !ok:
				return nil, errNotPerTensor
			}
			inputs := withParams(to, m.Value("sums"), m.Value("scale"), m.Value("second"))
			return m.Op(dialect.Requantize, inputs...), nil
		},
	},
)

// layerInput returns the quantized tensor that x is dequantized from, if it has 8 bits and one scale for all of its
// last so many axes. A constant scale is returned as factor, and is then nil in the tensor; otherwise factor is 1.
func layerInput(b graph.Builder, x *graph.Value, summed int) (t quant.Tensor, factor float32, ok bool) {
	if codes, p, ok := codesOf(b, x); ok {
		scheme := quant.Scheme{Type: tensor.Uint8, ZeroPoint: code(p.ZeroPoint)}
		return quant.Tensor{Codes: codes, Scheme: scheme}, p.Scale, true
	}
	t, ok = quant.Source(x)
	switch {
	case !ok || t.Bits() != 8:
		return t, 1, false
	case t.Granularity == quant.PerRow:
		return t, 1, t.Axis <= -summed || single(t.Scale)
	}
	return t, 1, t.Granularity == quant.PerTensor && t.Scale.Type().Rank() <= 1
}

func swapLayer(m *passes.Match) (*graph.Value, error) {
	w, ok := quant.Stored(m.Value("w"))
	if !ok {
		return nil, nil
	}
	shape := w.Data().Shape()
	op, outputs, trailing := dialect.IntLinear, 1, 0
	if m.Root.Is("Conv") {
		op, outputs, trailing = dialect.IntConv, 0, len(shape)-2
	}
	x, xScale, ok := layerInput(m.Builder, m.Value("x"), 1+trailing)
	if !ok {
		return nil, passes.Decline("the input is not in 8 bits, with one scale for all that a weight meets")
	}
	if !inBytes(w, outputs) {
		return nil, passes.Decline("the weights are not in 8 bits, with scales by output channel")
	}
	room := math.MaxInt32 - reach(w, shape.Len()/shape[outputs])
	if room < 0 {
		return nil, passes.Decline("its sums could overflow int32")
	}
	scales := slices.Clone(w.Scales())
	for i := range scales {
		scales[i] *= xScale
		if math.IsInf(float64(scales[i]), 0) {
			return nil, passes.Decline("the product of its scales is not finite")
		}
	}
	inputs := dialect.IntegerSlots([]*graph.Value{x.Codes, w.Codes, x.ZeroPoint, w.ZeroPoint})
	bias := m.Value("bias")
	// An int32 bias is packed with the weights, so a matrix that several layers use would be packed for each.
	shared := op == dialect.IntLinear && (len(m.Value("w").Uses()) > 1 || len(w.Codes.Uses()) > 1)
	if b, ok := quant.Stored(bias); ok && x.Scale == nil && !shared && addsToSums(b, scales, room) {
		inputs[dialect.ProductOffset], bias = b.Codes, nil
	}
	y := m.Op(dialect.Dequantize, m.With(m.Root.Attrs()).Op(op, inputs...), m.Const(along(tensor.Of(scales), trailing)))
	if x.Scale != nil {
		y = m.Op("Mul", y, x.Scale)
	}
	if bias != nil {
		y = m.Op("Add", y, m.Op("Reshape", bias, m.Ints(append([]int{-1}, slices.Repeat([]int{1}, trailing)...)...)))
	}
	return y, nil
}

// reach bounds the magnitude of a sum of so many products with the weights w.
func reach(w quant.Weights, depth int) int64 {
	weight := int64(math.MaxUint8)
	if w.Type == tensor.Int8 && w.Symmetric() {
		weight = -math.MinInt8
	}
	return int64(depth) * weight * math.MaxUint8
}

// addsToSums reports whether a bias is in the units of sums with the given scales, and fits the room they leave.
func addsToSums(bias quant.Weights, scales []float32, room int64) bool {
	if bias.Type != tensor.Int32 || !bias.Symmetric() || !bias.Along(bias.Axis) {
		return false
	}
	own := bias.Scales()
	for i, v := range tensor.Data[int32](bias.Data()) {
		ratio := float64(own[i%len(own)]) / float64(scales[i%len(scales)])
		if !(math.Abs(ratio-1) < 1e-6) || max(int64(v), -int64(v)) > room {
			return false
		}
	}
	return bias.Data().Len() >= len(scales)
}

func swapInteger(m *passes.Match) (*graph.Value, error) {
	op, w := dialect.IntConv, m.Data("w")
	if m.Root.Is("MatMulInteger") {
		if zero := m.Value("xZero"); w == nil || w.Rank() != 2 || zero != nil && !single(zero) {
			return nil, passes.Decline("it is not a product with a constant matrix, and one zero point for the input")
		}
		op = dialect.IntLinear
	}
	return m.With(m.Root.Attrs()).Op(op, dialect.IntegerSlots(m.Root.Inputs())...), nil
}

func swapMul(m *passes.Match) (*graph.Value, error) {
	a, aParams, aOK := codesOf(m.Builder, m.Value("a"))
	b, bParams, bOK := codesOf(m.Builder, m.Value("b"))
	if !aOK || !bOK {
		return nil, passes.Decline("the operands are not in 8 bits, each with one constant scale")
	}
	mul := m.Node(dialect.MulCodes, 3, append(withParams(aParams, a), withParams(bParams, b)...)...)
	return m.Op(dialect.Dequantize, mul.Outputs()...), nil
}

func swapMatMul(m *passes.Match) (*graph.Value, error) {
	a, aParams, aOK := codesOf(m.Builder, m.Value("a"))
	b, bParams, bOK := codesOf(m.Builder, m.Value("b"))
	scale := aParams.Scale * bParams.Scale
	if !aOK || !bOK || !usable(scale) {
		return nil, passes.Decline("the operands are not in 8 bits, each with one constant scale")
	}
	product := m.With(graph.Attrs{"scale": scale})
	return product.Op(dialect.IntMatMul, a, b, code(aParams.ZeroPoint), code(bParams.ZeroPoint)), nil
}

// swapFloatLayers gives float layers an epilogue to fold into.
var swapFloatLayers = passes.Rewrite("swap-float-layers", "Give float products an epilogue.", passes.Rule{
	Name:  "float-layer",
	Match: "Conv|" + dialect.Linear + "(x, ...)",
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
