package linear

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/tensor"
)

// A packKey is all that a packed matrix depends on.
type packKey struct {
	w, wZero, offset *tensor.Tensor
	xZero            uint8
	choice           kernelChoice
}

// sharedPack returns what pack gives for a product's operands. The nodes that multiply by one constant matrix, as the
// steps of an unrolled loop do, get the same.
func sharedPack[T gemm.Element](
	cache *graph.Cache, in []*tensor.Tensor, xZero uint8, choice kernelChoice, pack func() *gemm.Weights[T],
) *gemm.Weights[T] {
	return graph.Shared(cache, packKey{in[W], in[WZero], in[Offset], xZero, choice}, pack)
}

// sharing gives op both forms of an evaluation that packs through a cache. Weights that a run computes get no cache,
// which would keep each version of them.
func sharing(op *graph.Op, prepare func(*graph.Node, *graph.Cache) (graph.Kernel, error)) *graph.Op {
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) { return prepare(n, nil) }
	op.PrepareShared = func(n *graph.Node, cache *graph.Cache) (graph.Kernel, error) {
		if computed(n, W, WZero, Offset) {
			cache = nil
		}
		return prepare(n, cache)
	}
	return op
}

// computed reports whether any of the given inputs of n is present and not constant.
func computed(n *graph.Node, inputs ...int) bool {
	return slices.ContainsFunc(inputs, func(i int) bool { return n.Input(i) != nil && n.Input(i).Const() == nil })
}
