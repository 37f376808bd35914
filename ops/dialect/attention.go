package dialect

import "github.com/qcompile/qcompile/graph"

// The operators that attend.
const (
	// Attention(q, k, v, mask?, keep?) is Softmax(q·kᵀ * scale * keep + mask)·v for each of so many heads. The
	// attribute zero_empty says what a query gets when all its keys are hidden: see [EmptyIsNaN].
	Attention = "qcompile.Attention"
	// FusedAttention is what lowering makes of it. It has further inputs and, if q, k and v are only some of the
	// columns of their inputs, the attribute columns: the first and the end of each.
	FusedAttention = "qcompile.FusedAttention"
)

// The inputs of [FusedAttention], of which [Attention] has the first five. All but the starts broadcast along the
// batch.
const (
	AttentionQ           = iota // [batch, queries, heads*size]
	AttentionK                  // [batch, keys, heads*size]
	AttentionV                  // [batch, keys, heads*valueSize]
	AttentionMask               // added to the scores; of rank 4, and broadcasts to [batch, heads, queries, keys]
	AttentionKeep               // broadcasts like the mask: 0 where that takes the place of a score, and otherwise 1
	AttentionQueryStarts        // says that Q and the result are packed: see [Pack]
	AttentionKeyStarts          // says that K, V and the mask are
	AttentionScale              // with the zero point, quantizes the result to uint8: one scale, or one for each column
	AttentionZeroPoint
)

// CachedAttention is [Attention] for one sequence, on the keys and values that it was given in earlier runs and then
// the new ones. It keeps them as state: see [graph.Host.State]. Consecutive heads of queries share each of kv_heads
// heads of keys and values. With causal=1, a query sees no key that comes after its own. Without, a run may add any
// number of keys, or none, as in cross-attention. With by_distance=1 there is one query, and the mask may have more
// columns than there are keys: its last is for the last key.
const CachedAttention = "qcompile.CachedAttention"

// CachedPast is the last input of [CachedAttention], after those of [Attention]: how many earlier tokens there are.
const CachedPast = AttentionKeep + 1

// The values of the attribute zero_empty.
const (
	EmptyIsNaN  = iota // as Softmax gives
	NaNIsZero          // any weight that would be NaN is 0, as PyTorch exports it
	EmptyIsZero        // a query whose mask is -Inf for every key gets zeros, as in ONNX's Attention
)

// How far a key's mask is below the greatest of its row.
const (
	// AbsorbingMask is where the key's weight is 0 whatever the scores are. Scores stay far below this, as do all sums
	// that a rewrite reorders.
	AbsorbingMask = -0x1p100
	// PaddingMask is where the model's author means the key to be padding. The mildest mask that exporters use is
	// -10000. Large enough scores still give such a key weight, so this alone never justifies leaving it out.
	PaddingMask = -5000
)

// The operators that remove padding and put it back.
const (
	// Pack(x, mask, weights...) keeps the rows of x [batch, length, width] that can matter: those that the mask
	// [batch, 1, 1, length] does not hide, each sequence's first, and those where any of weights [batch, length, 1]
	// is not 0. The mask and the weights broadcast. The attribute hidden is [AbsorbingMask] or [PaddingMask].
	Pack = "qcompile.Pack"
	// Unpack(tokens, places, x, mask?) puts packed rows at their places among zeros, with x's batch and length. Given
	// the packed mask, it leaves out the rows that are padding.
	Unpack = "qcompile.Unpack"
)

// The outputs of [Pack].
const (
	PackTokens = iota // [1, count, width]
	PackMask          // [1, 1, 1, count]
	PackStarts        // int64[batch, 1]: the first token of each sequence
	PackPlaces        // int64[count]: which of the batch*length rows each token was
)

// CheckLength(positions, x) is positions, for x [batch, length, width] that is no longer than the attribute most. It
// fails where adding the two would, but says why.
const CheckLength = "qcompile.CheckLength"

// NormQuantize(x, gamma, beta?, factors?, zeroPoint?) normalizes the last axis of x, as LayerNormalization does or,
// with centered=0, RMSNormalization, and quantizes each row while that is in cache. With a zero point, the factors are
// the scales. Without, each row is multiplied by any factors and gets a range of its own, as from QuantizeRows.
const NormQuantize = "qcompile.NormQuantize"

// MulQuantize(x, factors) is QuantizeRows of x times a factor for each column, with no product in memory. Its
// zero point is the attribute zero_point.
const MulQuantize = "qcompile.MulQuantize"

// The outputs of [NormQuantize]. [MulQuantize] has the first two.
const (
	NormCodes     = iota
	NormRowScales // not filled if there is a zero point
	NormFloats    // may be left out, and then never reaches memory
)

// DivideHeads turns [batch, length, heads*size] into [batch, length, heads, size].
func DivideHeads(b graph.Builder, x *graph.Value, heads int) *graph.Value {
	size := -1
	if width, ok := x.Type().Dim(2).Size(); ok {
		size = width / heads
	}
	return b.Op("Reshape", x, b.Ints(0, 0, heads, size))
}

// SplitHeads turns [batch, length, heads*size] into [batch, heads, length, size].
func SplitHeads(b graph.Builder, x *graph.Value, heads int) *graph.Value {
	return b.Transpose(DivideHeads(b, x, heads), 0, 2, 1, 3)
}

// JoinHeads turns [batch, length, heads, size] into [batch, length, heads*size].
func JoinHeads(b graph.Builder, x *graph.Value) *graph.Value {
	width, ok := graph.Product(x.Type().Dim(2), x.Type().Dim(3)).Size()
	if !ok {
		width = -1
	}
	return b.Op("Reshape", x, b.Ints(0, 0, width))
}
