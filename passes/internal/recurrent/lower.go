package recurrent

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// SwapLayers rewrites
//
//	Layer(DQ(x), DQ(w), DQ(r), initial_h: DQ(Q(h)))  to  IntLayer(x, w, r, h)
//
// The pair gives the parameters with which each step's state is multiplied. The state itself stays in float, so h is
// taken from before the pair: a sequence then gives the same results whole as in pieces.
var SwapLayers = passes.Rewrite("swap-recurrent", "Swap recurrent layers of 8-bit operands for integer ones.",
	passes.Rule{Name: "recurrent", Match: floatLayer, Rewrite: swap},
	passes.Rule{
		Name:  "unused-unprojected",
		Match: dialect.LSTMP + "|" + dialect.IntLSTMP + "(...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if v := m.Root.Output(dialect.RNNUnprojected); v == nil || len(v.Uses()) > 0 {
				return nil, nil
			}
			in := inputsOf(m.Root)
			in[dialect.RNNCarrier] = nil
			return replace(m, m.With(m.Root.Attrs()).Node(m.Root.Op().Name, dialect.RNNUnprojected, in...))
		},
	},
)

func swap(m *passes.Match) (*graph.Value, error) {
	x, ok := quant.Source(m.Value("x"))
	if !ok {
		return nil, nil
	}
	in, attrs := inputsOf(m.Root), m.Root.Attrs()
	in[dialect.RNNX] = x.Codes
	switch p, static := dequantizedBy(m.Value("x")); {
	case static && x.Type == tensor.Uint8:
		dialect.XParams.Set(attrs, p)
	case byRow(x):
		dialect.XParams.Set(attrs, quant.Params{Scale: 1, ZeroPoint: quant.RowZeroPoint})
		in[dialect.RNNRowScale] = x.Scale
	default:
		return nil, passes.Decline("the input is not uint8, with one constant scale or one for each row")
	}
	for _, s := range matrices {
		if in[s.codes] == nil {
			continue
		}
		in[s.codes], in[s.scales] = integerMatrix(in[s.codes])
		if in[s.codes] == nil {
			return nil, passes.Decline("input %d is not symmetric int8 with scales by row, or could overflow", s.codes)
		}
	}
	if p, ok := dequantizedBy(in[dialect.RNNInitialH]); ok {
		dialect.HiddenParams.Set(attrs, p)
		quantize := in[dialect.RNNInitialH].Producer().Input(0).Producer()
		if same, ok := paramsOf(quantize); ok && same == p {
			in[dialect.RNNInitialH] = quantize.Input(0)
		}
	}
	if p, ok := dequantizedBy(in[dialect.RNNCarrier]); ok {
		dialect.UnprojectedParams.Set(attrs, p)
	}
	in[dialect.RNNCarrier] = nil
	return replace(m, m.With(attrs).Node(dialect.IntegerRNN(m.Root.Op().Name), len(m.Root.Outputs()), in...))
}

// matrices has the inputs that hold each matrix of an integer layer.
var matrices = []struct{ codes, scales int }{
	{dialect.RNNW, dialect.RNNWScale},
	{dialect.RNNR, dialect.RNNRScale},
	{dialect.RNNProjection, dialect.RNNProjectionScale},
}

// byRow reports whether x has exactly one scale for each row of its last axis, and the usual zero point.
func byRow(x quant.Tensor) bool {
	found := x.Scale.Producer()
	return x.Granularity == quant.PerRow && found.Is(quant.QuantizeRowsOp) && found == x.Codes.Producer() &&
		found.Input(1) == nil && (found.Int("axis") == -1 || found.Int("axis") == 2)
}

// paramsOf returns the parameters by which n, which may be nil, quantizes or dequantizes, if integer layers can use
// them.
func paramsOf(n *graph.Node) (quant.Params, bool) {
	t, ok := quant.Read(n)
	if !ok {
		return quant.Params{}, false
	}
	p, ok := t.Params()
	return p, ok && dialect.RNNAccepts(p)
}

// dequantizedBy is [paramsOf] for the node that dequantizes v, which may be nil.
func dequantizedBy(v *graph.Value) (quant.Params, bool) {
	p, ok := paramsOf(v.Producer())
	return p, ok && quant.Dequantizes(v.Producer())
}

// integerMatrix returns the int8 constant that a matrix of each direction is dequantized from, and a scale for each
// row. It returns nil if there is none, or the integer layers can't use it.
func integerMatrix(v *graph.Value) (codes, scales *graph.Value) {
	shape, fixed := v.Type().Shape()
	w, inOrder, ok := quant.StoredBehind(v)
	if !fixed || !ok || !inOrder || w.Data().Len() != shape.Len() {
		return nil, nil
	}
	rows, ok := w.RowScales(shape[2])
	if !ok || w.Type != tensor.Int8 || !w.Symmetric() || shape[2] > dialect.RNNMaxDepth {
		return nil, nil
	}
	return graph.Constant(w.Codes.Name(), w.Data().Reshape(shape...)),
		graph.Constant(w.Scale.Name(), tensor.Of(rows, shape[:2]...))
}

// HandOverCodes rewrites
//
//	Q(Move(IntLayer(...)))  to  Move(IntLayer(...) with a uint8 Y)
//
// where Move is any number of nodes that rearrange elements, and nothing else reads the real values.
var HandOverCodes = passes.Rewrite("hand-over-codes", "Have recurrent layers quantize their own results.", passes.Rule{
	Name:  "hand-over-codes",
	Match: quant.QuantizeOp + "(y, ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		p, ok := paramsOf(m.Root)
		if !ok || m.Root.Output(0).Type().DType != tensor.Uint8 {
			return nil, nil
		}
		var moves []*graph.Node
		y := m.Value("y")
		for n := y.Producer(); y.Consumer() != nil && n.Moves() == graph.Rearranges; n = y.Producer() {
			moves, y = append(moves, n), n.Input(0)
		}
		layer := y.Producer()
		if !dialect.IsIntegerRNN(layer) || layer.Output(dialect.RNNY) != y {
			return nil, nil
		}
		if y.Consumer() == nil || layer.Graph() != m.Graph() {
			return nil, passes.Decline("the layer's result is %w", passes.ErrShared)
		}
		attrs, b := layer.Attrs(), graph.Before(layer) // its final states may be read before the root
		dialect.YParams.Set(attrs, p)
		results := b.With(attrs).Node(layer.Op().Name, len(layer.Outputs()), layer.Inputs()...).Outputs()
		for i := dialect.RNNFinalH; i < len(results); i++ {
			m.Replace(layer.Output(i), results[i])
		}
		y = results[dialect.RNNY]
		for _, n := range slices.Backward(moves) {
			y = m.Like(n, append([]*graph.Value{y}, n.Inputs()[1:]...)...).Output(0)
		}
		return y, b.Err()
	},
})
