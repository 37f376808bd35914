// Package attend computes one head of attention in float32, in memory that does not grow with the length.
//
// Queries lie across the lanes of a vector. A tile has a column for each of up to [Tile] queries, so both products
// broadcast keys and values from plain rows, and the softmax needs no sum across lanes. Keys are taken a block at a
// time, with a running peak and sum. A query's result does not depend on the other queries.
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
	// Band is the most queries that share one pass over the keys.
	Band = 8 * Tile
	// leastGathered is the fewest queries that repay a copy of the keys and values.
	leastGathered = 96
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
func (h *Head) ScratchLen() int { return h.columnLen()*Band + (2*Tile+h.Size+h.ValueSize)*block }

// columnLen returns the elements that a tile keeps for each query.
func (h *Head) columnLen() int { return h.Size + h.ValueSize + 3 }

// A tile is the state of some queries, with a column for each.
type tile struct {
	first, count       int
	q, y               []float32
	peaks, sums, gains []float32
}

// A workspace is scratch, divided. All tiles share the room for one block.
type workspace struct {
	width        int
	scores, mask []float32
	keys, values []float32
	band         []float32
}

// take cuts n elements from the front of s.
func take(s *[]float32, n int) (taken []float32) {
	taken, *s = (*s)[:n], (*s)[n:]
	return taken
}

// Attend sets the rows of y to the results of the queries.
func (h *Head) Attend(y gemm.Matrix[float32], scratch []float32) {
	if h.Keys > 0 { // the kernels check nothing
		_, _ = h.K.Data[:(h.Keys-1)*h.K.Stride+h.Size], h.V.Data[:(h.Keys-1)*h.V.Stride+h.ValueSize]
	}
	w := workspace{width: width()}
	w.scores, w.mask = take(&scratch, block*w.width), take(&scratch, block*w.width)
	w.keys, w.values = take(&scratch, block*h.Size), take(&scratch, block*h.ValueSize)
	w.band = scratch
	for first := 0; first < h.Queries; first += Band {
		h.attendBand(&w, y, first, min(first+Band, h.Queries))
	}
}

// attendBand takes each block of keys past all the tiles of some queries, so that it is fetched once for them.
func (h *Head) attendBand(w *workspace, y gemm.Matrix[float32], first, end int) {
	var t tile
	for query := first; query < end; query += w.width {
		h.place(&t, w, query)
		h.begin(&t)
	}
	for key := 0; key < h.seenBy(end-1); key += block {
		k, v := h.K.From(key, 0), h.V.From(key, 0)
		if end-first >= leastGathered {
			keys := min(block, h.seenBy(end-1)-key)
			k, v = gather(w.keys, k, keys, h.Size), gather(w.values, v, keys, h.ValueSize)
		}
		for query := first; query < end; query += w.width {
			h.place(&t, w, query)
			h.takeIn(&t, w, k, v, key)
		}
	}
	for query := first; query < end; query += w.width {
		h.place(&t, w, query)
		h.finish(&t, y.From(query, 0))
	}
}

// place makes t the tile that starts at a query.
func (h *Head) place(t *tile, w *workspace, query int) {
	memory := w.band[query%Band*h.columnLen():]
	t.first, t.count = query, min(w.width, h.Queries-query)
	t.q, t.y = take(&memory, h.Size*w.width), take(&memory, h.ValueSize*w.width)
	t.peaks, t.sums, t.gains = take(&memory, w.width), take(&memory, w.width), take(&memory, w.width)
}

// gather returns some rows of m with no gaps between them. One head's rows lie far apart, where they would evict each
// other from the first-level cache.
func gather(room []float32, m gemm.Matrix[float32], rows, cols int) gemm.Matrix[float32] {
	if m.Stride <= cols {
		return m
	}
	dense := gemm.Matrix[float32]{Data: room, Stride: cols}
	gemm.CopyRows(gemm.Best(), dense, m, rows, cols)
	return dense
}

// takeIn adds to a tile what its queries see of the block k and v, which starts at a key.
func (h *Head) takeIn(t *tile, w *workspace, k, v gemm.Matrix[float32], key int) {
	keys, queries := min(block, h.seenBy(t.first+t.count-1)-key), (t.count+unit-1)/unit*unit
	if keys <= 0 {
		return
	}
	score(w.scores, k.Data, t.q, k.Stride, keys, h.Size, queries)
	h.Keep.apply(vec.Mul, t, w, key, keys)
	h.Mask.apply(vec.Add, t, w, key, keys)
	h.hideLater(t, w, key, keys)
	weigh(w.scores, t.peaks, t.sums, t.gains, keys, queries)
	mix(t.y, v.Data, w.scores, t.gains, v.Stride, h.ValueSize, keys, queries)
}

// seenBy returns how many keys a query attends to.
func (h *Head) seenBy(query int) int {
	if h.Causal {
		return min(h.Keys, h.Past+query+1)
	}
	return h.Keys
}

// hideLater hides so many keys, from the first, from the queries that come before them.
func (h *Head) hideLater(t *tile, w *workspace, first, keys int) {
	for key := max(first, h.seenBy(t.first)); key < first+keys; key++ {
		earlier := w.scores[(key-first)*w.width:][:key-h.Past-t.first]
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
func (m *Mask) apply(op vec.Op, t *tile, w *workspace, first, keys int) {
	if m.Data == nil {
		return
	}
	data, scores := m.Data[t.first*m.Query+first*m.Key:], w.scores[:keys*w.width]
	var values vec.Operand[float32]
	switch {
	case m.Query == 0:
		values = vec.Column(data[:1+(keys-1)*m.Key])
	case m.Key == 0:
		clear(w.mask[:w.width])
		vec.Transpose(w.mask, w.width, data, m.Query, t.count, 1)
		values = vec.Row(w.mask[:w.width])
	default:
		if t.count < w.width {
			clear(w.mask[:keys*w.width])
		}
		vec.Transpose(w.mask, w.width, data, m.Query, t.count, keys)
		values = vec.Full(w.mask[:keys*w.width])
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
