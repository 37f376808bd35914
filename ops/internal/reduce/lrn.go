package reduce

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
)

func lrnOp() *graph.Op {
	return &graph.Op{
		Name: "LRN", Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Required: []string{"size"},
		Attrs: graph.Attrs{"size": 0, "alpha": float32(1e-4), "beta": float32(0.75), "bias": float32(1)},
		Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			if size := n.Int("size"); size < 1 {
				return nil, fmt.Errorf("size is %d, want at least 1", size)
			}
			_, err := checkAxis(in[0], floats, 1)
			return []graph.Type{in[0].Type}, err
		},
		Prepare: forFloats(lrn[float32], lrn[float64]),
	}
}

// lrn divides each element by (bias + alpha * the mean square of its neighbours across channels) to the power beta.
func lrn[T float](c *graph.Call, n *graph.Node) graph.Step {
	dst, src, l := elements[T](c.Out[0]), elements[T](c.In[0]), around(c.In[0].Shape(), 1)
	size := n.Int("size")
	gain, bias, power := T(n.Float("alpha"))/T(size), T(n.Float("bias")), -T(n.Float("beta"))
	squares := split.PerWorker[T](c, min(size, l.size)*l.inner)
	return split.Range(c, l.outer*l.size, len(squares[0]), func(start, end, worker int) {
		for plane := start; plane < end; plane++ {
			channel := plane % l.size
			first, last := plane-min(channel, (size-1)/2), plane+min(l.size-1-channel, size/2)
			window, y := src[first*l.inner:(last+1)*l.inner], dst[plane*l.inner:][:l.inner]
			squared := squares[worker][:len(window)]
			eachRow(vec.Mul, squared, window, window)
			foldColumns(vec.Add, y, squared)
			eachElement(vec.Mul, y, y, gain)
			eachElement(vec.Add, y, y, bias)
			log(y)
			eachElement(vec.Mul, y, y, power)
			exp(y)
			eachRow(vec.Mul, y, y, src[plane*l.inner:][:l.inner])
		}
	})
}
