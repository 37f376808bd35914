package layout

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var reverseSequenceOp = &graph.Op{
	Name: "ReverseSequence", Inputs: rule.Exactly(2), Outputs: one, Attrs: graph.Attrs{"batch_axis": 1, "time_axis": 0},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		x, lengths, batch, time := in[0], in[1], n.Int("batch_axis"), n.Int("time_axis")
		if min(batch, time) != 0 || max(batch, time) != 1 {
			return nil, fmt.Errorf("batch_axis is %d and time_axis %d, want 0 and 1 in either order", batch, time)
		}
		if !x.Unranked && x.Rank() < 2 ||
			!lengths.Unranked && !slices.EqualFunc(lengths.Dims, []graph.Dim{x.Dim(batch)}, mayEqual) {
			return nil, fmt.Errorf("sequence_lens %v doesn't fit the input %v", lengths.Type, x.Type)
		}
		return []graph.Type{x.Type}, rule.DType("sequence_lens", lengths, tensor.Int64)
	},
	Prepare: perShape(reverseSequence),
}

func reverseSequence(n *graph.Node, c *graph.Call) (graph.Step, error) {
	shape, x, y, lengths := c.In[0].Shape(), c.In[0].Bytes(), c.Out[0].Bytes(), tensor.Data[int64](c.In[1])
	run := len(x) / shape[:2].Len()
	strides := []int{shape[1] * run, run}
	time := n.Int("time_axis")
	steps, timeStride, batchStride := shape[time], strides[time], strides[1-time]
	return func() error {
		for b, length := range lengths {
			if length < 0 || length > int64(steps) {
				err := fmt.Errorf("length %d is out of range for %d steps", length, steps)
				return &graph.ElementError{Input: 1, Err: err}
			}
			for t := range steps {
				from := t
				if t < int(length) {
					from = int(length) - 1 - t
				}
				copy(y[b*batchStride+t*timeStride:][:run], x[b*batchStride+from*timeStride:])
			}
		}
		return nil
	}, nil
}
