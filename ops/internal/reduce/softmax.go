package reduce

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
)

// A softmax is the operator Softmax or its logarithm.
type softmax struct{ logarithm bool }

func softmaxOps() []*graph.Op {
	return []*graph.Op{softmax{}.define("Softmax"), softmax{logarithm: true}.define("LogSoftmax")}
}

func (s softmax) define(name string) *graph.Op {
	return &graph.Op{
		Name: name, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Attrs: graph.Attrs{"axis": -1},
		Axes: func(n *graph.Node) (graph.AxisUse, bool) {
			return graph.AxisUse{Along: []int{n.Int("axis")}, Attr: "axis", PrefersLast: true}, true
		},
		Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			_, err := checkAxis(in[0], floats, n.Int("axis"))
			return []graph.Type{in[0].Type}, err
		},
		Prepare: forFloats(s.single, func(c *graph.Call, n *graph.Node) graph.Step {
			return byColumns[float64](c, s, around(c.In[0].Shape(), n.Int("axis")))
		}),
	}
}

// softmaxCost is the work of one element, against that of adding it.
const softmaxCost = 4

// single chooses float32's loop by the axis alone, so that a row's result doesn't depend on how many there are.
func (s softmax) single(c *graph.Call, n *graph.Node) graph.Step {
	switch l := around(c.In[0].Shape(), n.Int("axis")); {
	case l.inner > 1:
		return byColumns[float32](c, s, l)
	case l.size < shortRow:
		return s.byShortRows(c, l)
	default:
		return s.byRows(c, l)
	}
}

func (s softmax) byRows(c *graph.Call, l lanes) graph.Step {
	dst, src := elements[float32](c.Out[0]), elements[float32](c.In[0])
	return split.Range(c, l.outer, softmaxCost*l.size, func(start, end, _ int) {
		if !s.logarithm {
			vec.Softmax(dst[start*l.size:end*l.size], src[start*l.size:end*l.size], l.size)
			return
		}
		for i := start; i < end; i++ {
			y, x := dst[i*l.size:][:l.size], src[i*l.size:][:l.size]
			peak, sum := vec.SoftmaxTerms(y, x)
			eachElement(vec.Sub, y, x, peak)
			eachElement(vec.Sub, y, y, float32(math.Log(float64(sum))))
		}
	})
}

func (s softmax) byShortRows(c *graph.Call, l lanes) graph.Step {
	height := min(l.outer, turnedRows)
	dst, src := elements[float32](c.Out[0]), elements[float32](c.In[0])
	scratch := split.PerWorker[float32](c, 2*height*(l.size+1))
	return split.Range(c, l.outer, softmaxCost*l.size, func(start, end, worker int) {
		for ; start < end; start += height {
			rows := min(height, end-start)
			block := rows * l.size
			x, y, stats := scratch[worker][:block], scratch[worker][block:2*block], scratch[worker][2*block:][:2*rows]
			vec.Transpose(x, rows, src[start*l.size:], l.size, rows, l.size)
			softmaxColumns(s, y, x, stats)
			vec.Transpose(dst[start*l.size:], l.size, y, rows, l.size, rows)
		}
	})
}

func byColumns[T float](c *graph.Call, s softmax, l lanes) graph.Step {
	dst, src := elements[T](c.Out[0]), elements[T](c.In[0])
	block, stats := l.size*l.inner, split.PerWorker[T](c, 2*l.inner)
	return split.Range(c, l.outer, softmaxCost*block, func(start, end, worker int) {
		for i := start; i < end; i++ {
			softmaxColumns(s, dst[i*block:][:block], src[i*block:][:block], stats[worker])
		}
	})
}

// softmaxColumns applies s to each column of src. stats is scratch for two rows.
func softmaxColumns[T float](s softmax, dst, src, stats []T) {
	peak, sum := stats[:len(stats)/2], stats[len(stats)/2:]
	foldColumns(vec.Max, peak, src)
	eachRow(vec.Sub, dst, src, peak)
	exp(dst)
	foldColumns(vec.Add, sum, dst)
	if !s.logarithm {
		eachRow(vec.Div, dst, dst, sum)
		return
	}
	log(sum)
	eachRow(vec.Sub, dst, src, peak)
	eachRow(vec.Sub, dst, dst, sum)
}
