package integer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var quantizePlanes = &graph.Op{
	Name: dialect.QuantizePlanes, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1),
	Attrs: graph.Attrs{"y_scale": float32(1), "y_zero_point": 0},
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		x := in[0].Dims
		if len(x) < 3 {
			return nil, fmt.Errorf("the data is %v, want at least 3 axes", in[0].Type)
		}
		out, err := rule.One(tensor.Uint8, slices.Concat(x[:1], x[2:], x[1:2]))
		return out, cmp.Or(err, rule.DType("the data", in[0], tensor.Float32))
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		scale, zero := n.Float("y_scale"), uint8(n.Int("y_zero_point"))
		return func(c *graph.Call) (graph.Step, error) {
			dst, src, shape := c.Out[0].Bytes(), tensor.Data[float32](c.In[0]), c.In[0].Shape()
			channels, plane := shape[1], shape[2:].Len()
			return split.Range(c, shape[0]*plane, channels, func(start, end, _ int) {
				for start < end {
					image, pixel := start/plane, start%plane
					count := min(end-start, plane-pixel)
					planes := src[image*channels*plane+pixel:]
					vec.QuantizePlanes(dst[start*channels:][:count*channels], planes, channels, plane, scale, zero)
					start += count
				}
			}), nil
		}, nil
	},
}
