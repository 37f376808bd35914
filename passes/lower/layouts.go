package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/ops/emit"
	"github.com/qcompile/qcompile/internal/ops/linear"
	"github.com/qcompile/qcompile/internal/ops/quant"
	"github.com/qcompile/qcompile/passes"
)

// channelsLast rewrites
//
//	Conv(x)  to  Transpose(Conv(Transpose(x)) with channels last)
//
// That only makes explicit what the kernel would do in scratch, so that later passes can cancel the transposes.
var channelsLast = passes.Rewrite("channels-last", "Give convolutions their channels last, between transposes.",
	passes.Rule{
		Name:  "convolution",
		Match: linear.IntConv + "|" + linear.FloatConv + "|" + linear.Overlap + "|" + linear.Shuffle + "(x, ...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			n, rank := m.Root, m.Value("x").Type().Rank()
			if n.Int("channels_last") != 0 || rank < 3 {
				return nil, nil
			}
			toLast, toFirst := channelMoves(rank)
			inputs, attrs := n.Inputs(), n.Attrs()
			attrs["channels_last"] = 1
			for _, i := range []int{linear.X, linear.Residual} {
				if n.Input(i) != nil {
					inputs[i] = emit.Transpose(m.Builder, inputs[i], toLast...)
				}
			}
			return emit.Transpose(m.Builder, m.With(attrs).Op(n.Op().Name, inputs...), toFirst...), nil
		},
	},
	passes.Rule{Name: "dynamic", Match: "DynamicQuantizeLinear|qcompile.QuantizeRows(x)", Rewrite: transposeFirst},
)

// channelMoves returns the permutations that take the second axis to the end, and back.
func channelMoves(rank int) (toLast, toFirst []int) {
	toLast, toFirst = []int{0}, []int{0, rank - 1}
	for axis := 2; axis < rank; axis++ {
		toLast, toFirst = append(toLast, axis), append(toFirst, axis-1)
	}
	return append(toLast, 1), toFirst
}

// transposeFirst uses that the range of a tensor, or of a whole sample, is the same in any layout.
func transposeFirst(m *passes.Match) (*graph.Value, error) {
	n, rank := m.Root, m.Value("x").Type().Rank()
	toLast, _ := channelMoves(rank)
	otherUse := func(u graph.Use) bool { return !u.Node.Is("Transpose") || !slices.Equal(u.Node.Ints("perm"), toLast) }
	uses := n.Output(0).Uses()
	if rank < 3 || len(uses) == 0 || slices.ContainsFunc(uses, otherUse) ||
		n.Is(quant.QuantizeRows) && (n.Int("axis")+rank)%rank != 1 {
		return nil, nil
	}
	turned := emit.Like(m.Builder, n, emit.Transpose(m.Builder, m.Value("x"), toLast...))
	for _, u := range uses {
		m.Replace(u.Node.Output(0), turned.Output(0))
	}
	for i, v := range n.Outputs()[1:] {
		m.Replace(v, turned.Output(1+i))
	}
	return nil, nil
}

// quantizePlanes rewrites
//
//	Transpose(QuantizeLinear(x))  to  QuantizePlanes(x)
//
// where the transpose takes the channels to the end.
var quantizePlanes = passes.Rewrite("quantize-planes", "Quantize an image and move its channels in one pass.",
	passes.Rule{
		Name:  "quantize-planes",
		Match: "(t:Transpose(q:QuantizeLinear(x, ...)) | q:QuantizeLinear(t:Transpose(x), ...))",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			to, ok := quantizeGrid(m.Producer("q"))
			rank := m.Value("x").Type().Rank()
			if toLast, _ := channelMoves(rank); !ok || rank < 3 || !slices.Equal(m.Producer("t").Ints("perm"), toLast) {
				return nil, nil
			}
			return m.With(to.attrs("y")).Op(quant.QuantizePlanes, m.Value("x")), nil
		},
	})
