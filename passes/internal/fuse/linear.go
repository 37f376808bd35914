// Package fuse gives each layer with weights one node, and folds into it the constant arithmetic around it.
package fuse

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// Linear rewrites
//
//	MatMul(x, w), Gemm(x, w, c)  to  Linear(x, w, c)
//	MatMul(w, x)                 to  Linear(xᵀ, wᵀ)ᵀ
//
// where w is a constant matrix, in float or behind DQ. What that leaves to compute on constants is left
// to constant folding, so that layers which share a matrix go on sharing it.
var Linear = passes.Rewrite("make-linear", "Turn products with a constant matrix into Linear nodes.",
	transposedWeight, matMul, batchOfOne, leftMatMul, gemm)

// stored reports whether v is a float32 weight of the given rank.
func stored(v *graph.Value, rank int) bool {
	_, quantized := quant.Stored(v)
	if t, ok := quant.Source(v); ok && t.Codes.Producer().Is("Transpose") { // as transposedWeight leaves it
		quantized = t.Constant() && t.Codes.Producer().Input(0).Const() != nil
	}
	return (quantized || v.Const() != nil) && v.Type().DType == tensor.Float32 && v.Type().Rank() == rank
}

var matMul = passes.Rule{
	Name:  "matmul",
	Match: "MatMul(x, w)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if !stored(m.Value("w"), 2) {
			return nil, nil
		}
		return m.Op(dialect.Linear, m.Value("x"), m.Value("w")), nil
	},
}

var batchOfOne = passes.Rule{
	Name:  "batch-of-one",
	Match: "MatMul(x, #w)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, w := m.Value("x"), m.Data("w")
		batch := w.Rank() - 2
		if batch < 1 || w.DType() != tensor.Float32 {
			return nil, nil
		}
		if w.Shape()[:batch].Len() != 1 || x.Type().Rank() < w.Rank() {
			return nil, passes.Decline("the weights are several matrices, or have more axes than the input")
		}
		return m.Op(dialect.Linear, x, graph.Constant(m.Value("w").Name(), w.Reshape(w.Shape()[batch:]...))), nil
	},
}

// minLeftWeights is the least size of a matrix on the left that repays the transposes around its Linear node.
const minLeftWeights = 256

var leftMatMul = passes.Rule{
	Name:  "left-matmul",
	Match: "MatMul(#w, x)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		w, x := m.Value("w"), m.Value("x")
		if !stored(w, 2) || x.Type().Rank() < 2 {
			return nil, nil
		}
		if w.Const().Len() < minLeftWeights {
			return nil, passes.Decline("the matrix is too small to repay the transposes")
		}
		swap := func(v *graph.Value) *graph.Value {
			rank := v.Type().Rank()
			return m.Named(m.Root.Name()+"_swap").Transpose(v, graph.Swap(rank, rank-2, rank-1)...)
		}
		return swap(m.Op(dialect.Linear, swap(x), swap(w))), nil
	},
}

var gemm = passes.Rule{
	Name:  "gemm",
	Match: "Gemm(x, w, c?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, w, c := m.Value("x"), m.Value("w"), m.Value("c")
		if !stored(w, 2) {
			return nil, nil
		}
		if m.Root.Int("transA") != 0 {
			x = m.Transpose(x, 1, 0)
		}
		if m.Root.Int("transB") != 0 {
			w = m.Transpose(w, 1, 0)
			w.SetName(m.Value("w").Name())
		}
		alpha, beta := m.Root.Float("alpha"), m.Root.Float("beta")
		if beta == 0 {
			c = nil
		}
		if alpha == 1 && (c == nil || beta == 1 && stored(c, 1) && c.Type().Dim(0) == w.Type().Dim(1)) {
			return m.Op(dialect.Linear, x, w, c), nil
		}
		y := m.Op("Mul", m.Op(dialect.Linear, x, w), m.Float(alpha))
		if c != nil {
			y = m.Op("Add", y, m.Op("Mul", c, m.Float(beta)))
		}
		return y, nil
	},
}

var transposedWeight = passes.Rule{
	Name:  "transposed-weight",
	Match: "Transpose(w:&" + quant.DequantizeOp + "(#q, scale, zero?))",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		w, ok := quant.Source(m.Value("w"))
		if !ok || !w.Constant() && !w.Along(w.Axis) {
			return nil, passes.Decline("the weights do not have float32 scales along one axis, or in constant blocks")
		}
		perm, err := dialect.Permutation(m.Root, m.Data("q").Rank())
		if err != nil || len(perm) == 0 {
			return nil, err
		}
		w.Axis = slices.Index(perm, w.Axis)
		w.Codes = m.With(m.Root.Attrs()).Op("Transpose", w.Codes)
		if w.Granularity == quant.PerBlock {
			shape := w.Scale.Const().Shape()
			w.Scale = graph.Constant(w.Scale.Name(), w.Scale.Const().Transpose(perm...))
			if zeros := w.ZeroPoint.Const(); zeros != nil {
				w.ZeroPoint = graph.Constant(w.ZeroPoint.Name(), zeros.Reshape(shape...).Transpose(perm...))
			}
		}
		return w.Real(m.Builder), nil
	},
}
