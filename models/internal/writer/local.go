package writer

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// localConstants gives each nested graph its own copy of the constants that ONNX Runtime's fusions look for there, and
// returns the graph of each copy. A matrix that has other readers is stored once, and reaches the nested graph through
// a Reshape that changes nothing. ONNX Runtime folds that into a copy as it opens the file.
func localConstants(g *graph.Graph) map[*graph.Value]*graph.Graph {
	type key struct {
		constant *graph.Value
		home     *graph.Graph
	}
	copies, homes := map[key]*graph.Value{}, map[*graph.Value]*graph.Graph{}
	shared := sharedMatrices(g)
	for _, n := range slices.Collect(g.Walk()) {
		for i, v := range n.Inputs() {
			if v.Const() == nil || n.Graph() == g || !mustBeLocal(n, v) {
				continue
			}
			if shared[v] {
				b := graph.Before(n)
				n.SetInput(i, b.Op("Reshape", v, b.Ints(v.Const().Shape()...)))
				continue
			}
			k := key{v, n.Graph()}
			if copies[k] == nil {
				copies[k] = graph.Constant(v.Name(), v.Const())
				homes[copies[k]] = k.home
			}
			n.SetInput(i, copies[k])
		}
	}
	return homes
}

// sharedMatrices returns the constants of 8-bit weights that have several readers. ONNX Runtime can't reshape 4 bits.
func sharedMatrices(g *graph.Graph) map[*graph.Value]bool {
	shared := map[*graph.Value]bool{}
	for _, v := range g.Constants() {
		shared[v] = len(v.Uses()) > 1 && v.Const().Rank() == 2 && v.Const().DType().Bits() == 8
	}
	return shared
}

// mustBeLocal reports whether a nested node's constant must be in its own graph. ONNX Runtime 1.24 breaks a quantized
// convolution whose scales and zero points come from outside. 1.32 refuses a product of floats by stored weights
// that do.
func mustBeLocal(n *graph.Node, constant *graph.Value) bool {
	timesFloats := func(u graph.Use) bool {
		return u.Node.Is("MatMul", "Gemm") && u.Index == 1 && !u.Node.Input(0).Producer().Is("DequantizeLinear")
	}
	return constant.Const().Rank() == 0 ||
		n.Is("DequantizeLinear") && slices.ContainsFunc(n.Output(0).Uses(), timesFloats)
}
