package attention

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

// CheckLength(positions, x) is positions, for x [batch, length, width] that is no longer than the attribute most. It
// fails where adding the two would, but says why.
const CheckLength = "qcompile.CheckLength"

var checkLengthOp = &graph.Op{
	Name: CheckLength, Inputs: rule.Exactly(2), Outputs: rule.Exactly(1), View: true,
	Attrs: graph.Attrs{"most": 0},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if length, _ := in[1].Dim(1).Size(); length > n.Int("most") {
			return nil, fmt.Errorf("a row has %d tokens, but the model has positions for %d", length, n.Int("most"))
		}
		return []graph.Type{in[0].Type}, nil
	},
}
