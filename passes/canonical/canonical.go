// Package canonical has the pipeline that every model goes through first.
//
// It knows nothing of any machine. It gives each computation one spelling, so that later passes, the quantizer and the
// runtime have one form to know. Its result has standard operators, and these, which are standard ONNX again in a file:
//
//	qcompile.Linear(x, w, bias?)   x·w + bias for a constant matrix w of [inputs, outputs], from MatMul or Gemm
//	qcompile.Attention             scaled dot-product attention
//	qcompile.LSTMP                 an LSTM with projection
//
// Linear is kept as it is here; the operands of the other two may change. So may the passes, but each name that is in
// the pipeline stays in it.
package canonical

import (
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/export"
	"github.com/qcompile/qcompile/passes/internal/encoder"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/internal/fuse"
	"github.com/qcompile/qcompile/passes/internal/recurrent"
	"github.com/qcompile/qcompile/passes/internal/simplify"
)

// Pipeline returns the canonical passes, in order.
func Pipeline() passes.Pipeline {
	return passes.Pipeline{
		fold.Widen,
		export.RestoreWeights,
		fold.Expand,
		simplify.Identities,
		fold.Common,
		fold.Constants,
		fold.Common,
		simplify.Identities,
		fuse.Linear,
		fold.Common,
		fold.Constants,
		simplify.Spellings,
		recurrent.RecognizeCells,
		recurrent.ExplicitStates,
		encoder.RecognizeNorms,
		encoder.RecognizeGelu,
		encoder.RecognizeAttention,
		encoder.SharePositions,
		fold.Common,
		fold.Constants,
		encoder.DropIdleMasks,
		fuse.Affine,
		fuse.Pad,
	}
}

// order is what the pipeline's order must satisfy. A test checks it.
var order = []passes.Order{
	{First: export.RestoreWeights, Then: fold.Constants, Why: "folding would turn the weights into floats"},
	{First: fold.Widen, Then: fold.Constants, Why: "only Cast evaluates float16"},
	{First: fold.Expand, Then: fold.Constants, Why: "folding needs every operator to have an evaluation"},
	{
		First: fold.Common, Then: fold.Constants,
		Why: "folding would copy shared weights for each node that reads them",
	},
	{First: fold.Constants, Then: fuse.Linear, Why: "weights must be constants"},
	{First: fuse.Linear, Then: fold.Common, CleansUp: true, Why: "layers that share a matrix share its transpose"},
	{First: fuse.Linear, Then: recurrent.RecognizeCells, Why: "a cell's products are Linear nodes"},
	{First: recurrent.RecognizeCells, Then: recurrent.ExplicitStates, Why: "recognized layers need states too"},
	{First: simplify.Spellings, Then: fuse.Affine, Why: longForms},
	{First: encoder.RecognizeNorms, Then: fuse.Affine, Why: longForms},
	{First: encoder.RecognizeGelu, Then: fuse.Affine, Why: longForms},
	{First: encoder.RecognizeAttention, Then: fuse.Affine, Why: longForms},
	{
		First: encoder.RecognizeAttention, Then: fold.Common, CleansUp: true,
		Why: "each layer builds its own short form of the mask",
	},
	{First: encoder.SharePositions, Then: fold.Common, CleansUp: true, Why: "the layers' masks are now alike"},
	{First: encoder.RecognizeAttention, Then: encoder.DropIdleMasks, Why: "only recognized attention has a mask"},
}

const longForms = "folding takes the constants out of the long forms"
