package spatial

import (
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
)

var (
	lpPoolOp       = lpPool("LpPool", pool{average: true}, window.Attrs(graph.Attrs{"p": 2, "ceil_mode": 0}))
	globalLpPoolOp = lpPool("GlobalLpPool", pool{average: true, global: true}, graph.Attrs{"p": 2})
)

// lpPool defines the operator that takes the p-norm of each window of a pool.
func lpPool(name string, windows pool, attrs graph.Attrs) *graph.Op {
	return &graph.Op{
		Name: name, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Attrs: attrs,
		Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			if p := n.Int("p"); p < 1 {
				return nil, fmt.Errorf("p is %d, want at least 1", p)
			}
			return windows.infer(n, in)
		},
		Scaling: func(n *graph.Node) graph.Scaling { return rule.Mixing(rule.Span(2, n.Input(0).Type().Rank())) },
		Prepare: split.Binder(windows.norms).Prepare,
	}
}

func (p pool) norms(n *graph.Node, c *graph.Call) (graph.Step, error) {
	paths, err := p.paths(n, c.In[0].Shape()[2:])
	if err != nil {
		return nil, err
	}
	x, y, load, store := widened(c)
	power, depth, rows, cols := float64(n.Int("p")), paths[0], paths[1], paths[2]
	in, out := depth.In*rows.In*cols.In, depth.Out*rows.Out*cols.Out
	return split.Sequence(load, split.Range(c, len(y)/out, 8*in, func(start, end, _ int) {
		for plane := start; plane < end; plane++ {
			image := x[plane*in:][:in]
			for i, v := range image {
				image[i] = math.Pow(math.Abs(v), power)
			}
			for o := range out {
				d, r, c := depth.stops[o/cols.Out/rows.Out], rows.stops[o/cols.Out%rows.Out], cols.stops[o%cols.Out]
				sum, _ := scan(image, &paths, d, r, c)
				y[plane*out+o] = math.Pow(sum, 1/power)
			}
		}
	}), store), nil
}
