package endtoend

import (
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/plan"
)

// withCustomProduct returns a model with a custom operator that multiplies by a matrix, and has the given rule.
func withCustomProduct(t *testing.T, rule graph.Quantization) *fixture {
	op := *ops.Standard().Lookup("MatMul")
	op.Name, op.Quantize = "com.example.Mix", func(*graph.Node) (graph.Quantization, error) { return rule, nil }
	g, err := graph.Parse(ops.Standard().With(&op), `graph(x: float32[batch,16]) {
		mix = com.example.Mix(x, float32[16,32] {...})
		y = MatMul(mix, float32[32,8] {...})
		return y
	}`)
	f := &fixture{T: t, model: &models.Model{Graph: g}}
	f.must(err)
	return f
}

func TestCustomLayerGetsInt8Operands(t *testing.T) {
	f := withCustomProduct(t, graph.Quantization{
		Role: graph.Layer, Inputs: []int{0}, ChannelAxis: -1,
		Weights: []graph.Weight{{Input: 1, Order: []int{1, 0}, Lead: 1}},
	})
	result := f.quantize(qcompile.QuantizeOptions{})
	f.wantPrecision(result, "mix", plan.Static, "")
	for n := range result.Model.Graph.Nodes() {
		for _, v := range n.Inputs() {
			if n.Is("com.example.Mix") && !v.Producer().Is("DequantizeLinear") {
				t.Errorf("%v reads %q as it is", n, v.Name())
			}
		}
	}
}

func TestMalformedRuleKeepsItsNodeInFloat(t *testing.T) {
	layer := func(w graph.Weight) graph.Quantization {
		return graph.Quantization{Role: graph.Layer, Inputs: []int{0}, Weights: []graph.Weight{w}}
	}
	for _, rule := range []graph.Quantization{
		{Role: graph.Layer, Inputs: []int{0}}, {Role: graph.Movement},
		layer(graph.Weight{Input: 1}), layer(graph.Weight{Input: 2, Order: []int{1, 0}, Lead: 1}),
	} {
		f := withCustomProduct(t, rule)
		f.wantPrecision(f.quantize(qcompile.QuantizeOptions{}), "mix", plan.Float, "quantization rule")
	}
}
