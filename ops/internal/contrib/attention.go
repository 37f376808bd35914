package contrib

import (
	"maps"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

func attentionAttrs(own graph.Attrs) graph.Attrs {
	all := graph.Attrs{"num_heads": 0, "scale": float32(0), "mask_filter_value": float32(-10000), "unidirectional": 0}
	maps.Copy(all, own)
	return all
}

// attention is self-attention with its three projections, whose weights lie side by side in one matrix.
var attention = define(graph.Op{
	Name: microsoft + "Attention", Inputs: rule.Between(2, 7), Outputs: rule.Between(1, 2),
	Attrs: attentionAttrs(graph.Attrs{
		"qkv_hidden_sizes": []int(nil), "past_present_share_buffer": 0, "do_rotary": 0, "rotary_embedding_dim": 0,
	}),
	Required: []string{"num_heads"},
}, func(e *expansion) []*graph.Value {
	x, weights, bias, padding, past, scoreBias := e.in[0], e.in[1], e.in[2], e.in[3], e.in[4], e.in[5]
	widths := e.n.Ints("qkv_hidden_sizes")
	if len(widths) == 0 {
		widths = e.thirds(weights)
	}
	if len(widths) != 3 {
		return e.refuse("qkv_hidden_sizes is %v, want 3 sizes", widths)
	}
	biases := make([]*graph.Value, 3)
	if bias != nil {
		biases = e.split(bias, widths...)
	}
	var qkv []*graph.Value
	for i, w := range e.split(weights, widths...) {
		qkv = append(qkv, e.plus(e.Op("MatMul", x, w), biases[i]))
	}
	return e.attendToSelf(qkv, past, masking{padding: padding, bias: scoreBias})
})

// quantizedAttention is [attention] with 8-bit projections.
var quantizedAttention = define(graph.Op{
	Name: microsoft + "QAttention", Inputs: rule.Between(5, 9), Outputs: rule.Between(1, 2),
	Attrs:    attentionAttrs(graph.Attrs{"past_present_share_buffer": 0, "do_rotary": 0}),
	Required: []string{"num_heads"},
}, func(e *expansion) []*graph.Value {
	x, weights := scaled{e.in[0], e.in[3], e.in[6]}, scaled{e.in[1], e.in[4], e.in[7]}
	qkv := e.split(e.integerProduct(x, weights, e.in[2]), e.thirds(weights.codes)...)
	return e.attendToSelf(qkv, e.in[8], masking{padding: e.in[5]})
})

func (e *expansion) thirds(weights *graph.Value) []int {
	third := e.fixedSize("the matrix of weights", weights, 1) / 3
	return []int{third, third, third}
}

// attendToSelf returns the result of attention and the present state. Like past, which may be nil, that is the keys
// stacked on the values. It completes m.
func (e *expansion) attendToSelf(qkv []*graph.Value, past *graph.Value, m masking) []*graph.Value {
	e.requireDefaults("past_present_share_buffer", "do_rotary")
	heads := e.heads("num_heads")
	q, k, v := e.splitHeads(qkv[0], heads), e.splitHeads(qkv[1], heads), e.splitHeads(qkv[2], heads)
	queries := e.size(e.in[0], 1)
	m.keys = queries
	var earlier *graph.Value
	if past != nil {
		k = e.along(2).Op("Concat", e.Op("Gather", past, integer(0)), k)
		v = e.along(2).Op("Concat", e.Op("Gather", past, integer(1)), v)
		earlier = e.size(past, 3)
		m.keys = e.Op("Add", earlier, queries)
	}
	if e.n.Int("unidirectional") != 0 {
		m.places = e.plus(e.count(queries), earlier)
	}
	y := e.attend(q, k, v, m)
	if len(e.n.Outputs()) == 1 {
		return one(y)
	}
	return []*graph.Value{y, e.along(0).Op("Concat", e.unsqueeze(k, 0), e.unsqueeze(v, 0))}
}

// multiHeadAttention takes its operands projected, but for their biases. Keys and values of four axes are split into
// heads already, and have their biases.
var multiHeadAttention = define(graph.Op{
	Name: microsoft + "MultiHeadAttention", Inputs: rule.Between(1, 10), Outputs: rule.Between(1, 3),
	Attrs: attentionAttrs(nil), Required: []string{"num_heads"},
}, func(e *expansion) []*graph.Value {
	const bias, padding, scoreBias, pastKey, pastValue, pastLength, beams = 3, 4, 5, 6, 7, 8, 9
	e.forbid(pastLength, beams)
	if e.in[pastKey] != nil || e.in[pastValue] != nil {
		e.require(pastKey, pastValue)
	}
	qkv := e.projections(e.in[bias])
	if e.failed() {
		return nil
	}
	q, k, v := qkv[0], qkv[1], qkv[2]
	var earlier *graph.Value
	if e.in[pastKey] != nil {
		k, v = e.along(2).Op("Concat", e.in[pastKey], k), e.along(2).Op("Concat", e.in[pastValue], v)
		earlier = e.size(e.in[pastKey], 2)
	}
	m := masking{padding: e.in[padding], bias: e.in[scoreBias], keys: e.size(k, 2)}
	if e.n.Int("unidirectional") != 0 {
		queries := e.size(q, 2)
		alone := e.Op("Equal", queries, integer(1)) // a single query sees every key
		m.places = e.Op("Where", alone, m.keys, e.plus(e.count(queries), earlier))
	}
	return []*graph.Value{e.attend(q, k, v, m), k, v}
})

// projections returns MultiHeadAttention's queries, keys and values, split into heads. bias may be nil.
func (e *expansion) projections(bias *graph.Value) []*graph.Value {
	qkv, heads := e.unpacked(), e.heads("num_heads")
	if e.failed() {
		return nil
	}
	biases := make([]*graph.Value, 3)
	if bias != nil {
		width := e.fixedSize("the query", qkv[0], 2)
		biases = e.split(bias, width, width, e.fixedSize("the bias", bias, 0)-2*width)
	}
	for i, x := range qkv {
		if x.Type().Unranked {
			return e.refuse("%w", rule.ErrUnranked)
		}
		if x.Type().Rank() != 4 {
			qkv[i] = e.splitHeads(e.plus(x, biases[i]), heads)
		}
	}
	return qkv
}

// unpacked returns the first three inputs. If the last ones are omitted, they are in the one before, which is then
// [batch, length, heads, operands, size].
func (e *expansion) unpacked() []*graph.Value {
	qkv := []*graph.Value{e.in[0], e.in[1], e.in[2]}
	first := 0
	switch {
	case qkv[1] != nil && qkv[2] != nil:
		return qkv
	case qkv[1] != nil:
		first = 1
	}
	packed := qkv[first]
	if packed.Type().Rank() != 5 || qkv[2] != nil {
		return e.refuse("input %d is omitted, but input %d is %v and can't hold it", first+1, first, packed.Type())
	}
	for i := range qkv[first:] {
		qkv[first+i] = e.Op("Reshape", e.along(3).Op("Gather", packed, integer(i)), e.Ints(0, 0, -1))
	}
	return qkv
}

// rotaryEmbedding has its inputs in another order than the standard operator. A single position is the first token's.
var rotaryEmbedding = define(graph.Op{
	Name: microsoft + "RotaryEmbedding", Inputs: rule.Exactly(4),
	Attrs: graph.Attrs{
		"interleaved": 0, "num_heads": 0, "rotary_embedding_dim": 0, "scale": float32(1), "is_packed_batching": 0,
	},
}, func(e *expansion) []*graph.Value {
	e.requireDefaults("scale", "is_packed_batching")
	x, positions, cos, sin := e.in[0], e.cast(e.in[1], tensor.Int64), e.in[2], e.in[3]
	if x.Type().Unranked || positions.Type().Unranked {
		return e.refuse("%w", rule.ErrUnranked)
	}
	if positions.Type().Rank() < 2 {
		first := e.Op("Reshape", positions, e.Ints(1, 1))
		positions = e.Op("Add", first, e.count(e.size(x, -2)))
		positions = e.Op("Expand", positions, e.vector(e.size(x, 0), integer(1)))
	}
	attrs := e.attrs("interleaved", "rotary_embedding_dim")
	if x.Type().Rank() == 3 {
		heads := e.n.Int("num_heads")
		if heads == 0 {
			heads = e.fixedSize("the input", x, 2) / max(1, 2*e.fixedSize("the table of cosines", cos, 1))
		}
		attrs["num_heads"] = heads
	}
	return one(e.With(attrs).Op("RotaryEmbedding", x, cos, sin, positions))
})
