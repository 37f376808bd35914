package recurrent

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/qdq"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// swapRecurrent rewrites
//
//	Layer(DequantizeLinear(x), DequantizeLinear(w), DequantizeLinear(r), initial_h: DQ(Q(h)))  to  IntLayer(x, w, r, h)
//
// The pair gives the grid on which each step's state is multiplied. The state itself stays in float, so h is taken from
// before the pair: a sequence then gives the same results whole as in pieces.
var swapRecurrent = passes.Rewrite("swap-recurrent", "Swap recurrent layers of 8-bit operands for integer ones.",
	passes.Rule{Name: "recurrent", Match: floatLayer, Rewrite: swap},
	passes.Rule{
		Name:  "unused-unprojected",
		Match: "qcompile.LSTMP|qcompile.IntLSTMP(...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			if v := m.Root.Output(dialect.RNNUnprojected); v == nil || len(v.Uses()) > 0 {
				return nil, nil
			}
			in := inputsOf(m.Root)
			in[dialect.Carrier] = nil
			return replace(m, m.With(m.Root.Attrs()).Node(m.Root.Op().Name, dialect.RNNUnprojected, in...))
		},
	},
)

func swap(m *passes.Match) (*graph.Value, error) {
	in, attrs, x := inputsOf(m.Root), m.Root.Attrs(), m.Producer("x")
	if grid, ok := dequantized(m.Value("x")); ok && x.Input(0).Type().DType == tensor.Uint8 {
		grid.Set(attrs, dialect.OfX)
	} else if x.Is(dialect.DequantizeRows) && byRow(x) {
		dialect.RNNGrid{Scale: 1, ZeroPoint: dialect.RowZeroPoint}.Set(attrs, dialect.OfX)
		in[dialect.RNNRowScale] = x.Input(1)
	} else {
		return nil, nil
	}
	in[dialect.RNNX] = x.Input(0)
	for _, s := range [][2]int{{dialect.RNNW, dialect.RNNWScale}, {dialect.RNNR, dialect.RNNRScale}, {dialect.RNNProjection, dialect.RNNProjectionScale}} {
		matrix, scale := s[0], s[1]
		if in[matrix] == nil {
			continue
		}
		if in[matrix], in[scale] = stored(in[matrix]); in[matrix] == nil {
			return nil, passes.Decline("input %d is not symmetric int8 with scales by row, or could overflow", matrix)
		}
	}
	if grid, ok := dequantized(in[dialect.RNNInitialH]); ok {
		grid.Set(attrs, dialect.OfHidden)
		if q := in[dialect.RNNInitialH].Producer().Input(0).Producer(); isGrid(q, "QuantizeLinear", grid) {
			in[dialect.RNNInitialH] = q.Input(0)
		}
	}
	if grid, ok := dequantized(in[dialect.Carrier]); ok {
		grid.Set(attrs, dialect.OfUnprojected)
	}
	in[dialect.Carrier] = nil
	return replace(m, m.With(attrs).Node(dialect.RNNInteger(m.Root), len(m.Root.Outputs()), in...))
}

// byRow reports whether a DequantizeRows node has exactly one scale for each row of its last axis.
func byRow(n *graph.Node) bool {
	found := n.Input(1).Producer()
	return found.Is(dialect.QuantizeRows) && found == n.Input(0).Producer() &&
		(found.Int("axis") == -1 || found.Int("axis") == 2)
}

// gridOf returns the grid of a QuantizeLinear or DequantizeLinear node, if that converts between float32 and 8 bits
// with one constant scale. Signed codes have the grid that they would with 128 added.
func gridOf(n *graph.Node, op string) (g dialect.RNNGrid, ok bool) {
	if !n.Is(op) || !qdq.PerTensor(n) {
		return g, false
	}
	_, codes := qdq.Types(n)
	g.Scale, g.ZeroPoint, ok = qdq.Grid(codes, n.Input(1), n.Input(2))
	return g, ok && g.Usable()
}

func dequantized(v *graph.Value) (dialect.RNNGrid, bool) {
	return gridOf(v.Producer(), "DequantizeLinear")
}

func isGrid(n *graph.Node, op string, want dialect.RNNGrid) bool {
	g, ok := gridOf(n, op)
	return ok && g == want
}

// stored returns the int8 constant that a matrix of each direction is dequantized from, and a scale for each row. It
// returns nil if there is none, or the integer layers can't use it.
func stored(v *graph.Value) (codes, scales *graph.Value) {
	shape, fixed := v.Type().Shape()
	n := v.Producer()
	for n != nil && n.Op().View {
		n = n.Input(0).Producer()
	}
	if !fixed || shape[2] > dialect.RNNMaxDepth || !n.Is("DequantizeLinear") || n.Int("block_size") != 0 {
		return nil, nil
	}
	data, scale, zero := n.Input(0).Const(), n.Input(1).Const(), n.Input(2)
	if data == nil || data.DType() != tensor.Int8 || scale == nil || scale.DType() != tensor.Float32 ||
		zero != nil && (zero.Const() == nil || slices.Max(zero.Const().Bytes()) != 0) {
		return nil, nil
	}
	if data.Len() == 0 || data.Len() != shape.Len() || n.Output(0).Type().Unranked { // left for a run to report
		return nil, nil
	}
	run := data.Len() // of elements that have one scale
	if scale.Len() > 1 {
		run = data.Shape()[(n.Int("axis")+data.Rank())%data.Rank()+1:].Len()
	}
	if run%shape[2] != 0 {
		return nil, nil
	}
	byRow := make([]float32, shape[:2].Len())
	for row := range byRow {
		byRow[row] = tensor.Data[float32](scale)[row*shape[2]/run%scale.Len()]
	}
	return graph.Constant(n.Input(0).Name(), data.Reshape(shape...)),
		graph.Constant(n.Input(1).Name(), tensor.Of(byRow, shape[:2]...))
}

// handOverCodes rewrites
//
//	QuantizeLinear(Move(IntLayer(...)))  to  Move(IntLayer(...) with a grid for Y)
//
// where Move is any number of views and transposes, and nothing else reads the real values.
var handOverCodes = passes.Rewrite("hand-over-codes", "Have recurrent layers quantize their own results.", passes.Rule{
	Name:  "hand-over-codes",
	Match: "QuantizeLinear(y, ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		grid, ok := gridOf(m.Root, "QuantizeLinear")
		if !ok || m.Root.Output(0).Type().DType != tensor.Uint8 {
			return nil, nil
		}
		var moves []*graph.Node
		y := m.Value("y")
		for n := y.Producer(); n != nil && y.Consumer() != nil && (n.Op().View || n.Is("Transpose")); n = y.Producer() {
			moves, y = append(moves, n), n.Input(0)
		}
		layer := y.Producer()
		if !dialect.IsIntegerRNN(layer) || layer.Output(dialect.RNNY) != y || y.Consumer() == nil || layer.Graph() != m.Graph() {
			return nil, nil
		}
		attrs, b := layer.Attrs(), graph.Before(layer) // its final states may be read before the root
		grid.Set(attrs, dialect.OfY)
		results := b.With(attrs).Node(layer.Op().Name, len(layer.Outputs()), layer.Inputs()...).Outputs()
		for i := dialect.RNNFinalH; i < len(results); i++ {
			m.Replace(layer.Output(i), results[i])
		}
		y = results[dialect.RNNY]
		for _, n := range slices.Backward(moves) {
			y = m.Like(n, append([]*graph.Value{y}, n.Inputs()[1:]...)...).Output(0)
		}
		return y, b.Err()
	},
})
