// Package lower has the pipeline that turns a canonical graph into the one that runs fastest.
//
// It reads only standard ONNX, so a model gets the same kernels whoever quantized it. The graph computes the same
// results after every pass. The names of its passes and the operators that it makes are not API, except for
// qcompile.Quantize, Requantize, Dequantize and Mul, which package ops describes.
package lower

import (
	"slices"

	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/encoder"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/internal/recurrent"
	"github.com/qcompile/qcompile/passes/internal/transposes"
)

// Pipeline returns the lowering passes, in order. They expect those of package canonical to have run.
func Pipeline() passes.Pipeline {
	return slices.Concat(
		find8Bits, recurrent.Lower, encoder.Lower, swapOperators, foldIntoProducers, encoder.Fuse, chooseLayouts,
	)
}

// WithZeroPadding returns a lowering pipeline that skips all padded tokens, and returns zeros for them.
func WithZeroPadding(p passes.Pipeline) passes.Pipeline {
	return p.Replace(encoder.RemovePadding.Name, encoder.ZeroPadding)
}

// find8Bits gives each way of holding values in 8 bits one spelling.
var find8Bits = passes.Pipeline{
	RecognizeRows,
	gatherCodes,
	unsignActivations, // from here on, activations in 8 bits are uint8
}

// swapOperators replaces standard operators by those that the kernels implement.
var swapOperators = passes.Pipeline{
	splitTransposed, // before anything that knows only Conv
	moveConversions, // brings each Q up to the arithmetic that it belongs to
	fold.Common,
	makeTables, // before integer operators, which would take two-input nodes out of a chain
	swapArithmetic,
	swapLayers,
	fold.AllConstants, // after every pass that takes weights in 8 bits
	swapFloatLayers,
}

// foldIntoProducers saves passes over memory.
var foldIntoProducers = passes.Pipeline{
	foldRequantize,
	shortenGates,
	foldEpilogues,
	flushSubnormals,
	lookUpOneHot, // after epilogues, which its table then includes
	foldScaling,  // after epilogues, which do it for nothing where they can
}

// chooseLayouts comes after folding, which its transposes would stand in the way of.
var chooseLayouts = slices.Concat(passes.Pipeline{channelsLast}, transposes.Pipeline, passes.Pipeline{
	fold.AllConstants,
	foldEpilogues, // again, for what stood behind a model's own transposes
	clampsToTables,
	quantizePlanes,
	fold.Common,
})
