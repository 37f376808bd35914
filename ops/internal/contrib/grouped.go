package contrib

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// The inputs of GroupQueryAttention that follow the queries, keys and values.
const (
	pastKeys = iota + 3
	pastValues
	lastPositions // of each sequence, once the new tokens are in it
	totalLength   // of the longest
	cosines
	sines
	positionIDs
	scoreBias
	headSinks
	keyScale
	valueScale
	queryNorm
	keyNorm
	queryLengths
)

// groupQueryAttention is a decoder's attention. Its sequences are padded on the right, so each has its new tokens at a
// place of its own in the cache.
var groupQueryAttention = define(graph.Op{
	Name: microsoft + "GroupQueryAttention", Inputs: rule.Between(1, queryLengths+1), Outputs: rule.Between(1, 3),
	Attrs: graph.Attrs{
		"num_heads": 0, "kv_num_heads": 0, "scale": float32(0), "softcap": float32(0), "causal": 1,
		"local_window_size": -1, "do_rotary": 0, "rotary_interleaved": 0, "smooth_softmax": -1, "qk_output": 0,
		"sliding_window_cache": 0, "k_quant_type": "NONE", "v_quant_type": "NONE", "kv_cache_bit_width": 0,
		"qk_norm_epsilon": float32(1e-6),
	},
	Required: []string{"num_heads", "kv_num_heads"},
}, func(e *expansion) []*graph.Value {
	e.require(lastPositions, totalLength)
	e.forbid(keyScale, valueScale, queryNorm, keyNorm, queryLengths)
	e.requireDefaults("qk_output", "sliding_window_cache", "k_quant_type", "v_quant_type")
	q, k, v := e.groupedOperands()
	if e.failed() {
		return nil
	}
	c := e.cursorOf(q)
	if e.n.Int("do_rotary") != 0 {
		q, k = e.rotate(q, c), e.rotate(k, c)
	}
	k, v = e.appendTo(e.in[pastKeys], k, c), e.appendTo(e.in[pastValues], v, c)
	scores := e.scores(q, e.repeatHeads(k))
	if limit := float64(e.n.Float("softcap")); limit > 0 {
		scores = e.Op("Mul", e.Op("Tanh", e.Op("Div", scores, number(q, limit))), number(q, limit))
	}
	mask := number(q, 0)
	if bias := e.in[scoreBias]; bias != nil { // it covers the total length, and the cache may be longer
		missing := e.Op("Sub", c.capacity, e.size(bias, 3))
		mask = e.Op("Pad", bias, e.vector(integer(0), missing), nil, e.Ints(3))
	}
	mask = e.Op("Where", e.visible(c), mask, lowest(q))
	weights := e.softmaxWithSinks(e.Op("Add", scores, mask))
	return []*graph.Value{e.mergeHeads(e.Op("MatMul", weights, e.repeatHeads(v))), k, v}
})

// groupedOperands returns the new queries, keys and values, split into heads. They may all be in the first input.
func (e *expansion) groupedOperands() (q, k, v *graph.Value) {
	heads, shared := e.heads("num_heads"), e.heads("kv_num_heads")
	if heads%shared != 0 {
		e.refuse("%d heads of queries can't share %d of keys", heads, shared)
	}
	qkv := e.in[:3]
	if qkv[1] == nil && qkv[2] == nil {
		size := e.fixedSize("the packed input", qkv[0], 2) / (heads + 2*shared)
		qkv = e.split(qkv[0], heads*size, shared*size, shared*size)
	} else {
		e.require(1, 2)
	}
	if e.failed() {
		return nil, nil, nil
	}
	return e.splitHeads(qkv[0], heads), e.splitHeads(qkv[1], shared), e.splitHeads(qkv[2], shared)
}

// A cursor says where the new tokens go in the cache. Sizes are scalars, and the rest has a row for each sequence.
type cursor struct {
	tokens, capacity *graph.Value
	earlier, total   *graph.Value // the tokens before the new ones, and the real ones with them
	places           *graph.Value // of the new tokens
}

func (e *expansion) cursorOf(q *graph.Value) cursor {
	longest := e.Op("Reshape", e.cast(e.in[totalLength], tensor.Int64), e.Const(tensor.New(tensor.Int64, 0)))
	c := cursor{tokens: e.size(q, 2), capacity: longest}
	if past := e.in[pastKeys]; past != nil {
		c.capacity = e.Op("Max", longest, e.size(past, 2))
	}
	c.total = e.Op("Add", e.Op("Reshape", e.cast(e.in[lastPositions], tensor.Int64), e.Ints(-1, 1)), integer(1))
	// In a first prompt, a shorter sequence has fewer real tokens than new ones.
	c.earlier = e.Op("Max", e.Op("Sub", c.total, c.tokens), integer(0))
	c.places = e.Op("Add", c.earlier, e.count(c.tokens))
	return c
}

func (e *expansion) rotate(x *graph.Value, c cursor) *graph.Value {
	e.require(cosines, sines)
	if e.failed() {
		return x
	}
	positions := c.places
	if given := e.in[positionIDs]; given != nil {
		// A first prompt counts on from the first position that is given.
		first := e.slice(e.Op("Reshape", given, e.Ints(-1)), 0, 0, 1)
		isPrompt := e.Op("Equal", e.cast(e.in[totalLength], tensor.Int64), c.tokens)
		positions = e.Op("Where", isPrompt, e.Op("Add", first, c.places), given)
	}
	return e.With(graph.Attrs{
		"interleaved":          e.n.Int("rotary_interleaved"),
		"rotary_embedding_dim": 2 * e.fixedSize("the table of cosines", e.in[cosines], 1),
	}).Op("RotaryEmbedding", x, e.in[cosines], e.in[sines], positions)
}

// appendTo returns a cache that has, for each sequence, its rows of past, then the added ones, and then zeros.
func (e *expansion) appendTo(past, added *graph.Value, c cursor) *graph.Value {
	rows, stored := e.Op("Pad", added, e.Ints(0, 0, 0, 0, 0, 0, 1, 0)), integer(0)
	if past != nil {
		rows, stored = e.along(2).Op("Concat", past, rows), e.size(past, 2)
	}
	slots := e.count(c.capacity)
	ahead := e.Op("Sub", slots, c.earlier)
	sources := e.Op("Where", e.Op("Less", ahead, integer(0)), slots, e.Op("Add", stored, e.Op("Min", ahead, c.tokens)))
	sources = e.Op("Expand", e.unsqueeze(sources, 1, 3), e.Ints(e.heads("kv_num_heads"), 1, 1))
	return e.With(graph.Attrs{"batch_dims": 2}).Op("GatherND", rows, sources)
}

// repeatHeads gives keys or values a head for each of the queries', by repeating each in turn.
func (e *expansion) repeatHeads(x *graph.Value) *graph.Value {
	heads, shared := e.heads("num_heads"), e.heads("kv_num_heads")
	if heads == shared {
		return x
	}
	owners := make([]int, heads)
	for head := range owners {
		owners[head] = head * shared / heads
	}
	return e.along(1).Op("Gather", x, e.Ints(owners...))
}

// visible returns which keys each query sees, as [batch, 1, queries, keys].
func (e *expansion) visible(c cursor) *graph.Value {
	slots, places := e.count(c.capacity), e.unsqueeze(c.places, 1, 3)
	seen := e.Op("Less", slots, e.unsqueeze(c.total, 1, 3))
	if e.n.Int("causal") != 0 {
		seen = e.Op("And", seen, e.Op("LessOrEqual", slots, places))
	}
	if window := e.n.Int("local_window_size"); window >= 0 {
		seen = e.Op("And", seen, e.Op("Less", e.Op("Sub", places, slots), integer(window)))
	}
	return seen
}

// softmaxWithSinks lets each head give some of its weight to no key, if the node asks for that.
func (e *expansion) softmaxWithSinks(scores *graph.Value) *graph.Value {
	sinks := e.in[headSinks]
	switch {
	case sinks != nil:
		sinks = e.unsqueeze(sinks, 1, 2)
	case e.n.Int("smooth_softmax") == 1:
		sinks = number(scores, 0)
	default:
		return e.Op("Softmax", scores)
	}
	column := e.Op("Expand", sinks, e.Op("Shape", e.slice(scores, 3, 0, 1)))
	return e.slice(e.Op("Softmax", e.along(3).Op("Concat", column, scores)), 3, 1, math.MaxInt)
}
