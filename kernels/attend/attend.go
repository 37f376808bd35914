// Package attend computes one head of attention in float32, in memory that does not grow with the length.
//
// Queries lie across the lanes of a vector. A tile has a column for each of up to [Tile] queries, so both products
// broadcast keys and values from where they are, with no packing, and the softmax needs no sum across lanes. Keys are
// taken a block at a time, with a running peak and sum. A query's result does not depend on the other queries.
package attend

//go:generate go run -C ../gen ./attend ../attend

import (
	"math"

	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/isa"
	"github.com/qcompile/qcompile/kernels/vec"
)

// tier chooses the version of every kernel.
var tier isa.Tier

// These kernels come from the generator of package vec, whose trial vouches for them.
func init() {
	isa.Join(func(t isa.Tier) bool {
		tier = t
		return true
	})
}

const (
	// Tile is a number of queries that fills whole tiles on every tier.
	Tile = 64
	// unit is a whole number of vectors on every tier.
	unit = 16
	// block is how many keys are scored at a time, which keeps their scores in the first-level cache.
	block = 64
)

// width returns the number of columns in a tile, which is also the step between its rows.
func width() int {
	if tier == isa.AVX512 || tier == isa.AVX512VNNI {
		return Tile
	}
	return unit
}

// Name describes the kernel for a profile.
func Name() string { return "attend_f32_" + tier.String() }

// A Mask has a value for each score. The zero Mask changes nothing.
type Mask struct {
	Data []float32
	// The steps to the next query's mask, and to the next key's, which is 0 or 1.
	Query, Key int
}

// A Head is the operands of Softmax(Q·Kᵀ*Scale*Keep + Mask)·V.
type Head struct {
	Q, K, V         gemm.Matrix[float32]
	Keep, Mask      Mask
	Queries, Keys   int
	Size, ValueSize int
	Scale           float32
	// Causal hides from query i the keys after number Past+i.
	Causal bool
	Past   int
	// Empty is the result for a query whose scores are all -Inf, and Undefined for one with a NaN or +Inf among them.
	Empty, Undefined float32
}

// ScratchLen returns the elements of scratch that [Head.Attend] needs. It is fastest if they start a cache line.
func (h *Head) ScratchLen() int { return (h.Size + h.ValueSize + 2*block + 3) * Tile }

// A tile is the state of some queries, with a column for each.
type tile struct {
	first, count       int
	q, y, scores, mask []float32
	peaks, sums, gains []float32
}

// Attend sets the rows of y to the results of the queries.
func (h *Head) Attend(y gemm.Matrix[float32], scratch []float32) {
	if h.Keys > 0 { // the kernels check nothing
		_, _ = h.K.Data[:(h.Keys-1)*h.K.Stride+h.Size], h.V.Data[:(h.Keys-1)*h.V.Stride+h.ValueSize]
	}
	w := width()
	take := func(rows int) (taken []float32) {
		taken, scratch = scratch[:rows*w], scratch[rows*w:]
		return taken
	}
	t := tile{
		q: take(h.Size), y: take(h.ValueSize), scores: take(block), mask: take(block),
		peaks: take(1), sums: take(1), gains: take(1),
	}
	for ; t.first < h.Queries; t.first += w {
		t.count = min(w, h.Queries-t.first)
		h.begin(&t)
		queries := (t.count + unit - 1) / unit * unit
		seen := h.seenBy(t.first + t.count - 1)
		for key := 0; key < seen; key += block {
			keys := min(block, seen-key)
			score(t.scores, h.K.From(key, 0).Data, t.q, h.K.Stride, keys, h.Size, queries)
			h.Keep.apply(vec.Mul, &t, key, keys)
			h.Mask.apply(vec.Add, &t, key, keys)
			h.hideLater(&t, key, keys)
			weigh(t.scores, t.peaks, t.sums, t.gains, keys, queries)
			mix(t.y, h.V.From(key, 0).Data, t.scores, t.gains, h.V.Stride, h.ValueSize, keys, queries)
		}
		h.finish(&t, y.From(t.first, 0))
	}
}

// seenBy returns how many keys a query attends to.
func (h *Head) seenBy(query int) int {
	if h.Causal {
		return min(h.Keys, h.Past+query+1)
	}
	return h.Keys
}

// hideLater hides so many keys, from the first, from the queries that come before them.
func (h *Head) hideLater(t *tile, first, keys int) {
	for key := max(first, h.seenBy(t.first)); key < first+keys; key++ {
		earlier := t.scores[(key-first)*len(t.sums):][:key-h.Past-t.first]
		for q := range earlier {
			earlier[q] = float32(math.Inf(-1))
		}
	}
}

func (h *Head) begin(t *tile) {
	if t.count < len(t.sums) { // stale columns could hold subnormal numbers, which are slow
		clear(t.q)
	}
	vec.Transpose(t.q, len(t.sums), h.Q.From(t.first, 0).Data, h.Q.Stride, t.count, h.Size)
	vec.Binary(vec.Mul, t.q, vec.Full(t.q), vec.Scalar(h.Scale))
	clear(t.y)
	clear(t.sums)
	for i := range t.peaks {
		t.peaks[i] = -math.MaxFloat32
	}
}

// apply combines the mask with the scores of so many keys from the first.
func (m *Mask) apply(op vec.Op, t *tile, first, keys int) {
	if m.Data == nil {
		return
	}
	w := len(t.sums)
	data, scores := m.Data[t.first*m.Query+first*m.Key:], t.scores[:keys*w]
	var values vec.Operand[float32]
	switch {
	case m.Query == 0:
		values = vec.Column(data[:1+(keys-1)*m.Key])
	case m.Key == 0:
		clear(t.mask[:w])
		vec.Transpose(t.mask, w, data, m.Query, t.count, 1)
		values = vec.Row(t.mask[:w])
	default:
		if t.count < w {
			clear(t.mask[:keys*w])
		}
		vec.Transpose(t.mask, w, data, m.Query, t.count, keys)
		values = vec.Full(t.mask[:keys*w])
	}
	vec.Binary(op, scores, vec.Full(scores), values)
}

func (h *Head) finish(t *tile, y gemm.Matrix[float32]) {
	vec.Reciprocal(t.gains, t.sums)
	vec.Binary(vec.Mul, t.y, vec.Full(t.y), vec.Row(t.gains))
	vec.Transpose(y.Data, y.Stride, t.y, len(t.sums), h.ValueSize, t.count)
	for q, sum := range t.sums[:t.count] {
		if !(sum > 0) {
			h.fillWithoutWeights(y.Data[q*y.Stride:][:h.ValueSize], sum)
		}
	}
}

// fillWithoutWeights sets the result of a query whose weights have a sum of 0 or NaN.
func (h *Head) fillWithoutWeights(y []float32, sum float32) {
	fill := h.Empty
	if h.Keys == 0 { // a sum of no terms
		fill = 0
	} else if sum != 0 {
		fill = h.Undefined
	}
	for i := range y {
		y[i] = fill
	}
}
