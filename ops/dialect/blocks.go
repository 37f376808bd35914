package dialect

// The operators for constant weights of 4 or 8 bits in blocks. They round what they multiply to int8, with a scale for
// each 32 adjacent elements.
//
// After x, each takes some layers. A layer is codes[K,N], bias[N]?, scales and zeroPoints?, and has an element of the
// attribute block_sizes. Each row of its scales and zero points serves that many rows of its codes, which is a multiple
// of 32 or at least K.
const (
	// BlockLinear(x, layers...) has a result for each layer, which is that of [Linear].
	BlockLinear = "qcompile.BlockLinear"
	// BlockFeedForward(x, gate, up, down) is down(SwishGate(gate(x), up(x))). It has the attribute of [SwishGate].
	BlockFeedForward = "qcompile.BlockFeedForward"
)

// The inputs of a layer in blocks, from its first.
const (
	BlockCodes = iota
	BlockBias
	BlockScales
	BlockZeroPoints
	BlockInputs // how many there are
)

// Precise(x) is x. It says that a product must keep more than 8 bits of it: as many as the attribute bits.
const Precise = "qcompile.Precise"

// BlockTerms(x) stacks tensors along a new first axis, as many as the attribute terms. The first is x, and each other
// is what [BlockLinear] rounds away from the one before. So the sum of their products keeps 8 bits of x for each.
const BlockTerms = "qcompile.BlockTerms"
