package linear

import (
	"runtime"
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
	var kernels []graph.Kernel
	var in []*tensor.Tensor
	for n := range g.Nodes() {
		kernel, err := n.Op().Prepare(n)
		if err != nil {
			t.Fatal(err)
		}
		kernels, in = append(kernels, kernel), operands(n)
	}
	packs := 0
	pack := func() *gemm.Weights[uint8] { packs++; return new(gemm.Weights[uint8]) }
	if bytePacks.get(in, 0, kernelChoice{}, pack); packs != 0 {
		t.Errorf("%d nodes left no matrix that serves any zero point", len(kernels))
	}
	if bytePacks.get(in, 3, kernelChoice{}, pack); packs != 1 {
		t.Error("a node packed a matrix for its own zero point")
	}
	runtime.KeepAlive(kernels)
}
