package linear

import (
	"fmt"
	"maps"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/conv"
	"github.com/qcompile/qcompile/kernels/gemm"
)

// tunable adds the attributes by which a tuning overrides the packer's choices. A value that is unknown, or
// would not be exact, is ignored.
func tunable(attrs graph.Attrs) graph.Attrs {
	attrs = maps.Clone(attrs)
	attrs["algorithm"], attrs["loop"], attrs["tile"] = "", "", 0
	return attrs
}

// A kernelChoice is the part of a tuning that bears on a matrix product.
type kernelChoice struct {
	loop gemm.Loop
	tile int
}

func tunedKernel(n *graph.Node) kernelChoice {
	return kernelChoice{named(n.Text("loop"), gemm.Eight, gemm.Four, gemm.Pair, gemm.Dot, gemm.Word), n.Int("tile")}
}

func tunedAlgorithm(n *graph.Node) conv.Algorithm {
	return named(n.Text("algorithm"), conv.Patches, conv.Depthwise, conv.Winograd)
}

// named returns the choice that has the name, or else the zero one, which leaves it to the packer.
func named[T fmt.Stringer](name string, choices ...T) (automatic T) {
	for _, choice := range choices {
		if choice.String() == name {
			return choice
		}
	}
	return automatic
}
