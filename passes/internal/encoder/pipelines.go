// Package encoder has the passes for transformer encoders.
package encoder

import (
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
)

// Recognize is this package's part of the canonical pipeline. It goes before the folding of constant arithmetic into
// layers, which would take the constants out of the forms that it looks for.
var Recognize = passes.Pipeline{
	recognizeNorms,
	recognizeGelu,
	recognizeAttention,
	fold.Common, // each layer has built its own short form of the mask
	fold.Constants,
	dropIdleMasks,
}

// Lower removes the work that no output depends on. It goes after the quantization of rows has been recognized, and
// before layers are swapped for lowered products.
var Lower = passes.Pipeline{
	checkLengths,
	keepFirstTokens, // before padding is removed, since it knows nothing of packed tokens
	RemovePadding,
}

// Fuse joins lowered nodes. It goes after products have taken in their epilogues and quantization its factors.
var Fuse = passes.Pipeline{
	mergeProjections,
	quantizeEarly,
}
