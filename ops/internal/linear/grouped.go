package linear

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

// groupedMatMul multiplies each row by every group's matrix, and then picks the products that were asked for. That
// takes more arithmetic than gathering a matrix for each row would, and far less memory.
var groupedMatMul = rule.Composite(graph.Op{
	Name: "GroupedMatMul", Since: 29, Inputs: rule.Between(3, 4), Attrs: graph.Attrs{"transB": 0},
}, func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
	x, weights, groups, bias := in[0], in[1], in[2], in[3]
	for i, rank := range []int{2, 3, 2} {
		if t := in[i].Type(); !t.Unranked && t.Rank() != rank {
			return nil, fmt.Errorf("input %d is %v, want %d axes", i, t, rank)
		}
	}
	if n.Int("transB") != 0 {
		weights = b.Transpose(weights, 0, 2, 1)
	}
	all := b.Transpose(b.Op("MatMul", x, weights), 1, 0, 2) // [rows, groups, columns]
	if bias != nil {
		all = b.Op("Add", all, bias)
	}
	return b.With(graph.Attrs{"batch_dims": 1}).Op("GatherND", all, b.Op("Unsqueeze", groups, b.Ints(2))), nil
})
