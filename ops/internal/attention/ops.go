// Package attention defines attention, as ONNX has it and as one fused node, and the other operators that transformer
// encoders are lowered to.
package attention

import "github.com/qcompile/qcompile/graph"

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return []*graph.Op{
		standardOp, canonicalOp, fusedOp, cachedOp, packOp, unpackOp, normQuantizeOp, mulQuantizeOp, checkLengthOp,
	}
}
