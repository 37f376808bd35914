package dialect

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/layout"
)

// Permutation returns, for each axis of a Transpose node's result, the axis of its input, which has the given rank.
func Permutation(n *graph.Node, rank int) ([]int, error) { return layout.Permutation(n, rank) }
