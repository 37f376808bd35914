package encoder

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

const (
	anyQuantize = quant.QuantizeOp + "|" + dialect.Quantize
	anyNorm     = "y:&LayerNormalization|RMSNormalization(x, #gamma, #beta?)"
)

// QuantizeEarly has attention and norms quantize their results while those are in cache. The residual that a norm
// follows is already in the epilogue of the product before it.
var QuantizeEarly = passes.Rewrite("quantize-early", "Fold quantization into the attention, norm or Mul before it.",
	passes.Rule{
		Name:  "attention",
		Match: anyQuantize + "(y:" + anyAttention + "(...), #scale, #zero?)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			n := m.Producer("y")
			scales, zero, err := quantizerOf(m)
			if err != nil {
				return nil, err
			}
			inputs := make([]*graph.Value, dialect.AttentionScale)
			copy(inputs, n.Inputs())
			return m.Named(n.Name()).With(n.Attrs()).Op(dialect.FusedAttention, append(inputs, scales, zero)...), nil
		},
	},
	passes.Rule{
		Name:  "norm",
		Match: anyQuantize + "(" + anyNorm + ", #scale, #zero?)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			scales, zero, err := quantizerOf(m)
			if err != nil {
				return nil, err
			}
			return fuseNorm(m, scales, zero)
		},
	},
	passes.Rule{
		Name:  "norm-by-row",
		Match: quant.QuantizeRowsOp + "(Mul?(" + anyNorm + ", #factors))",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			factors, ok := rowOf(m, "factors")
			if !ok || !lastAxis(m.Root) {
				return nil, passes.Decline("the rows or the factors are not along the last axis")
			}
			return fuseNorm(m, factors, nil)
		},
	},
	passes.Rule{
		Name:  "factors-by-row",
		Match: quant.QuantizeRowsOp + "(Mul(y, #factors), #zero?)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			factors, ok := rowOf(m, "factors")
			if !ok || !lastAxis(m.Root) {
				return nil, passes.Decline("the rows or the factors are not along the last axis")
			}
			sign, _ := quant.SignOf(m.Value("zero"))
			b := graph.Before(m.Root).With(graph.Attrs{"zero_point": int(sign.ZeroPoint())})
			fused := b.Node(dialect.MulQuantize, 2, m.Value("y"), factors)
			m.Replace(m.Root.Output(1), fused.Output(dialect.NormRowScales))
			return fused.Output(dialect.NormCodes), b.Err()
		},
	},
)

// rowOf returns a captured constant, which may be omitted, as a vector with an element for each column of y.
func rowOf(m *passes.Match, name string) (*graph.Value, bool) {
	if m.Value(name) == nil {
		return nil, true
	}
	row, ok := along(m.Data(name), m.Value("y").Type(), -1)
	return m.Const(tensor.Of(row)), ok
}

// quantizerOf returns the scales and the zero point by which the root quantizes y.
func quantizerOf(m *passes.Match) (scales, zero *graph.Value, err error) {
	n, ok := m.Root, true
	scales, zero = m.Value("scale"), m.Value("zero")
	if zero == nil {
		zero = m.Const(tensor.Scalar[uint8](0))
	}
	if _, single := number(scales); !single {
		scales, ok = rowOf(m, "scale")
		ok = ok && n.Is(dialect.Quantize)
	}
	if n.Is(quant.QuantizeOp) {
		ok = ok && quant.ConvertsPerTensor(n)
	}
	if !ok || n.Output(0).Type().DType != tensor.Uint8 || zero.Type().DType != tensor.Uint8 {
		return nil, nil, passes.Decline("the result is not uint8, with one scale or one for each column")
	}
	return scales, zero, nil
}

func fuseNorm(m *passes.Match, factors, zero *graph.Value) (*graph.Value, error) {
	n, y := m.Producer("y"), m.Value("y")
	gamma, gammaFits := rowOf(m, "gamma")
	beta, betaFits := rowOf(m, "beta")
	if !gammaFits || !betaFits || !lastAxis(n) || len(n.Outputs()) > 1 || n.Graph() != m.Graph() {
		return nil, passes.Decline("the norm is not a plain one of rows")
	}
	attrs, outputs := graph.Attrs{"epsilon": n.Float("epsilon")}, dialect.NormFloats
	if n.Is("RMSNormalization") {
		attrs["centered"] = 0
	}
	if len(y.Uses()) > 1 {
		outputs++
	}
	b := graph.Before(n) // the floats may be read before the codes are
	fused := b.With(attrs).Node(dialect.NormQuantize, outputs, m.Value("x"), gamma, beta, factors, zero)
	if floats := fused.Output(dialect.NormFloats); floats != nil {
		m.Replace(y, floats)
	}
	if scales := m.Root.Output(1); scales != nil {
		m.Replace(scales, fused.Output(dialect.NormRowScales))
	}
	return fused.Output(dialect.NormCodes), b.Err()
}
