package encoder

import (
	"cmp"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/ops/attention"
	"github.com/qcompile/qcompile/internal/ops/rule"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// recognizeAttention rewrites
//
//	MatMul(Softmax(MatMul(q, kᵀ) * scale + mask), v)  to  split(Attention(merge(q), merge(k), merge(v), mask))
//
// where merge undoes the model's own splitting into heads, and split is then undone by the model's merging.
var recognizeAttention = passes.Rewrite("recognize-attention", "Recognize scaled dot-product attention.",
	passes.Rule{
		Name:    "attention",
		Match:   "MatMul((guard:Where(IsNaN(weights:Softmax(scores)), 0, weights) | weights:Softmax(scores)), v)",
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
	rows, columns := []role{batch, head, position, element}, []role{batch, head, element, position}
	rank := q.Type().Rank()
	if rank == 3 {
		rows, columns = slices.Delete(rows, 1, 2), slices.Delete(columns, 1, 2)
	}
	q, qScale := merge(m.Builder, q, rows, true)
	k, kScale := merge(m.Builder, k, columns, true)
	v, _ = merge(m.Builder, v, rows, false)
	attrs := graph.Attrs{"heads": heads, "scale": float32(s.scale * qScale * kScale)}
	if m.Value("guard") != nil {
		attrs["zero_empty"] = 1
	}
	y := m.With(attrs).Op(attention.Canonical, q, k, v, s.mask(m.Builder, rank))
	if rank == 4 {
		y = attention.SplitHeads(m.Builder, y, heads)
	}
	return y, nil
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

// A term is value*factor or, if value is a condition, factor where that is equal to hides.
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
		for i, t := range s.terms {
			if t.value.Type().DType != tensor.Bool {
				s.terms[i].factor *= c
			}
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

// maskedScoresOf takes apart a sum of scores and a mask, or a choice between scores and a fill that hides a key.
func maskedScoresOf(n *graph.Node, depth int) (scores, bool) {
	last := len(n.Inputs()) - 1
	for i := range 2 {
		inner, other := n.Input(last-1+i), n.Input(last-i)
		if from, to := inner.Type(), n.Output(0).Type(); rule.Spreads(from.Dim(-2), to.Dim(-2)) ||
			rule.Spreads(from.Dim(-1), to.Dim(-1)) {
			continue // a mask can't add queries or keys
		}
		t := term{value: other, factor: 1}
		if n.Is("Where") {
			fill, ok := number(other)
			if !ok || !(fill < attention.Hidden) {
				continue
			}
			// Only a fill that absorbs any score gives the same when it is added, if a query's keys are all hidden.
			t = term{n.Input(0), min(fill, -math.MaxFloat32), i == 1}
		}
		if s, ok := scoresOf(inner, depth); ok && !t.value.Type().Unranked {
			s.terms = append(s.terms, t)
			return s, true
		}
	}
	return scores{}, false
}

// mask builds the terms, as the mask of scores that have the given rank. It returns nil if there are none. A fill takes
// the place of the terms before it, as it does in the scores.
func (s scores) mask(b graph.Builder, rank int) (sum *graph.Value) {
	for _, t := range s.terms {
		v, factor := unbroadcast(b, t.value), b.Float(float32(t.factor))
		if v.Type().DType == tensor.Bool {
			then, otherwise := cmp.Or(sum, b.Float(0)), factor
			if t.hides {
				then, otherwise = otherwise, then
			}
			sum = b.Op("Where", v, then, otherwise)
			continue
		}
		if t.factor != 1 {
			v = b.Op("Mul", v, factor)
		}
		if sum != nil {
			v = b.Op("Add", sum, v)
		}
		sum = v
	}
	if sum == nil {
		return nil
	}
	if sum = ranked(b, sum, rank); rank == 3 {
		sum = b.Op("Unsqueeze", sum, b.Ints(1))
	}
	return sum
}

// dropIdleMasks removes the masks that exporters give to models which have no padding.
var dropIdleMasks = passes.Rewrite("drop-idle-masks", "Remove attention masks that are 0 everywhere.", passes.Rule{
	Name:  "idle-mask",
	Match: attention.Canonical + "(q, k, v, 0)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		return m.With(m.Root.Attrs()).Op(attention.Canonical, m.Value("q"), m.Value("k"), m.Value("v")), nil
	},
})
