package random

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var bernoulliOp = rule.Composite(
	graph.Op{
		Name: "Bernoulli", Since: 15, Inputs: rule.Exactly(1), Random: true, Attrs: withSeed(graph.Attrs{"dtype": 0}),
	},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		chance, attrs := in[0], n.Attrs()
		delete(attrs, "dtype")
		success := rule.Decision(n, b.Op("Less", b.With(attrs).Op("RandomUniformLike", chance), chance))
		return b.With(graph.Attrs{"to": cmp.Or(n.Int("dtype"), int(chance.Type().DType))}).Op("Cast", success), nil
	})

var multinomialOp = &graph.Op{
	Name: "Multinomial", Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Random: true,
	Attrs: withSeed(graph.Attrs{"dtype": int(tensor.Int32), "sample_size": 1}),
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		d, err := rule.NamedDType(n, "dtype", tensor.Int32)
		if err == nil && d != tensor.Int32 && d != tensor.Int64 {
			err = fmt.Errorf("it draws %v, want int32 or int64", d)
		}
		return []graph.Type{{DType: d, Dims: []graph.Dim{in[0].Dim(0), graph.Fixed(n.Int("sample_size"))}}},
			cmp.Or(err, rule.Floating(in[0]), rule.Shaped("the input", in[0], graph.Dim{}, graph.Dim{}))
	},
	Prepare: split.Binder(multinomial).Prepare,
}

func multinomial(n *graph.Node, c *graph.Call) (graph.Step, error) {
	rows, classes, samples := c.In[0].Shape()[0], c.In[0].Shape()[1], n.Int("sample_size")
	wide, drawn := split.Tensor(c, tensor.Float64, rows, classes), split.Tensor(c, tensor.Int64, rows, samples)
	totals, choices := tensor.Data[float64](wide), tensor.Data[int64](drawn)
	choose := draw(n, c, len(choices), func(start, end int, r *rand.Rand) {
		for i := start; i < end; i++ {
			row := totals[i/samples*classes:][:classes]
			// The mark is above 0, so it never lands on a class that has no weight.
			class, _ := slices.BinarySearch(row, (1-r.Float64())*row[classes-1])
			choices[i] = int64(class)
		}
	})
	return func() error {
		tensor.Convert(wide, c.In[0])
		for row := range rows {
			if !accumulate(totals[row*classes:][:classes]) {
				return &graph.ElementError{Err: fmt.Errorf("the logits of row %d have no finite maximum", row)}
			}
		}
		err := choose()
		tensor.Convert(c.Out[0], drawn)
		return err
	}, nil
}

// accumulate turns logits into running totals of their weights, and reports whether they make a distribution.
func accumulate(logits []float64) bool {
	peak, total := math.Inf(-1), 0.0
	for _, logit := range logits {
		peak = max(peak, logit)
	}
	for i, logit := range logits {
		total += math.Exp(logit - peak)
		logits[i] = total
	}
	return total > 0
}
