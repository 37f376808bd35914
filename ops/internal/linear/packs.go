package linear

import (
	"slices"
	"weak"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/tensor"
)

// A packKey is all that a packed matrix depends on. It does not keep the source alive.
type packKey struct {
	w, wZero, offset weak.Pointer[tensor.Tensor]
	xZero            uint8
	choice           kernelChoice
}

// sharedPack returns what pack gives for a product's operands. The nodes that multiply by one constant matrix, as the
// steps of an unrolled loop do, get the same.
func sharedPack[T gemm.Element](
	cache *graph.Cache, in []*tensor.Tensor, xZero uint8, choice kernelChoice, pack func() *gemm.Weights[T],
) *gemm.Weights[T] {
	key := packKey{weak.Make(in[W]), weak.Make(in[WZero]), weak.Make(in[Offset]), xZero, choice}
	return graph.Shared(cache, key, pack)
}

// packsWeights is the [graph.Op.Packs] of a product that uses [packing].
func packsWeights(n *graph.Node) []int {
	if computed(n, W, WZero, Offset) {
		return nil
	}
	return []int{W}
}

// packsFloatMatrix is the [graph.Op.Packs] of a product that uses [prepareMatMul].
func packsFloatMatrix(n *graph.Node) []int {
	if b := n.Input(1).Const(); b == nil || b.DType() != tensor.Float32 {
		return nil
	}
	return []int{1}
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
