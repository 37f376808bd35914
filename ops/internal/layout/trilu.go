package layout

import (
	"cmp"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var triluOp = &graph.Op{
	Name: "Trilu", Since: 14, Inputs: rule.Between(1, 2), Outputs: one, Attrs: graph.Attrs{"upper": 1},
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if x := in[0]; !x.Unranked && x.Rank() < 2 {
			return nil, fmt.Errorf("the input is %v, want at least 2 axes", x.Type)
		}
		return []graph.Type{in[0].Type}, cmp.Or(rule.DType("k", in[1], tensor.Int64), single("k", in[1]))
	},
	Prepare: perShape(trilu), Expand: expandTrilu,
}

func trilu(n *graph.Node, c *graph.Call) (graph.Step, error) {
	shape, size := c.In[0].Shape(), c.In[0].DType().Size()
	rows, cols, upper := shape[len(shape)-2], shape[len(shape)-1], n.Int("upper") != 0
	x, y, k := c.In[0].Bytes(), c.Out[0].Bytes(), tensor.Data[int64](cmp.Or(c.In[1], tensor.Scalar[int64](0)))
	return split.Range(c, shape.Len()/cols, cols, func(start, end, _ int) {
		shift := int(min(max(k[0], int64(-rows)), int64(cols)))
		for r := start; r < end; r++ {
			row := y[r*cols*size:][:cols*size]
			copy(row, x[r*cols*size:])
			diagonal := r%rows + shift
			if upper {
				clear(row[:min(max(diagonal, 0), cols)*size])
			} else {
				clear(row[min(max(diagonal+1, 0), cols)*size:])
			}
		}
	}), nil
}

func expandTrilu(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x, scalar := n.Input(0), func(v int64) *graph.Value { return b.Const(tensor.Scalar(v)) }
	shape := b.Op("Shape", x)
	positions := func(axis int64) *graph.Value {
		return b.Op("Range", scalar(0), b.Op("Gather", shape, scalar(axis)), scalar(1))
	}
	diagonals := b.Op("Sub", positions(-1), b.Op("Unsqueeze", positions(-2), b.Ints(1)))
	dropped := "Greater"
	if n.Int("upper") != 0 {
		dropped = "Less"
	}
	mask := b.Op(dropped, diagonals, cmp.Or(n.Input(1), scalar(0)))
	return []*graph.Value{b.Op("Where", mask, b.Const(tensor.New(x.Type().DType)), x)}, b.Err()
}
