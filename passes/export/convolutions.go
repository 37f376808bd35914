package export

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/patches"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// These are the least widths, in and out, at which an integer product saves more than it costs to transpose an image, and
// to copy it for each of several taps.
const minChannels, minChannelsWithTaps = 64, 128

// maxTaps bounds the copies.
const maxTaps = 27

// convToLinear rewrites a convolution whose result is not quantized:
//
//	Conv(DQ(q), w, bias)  to  Transpose(Linear(DQ(the patches of Transpose(q)), w as a matrix, bias))
//
// ONNX Runtime has an integer matrix product with a float result, but no such convolution. These are last layers,
// layers with ranges by sample, and the layers before one that reads floats.
var convToLinear = passes.Rewrite("conv-to-linear", "Write wide convolutions to float as matrix products.", passes.Rule{
	Name:  "conv-to-linear",
	Match: "Conv(x, w, bias?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, quantized := quant.Source(m.Value("x"))
		w, stored := quant.Stored(m.Value("w"))
		if !quantized || !stored || isEnclosed(m.Root) {
			return nil, nil
		}
		shape := w.Data().Shape()
		window, ok := patches.Of(m.Root, shape)
		zero, shared := zeroCode(x)
		switch width := min(shape[0], shape[1]); {
		case !ok || x.Codes.Type().Rank() != len(shape):
			return nil, passes.Decline("it has groups, or its padding or its input's rank is not known before a run")
		case width < minChannels || window.Taps() > 1 && width < minChannelsWithTaps || window.Taps() > maxTaps:
			return nil, passes.Decline("it has too few channels or too many taps")
		case !bySample(x) || !shared || w.Bits() != 8 || !w.Along(0) || len(w.Codes.Uses()) > 1:
			return nil, passes.Decline("its scales are not by sample and by output channel, or it shares weights")
		}
		toLast, toFirst := dialect.ChannelMoves(len(shape))
		x.Codes = window.Take(beside(m, "_patches"), beside(m, "_last").Transpose(x.Codes, toLast...), zero)
		w.Codes, w.Axis = graph.Constant(w.Codes.Name(), patches.Matrix(w.Data())), 1
		y := m.Op(dialect.Linear, x.Real(beside(m, "_x")), w.Real(beside(m, "_w")), m.Value("bias"))
		return beside(m, "_first").Transpose(y, toFirst...), nil
	},
})

// restoreConv undoes [convToLinear]. An int32 bias comes back from a file as an Add.
var restoreConv = passes.Rule{
	Name:  "conv",
	Match: "Transpose((p:" + dialect.Linear + "(x, w, bias?) | Add(p:" + dialect.Linear + "(x, w), bias)))",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, quantized := quant.Source(m.Value("x"))
		w, stored := quant.Stored(m.Value("w"))
		if !quantized || !stored {
			return nil, nil
		}
		image, taken := imageBehind(x.Codes)
		if image == nil {
			return nil, nil
		}
		bias, rank := m.Value("bias"), image.Type().Rank()
		_, toFirst := dialect.ChannelMoves(rank)
		zero, shared := zeroCode(x)
		if !slices.Equal(m.Root.Ints("perm"), toFirst) || rank > maxConvRank || !bySample(x) || w.Bits() != 8 ||
			!w.Along(1) || bias != nil && !isBiasOf(bias, m.Value("w")) ||
			taken.Fill != nil && (!shared || !taken.Fill.Equal(zero)) || w.Data().Shape()[0]%taken.Taps() != 0 {
			return nil, passes.Decline("it is not a convolution in 8 bits")
		}
		x.Codes = image
		w.Codes, w.Axis = graph.Constant(w.Codes.Name(), taken.Filter(w.Data())), 0
		conv := m.Named(m.Producer("p").Name()).With(taken.Attrs())
		return conv.Op("Conv", x.Real(m.Builder), w.Real(m.Builder), bias), nil
	},
}

// imageBehind returns the image, with its channels first, whose patches v has. It returns nil if there is none.
func imageBehind(v *graph.Value) (*graph.Value, patches.Taken) {
	if v.Type().Rank() < 3 {
		return nil, patches.Taken{}
	}
	taken := patches.Read(v)
	if moved := taken.Image.Producer(); movesChannelsLast(moved) {
		return moved.Input(0), taken
	}
	return nil, taken
}

// zeroCode returns the code that stands for 0 in all of x, if there is one.
func zeroCode(x quant.Tensor) (*tensor.Tensor, bool) {
	zero, shared := x.SharedZeroPoint()
	return tensor.Scalar(int64(zero)).Cast(x.Type), shared
}

// transposeReals rewrites what [convToLinear] leaves of a 1×1 convolution:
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
