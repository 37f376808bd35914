package decoder

import (
	"cmp"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// The inputs of RotaryEmbedding after the data.
const (
	cosines = 1 + iota
	sines
	positions
)

var rotaryOp = &graph.Op{
	Name: "RotaryEmbedding", Since: 23, Inputs: rule.Between(3, 4), Outputs: rule.Exactly(1),
	Attrs: graph.Attrs{"interleaved": 0, "num_heads": 0, "rotary_embedding_dim": 0},
	Infer: inferRotary, Prepare: split.ByPrecision(rotary[float32], rotary[float64]), Expand: expandRotary,
}

func inferRotary(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	err := cmp.Or(rule.Floating(in[:positions]...), rule.DType("position_ids", in[positions], tensor.Int64))
	if err != nil || x.Unranked {
		return []graph.Type{x.Type}, err
	}
	pairs, err := rotatedPairs(n, x.Type)
	if err != nil {
		return nil, err
	}
	tokens, table := in[cosines], []graph.Dim{in[cosines].Dim(0), x.Dim(-2), pairs}
	if in[positions].Present() {
		tokens, table = in[positions], []graph.Dim{in[cosines].Dim(0), pairs}
	}
	if batch := tokens.Dim(0); batch != graph.Fixed(1) {
		if _, ok := graph.Unify(batch, x.Dim(0)); !ok {
			return nil, fmt.Errorf("the positions are for a batch of %v, and the input is %v", batch, x.Type)
		}
	}
	return []graph.Type{x.Type}, cmp.Or(
		rule.Shaped("cos_cache", in[cosines], table...),
		rule.Shaped("sin_cache", in[sines], table...),
		rule.Shaped("position_ids", in[positions], graph.Dim{}, x.Dim(-2)),
	)
}

// rotatedPairs returns how many pairs of each head's features are rotated.
func rotatedPairs(n *graph.Node, x graph.Type) (graph.Dim, error) {
	head, heads := x.Dim(3), n.Int("num_heads")
	if x.Rank() == 3 && heads > 0 {
		var err error
		if head, err = perHead("the input", x.Dim(2), heads); err != nil {
			return graph.Dim{}, err
		}
	} else if x.Rank() != 4 {
		return graph.Dim{}, fmt.Errorf("the input is %v, want 4 axes, or 3 and num_heads", x)
	}
	size, known := head.Size()
	rotated := cmp.Or(n.Int("rotary_embedding_dim"), size)
	if rotated < 0 || rotated%2 != 0 || known && rotated > size {
		return graph.Dim{}, fmt.Errorf("it rotates %d features, want an even number within a head of %v", rotated, head)
	}
	if rotated == 0 {
		return graph.Dim{}, nil
	}
	return graph.Fixed(rotated / 2), nil
}

func rotary[T split.Float](n *graph.Node, c *graph.Call) (graph.Step, error) {
	shape := c.In[0].Shape()
	length, size := shape[len(shape)-2], shape[len(shape)-1]
	headsPerToken := 1 // that lie together in memory
	if len(shape) == 3 {
		headsPerToken = n.Int("num_heads")
		size /= headsPerToken
	}
	headsPerSample := shape[1:].Len() / size
	pairs := cmp.Or(n.Int("rotary_embedding_dim"), size) / 2
	rotate := rotateHalves[T]
	if n.Int("interleaved") != 0 {
		rotate = rotateNeighbours[T]
	}

	tokens := c.In[cosines].Len() / pairs // that have angles of their own: those of one sample, or of all
	var ids []int64
	var check graph.Step
	if c.In[positions] != nil {
		ids = tensor.Data[int64](c.In[positions])
		tokens, check = len(ids), checkPositions(ids, c.In[cosines].Shape()[0])
	}
	x, y := tensor.Data[T](c.In[0]), tensor.Data[T](c.Out[0])
	cos, sin := tensor.Data[T](c.In[cosines]), tensor.Data[T](c.In[sines])
	return split.Sequence(check, split.Range(c, len(x)/size, size, func(start, end, _ int) {
		for head := start; head < end; head++ {
			row := (head/headsPerSample*length + head/headsPerToken%length) % tokens
			if ids != nil {
				row = int(ids[row])
			}
			dst, src := y[head*size:][:size], x[head*size:][:size]
			rotate(dst, src, cos[row*pairs:][:pairs], sin[row*pairs:][:pairs])
			copy(dst[2*pairs:], src[2*pairs:])
		}
	})), nil
}

func checkPositions(ids []int64, count int) graph.Step {
	return func() error {
		for _, id := range ids {
			if id < 0 || id >= int64(count) {
				err := fmt.Errorf("position %d is outside the table of %d positions", id, count)
				return &graph.ElementError{Input: positions, Err: err}
			}
		}
		return nil
	}
}

// rotateHalves pairs each feature of the first half with its place in the second. The conversions keep a compiler
// from fusing products and sums, so that every CPU gives the same bits.
func rotateHalves[T split.Float](dst, src, cos, sin []T) {
	n := len(cos)
	re, im, newRe, newIm, sin := src[:n], src[n:][:n], dst[:n], dst[n:][:n], sin[:n]
	for i, c := range cos {
		a, b, s := re[i], im[i], sin[i]
		newRe[i], newIm[i] = T(c*a)-T(s*b), T(s*a)+T(c*b)
	}
}

func rotateNeighbours[T split.Float](dst, src, cos, sin []T) {
	for i, c := range cos {
		a, b, s := src[2*i], src[2*i+1], sin[i]
		dst[2*i], dst[2*i+1] = T(c*a)-T(s*b), T(s*a)+T(c*b)
	}
}

func expandRotary(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x, rank, headAxis := n.Input(0), n.Input(0).Type().Rank(), 1
	if rank < 0 {
		return nil, rule.ErrUnranked
	}
	if rank == 3 {
		x, headAxis = splitHeads(b, x, n.Int("num_heads")), 2
	}
	perToken := func(table *graph.Value) *graph.Value {
		if ids := n.Input(positions); ids != nil {
			table = b.Op("Gather", table, ids)
		}
		return b.Op("Unsqueeze", table, b.Ints(headAxis))
	}
	cos, sin := perToken(n.Input(cosines)), perToken(n.Input(sines))
	pairs := sizeOf(b, cos, 3)
	rotated := b.Op("Add", pairs, pairs)
	features := func(start, end *graph.Value, step int) *graph.Value {
		return b.Op("Slice", x, start, end, b.Ints(3), b.Ints(step))
	}
	rotate := func(re, im *graph.Value) (_, _ *graph.Value) {
		return b.Op("Sub", b.Op("Mul", cos, re), b.Op("Mul", sin, im)),
			b.Op("Add", b.Op("Mul", sin, re), b.Op("Mul", cos, im))
	}

	var y *graph.Value
	if n.Int("interleaved") != 0 {
		re, im := rotate(features(b.Ints(0), rotated, 2), features(b.Ints(1), rotated, 2))
		y = concat(b, 4, b.Op("Unsqueeze", re, b.Ints(4)), b.Op("Unsqueeze", im, b.Ints(4)))
		y = b.Op("Reshape", y, concat(b, 0, b.Ints(0, 0, 0), rotated))
	} else {
		re, im := rotate(features(b.Ints(0), pairs, 1), features(pairs, rotated, 1))
		y = concat(b, 3, re, im)
	}
	if n.Int("rotary_embedding_dim") != 0 {
		y = concat(b, 3, y, features(rotated, b.Ints(math.MaxInt), 1))
	}
	if rank == 3 {
		y = b.Op("Reshape", y, b.Op("Shape", n.Input(0)))
	}
	return []*graph.Value{y}, nil
}
