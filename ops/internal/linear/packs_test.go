package linear

import (
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/tensor"
)

func TestNodesShareAPackedMatrix(t *testing.T) {
	g, err := graph.Parse(new(graph.OpSet).With(Ops()...), `graph(x: uint8[2,64]) {
		w = int8[64,64] {...}
		a = qcompile.IntLinear(x, w, _, _, uint8[] {3})
		b = qcompile.IntLinear(x, w, _, _, uint8[] {200})
		return a, b
	}`)
	if err != nil {
		t.Fatal(err)
	}
	var cache graph.Cache
	var in []*tensor.Tensor
	for n := range g.Nodes() {
		if _, err := n.Op().PrepareShared(n, &cache); err != nil {
			t.Fatal(err)
		}
		in = operands(n)
	}
	packs := func(cache *graph.Cache, xZero uint8) bool {
		return sharedPack(cache, in, xZero, kernelChoice{}, func() *gemm.Weights[uint8] { return nil }) == nil
	}
	if packs(&cache, 0) {
		t.Error("the nodes left no matrix that serves any zero point")
	}
	if !packs(&cache, 3) {
		t.Error("a node packed a matrix for its own zero point")
	}
	if !packs(new(graph.Cache), 0) {
		t.Error("another session's cache has the matrix")
	}
}
