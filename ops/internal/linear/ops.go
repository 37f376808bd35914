// Package linear defines the operators that multiply and add: convolutions and matrix products, in float and in
// integers, as ONNX has them and as lowering makes them.
package linear

import "github.com/qcompile/qcompile/graph"

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return []*graph.Op{
		convOp, convTranspose, convInteger, matMul, matMulInteger, gemmOp, einsum, groupedMatMul, linearOp,
		floatConv, intConv, floatLinear, intLinear, intMatMul, overlap, shuffle,
		blockLinear, blockFeedForward, blockTerms, precise,
	}
}
