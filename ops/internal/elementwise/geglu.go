package elementwise

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

var geGLU = rule.Composite(graph.Op{
	Name: "GeGLU", Since: 29, Inputs: rule.Exactly(2), Attrs: graph.Attrs{"approximate": "none"},
}, func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
	return b.Op("Mul", b.With(n.Attrs()).Op("Gelu", in[0]), in[1]), nil
})
