package layout

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

var oneHotOp = &graph.Op{
	Name: "OneHot", Inputs: rule.Exactly(3), Outputs: one, Static: []int{1}, Attrs: graph.Attrs{"axis": -1},
	Infer: inferOneHot, Prepare: perShape(oneHot),
}

func inferOneHot(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	indices, values := in[0], in[2]
	if shape, ok := values.Shape(); ok && shape.Len() != 2 {
		return nil, fmt.Errorf("values is %v, want two elements", values.Type)
	}
	if err := single("depth", in[1]); err != nil {
		return nil, err
	}
	if indices.Unranked {
		return rule.Unranked(values.DType)
	}
	axis, err := graph.Axis(n.Int("axis"), indices.Rank()+1)
	if err != nil {
		return nil, err
	}
	var depth graph.Dim
	if known, ok := in[1].Ints(); ok {
		depth = graph.Fixed(known[0])
	}
	return rule.One(values.DType, slices.Concat(indices.Dims[:axis], []graph.Dim{depth}, indices.Dims[axis:]))
}

// oneHot leaves a row cold if its index is out of range, as ONNX defines.
func oneHot(n *graph.Node, c *graph.Call) (graph.Step, error) {
	y, size := c.Out[0], c.Out[0].DType().Size()
	axis := axisOf(n, y.Rank())
	depth, inner := int64(y.Shape()[axis]), y.Shape()[axis+1:].Len()
	indices := split.Scratch[int64](c, c.In[0].Len())
	converted, dst, on := tensor.Of(indices), y.Bytes(), c.In[2].Bytes()[size:]
	cool := strided.Copy(c, strided.Of(y), strided.As(c.In[2], 1))
	return split.Sequence(cool, func() error {
		tensor.Convert(converted, c.In[0])
		for i, index := range indices {
			if index >= -depth && index < depth {
				row := i/inner*int(depth) + int((index+depth)%depth)
				copy(dst[(row*inner+i%inner)*size:], on)
			}
		}
		return nil
	}), nil
}
