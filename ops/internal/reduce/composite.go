package reduce

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var hardmaxOp = rule.Composite(
	graph.Op{Name: "Hardmax", Inputs: rule.Exactly(1), Attrs: graph.Attrs{"axis": -1}},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		x, axis := in[0], n.Int("axis")
		if axis != -1 && x.Type().Unranked {
			return x, rule.ErrUnranked
		}
		if _, err := checkAxis(x.Operand(), floats, axis); err != nil {
			return nil, err
		}
		if axis >= 0 {
			axis -= x.Type().Rank()
		}
		integer := func(v int) *graph.Value { return b.Const(tensor.Scalar(int64(v))) }
		places := b.Op("Range", integer(0), b.Op("Gather", b.Op("Shape", x), integer(axis)), integer(1))
		for range -axis - 1 {
			places = b.Op("Unsqueeze", places, b.Ints(-1))
		}
		chosen := b.Op("Equal", places, rule.Decision(n, b.With(graph.Attrs{"axis": axis}).Op("ArgMax", x)))
		return b.With(graph.Attrs{"to": int(x.Type().DType)}).Op("Cast", chosen), nil
	})

var meanVarianceOp = rule.Composite(
	graph.Op{
		Name: "MeanVarianceNormalization", Inputs: rule.Exactly(1),
		Attrs: graph.Attrs{"axes": []int{0, 2, 3}, "epsilon": float32(1e-9)},
	},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		mean := func(v *graph.Value) *graph.Value { return b.Op("ReduceMean", v, b.Ints(n.Ints("axes")...)) }
		centred := b.Op("Sub", in[0], mean(in[0]))
		deviation := b.Op("Sqrt", mean(b.Op("Mul", centred, centred)))
		epsilon := broadcast.Scalar(in[0].Type().DType, float64(n.Float("epsilon")))
		return b.Op("Div", centred, b.Op("Add", deviation, epsilon)), nil
	})
