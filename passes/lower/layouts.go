package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
)

// channelsLast rewrites
//
//	Conv(x)  to  Transpose(Conv(Transpose(x)) with channels last)
//
// That only makes explicit what the kernel would do in scratch, so that later passes can cancel the transposes.
var channelsLast = passes.Rewrite("channels-last", "Give convolutions their channels last, between transposes.",
	passes.Rule{
		Name:  "convolution",
		Match: dialect.IntConv + "|" + dialect.FloatConv + "|" + dialect.Overlap + "|" + dialect.Shuffle + "(x, ...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			n, rank := m.Root, m.Value("x").Type().Rank()
			if n.Int("channels_last") != 0 || rank < 3 {
				return nil, nil
			}
			toLast, toFirst := dialect.ChannelMoves(rank)
			inputs, attrs := n.Inputs(), n.Attrs()
			attrs["channels_last"] = 1
			for _, i := range []int{dialect.ProductX, dialect.ProductResidual} {
				if n.Input(i) != nil {
					inputs[i] = m.Transpose(inputs[i], toLast...)
				}
			}
			return m.Transpose(m.With(attrs).Op(n.Op().Name, inputs...), toFirst...), nil
		},
	},
	passes.Rule{
		Name: "dynamic", Match: "DynamicQuantizeLinear|" + quant.QuantizeRowsOp + "(x, zero?)", Rewrite: transposeFirst,
	},
)

// transposeFirst uses that the range of a tensor, or of a whole sample, is the same in any layout.
func transposeFirst(m *passes.Match) (*graph.Value, error) {
	n, rank := m.Root, m.Value("x").Type().Rank()
	toLast, _ := dialect.ChannelMoves(rank)
	otherUse := func(u graph.Use) bool { return !u.Node.Is("Transpose") || !slices.Equal(u.Node.Ints("perm"), toLast) }
	uses := n.Output(0).Uses()
	if rank < 3 || len(uses) == 0 || slices.ContainsFunc(uses, otherUse) ||
		n.Is(quant.QuantizeRowsOp) && (n.Int("axis")+rank)%rank != 1 {
		return nil, nil
	}
	turned := m.Like(n, m.Transpose(m.Value("x"), toLast...), m.Value("zero"))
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
//	Transpose(Q(x))  to  QuantizePlanes(x)
//
// where the transpose takes the channels to the end.
var quantizePlanes = passes.Rewrite("quantize-planes", "Quantize an image and move its channels in one pass.",
	passes.Rule{
		Name:  "quantize-planes",
		Match: "(t:Transpose(q:" + q + "(x, ...)) | q:" + q + "(t:Transpose(x), ...))",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			to, ok := quantizesBy(m.Producer("q"))
			rank := m.Value("x").Type().Rank()
			toLast, _ := dialect.ChannelMoves(rank)
			if rank < 3 || !slices.Equal(m.Producer("t").Ints("perm"), toLast) {
				return nil, nil
			}
			if !ok {
				return nil, errNotPerTensor
			}
			return m.With(dialect.YParams.Attrs(to)).Op(dialect.QuantizePlanes, m.Value("x")), nil
		},
	})
