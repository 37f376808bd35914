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
	"slices"

	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/encoder"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/internal/fuse"
	"github.com/qcompile/qcompile/passes/internal/recurrent"
	"github.com/qcompile/qcompile/passes/internal/simplify"
)

// Pipeline returns the canonical passes, in order.
func Pipeline() passes.Pipeline {
	return slices.Concat(passes.Pipeline{
		fold.Widen,  // first, since only Cast evaluates float16
		fold.Expand, // before folding, which needs every operator to have an evaluation
		simplify.Identities,
		fold.Common, // before folding, which would make a copy of shared weights for each node that reads them
		fold.Constants,
		fold.Common,
		simplify.Identities, // folding has shown more of them
		fuse.Linear,
		fold.Common, // layers that share a matrix share its transpose
		fold.Constants,
		simplify.Spellings, // before affine folding, which would take the constants out of a long form
	}, recurrent.Recognize, encoder.Recognize, passes.Pipeline{
		fuse.Affine,
		fuse.Pad,
	})
}
