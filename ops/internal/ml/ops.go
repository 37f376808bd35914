// Package ml defines the operators of the domain ai.onnx.ml that scikit-learn puts around a network. Each expands to
// standard operators, so that it is folded and quantized with its neighbours.
//
// The features of a sample lie along the last axis.
package ml

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return []*graph.Op{scalerOp, normalizerOp, binarizerOp, imputerOp, extractorOp, regressorOp, classifierOp}
}

const domain = "ai.onnx.ml."

// define returns an operator of one input and one output.
func define(name string, attrs graph.Attrs, recipe rule.Recipe) *graph.Op {
	return rule.Composite(graph.Op{Name: domain + name, Inputs: rule.Exactly(1), Attrs: attrs}, recipe)
}

func cast(b graph.Builder, x *graph.Value, to tensor.DType) *graph.Value {
	if x.Type().DType == to {
		return x
	}
	return b.With(graph.Attrs{"to": int(to)}).Op("Cast", x)
}
