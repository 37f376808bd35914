package split

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A Binder is a kernel that has nothing to prepare before it knows its shapes.
type Binder func(n *graph.Node, c *graph.Call) (graph.Step, error)

// Prepare is the [graph.Op.Prepare] of such a kernel.
func (bind Binder) Prepare(n *graph.Node) (graph.Kernel, error) {
	return func(c *graph.Call) (graph.Step, error) { return bind(n, c) }, nil
}

// Float is the set of element types that floating-point kernels compute in.
type Float interface{ float32 | float64 }

// ByPrecision returns the evaluation that has one kernel for a first output of float32, and one for float64.
func ByPrecision(single, double Binder) func(*graph.Node) (graph.Kernel, error) {
	return func(n *graph.Node) (graph.Kernel, error) {
		switch d := n.Output(0).Type().DType; d {
		case tensor.Float32:
			return single.Prepare(n)
		case tensor.Float64:
			return double.Prepare(n)
		default:
			return nil, fmt.Errorf("there is no kernel for %v: canonicalize the graph to compute it in float32", d)
		}
	}
}
