package attention

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

var checkLengthOp = &graph.Op{
	Name: dialect.CheckLength, Inputs: rule.Exactly(2), Outputs: rule.Exactly(1), View: true,
	Attrs: graph.Attrs{"most": 0},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if length, _ := in[1].Dim(1).Size(); length > n.Int("most") {
			return nil, fmt.Errorf("a row has %d tokens, but the model has positions for %d", length, n.Int("most"))
		}
		return []graph.Type{in[0].Type}, nil
	},
}
