package export

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
)

// minChannels is the least width, in and out, at which an integer product saves more than its two transposes cost.
const minChannels = 64

// pointwiseToLinear rewrites a 1×1 convolution whose result is not quantized:
//
//	Conv(DQ(q), w, bias)  to  Transpose(Linear(DQ(Transpose(q)), wᵀ, bias))
//
// ONNX Runtime has an integer matrix product with a float result, but no such convolution. These are last layers,
// layers with ranges by sample, and the layers before one that reads floats.
var pointwiseToLinear = passes.Rewrite("pointwise-to-linear", "Write 1×1 convolutions to float as matrix products.",
	passes.Rule{
		Name:  "pointwise-to-linear",
		Match: "Conv(x, w, bias?)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			x, quantized := quant.Source(m.Value("x"))
			w, stored := quant.Stored(m.Value("w"))
			if !quantized || !stored || isEnclosed(m.Root) {
				return nil, nil
			}
			shape := w.Data().Shape()
			switch {
			case !isPointwise(m.Root, shape) || min(shape[0], shape[1]) < minChannels:
				return nil, passes.Decline("it is not a dense 1×1 convolution of at least %d channels", minChannels)
			case !bySample(x) || w.Bits() != 8 || !w.Along(0) || len(w.Codes.Uses()) > 1:
				return nil, passes.Decline("its scales are not by sample and by output channel, or it shares weights")
			}
			toLast, toFirst := dialect.ChannelMoves(len(shape))
			x.Codes = beside(m, "_last").Transpose(x.Codes, toLast...)
			w.Codes = graph.Constant(w.Codes.Name(), w.Data().Reshape(shape[:2]...).Transpose(1, 0))
			w.Axis = 1
			y := m.Op(dialect.Linear, x.Real(beside(m, "_x")), w.Real(beside(m, "_w")), m.Value("bias"))
			return beside(m, "_first").Transpose(y, toFirst...), nil
		},
	})

// restorePointwise undoes [pointwiseToLinear]. An int32 bias comes back from a file as an Add.
var restorePointwise = passes.Rule{
	Name:  "pointwise",
	Match: "Transpose((p:" + dialect.Linear + "(x, w, bias?) | Add(p:" + dialect.Linear + "(x, w), bias)))",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, quantized := quant.Source(m.Value("x"))
		w, stored := quant.Stored(m.Value("w"))
		if !quantized || !stored || !movesChannelsLast(x.Codes.Producer()) {
			return nil, nil
		}
		bias, rank := m.Value("bias"), x.Codes.Type().Rank()
		_, toFirst := dialect.ChannelMoves(rank)
		if !slices.Equal(m.Root.Ints("perm"), toFirst) || rank > maxConvRank || !bySample(x) || w.Bits() != 8 ||
			!w.Along(1) || bias != nil && !isBiasOf(bias, m.Value("w")) {
			return nil, passes.Decline("it is not a 1×1 convolution in 8 bits")
		}
		filter := w.Data().Transpose(1, 0)
		shape := slices.Concat(filter.Shape(), slices.Repeat([]int{1}, rank-2))
		x.Codes = x.Codes.Producer().Input(0)
		w.Codes = graph.Constant(w.Codes.Name(), filter.Reshape(shape...))
		w.Axis = 0
		return m.Named(m.Producer("p").Name()).Op("Conv", x.Real(m.Builder), w.Real(m.Builder), bias), nil
	},
}

// transposeReals rewrites what [pointwiseToLinear] leaves:
//
//	DQ(Transpose(q))  to  Transpose(DQ(q))
//
// OpenVINO runs a layer in 8 bits only if the DQ node follows its Q node at once. Both it and ONNX Runtime then
// transpose the codes after all.
var transposeReals = passes.Rewrite("transpose-reals", "Keep each DQ node next to its Q node.", passes.Rule{
	Name:  "transpose-reals",
	Match: quant.DequantizeOp + "(t:Transpose(q), scale, zero?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if !quant.ConvertsPerTensor(m.Root) || !movesChannelsLast(m.Producer("t")) {
			return nil, nil
		}
		reals := m.Like(m.Root, m.Value("q"), m.Value("scale"), m.Value("zero")).Output(0)
		return m.Like(m.Producer("t"), reals).Output(0), nil
	},
})

// restoreTransposedCodes undoes [transposeReals].
var restoreTransposedCodes = passes.Rule{
	Name:  "transposed-codes",
	Match: "Transpose(x:&" + quant.DequantizeOp + "(...))",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, ok := quant.Source(m.Value("x"))
		if !ok || x.Granularity != quant.PerTensor || !movesChannelsLast(m.Root) ||
			!m.Root.Output(0).Consumer().Is(dialect.Linear) {
			return nil, nil
		}
		x.Codes = m.Like(m.Root, x.Codes).Output(0)
		return x.Real(m.Builder), nil
	},
}

// maxConvRank is the rank of an image with three spatial axes.
const maxConvRank = 5

// isPointwise reports whether the convolution n multiplies each position's channels by one matrix.
func isPointwise(n *graph.Node, weights []int) bool {
	notOne := func(size int) bool { return size != 1 }
	notZero := func(size int) bool { return size != 0 }
	return n.Int("group") == 1 && n.Input(0).Type().Rank() == len(weights) &&
		!slices.ContainsFunc(slices.Concat(weights[2:], n.Ints("strides")), notOne) &&
		!slices.ContainsFunc(n.Ints("pads"), notZero)
}

// bySample reports whether each scale of x serves a whole sample or more, and so holds in any layout.
func bySample(x quant.Tensor) bool {
	return x.Granularity == quant.PerTensor || x.Granularity == quant.PerRow && x.Axis <= 1-x.Codes.Type().Rank()
}

// movesChannelsLast reports whether n, which may be nil, is the Transpose that takes an image's second axis to the end.
func movesChannelsLast(n *graph.Node) bool {
	if !n.Is("Transpose") || n.Input(0).Type().Rank() < 3 {
		return false
	}
	toLast, _ := dialect.ChannelMoves(n.Input(0).Type().Rank())
	return slices.Equal(n.Ints("perm"), toLast)
}
