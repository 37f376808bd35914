package decoder

import (
	"cmp"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var gateOp = &graph.Op{
	Name: dialect.SwishGate, Inputs: rule.Exactly(2), Outputs: rule.Exactly(1), Attrs: graph.Attrs{"alpha": float32(1)},
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		err := cmp.Or(rule.DType("the gate", in[0], tensor.Float32), rule.SameDType(in...))
		if !in[0].Unranked {
			err = cmp.Or(err, rule.Shaped("the gated input", in[1], in[0].Dims...))
		}
		return []graph.Type{in[0].Type}, err
	},
	Prepare: split.Binder(swishGate).Prepare,
}

func swishGate(n *graph.Node, c *graph.Call) (graph.Step, error) {
	const piece = 2048 // elements that stay in the first-level cache between the two loops
	gate, up, y := tensor.Data[float32](c.In[0]), tensor.Data[float32](c.In[1]), tensor.Data[float32](c.Out[0])
	alpha := n.Float("alpha")
	return split.Range(c, len(y), 2, func(start, end, _ int) {
		for ; start < end; start += piece {
			stop := min(start+piece, end)
			part := y[start:stop]
			vec.Swish(part, gate[start:stop], alpha)
			vec.Binary(vec.Mul, part, vec.Full(part), vec.Full(up[start:stop]))
		}
	}), nil
}
