package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// foldRequantize makes each product give 8 bits or float itself, so that its int32 sums never reach memory.
var foldRequantize = passes.Rewrite("fold-requantize", "Fold Requantize and Dequantize into the product before them.",
	stage(dialect.Scaled, "requantize", dialect.Requantize+"("+anyProduct+", #scale, second?, yScale, yZero?)",
		foldConversion),
	stage(dialect.Scaled, "dequantize", dialect.Dequantize+"("+anyProduct+", #scale)", foldConversion),
	passes.Rule{
		Name: "mul", Rewrite: foldMul,
		Match: dialect.Requantize + "|" + dialect.Dequantize + "(y:" + dialect.MulCodes + "(...), ...)",
	},
)

// foldEpilogues moves what follows a product into it, for as long as that comes in the order of [dialect.Stage].
var foldEpilogues = passes.Rewrite("fold-epilogues", "Fold element-wise nodes into the product before them.",
	stage(dialect.Added, "factor", "Mul("+anyProduct+", #c)", foldFactor),
	stage(dialect.RowScaled, "row-scale", "Mul("+anyProduct+", rows)", foldRowScale),
	stage(dialect.Added, "bias", "Add("+anyProduct+", #c)", foldBias),
	stage(dialect.Added, "residual", "Add("+anyProduct+", residual)", func(p product) (*graph.Value, error) {
		if residual := p.m.Value("residual"); p.isFloat() && p.takes(residual) {
			return p.with(nil, slot{dialect.ProductResidual, residual}), nil
		}
		return nil, passes.Decline("the other operand is not a float32 tensor of the product's shape")
	}),
	stage(dialect.Clamped, "clamp", "*("+anyProduct+", ...)", foldClamp),
	stage(dialect.Activated, "activation", "*("+anyProduct+")", foldActivation),
	stage(dialect.Activated, "slope", "PRelu("+anyProduct+", #slope)", func(p product) (*graph.Value, error) {
		if slope := p.m.Data("slope"); slope.Len() == 1 && p.isFloat() {
			return p.with(graph.Attrs{"activation": "LeakyRelu", "alpha": tensor.Data[float32](slope)[0]}), nil
		}
		return nil, passes.Decline("it has several slopes")
	}),
	stage(dialect.Quantized, "quantize", q+"("+anyProduct+", ...)", func(p product) (*graph.Value, error) {
		if to, ok := quantizesBy(p.m.Root); ok {
			return p.with(dialect.YParams.Attrs(to)), nil
		}
		return nil, errNotPerTensor
	}),
	stage(dialect.Summed, "integer-residual",
		"("+dialect.IntAdd+"("+anyProduct+", s, z, residual, rs, rz, ys, yz) |"+
			" "+dialect.IntAdd+"(residual, rs, rz, "+anyProduct+", s, z, ys, yz))",
		foldSum),
	passes.Rule{
		Name: "limits", Rewrite: foldLimits,
		Match: "Clip((" + anyProduct + " |" +
			" p:" + dialect.IntAdd + "|" + dialect.IntSub + "|" + dialect.IntMul + "(...)), ...)",
	},
	raisePointwise,
)

func foldConversion(p product) (*graph.Value, error) {
	scale := p.byChannel(p.m.Data("scale"))
	if scale == nil || p.m.Value("second") != nil {
		return nil, passes.Decline("the range is not a scale by channel")
	}
	if p.m.Root.Is(dialect.Dequantize) {
		return p.with(nil, slot{dialect.ProductScale, scale}), nil
	}
	to, ok := paramsOf(p.m.Value("yScale"), p.m.Value("yZero"))
	if !ok || p.m.Root.Output(0).Type().DType != tensor.Uint8 {
		return nil, passes.Decline("the result is not uint8, with a constant scale")
	}
	return p.with(dialect.YParams.Attrs(to), slot{dialect.ProductScale, scale}), nil
}

func foldMul(m *passes.Match) (*graph.Value, error) {
	n, mul := m.Root, m.Producer("y")
	if len(mul.Outputs()) < 3 || n.Input(1) != mul.Output(1) || n.Input(2) != mul.Output(2) {
		return nil, passes.Decline("the range is not the product's own")
	}
	if n.Is(dialect.Requantize) && n.Input(3) == nil {
		return nil, passes.Decline("the result's range is not known until the product is")
	}
	for i, used := range n.Outputs()[1:] {
		if given := n.Input(3 + i); given != nil {
			m.Replace(used, given)
		}
	}
	inputs := append(withInput(mul, 5, mul.Input(5)), n.Input(3), n.Input(4))
	return m.Named(mul.Name()).With(n.Attrs()).Op(dialect.IntMul, inputs...), nil
}

// foldFactor scales the constants of an integer product. Those of a float one were scaled with its weights.
func foldFactor(p product) (*graph.Value, error) {
	c, bias := p.byChannel(p.m.Data("c")), p.Input(dialect.ProductBias)
	if p.Input(dialect.ProductScale) == nil {
		return nil, nil
	}
	if c == nil || bias != nil && bias.Const() == nil {
		return nil, passes.Decline("the factor or the bias is not a constant by channel")
	}
	scaled := []slot{{dialect.ProductScale, combined(vec.Mul, p.Input(dialect.ProductScale), c)}}
	if bias != nil {
		scaled = append(scaled, slot{dialect.ProductBias, combined(vec.Mul, bias, c)})
	}
	for _, s := range scaled {
		if !vec.Finite(tensor.Data[float32](s.value.Const())) {
			return nil, passes.Decline("the folded scale or bias would not be finite")
		}
	}
	return p.with(nil, scaled...), nil
}

// foldBias adds to the bias that a product has, if that is constant.
func foldBias(p product) (*graph.Value, error) {
	c, bias := p.byChannel(p.m.Data("c")), p.Input(dialect.ProductBias)
	if c == nil || !p.isFloat() || bias != nil && bias.Const() == nil {
		return nil, nil
	}
	if bias != nil {
		c = combined(vec.Add, bias, c)
	}
	return p.with(nil, slot{dialect.ProductBias, c}), nil
}

// combined applies an operation to two constants that are by channel.
func combined(op vec.Op, left, right *graph.Value) *graph.Value {
	a, b := tensor.Data[float32](left.Const()), tensor.Data[float32](right.Const())
	channels := max(len(a), len(b))
	results := slices.Repeat(a, channels/len(a))
	vec.Binary(op, results, vec.Full(results), vec.Full(slices.Repeat(b, channels/len(b))))
	return graph.Constant("", tensor.Of(results))
}

func foldRowScale(p product) (*graph.Value, error) {
	rows, x := p.m.Value("rows"), p.Input(dialect.ProductX)
	own := x.Producer().Is(quant.QuantizeRowsOp) && rows == x.Producer().Output(1)
	if own && !rows.Type().Unranked && p.Is(dialect.IntConv) { // a row of a convolution is a whole sample
		own = !slices.ContainsFunc(rows.Type().Dims[1:], func(d graph.Dim) bool { return d != graph.Fixed(1) })
	}
	if p.last != dialect.Scaled || !own && (!single(rows) || rows.Type().Rank() > 1) {
		return nil, nil
	}
	return p.with(nil, slot{dialect.ProductRowScale, rows}), nil
}

func foldClamp(p product) (*graph.Value, error) {
	if layer.Rule(p.m.Root).Role != graph.Clamp {
		return nil, nil
	}
	limits, err := limitsOf(p.m, p.m.Root)
	if err != nil {
		return nil, err
	}
	return p.with(graph.Attrs{"min": tensor.Data[float32](limits)[0], "max": tensor.Data[float32](limits)[1]}), nil
}

func foldActivation(p product) (*graph.Value, error) {
	n := p.m.Root
	name := n.Op().Name
	if n.Is("Gelu") && n.Text("approximate") == "tanh" {
		name = "GeluTanh"
	}
	if dialect.Activation(name) == nil || !p.isFloat() {
		return nil, nil
	}
	attrs := graph.Attrs{"activation": name}
	for _, parameter := range []string{"alpha", "beta"} {
		if n.Op().Declares(parameter) && n.Float(parameter) != 0 {
			attrs[parameter] = n.Float(parameter)
		}
	}
	return p.with(attrs), nil
}

// foldSum keeps the rounding between the product and the sum, so that no result changes.
func foldSum(p product) (*graph.Value, error) {
	m := p.m
	own, ownOK := paramsOf(m.Value("s"), m.Value("z"))
	other, otherOK := paramsOf(m.Value("rs"), m.Value("rz"))
	to, toOK := paramsOf(m.Value("ys"), m.Value("yz"))
	switch {
	case !ownOK || !otherOK || !toOK || p.last != dialect.Quantized:
		return nil, passes.Decline("the operands and the sum are not uint8, each with one constant scale")
	case !p.takes(m.Value("residual")):
		return nil, passes.Decline("the other operand does not have the product's shape")
	case own != dialect.YParams.Of(p.Node):
		return nil, passes.Decline("the product is quantized and dequantized with different scales")
	case p.Input(dialect.ProductResidual) != nil:
		return nil, passes.Decline("the product has a residual already")
	}
	attrs := dialect.SumParams.Attrs(to)
	dialect.ResidualParams.Set(attrs, other)
	for name, limit := range m.Root.Attrs() {
		if name == "min" || name == "max" {
			attrs["sum_"+name] = limit
		}
	}
	return p.with(attrs, slot{dialect.ProductResidual, m.Value("residual")}), nil
}

// foldLimits narrows the saturation of a uint8 result.
func foldLimits(m *passes.Match) (*graph.Value, error) {
	p, prefix := m.Producer("p"), ""
	if m.Value("p").Type().DType != tensor.Uint8 {
		return nil, nil
	}
	if p.Has("sum_scale") {
		prefix = "sum_"
	} else if p.Has("y_scale") {
		prefix = "y_"
	}
	limits, err := limitsOf(m, m.Root)
	if err != nil {
		return nil, err
	}
	attrs, lo, hi := p.Attrs(), limits.Ints()[0], limits.Ints()[1]
	for _, name := range []string{prefix + "min", prefix + "max"} {
		attrs[name] = min(max(p.Int(name), lo), hi)
	}
	return m.Named(p.Name()).With(attrs).Op(p.Op().Name, p.Inputs()...), nil
}
