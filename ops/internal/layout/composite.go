package layout

import (
	"cmp"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var compressOp = rule.Composite(
	graph.Op{Name: "Compress", Inputs: rule.Exactly(2), Attrs: graph.Attrs{"axis": 0}},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		x, condition := in[0], in[1].Operand()
		if !n.Has("axis") {
			x = b.Op("Reshape", x, b.Ints(-1))
		}
		err := cmp.Or(
			rule.DType("the condition", condition, tensor.Bool), rule.Shaped("the condition", condition, graph.Dim{}),
		)
		if err != nil {
			return nil, err
		}
		kept := b.Op("Squeeze", b.Op("NonZero", in[1]), b.Ints(0))
		return b.With(n.Attrs()).Op("Gather", x, kept), nil
	})

var eyeLikeOp = rule.Composite(
	graph.Op{Name: "EyeLike", Inputs: one, Attrs: graph.Attrs{"dtype": 0, "k": 0}},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		d, err := rule.NamedDType(n, "dtype", in[0].Type().DType)
		if err = cmp.Or(err, rule.Shaped("the input", in[0].Operand(), graph.Dim{}, graph.Dim{})); err != nil {
			return nil, err
		}
		integer := func(v int) *graph.Value { return b.Const(tensor.Scalar(int64(v))) }
		places := func(axis int) *graph.Value {
			return b.Op("Range", integer(0), b.Op("Gather", b.Op("Shape", in[0]), integer(axis)), integer(1))
		}
		diagonal := b.Op("Add", b.Op("Unsqueeze", places(0), b.Ints(1)), integer(n.Int("k")))
		return b.With(graph.Attrs{"to": int(d)}).Op("Cast", b.Op("Equal", diagonal, places(1))), nil
	})
