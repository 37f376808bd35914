package ml

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

func linearAttrs(own graph.Attrs) graph.Attrs {
	maps.Copy(own, graph.Attrs{"coefficients": []float32(nil), "intercepts": []float32(nil), "post_transform": "NONE"})
	return own
}

var regressorOp = define("LinearRegressor", linearAttrs(graph.Attrs{"targets": 1}),
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		weights, err := weightsOf(n, in[0].Type(), n.Int("targets"))
		if err = cmp.Or(err, rule.Choice(n, "post_transform", "NONE")); err != nil {
			return nil, err
		}
		return score(b, n, in[0], weights), nil
	})

var classifierOp = &graph.Op{
	Name: domain + "LinearClassifier", Inputs: rule.Exactly(1), Outputs: rule.Between(1, 2),
	// multi_class only records how the model was trained.
	Attrs: linearAttrs(graph.Attrs{"classlabels_ints": []int(nil), "multi_class": 0}),
	Infer: inferClassifier, Expand: expandClassifier,
}

func inferClassifier(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, classes := in[0].Type, len(n.Ints("classlabels_ints"))
	if classes < 2 {
		return nil, fmt.Errorf("it has %d class labels, want at least 2", classes)
	}
	samples := x.Dim(0)
	if x.Rank() == 1 {
		samples = graph.Fixed(1)
	}
	_, err := weightsOf(n, x, classes)
	return []graph.Type{
		{DType: tensor.Int64, Dims: []graph.Dim{samples}},
		{DType: tensor.Float32, Dims: []graph.Dim{samples, graph.Fixed(classes)}},
	}, cmp.Or(err, rule.Choice(n, "post_transform", "NONE", "SOFTMAX", "LOGISTIC"))
}

func expandClassifier(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	labels := n.Ints("classlabels_ints")
	weights, err := weightsOf(n, n.Input(0).Type(), len(labels))
	if err != nil {
		return nil, err
	}
	scores := score(b, n, n.Input(0), weights)
	class := rule.Decision(n, b.With(graph.Attrs{"axis": 1, "keepdims": 0}).Op("ArgMax", scores))
	label := b.Op("Gather", b.Ints(labels...), class)
	switch n.Text("post_transform") {
	case "SOFTMAX":
		scores = b.Op("Softmax", scores)
	case "LOGISTIC":
		scores = b.Op("Sigmoid", scores)
	}
	return []*graph.Value{label, scores}, nil
}

// weightsOf returns the coefficients of a linear model of x, with a row for each of its scores.
func weightsOf(n *graph.Node, x graph.Type, scores int) (*tensor.Tensor, error) {
	coefficients, biases := n.Floats("coefficients"), len(n.Floats("intercepts"))
	if scores < 1 || len(coefficients) == 0 || len(coefficients)%scores != 0 || biases != 0 && biases != scores {
		return nil, fmt.Errorf("%d coefficients and %d intercepts don't make %d scores",
			len(coefficients), biases, scores)
	}
	features := len(coefficients) / scores
	if _, fits := graph.Unify(x.Dim(-1), graph.Fixed(features)); !fits || x.Rank() == 0 || x.Rank() > 2 {
		return nil, fmt.Errorf("the input is %v, want rows of %d features", x, features)
	}
	return tensor.Of(coefficients, scores, features), nil
}

func score(b graph.Builder, n *graph.Node, x *graph.Value, weights *tensor.Tensor) *graph.Value {
	if x.Type().Rank() != 2 {
		x = b.With(graph.Attrs{"axis": -1}).Op("Flatten", x)
	}
	var bias *graph.Value
	if intercepts := n.Floats("intercepts"); len(intercepts) > 0 {
		bias = b.Const(tensor.Of(intercepts))
	}
	return b.With(graph.Attrs{"transB": 1}).Op("Gemm", cast(b, x, tensor.Float32), b.Const(weights), bias)
}
