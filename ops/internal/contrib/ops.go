// Package contrib defines the operators that ONNX Runtime's optimizers and quantizers write.
//
// None has a kernel. Each expands to the standard operators that an exporter would have written, so the same passes
// fuse and quantize it, and a file that qcompile writes has none of them.
package contrib

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

const microsoft = "com.microsoft."

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return slices.Concat(geluOps(), fusedOps(), normOps(), embeddingOps(), integerOps(), qlinearOps(), []*graph.Op{
		attention, quantizedAttention, multiHeadAttention, groupQueryAttention, rotaryEmbedding,
		matMulNBits, gatherBlockQuantized,
	})
}
