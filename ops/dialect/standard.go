package dialect

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/layout"
)

// Permutation returns, for each axis of a Transpose node's result, the axis of its input, which has the given rank.
func Permutation(n *graph.Node, rank int) ([]int, error) { return layout.Permutation(n, rank) }

// ChannelMoves returns the permutations that take the second axis to the end, and back.
func ChannelMoves(rank int) (toLast, toFirst []int) {
	toLast, toFirst = []int{0}, []int{0, rank - 1}
	for axis := 2; axis < rank; axis++ {
		toLast, toFirst = append(toLast, axis), append(toFirst, axis-1)
	}
	return append(toLast, 1), toFirst
}
