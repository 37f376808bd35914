package encoder

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
)

// CheckLengths rewrites
//
//	x + table[:length]  to  x + CheckLength(table[:length], x)
//
// A sequence that is too long would otherwise show as two inner tensors that don't broadcast.
var CheckLengths = passes.Rewrite("check-lengths", "Explain a sequence that outruns its positions.", passes.Rule{
	Name:  "check-length",
	Match: "Add(x, positions)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, positions := m.Value("x"), m.Value("positions")
		length := x.Type().Dim(1)
		if x.Type().Rank() != 3 || length.Symbol() == "" || positions.Type().Dim(-2) != length {
			return nil, nil
		}
		most := positionsIn(positions, length, maxDepth)
		if most < 2 {
			return nil, nil
		}
		checked := m.With(graph.Attrs{"most": most}).Op(dialect.CheckLength, positions, x)
		return m.Op("Add", x, checked), nil
	},
})

// positionsIn returns the size of the constant table that v has an entry of for each position, or 0.
func positionsIn(v *graph.Value, length graph.Dim, depth int) int {
	n := v.Producer()
	if n == nil || depth == 0 {
		return 0
	}
	table := n.Input(0).Const()
	switch {
	case table != nil && n.Is("Slice"):
		if axis := slices.Index(v.Type().Dims, length); axis >= 0 {
			return table.Shape()[axis]
		}
	case table != nil && n.Is("Gather") && n.Int("axis") == 0:
		if countsUp(n.Input(1)) && slices.Contains(n.Input(1).Type().Dims, length) {
			return table.Shape()[0]
		}
		return positionsIn(n.Input(1), length, depth-1)
	case n.Is("Cast", "Mul", "Expand", "Unsqueeze", quant.DequantizeOp, dialect.Dequantize):
		return positionsIn(n.Input(0), length, depth-1)
	}
	return 0
}
