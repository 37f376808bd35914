package reduce

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
)

func logCumSumExpOp() *graph.Op {
	return &graph.Op{
		Name: "LogCumSumExp", Since: 29, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1),
		Attrs: graph.Attrs{"axis": 0},
		Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			_, err := checkAxis(in[0], floats, n.Int("axis"))
			return []graph.Type{in[0].Type}, err
		},
		Prepare: forFloats(logCumSumExp[float32], logCumSumExp[float64]),
	}
}

func logCumSumExp[T float32 | float64](c *graph.Call, n *graph.Node) graph.Step {
	l := around(c.In[0].Shape(), n.Int("axis"))
	src, dst := elements[T](c.In[0]), elements[T](c.Out[0])
	return split.Range(c, l.outer*l.inner, l.size, func(start, end, _ int) {
		for lane := start; lane < end; lane++ {
			sum := math.Inf(-1)
			for i := range l.size {
				at := l.start(lane) + i*l.inner
				sum = logAddExp(sum, float64(src[at]))
				dst[at] = T(sum)
			}
		}
	})
}

// logAddExp returns log(exp(a) + exp(b)) without overflow.
func logAddExp(a, b float64) float64 {
	greater, lesser := max(a, b), min(a, b)
	if math.IsInf(greater, 0) {
		return greater
	}
	return greater + math.Log1p(math.Exp(lesser-greater))
}
