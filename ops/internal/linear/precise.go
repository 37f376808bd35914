package linear

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/blocks"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var precise = &graph.Op{
	Name: dialect.Precise, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), View: true, Pointwise: true,
	Attrs: graph.Attrs{"bits": 0}, Required: []string{"bits"}, WrittenAs: []string{"Identity"},
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) { return []graph.Type{in[X].Type}, nil },
	Expand: func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
		return []*graph.Value{b.Op("Identity", n.Input(X))}, nil
	},
}

var blockTerms = &graph.Op{
	Name: dialect.BlockTerms, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1),
	Attrs: graph.Attrs{"terms": 0}, Required: []string{"terms"},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		t, terms := in[X].Type, n.Int("terms")
		if terms < 1 || t.Rank() == 0 {
			return nil, fmt.Errorf("can't make %d terms of %v", terms, t)
		}
		if !t.Unranked {
			t.Dims = append([]graph.Dim{graph.Fixed(terms)}, t.Dims...)
		}
		return []graph.Type{t}, rule.DType("the input", in[X], tensor.Float32)
	},
	Prepare: split.Binder(bindTerms).Prepare,
}

func bindTerms(_ *graph.Node, c *graph.Call) (graph.Step, error) {
	x, y := tensor.Data[float32](c.In[X]), tensor.Data[float32](c.Out[0])
	width := c.In[X].Shape()[c.In[X].Rank()-1]
	rounded := split.PerWorker[blocks.Block](c, blocks.Count(width))
	return split.Range(c, len(x)/width, width*len(y)/len(x), func(start, end, worker int) {
		for row := start; row < end; row++ {
			term := y[row*width:][:width]
			copy(term, x[row*width:])
			for at := len(x) + row*width; at < len(y); at += len(x) {
				blocks.Quantize(rounded[worker], term)
				blocks.Remainder(y[at:], term, rounded[worker])
				term = y[at:][:width]
			}
		}
	}), nil
}
