package fold

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A table is the result of nodes on constants that takes more room in a file than those do, such as a Fourier basis
// made from two vectors. For a graph that will be written, the nodes stay. The table is still evaluated, because what
// is computed from it may be small again.
type table struct {
	constant *graph.Value // that could take its place
	source   int          // the bytes of the constants that it is made from
}

const (
	// nodeBytes is about what a node takes in a file.
	nodeBytes = 64
	// maxVector is the longest vector that is folded however it is made. Layers need their biases and scales constant.
	maxVector = 4096
)

// sourceBytes returns how large the results of n may be at no cost to the file. A narrow number counts as a float32,
// since weights that were stored narrow must be constants to be quantized again.
func (f *folder) sourceBytes(n *graph.Node) int {
	total, seen := nodeBytes, map[*graph.Value]bool{nil: true}
	for _, v := range n.Inputs() {
		switch t := v.Const(); {
		case seen[v]:
		case t == nil:
			total += f.tables[v].source
		case t.DType() == tensor.Bool:
			total += t.Len()
		default:
			total += max(len(t.Bytes()), 4*t.Len())
		}
		seen[v] = true
	}
	return total
}

// holdBack records n's results as tables, if they are, and reports whether it did.
func (f *folder) holdBack(n *graph.Node, results []*graph.Value) bool {
	size, source := 0, f.sourceBytes(n)
	for i, v := range results {
		switch t := v.Const(); {
		case isShortVector(t):
		case onlyWeights(n.Output(i)):
			size += t.Len() // in 8 bits
		default:
			size += len(t.Bytes())
		}
	}
	if size <= source {
		return false
	}
	for i, v := range results {
		f.tables[n.Output(i)] = table{v, source}
	}
	return true
}

func isShortVector(t *tensor.Tensor) bool {
	return t.Len() <= 1 || t.Len() <= maxVector && slices.Max(t.Shape()) == t.Len()
}

// onlyWeights reports whether each use of v is one that would be quantized if v were constant.
func onlyWeights(v *graph.Value) bool {
	return !slices.ContainsFunc(v.Uses(), func(u graph.Use) bool {
		dense := u.Node.Is("MatMul", "Gemm") && v.Type().Rank() == 2
		return u.Node == nil || u.Index != 1 || !dense && u.Node.Op().Filter == nil
	})
}
