// Package integer defines the operators that enter and leave 8 bits, and the element-wise ones that stay there.
package integer

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
)

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return []*graph.Op{
		qlinearConv, qlinearMatMul, packOp, unpackOp,
		quantizeLinear, dequantizeLinear, dynamicQuantizeLinear, quantizeRows, dequantizeRows,
		quantizeOp, requantizeOp, dequantizeOp, mulOp, quantizePlanes,
		intSum(dialect.IntAdd, 1), intSum(dialect.IntSub, -1), intMul, tableOp, flipSign,
	}
}

// always returns the Prepare of an operator that has nothing to pack.
func always(kernel graph.Kernel) func(*graph.Node) (graph.Kernel, error) {
	return func(*graph.Node) (graph.Kernel, error) { return kernel, nil }
}
