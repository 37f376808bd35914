package control

import (
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var ifOp = &graph.Op{
	Name:     "If",
	Inputs:   rule.Exactly(1),
	Outputs:  rule.Between(1, graph.Many),
	Attrs:    graph.Attrs{"then_branch": (*graph.Graph)(nil), "else_branch": (*graph.Graph)(nil)},
	Required: []string{"then_branch", "else_branch"},
	Enter:    func(*graph.Node, []graph.Operand) ([]graph.Type, error) { return nil, nil },
	Infer:    inferIf,
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		branches := map[bool]*graph.Graph{true: n.Body("then_branch"), false: n.Body("else_branch")}
		return func(c *graph.Call) (graph.Step, error) {
			condition := c.In[0].Bytes()
			return func() error {
				results, err := c.Run(branches[condition[0] != 0], nil)
				if err != nil {
					return err
				}
				return emit(c, results)
			}, nil
		}, nil
	},
}

func inferIf(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	types, others := resultTypes(n.Body("then_branch")), resultTypes(n.Body("else_branch"))
	if len(types) != len(others) {
		return nil, fmt.Errorf("one branch has %d outputs and the other %d", len(types), len(others))
	}
	err := single("the condition", in[0].Type, tensor.Bool)
	for i := range types {
		var mismatch error
		types[i], mismatch = either(types[i], others[i])
		err = errors.Join(err, mismatch)
	}
	return types, err
}
