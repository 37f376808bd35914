package dialect

// BlockLinear(x, codes[K,N], bias[N]?, scales, zeroPoints?) is [Linear] with constant weights of 4 or 8 bits. Each row
// of the scales and zero points serves block_size rows of the codes, which is a multiple of 32 or at least K.
//
// It rounds x to int8, with a scale for each 32 adjacent elements.
const BlockLinear = "qcompile.BlockLinear"

// The inputs of [BlockLinear] that follow those of [Linear].
const (
	BlockScales = ProductBias + 1 + iota
	BlockZeroPoints
	BlockInputs // how many there are
)
