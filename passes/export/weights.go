package export

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// castWeights rewrites the weights of each layer that ONNX Runtime has no integer kernel for:
//
//	DQ(codes, scales)  to  Cast(codes) * scales
//
// ONNX Runtime never folds a DQ node, so it would dequantize them in every run, and could not pack them. It folds this
// form when it opens the file, and OpenVINO reads the two alike.
var castWeights = passes.Rewrite("cast-weights", "Let runtimes fold the weights that they use in float.", passes.Rule{
	Name:  "cast-weights",
	Match: quant.DequantizeOp + "(#codes, ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		y := m.Root.Output(0)
		w, ok := quant.Stored(y)
		if !ok || w.Granularity == quant.PerBlock || !inFloatOnly(y) {
			return nil, nil
		}
		if !w.Symmetric() || !w.Along(w.Axis) || w.Type != tensor.Int8 && w.Type != tensor.Int32 {
			return nil, passes.Decline("they are not int8 or int32, symmetric, with scales along one axis")
		}
		var shape []int
		if w.Granularity == quant.PerChannel {
			shape = slices.Repeat([]int{1}, w.Data().Rank()-w.Axis)
			shape[0] = len(w.Scales())
		}
		steps := beside(m, "_cast").With(graph.Attrs{"to": int(tensor.Float32)}).Op("Cast", w.Codes)
		return m.Op("Mul", steps, graph.Constant(w.Scale.Name(), w.Scale.Const().Reshape(shape...))), nil
	},
})

// inFloatOnly reports whether only layers read v, perhaps reshaped, and ONNX Runtime runs them all in float.
func inFloatOnly(v *graph.Value) bool {
	return !slices.ContainsFunc(v.Uses(), func(u graph.Use) bool {
		switch n := u.Node; {
		case n == nil:
			return true
		case n.Op().View:
			return !inFloatOnly(n.Output(0))
		case n.Is(dialect.Linear):
			return n.Input(0).Producer().Is(quant.DequantizeOp)
		case n.Op().Filter != nil:
			return u.Index == 0 || isEnclosed(n)
		default:
			return dialect.IntegerRNN(n.Op().Name) == ""
		}
	})
}

// isEnclosed reports whether the layer n reads from a DQ node, and its result only becomes codes. ONNX Runtime fuses
// such a convolution. Given float weights there, it would round them again by a scale of its own.
func isEnclosed(n *graph.Node) bool {
	next := n.Output(0).Consumer()
	for next.Moves() != 0 || layer.Rule(next).Role == graph.Clamp { // it moves a Q node up through these
		next = next.Output(0).Consumer()
	}
	return n.Input(0).Producer().Is(quant.DequantizeOp) && next.Is(quant.QuantizeOp)
}

// RestoreWeights undoes [castWeights]. It is part of canonicalizing, and must come before constants are folded.
var RestoreWeights = passes.Rewrite("restore-weights", "Recognize 8-bit weights that are scaled by Cast and Mul.",
	passes.Rule{
		Name:  "restore-weights",
		Match: "Mul(&Cast(#codes), #scales)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			codes, scales := m.Data("codes"), m.Data("scales")
			if scales.DType() != tensor.Float32 || !holdsWeights(codes, m.Root.Output(0)) {
				return nil, nil
			}
			if m.Env.ForFile {
				return nil, passes.Decline("weights that are to be quantized must become floats")
			}
			s := quant.Scheme{Type: codes.DType()}
			if scales.Len() != 1 {
				s.Granularity, s.Axis = quant.PerChannel, codes.Rank()-scales.Rank()
				if s.Axis < 0 || scales.Shape()[0] != scales.Len() || codes.Shape()[s.Axis] != scales.Len() {
					return nil, passes.Decline("the scales are not along one axis")
				}
			}
			s.Scale = graph.Constant(m.Value("scales").Name(), scales.Reshape(scales.Len()))
			return s.Dequantize(m.Builder, m.Value("codes")), nil
		},
	})

// holdsWeights reports whether codes, which v is made from, are an int8 matrix or the int32 bias of a convolution.
func holdsWeights(codes *tensor.Tensor, v *graph.Value) bool {
	if codes.DType() == tensor.Int32 {
		n := v.Consumer()
		return n != nil && n.Op().Filter != nil && n.Input(dialect.ProductBias) == v
	}
	return codes.DType() == tensor.Int8 && codes.Rank() >= 2
}
