package reduce

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

func cumSumOp() *graph.Op {
	return &graph.Op{
		Name: "CumSum", Inputs: rule.Exactly(2), Outputs: rule.Exactly(1), Static: []int{1},
		Attrs: graph.Attrs{"exclusive": 0, "reverse": 0},
		Infer: inferCumSum, Prepare: forAnyType(kernels.cumSum),
	}
}

func cumProdOp() *graph.Op {
	op := cumSumOp()
	op.Name, op.Since, op.Prepare = "CumProd", 26, forAnyType(kernels.cumProd)
	op.Scaling = nil
	return op
}

func inferCumSum(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	if err := rule.DType("the axis", in[1], tensor.Int32, tensor.Int64); err != nil {
		return nil, err
	}
	axis, known := in[1].Ints()
	if !known {
		axis = []int{0}
	}
	if len(axis) != 1 {
		return nil, fmt.Errorf("the axis is %v, want a scalar", in[1].Type)
	}
	_, err := checkAxis(in[0], wide, axis[0])
	return []graph.Type{in[0].Type}, err
}

func (typed[T]) cumSum(c *graph.Call, n *graph.Node) graph.Step  { return cumulate[T](c, n, false) }
func (typed[T]) cumProd(c *graph.Call, n *graph.Node) graph.Step { return cumulate[T](c, n, true) }

func cumulate[T tensor.Number](c *graph.Call, n *graph.Node, multiply bool) graph.Step {
	var identity T
	if multiply {
		identity = 1
	}
	l := around(c.In[0].Shape(), c.In[1].Ints()[0])
	src, dst := elements[T](c.In[0]), elements[T](c.Out[0])
	exclusive, first, stride := n.Int("exclusive") != 0, 0, l.inner
	if n.Int("reverse") != 0 {
		first, stride = (l.size-1)*l.inner, -l.inner
	}
	return split.Range(c, l.outer*l.inner, l.size, func(start, end, _ int) {
		for lane := start; lane < end; lane++ {
			total, at := identity, l.start(lane)+first
			for range l.size {
				dst[at] = total
				if multiply {
					total *= src[at]
				} else {
					total += src[at]
				}
				if !exclusive {
					dst[at] = total
				}
				at += stride
			}
		}
	})
}
