// Package lower has the pipeline that turns a canonical graph into the one that runs fastest.
//
// It reads only standard ONNX, so a model gets the same kernels whoever quantized it. The graph computes the same
// results after every pass. The names of its passes and the operators that it makes are not API, except for
// qcompile.Quantize, Requantize, Dequantize and Mul, which package ops describes.
package lower

import (
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/export"
	"github.com/qcompile/qcompile/passes/internal/decoder"
	"github.com/qcompile/qcompile/passes/internal/encoder"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/internal/recurrent"
	"github.com/qcompile/qcompile/passes/internal/transposes"
)

// Pipeline returns the lowering passes, in order. They expect those of package canonical to have run.
func Pipeline() passes.Pipeline {
	return passes.Pipeline{
		// Give each way of holding values in 8 bits one spelling.
		RecognizeRows,
		export.RestoreLayers,
		gatherCodes,
		unsignActivations,

		// Lower recurrent layers, and remove the tokens that no output depends on.
		recurrent.SwapLayers,
		recurrent.HandOverCodes,
		encoder.CheckLengths,
		encoder.KeepFirstTokens,
		encoder.KeepLastTokens,
		encoder.RemovePadding,

		// Swap standard operators for those that the kernels implement.
		decoder.RecognizeRotary,
		splitTransposed,
		moveConversions,
		fold.Common,
		makeTables,
		swapArithmetic,
		swapLayers,
		swapBlocks,
		fold.AllConstants,
		swapFloatLayers,

		// Fold nodes into their producers, to save passes over memory.
		foldRequantize,
		shortenGates,
		foldEpilogues,
		flushSubnormals,
		lookUpOneHot,
		foldScaling,
		encoder.MergeProjections,
		encoder.QuantizeEarly,

		// Choose layouts, and fold what they uncover.
		channelsLast,
		transposes.Merge,
		transposes.Propagate,
		transposes.ToViews,
		fold.AllConstants,
		foldEpilogues,
		decoder.FuseGates,
		fuseFeedForward,
		mergeBlocks,
		clampsToTables,
		quantizePlanes,
		fold.Common,
	}
}

// WithZeroPadding returns a lowering pipeline that skips all padded tokens, and returns zeros for them.
func WithZeroPadding(p passes.Pipeline) passes.Pipeline {
	return p.Replace(encoder.RemovePadding.Name, encoder.ZeroPadding)
}

// order is what the pipeline's order must satisfy. A test checks it.
var order = []passes.Order{
	{First: RecognizeRows, Then: export.RestoreLayers, Why: "it looks for the scales of rows"},
	{First: export.RestoreLayers, Then: encoder.KeepFirstTokens, Why: "it takes each layer as one node"},
	{First: RecognizeRows, Then: recurrent.SwapLayers, Why: "a layer must see its input in 8 bits"},
	{First: RecognizeRows, Then: encoder.KeepFirstTokens, Why: "it takes quantizing by row as one node"},
	{First: export.RestoreLayers, Then: encoder.KeepLastTokens, Why: "it takes each layer as one node"},
	{First: decoder.RecognizeRotary, Then: fold.Common, CleansUp: true, Why: "each rotation builds its own tables"},
	{First: unsignActivations, Then: recurrent.SwapLayers, Why: "kernels take uint8"},
	{First: unsignActivations, Then: moveConversions, Why: "only uint8 codes are moved"},
	{First: encoder.KeepFirstTokens, Then: encoder.RemovePadding, Why: "it knows nothing of packed tokens"},
	{First: encoder.RemovePadding, Then: swapLayers, Why: "it knows nothing of lowered products"},
	{First: splitTransposed, Then: swapLayers, Why: "only Conv has an integer form"},
	{First: moveConversions, Then: swapArithmetic, Why: "each Q must be next to the arithmetic that it belongs to"},
	{First: makeTables, Then: swapArithmetic, Why: "swapping takes nodes with two inputs out of a chain"},
	{First: gatherCodes, Then: fold.AllConstants, Why: eightBits},
	{First: recurrent.SwapLayers, Then: fold.AllConstants, Why: eightBits},
	{First: swapLayers, Then: fold.AllConstants, Why: eightBits},
	{First: swapBlocks, Then: fold.AllConstants, Why: eightBits},
	{First: swapLayers, Then: swapFloatLayers, Why: "the float form takes any layer"},
	{First: foldRequantize, Then: foldEpilogues, Why: "scaling is the first stage of an epilogue"},
	{First: shortenGates, Then: foldEpilogues, Why: "the gate's product can take in the sum"},
	{First: foldEpilogues, Then: decoder.FuseGates, Why: "a product that can applies the activation for less"},
	{First: decoder.FuseGates, Then: fuseFeedForward, Why: "it takes the gate as one node"},
	{First: fuseFeedForward, Then: mergeBlocks, Why: "it takes each layer as one node"},
	{First: foldEpilogues, Then: lookUpOneHot, Why: "the table then includes the epilogue"},
	{First: foldEpilogues, Then: foldScaling, Why: "an epilogue scales for nothing"},
	{First: foldEpilogues, Then: encoder.MergeProjections, Why: "a merged product can take in nothing more"},
	{First: foldScaling, Then: encoder.QuantizeEarly, Why: "a factor hides the norm before it"},
	{First: foldEpilogues, Then: channelsLast, Why: "transposes stand in the way of folding"},
	{First: channelsLast, Then: transposes.Propagate, Why: "it makes the transposes that cancel"},
	{
		First: transposes.Propagate, Then: foldEpilogues, CleansUp: true,
		Why: "nodes stood behind a model's own transposes",
	},
	{First: transposes.Propagate, Then: quantizePlanes, Why: "it takes a transpose that remains"},
	{First: foldEpilogues, Then: clampsToTables, CleansUp: true, Why: "a producer clamps for nothing"},
}

const eightBits = "folding turns 8-bit weights into float ones"
