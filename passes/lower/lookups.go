package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// lookUpOneHot rewrites
//
//	Product(OneHot(indices))  to  Gather(table, indices)
//
// where the table is what the product, with its epilogue, gives for each index. Equal(indices, constants) is a one-hot
// encoding too, and conversions may stand between the encoding and the product.
var lookUpOneHot = passes.Rewrite("look-up-one-hot", "Replace products of one-hot vectors by tables.", passes.Rule{
	Name:  "look-up-one-hot",
	Match: dialect.IntLinear + "|" + dialect.FloatLinear + "(x, ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		nodes := []*graph.Node{m.Value("x").Producer(), m.Root}
		for keepsRows(nodes[0]) && len(nodes) < maxChain {
			nodes = slices.Insert(nodes, 0, nodes[0].Input(0).Producer())
		}
		e, ok := encodingOf(nodes[0])
		if !ok || !closed(nodes, e.indices) {
			return nil, nil
		}
		if m.Root.Input(dialect.ProductResidual) != nil {
			return nil, passes.Decline("its residual differs by position")
		}
		weights := m.Root.Input(dialect.ProductW).Const().Shape()
		if e.lo < -maxTable || e.hi > maxTable || (e.hi-e.lo)*slices.Max(weights) > maxTable {
			return nil, passes.Decline("the table would be too large")
		}
		probe := make([]int64, e.hi-e.lo+1)
		for i := range probe {
			probe[i] = int64(e.lo + i)
		}
		table, err := evaluate(m, nodes, e.indices, tensor.Of(probe, len(probe), 1).Cast(e.indices.Type().DType))
		if err != nil {
			return nil, err
		}
		return m.Op("Gather", m.Const(table.Reshape(len(probe), weights[1])), e.rows(m.Builder)), nil
	},
})

// maxTable bounds the elements of a table, and of the one-hot vectors that it is made from.
const maxTable = 1 << 22

// keepsRows reports whether n converts each row of its first input on its own.
func keepsRows(n *graph.Node) bool {
	return n.Is("Cast") || quant.ConvertsPerTensor(n) || n.Is(quant.QuantizeRowsOp) && n.Int("axis") == -1
}

// closed reports whether nodes read nothing but source, constants and one another.
func closed(nodes []*graph.Node, source *graph.Value) bool {
	outside := func(v *graph.Value) bool {
		return v != nil && v != source && v.Const() == nil && !slices.Contains(nodes, v.Producer())
	}
	return !slices.ContainsFunc(nodes, func(n *graph.Node) bool { return slices.ContainsFunc(n.Inputs(), outside) })
}

// An encoding turns each of its indices into a vector along the last axis. That is cold from lo down and from hi up.
type encoding struct {
	indices *graph.Value
	lo, hi  int
	column  bool // the indices have a last axis of size 1 already
}

func encodingOf(n *graph.Node) (e encoding, ok bool) {
	switch {
	case n.Is("OneHot") && n.Int("axis") == -1 && n.Input(1).Const() != nil:
		depth := n.Input(1).Const().Ints()[0]
		e = encoding{n.Input(0), -depth - 1, depth, false}
	case n.Is("Equal"):
		indices, classes := n.Input(0), n.Input(1).Const()
		if classes == nil {
			indices, classes = n.Input(1), n.Input(0).Const()
		}
		if classes == nil || classes.Len() < 2 || classes.Rank() > indices.Type().Rank() ||
			classes.Shape()[classes.Rank()-1] != classes.Len() || indices.Type().Dim(-1) != graph.Fixed(1) {
			return e, false
		}
		e = encoding{indices, slices.Min(classes.Ints()) - 1, slices.Max(classes.Ints()) + 1, true}
	default:
		return e, false
	}
	d := e.indices.Type().DType
	return e, (d == tensor.Int32 || d == tensor.Int64) && e.lo < e.hi
}

// rows returns the place of each index in a table that runs from lo to hi.
func (e encoding) rows(b graph.Builder) *graph.Value {
	bound := func(v int) *graph.Value { return b.Const(tensor.Scalar(int64(v)).Cast(e.indices.Type().DType)) }
	rows := b.Op("Sub", b.Op("Clip", e.indices, bound(e.lo), bound(e.hi)), bound(e.lo))
	if e.column {
		return b.Op("Squeeze", rows, b.Ints(-1))
	}
	return rows
}
