package layout

import (
	"bytes"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var nonZeroOp = &graph.Op{
	Name: "NonZero", Inputs: one, Outputs: one,
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if in[0].Unranked {
			return ofRank(tensor.Int64, 2)
		}
		return rule.One(tensor.Int64, []graph.Dim{graph.Fixed(in[0].Rank()), {}})
	},
	Prepare: perShape(nonZero),
}

func nonZero(_ *graph.Node, c *graph.Call) (graph.Step, error) {
	x, shape := c.In[0], c.In[0].Shape()
	truth, err := tensor.FromBytes(tensor.Bool, shape, c.Scratch(x.Len()))
	if err != nil {
		return nil, err
	}
	flags, outShape := truth.Bytes(), tensor.Shape{len(shape), 0}
	return func() error {
		tensor.Convert(truth, x)
		count := len(flags) - bytes.Count(flags, []byte{0})
		outShape[1] = count
		y, err := c.Output(0, tensor.Int64, outShape)
		if err != nil {
			return err
		}
		coordinates, found := tensor.Data[int64](y), 0
		for at, flag := range flags {
			if flag == 0 {
				continue
			}
			for axis, size := range slices.Backward(shape) {
				coordinates[axis*count+found], at = int64(at%size), at/size
			}
			found++
		}
		return nil
	}, nil
}
