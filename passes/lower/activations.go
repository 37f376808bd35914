package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// unsignActivations adds 128 to int8 activations and to their zero points, since the kernels take uint8:
//
//	Q(x, s, z)   to  FlipSign(Q(x, s, z+128))
//	DQ(q, s, z)  to  DQ(FlipSign(q), s, z+128)
//
// The flips then meet and cancel.
var unsignActivations = passes.Rewrite("unsign-activations", "Make int8 activations uint8.",
	passes.Rule{
		Name:  "quantize",
		Match: q + "(x, scale, zero?)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if !quant.ConvertsPerTensor(m.Root) || m.Root.Output(0).Type().DType != tensor.Int8 {
				return nil, nil
			}
			return m.Op(dialect.FlipSign, unsignedScheme(m).Quantize(m.Builder, m.Value("x")).Codes), nil
		},
	},
	passes.Rule{
		Name:  "dequantize",
		Match: dq + "(q, scale, zero?)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if !quant.ConvertsPerTensor(m.Root) || !signedActivation(m.Value("q")) {
				return nil, nil
			}
			codes := unsigned(m.Builder, m.Value("q"))
			return unsignedScheme(m).Dequantize(m.Builder, codes), nil
		},
	},
	passes.Rule{
		Name:  "product",
		Match: "ConvInteger|MatMulInteger(q, w, zero?, wZero?)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if !signedActivation(m.Value("q")) {
				return nil, nil
			}
			inputs := []*graph.Value{unsigned(m.Builder, m.Value("q")), m.Value("w"), unsignedZero(m), m.Value("wZero")}
			return m.Like(m.Root, inputs...).Output(0), nil
		},
	},
	passes.Rule{
		Name:  "movement",
		Match: "*(&" + dialect.FlipSign + "(q), ...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if !copiesOnly(m.Root) || m.Value("q").Type().DType != tensor.Uint8 {
				return nil, nil
			}
			codes := m.Like(m.Root, withInput(m.Root, 0, m.Value("q"))...).Output(0)
			return m.Op(dialect.FlipSign, codes), nil
		},
	},
)

// copiesOnly reports whether n has one output, all of whose elements come from its first input.
func copiesOnly(n *graph.Node) bool {
	motions := []graph.Motion{graph.Rearranges, graph.Selects, graph.Repeats, graph.Maximizes}
	return slices.Contains(motions, n.Moves()) && len(n.Outputs()) == 1
}

func signedActivation(v *graph.Value) bool { return v.Type().DType == tensor.Int8 && v.Const() == nil }

// unsignedScheme returns the match's int8 scheme, which has one scale, as uint8.
func unsignedScheme(m *passes.Match) quant.Scheme {
	return quant.Scheme{Type: tensor.Uint8, Scale: m.Value("scale"), ZeroPoint: unsignedZero(m)}
}

// unsignedZero returns the match's int8 zero point, which may be omitted, as uint8.
func unsignedZero(m *passes.Match) *graph.Value {
	if m.Value("zero") == nil {
		return code(quant.SignedOffset)
	}
	return unsigned(m.Builder, m.Value("zero"))
}

// moveConversions makes the stretch of a graph that is in 8 bits as long as it can be without changing any result:
//
//	Move(DQ(q))  to  DQ(Move(q))
//	Q(Move(x))   to  Move(Q(x))
//	Q(Clamp(x))  to  Clip(Q(x)), or nothing where saturation does the same
//	Shape(x)     to  the shape of x's codes
var moveConversions = passes.Rewrite("move-conversions", "Move and clamp 8-bit codes in place of real values.",
	passes.Rule{Name: "lower-dequantize", Match: "*(x:&" + dq + "(...), ...)", Rewrite: dequantizeLater},
	passes.Rule{Name: "raise-quantize", Match: q + "(y:*(x, ...), ...)", Rewrite: quantizeEarlier},
	passes.Rule{Name: "shape-of-codes", Match: "*(x)", Rewrite: shapeOfCodes},
)

// moves reports whether n only moves the elements of its first input.
func moves(n *graph.Node) bool {
	role := layer.Rule(n)
	return role.Role == graph.Movement && slices.Equal(role.Inputs, []int{0})
}

// moved adds a node that does to codes what n does to their real values.
func moved(b graph.Builder, n *graph.Node, codes *graph.Value, p quant.Params) *graph.Node {
	inputs := withInput(n, 0, codes)
	if n.Moves() == graph.Pads {
		inputs = withInput(n, n.Op().Fill, code(p.ZeroPoint))
		inputs[0] = codes
	}
	return b.Like(n, inputs...)
}

func dequantizeLater(m *passes.Match) (*graph.Value, error) {
	if !moves(m.Root) {
		return nil, nil
	}
	codes, p, ok := codesOf(m.Builder, m.Value("x"))
	if !ok {
		return nil, nil
	}
	for i, v := range moved(m.Builder, m.Root, codes, p).Outputs() {
		m.Replace(m.Root.Output(i), p.Scheme().Dequantize(m.Builder, v))
	}
	return nil, nil
}

func quantizeEarlier(m *passes.Match) (*graph.Value, error) {
	n, x := m.Producer("y"), m.Value("x")
	p, ok := quantizesBy(m.Root)
	switch {
	case !ok:
		return nil, nil
	case n.Moves() == graph.Selects: // it would quantize more
		return nil, nil
	case moves(n) && x.Consumer() == n && x.Producer() != nil:
		return moved(m.Builder, n, p.Scheme().Quantize(m.Builder, x).Codes, p).Output(0), nil
	case layer.Rule(n).Role != graph.Clamp:
		return nil, nil
	}
	limits, err := limitsOf(m, n, m.Root)
	if err != nil {
		return nil, err
	}
	codes := p.Scheme().Quantize(m.Builder, x).Codes
	lo, hi := limits.Bytes()[0], limits.Bytes()[1]
	if lo > 0 || hi < 255 {
		codes = m.Op("Clip", codes, code(lo), code(hi))
	}
	return codes, nil
}

// shapeOfCodes keeps a reader of shapes from being the only reason to have a value in float.
func shapeOfCodes(m *passes.Match) (*graph.Value, error) {
	x := m.Value("x")
	if !m.Root.Op().ShapeOnly {
		return nil, nil
	}
	if n := x.Producer(); n.Is(dq) {
		return m.Like(m.Root, n.Input(0)).Output(0), nil
	}
	for _, u := range x.Uses() {
		if _, ok := quantizesBy(u.Node); ok && u.Graph == x.Graph() && u.Index == 0 {
			b := graph.After(x) // the shape may be read before the codes are made
			codes := b.Like(u.Node, u.Node.Inputs()...).Output(0)
			m.Replace(u.Node.Output(0), codes)
			return m.Like(m.Root, codes).Output(0), b.Err()
		}
	}
	return nil, nil
}

// foldScaling rewrites
//
//	Q(x * c, s, z)  to  Quantize(x, s / c, z)
var foldScaling = passes.Rewrite("fold-scaling", "Fold a constant factor into the quantization after it.", passes.Rule{
	Name:  "fold-scaling",
	Match: q + "(y:Mul|Div(x, #c), ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		p, ok := quantizesBy(m.Root)
		if !ok {
			return nil, errNotPerTensor
		}
		if !fitsInto(m.Data("c"), m.Value("x").Type()) {
			return nil, passes.Decline("the factor may broadcast the value to a larger shape")
		}
		scales := m.Data("c").Clone()
		for i, c := range tensor.Data[float32](scales) {
			scale := p.Scale / c
			if m.Producer("y").Is("Div") {
				scale = p.Scale * c
			}
			if !usable(scale) {
				return nil, passes.Decline("the factor %g leaves no usable scale", c)
			}
			tensor.Data[float32](scales)[i] = scale
		}
		return m.Op(dialect.Quantize, m.Value("x"), m.Const(scales), code(p.ZeroPoint)), nil
	},
})

// fitsInto reports whether c is certain to broadcast to t without changing that.
func fitsInto(c *tensor.Tensor, t graph.Type) bool {
	for axis, size := range c.Shape() {
		if size != 1 && t.Dim(axis-c.Rank()) != graph.Fixed(size) {
			return false
		}
	}
	return c.Rank() <= max(0, t.Rank())
}
