package stateful

import (
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/lengths"
	"github.com/qcompile/qcompile/tensor"
)

const cacheRule = "cache-in-place"

// MaxDistance is the most tokens that an encoder-decoder's decoder may read, since a position bias becomes a table.
const MaxDistance = 1 << 14

// cacheInPlace rewrites, for all layers or for none,
//
//	Attention(q, repeat(Concat(past_keys, k)), repeat(Concat(past_values, v)), mask)
//	to  CachedAttention(q, k, v, mask, past_length)
//
// It drops each mask that is proven causal or idle, and makes a table of one that depends on distance alone. Any
// other, such as a sliding window over several tokens, is still computed in each run.
var cacheInPlace = onDecoder(cacheRule, "Keep the keys and values as state, and write them in place.",
	func(ctx context.Context, g *graph.Graph, env *passes.Env, ports *decoding.Ports) error {
		known, root := lengths.Analyze(ctx, g, ports), decoding.Output(g, decoding.Logits)
		layers, err := layersOf(g, known, ports)
		if err != nil {
			env.Declined(cacheRule, root.Value.Producer(), err)
			return nil
		}
		if !env.Allow(cacheRule, root.Value.Producer()) {
			return nil
		}
		length := graph.Type{DType: tensor.Int64, Dims: graph.Dims(1)}
		g.AddInput(decoding.PastLength, length)
		if ports.Takes(decoding.NewStates) {
			g.AddInput(decoding.CrossLength, length)
		}
		tables := known.ByDistance(MaxDistance)
		for _, l := range layers {
			if err := l.replace(known, tables); err != nil {
				return err
			}
		}
		g.SetOutputs(decoding.Output(g, decoding.Logits))
		g.Prune()
		return dropPorts(g, known, ports)
	})

// A layer is an attention whose keys and values both come from caches.
type layer struct{ keys, values reading }

func layersOf(g *graph.Graph, known *lengths.Analysis, ports *decoding.Ports) (layers []layer, _ error) {
	var readings []reading
	for _, c := range ports.Caches {
		r, err := follow(g, known, c)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", c.Past, err)
		}
		readings = append(readings, r)
	}
	for _, r := range readings {
		n := r.use.Node
		other := slices.IndexFunc(readings, func(o reading) bool { return o.use.Node == n && o.use != r.use })
		queries, _ := known.Shape(n.Input(dialect.AttentionQ))
		switch {
		case other < 0 || readings[other].cache.Heads != r.cache.Heads || readings[other].rows != r.rows:
			return nil, fmt.Errorf("%v does not take both its keys and its values from caches of one shape", n)
		case len(queries) != 3 || queries[0] != lengths.Number(1) || queries[1] != known.Tokens:
			return nil, fmt.Errorf("%v may not have one query for each token", n)
		case r.use.Index == dialect.AttentionK:
			layers = append(layers, layer{r, readings[other]})
		}
	}
	return layers, nil
}

func (l layer) replace(known *lengths.Analysis, tables *lengths.Distances) error {
	n := l.keys.use.Node
	b, attrs := graph.Before(n), n.Attrs()
	attrs["kv_heads"], attrs["scale"] = l.keys.cache.Heads, n.Float("scale")*l.keys.scale
	past := decoding.Input(b.Graph(), decoding.PastLength)
	mask, keep := n.Input(dialect.AttentionMask), n.Input(dialect.AttentionKeep)
	cross := l.keys.cache.IsCross()
	if cross {
		past = decoding.Input(b.Graph(), decoding.CrossLength)
	}
	bounded := decoding.Input(b.Graph(), decoding.NewStates) != nil // by MaxDistance
	switch {
	case known.Idle(mask, l.keys.rows):
		mask = nil
	case !cross && known.Causal(mask, dialect.AbsorbingMask):
		mask, attrs["causal"] = nil, 1
	case !cross && bounded && keep == nil && tables.Of(mask) != nil:
		mask, attrs["by_distance"] = tables.Of(mask), 1
	}
	rows := func(r reading) *graph.Value {
		return b.Op("Reshape", b.Transpose(r.added, 0, 2, 1, 3), b.Ints(0, 0, r.cache.Heads*r.cache.Size))
	}
	y := b.With(attrs).Op(dialect.CachedAttention,
		n.Input(dialect.AttentionQ), rows(l.keys), rows(l.values), mask, keep, past)
	if b.Err() == nil {
		y.SetName(n.Output(0).Name())
		n.Output(0).ReplaceWith(y)
	}
	return b.Err()
}
