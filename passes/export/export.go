// Package export has the pipelines that put a quantized graph in the forms which other runtimes run fastest.
//
// A runtime uses an integer kernel only for the exact pattern of nodes that it knows. Anywhere else it dequantizes the
// weights again in each run, and is slower than on the float model. No pass here adds any rounding, and each form is
// read back, by [RestoreWeights] or [RestoreLayers], to the nodes that it was made from. So qcompile runs a file with
// the kernels that it was checked with.
package export

import (
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
)

// Pipeline returns the export passes for a target, in order. They expect a canonical graph with Q/DQ nodes.
//
// A target without [plan.Target.FusedForms] has none, so its files have a DQ node before every quantized operand.
func Pipeline(target plan.Target) passes.Pipeline {
	if !target.FusedForms {
		return passes.Pipeline{}
	}
	return passes.Pipeline{
		convToLinear,
		scaleRowsLast,
		separateBias,
		castWeights,
		halveScales,
		transposeReals,
	}
}

// order is what the pipeline's order must satisfy. A test checks it.
var order = []passes.Order{
	{First: convToLinear, Then: scaleRowsLast, Why: "the layers that it makes may have ranges by row"},
	{First: convToLinear, Then: separateBias, Why: "the layers that it makes may have a float bias"},
	{First: scaleRowsLast, Then: castWeights, Why: "it makes layers fuse, and those keep their DQ nodes"},
	{First: castWeights, Then: halveScales, Why: "it knows weights by their constant scales"},
	{First: separateBias, Then: transposeReals, Why: "it looks for a DQ node right before the layer"},
	{First: castWeights, Then: transposeReals, Why: "it looks for a DQ node right before the layer"},
}

// RestoreLayers undoes the forms that surround a product. It is part of lowering, and expects quantization by row to
// have been recognized.
var RestoreLayers = passes.Rewrite("restore-layers", "Read back the forms of layers that suit other runtimes.",
	restoreTransposedCodes, restoreRowScales, restoreRowBias, restoreConv)
