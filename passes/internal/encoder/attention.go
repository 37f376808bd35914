package encoder

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// RecognizeAttention rewrites
//
//	MatMul(Softmax(MatMul(q, kᵀ) * scale + mask), v)  to  split(Attention(merge(q), merge(k), merge(v), mask))
//
// where merge undoes the model's own splitting into heads, and split is then undone by the model's merging.
var RecognizeAttention = passes.Rewrite("recognize-attention", "Recognize scaled dot-product attention.",
	passes.Rule{
		Name: "attention",
		Match: "MatMul((Where(nan:IsNaN(weights:Softmax(scores)), 0, weights) | " +
			"Where(empty, 0, weights:Softmax(scores)) | weights:Softmax(scores)), v)",
		Rewrite: fuseAttention,
	},
	passes.Rule{Name: "merge-heads", Match: "Reshape(_, _)", Rewrite: func(m *passes.Match) (*graph.Value, error) {
		return rejoined(m.Root.Output(0)), nil
	}},
)

func fuseAttention(m *passes.Match) (*graph.Value, error) {
	s, ok := scoresOf(m.Value("scores"), maxDepth)
	if !ok {
		return nil, passes.Decline("the scores are not a scaled and masked product")
	}
	q, k, v := s.product.Input(0), s.product.Input(1), m.Value("v")
	heads, err := headsOf(q, k, v, m.Root.Output(0))
	switch {
	case err != nil:
		return nil, err
	case !lastAxis(m.Producer("weights")):
		return nil, passes.Decline("the softmax is not over the keys")
	case s.shared != nil:
		return nil, passes.Decline("%v is also used elsewhere", s.shared)
	}
	zeroEmpty, err := guardOf(m, s)
	if err != nil {
		return nil, err
	}
	rows, columns := []role{batch, head, position, element}, []role{batch, head, element, position}
	rank := q.Type().Rank()
	if rank == 3 {
		rows, columns = slices.Delete(rows, 1, 2), slices.Delete(columns, 1, 2)
	}
	q, qScale := merge(m.Builder, q, rows, true)
	k, kScale := merge(m.Builder, k, columns, true)
	v, _ = merge(m.Builder, v, rows, false)
	attrs := graph.Attrs{"heads": heads, "scale": float32(s.scale * qScale * kScale)}
	if zeroEmpty != dialect.EmptyIsNaN {
		attrs["zero_empty"] = zeroEmpty
	}
	mask, keep := s.masks(m.Builder, rank)
	y := m.With(attrs).Op(dialect.Attention, q, k, v, mask, keep)
	if rank == 4 {
		y = dialect.SplitHeads(m.Builder, y, heads)
	}
	return y, nil
}

// guardOf returns the attribute zero_empty that does what the match does to its weights.
func guardOf(m *passes.Match, s scores) (int, error) {
	empty := m.Value("empty")
	switch {
	case m.Value("nan") != nil:
		return dialect.NaNIsZero, nil
	case empty == nil || isFalse(empty, m.Value("weights").Type()):
		return dialect.EmptyIsNaN, nil
	case len(s.terms) == 1 && marksEmptyRows(empty, s.terms[0].value):
		return dialect.EmptyIsZero, nil
	}
	return 0, passes.Decline("some weights are set to 0 after the softmax")
}

// isFalse reports whether v is a constant that is false throughout, and leaves the type that it is broadcast to alone.
func isFalse(v *graph.Value, to graph.Type) bool {
	t := v.Const()
	return t != nil && !slices.Contains(tensor.Data[bool](t), true) && !mayEnlarge(v.Type(), to)
}

// marksEmptyRows reports whether v is true just where a mask is -Inf for every key.
func marksEmptyRows(v, mask *graph.Value) bool {
	test := v.Producer()
	if !test.Is("IsInf") || test.Int("detect_positive") != 0 || test.Int("detect_negative") == 0 {
		return false
	}
	peak := test.Input(0).Producer()
	return peak.Is("ReduceMax") && peak.Int("keepdims") != 0 && isInt(peak.Input(1), -1) && peak.Input(0) == mask
}

// mayEnlarge reports whether broadcasting a value of type t against one of type to could give a larger result.
func mayEnlarge(t, to graph.Type) bool {
	for back := 1; back <= t.Rank(); back++ {
		if graph.MaySpread(to.Dim(-back), t.Dim(-back)) {
			return true
		}
	}
	return t.Unranked || t.Rank() > to.Rank()
}

// headsOf returns the number of heads of the operands and the result of attention, which is 1 at rank 3.
func headsOf(values ...*graph.Value) (int, error) {
	q := values[0].Type()
	heads, fixed := q.Dim(1).Size()
	for _, v := range values {
		switch t := v.Type(); {
		case t.DType != tensor.Float32 || t.Rank() != q.Rank() || t.Rank() != 3 && t.Rank() != 4:
			return 0, passes.Decline("an operand is %v, where all should be float32 of rank 3, or of rank 4", t)
		case t.Rank() == 3:
			heads = 1
		case !fixed || heads == 0 || t.Dim(1) != q.Dim(1):
			return 0, passes.Decline("the operands don't have one fixed number of heads")
		}
	}
	return heads, nil
}

// Scores are a product times a scale, plus terms.
type scores struct {
	product *graph.Node
	scale   float64
	terms   []term
	shared  *graph.Node // a step of theirs whose elements something else reads too
}

// A term is value*factor. If value is a condition, the term is a fill: factor takes the place of the scores wherever
// the condition is equal to hides.
type term struct {
	value  *graph.Value
	factor float64
	hides  bool
}

// scoresOf takes v apart, looking through so many nodes.
func scoresOf(v *graph.Value, depth int) (s scores, ok bool) {
	n := v.Producer()
	if x, c, isScaled := scaled(v); depth == 0 {
		return s, false
	} else if isScaled && c > 0 {
		s, ok = scoresOf(x, depth-1)
		s.scale *= c
		for i := range s.terms {
			s.terms[i].factor *= c
		}
	} else if n.Is("MatMul") {
		s, ok = scores{product: n, scale: 1}, true
	} else if n.Is("Add", "Where") {
		s, ok = maskedScoresOf(n, depth-1)
	}
	if readers := slices.DeleteFunc(slices.Clone(v.Uses()), readsShape); len(readers) > 1 {
		s.shared = n
	}
	return s, ok
}

func readsShape(u graph.Use) bool { return u.Node.Is("Shape") }

// maskedScoresOf takes apart a sum of scores and a mask, or a choice between scores and a constant.
func maskedScoresOf(n *graph.Node, depth int) (scores, bool) {
	last := len(n.Inputs()) - 1
	for i := range 2 {
		inner, other := n.Input(last-1+i), n.Input(last-i)
		t := term{value: other, factor: 1}
		if n.Is("Where") {
			fill, ok := number(other)
			if !ok || other.Type().Rank() > inner.Type().Rank() {
				continue
			}
			t = term{n.Input(0), fill, i == 1}
		}
		if s, ok := scoresOf(inner, depth); ok && !t.value.Type().Unranked {
			s.terms = append(s.terms, t)
			return s, true
		}
	}
	return scores{}, false
}

// masks builds the operands that stand for the terms, for scores of the given rank. Either may be nil. A fill takes the
// place of the terms before it, and of the product too, unless adding it would absorb that anyway.
func (s scores) masks(b graph.Builder, rank int) (mask, keep *graph.Value) {
	for _, t := range s.terms {
		v, factor := s.smallest(b, t.value), b.Float(float32(t.factor))
		if v.Type().DType == tensor.Bool {
			fill := func(with, otherwise *graph.Value) *graph.Value {
				if t.hides {
					return b.Op("Where", v, with, otherwise)
				}
				return b.Op("Where", v, otherwise, with)
			}
			mask = fill(factor, cmp.Or(mask, b.Float(0)))
			if !(t.factor <= dialect.AbsorbingMask) {
				keep = fill(b.Float(0), cmp.Or(keep, b.Float(1)))
			}
			continue
		}
		if t.factor != 1 {
			v = b.Op("Mul", v, factor)
		}
		if mask != nil {
			v = b.Op("Add", mask, v)
		}
		mask = v
	}
	return asMask(b, mask, rank), asMask(b, keep, rank)
}

// smallest returns a term without its repeats, unless those may be what gives the result its shape.
func (s scores) smallest(b graph.Builder, v *graph.Value) *graph.Value {
	small, product := unbroadcast(b, v), s.product.Output(0).Type()
	for back := 1; back <= v.Type().Rank(); back++ {
		d := v.Type().Dim(-back)
		if d != small.Type().Dim(-back) && graph.MaySpread(product.Dim(-back), d) {
			return v
		}
	}
	return small
}

// asMask gives v, which may be nil, the four axes of a mask.
func asMask(b graph.Builder, v *graph.Value, rank int) *graph.Value {
	if v == nil {
		return nil
	}
	v = ranked(b, v, rank)
	if rank == 3 {
		v = b.Op("Unsqueeze", v, b.Ints(1))
	}
	return v
}

// DropIdleMasks removes the masks that exporters give to models which have no padding.
var DropIdleMasks = passes.Rewrite("drop-idle-masks", "Remove attention masks that are 0 everywhere.", passes.Rule{
	Name:  "idle-mask",
	Match: dialect.Attention + "(q, k, v, 0, keep?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		return m.Like(m.Root, m.Value("q"), m.Value("k"), m.Value("v"), nil, m.Value("keep")).Output(0), nil
	},
})
