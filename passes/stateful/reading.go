package stateful

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes/internal/lengths"
	"github.com/qcompile/qcompile/tensor"
)

// A reading is the one way from a cache to the attention that reads it.
type reading struct {
	cache decoding.Cache
	added *graph.Value   // the new rows, as [1, heads, tokens, size]
	use   graph.Use      // as the keys or the values of attention
	rows  lengths.Affine // in all
	scale float32        // by which they are multiplied on the way
}

// A role is what an index into a cache counts. They are in the order in which attention wants them.
type role int

const (
	position role = iota
	head
	repeat // of a head, for each of the heads of queries that share it
	element
)

// A factor is a role that has more than one index.
type factor struct {
	role role
	size lengths.Affine
}

// A layout has the factors that are merged in each axis of a value, outermost first.
type layout [][]factor

// follow proves that a cache's output is its input with new rows, and that one attention alone reads its elements.
func follow(g *graph.Graph, known *lengths.Analysis, c decoding.Cache) (reading, error) {
	before, added := known.Rows(c)
	r, present := reading{cache: c, scale: 1, rows: before.Plus(added, 1)}, decoding.Output(g, c.Present).Value
	past, joined := decoding.Input(g, c.Past), present
	if c.DType.IsHalf() && joined.Producer().Is("Cast") { // the model computes in float32 between its ports
		joined = joined.Producer().Input(0)
		if u, err := soleReader(known, past, nil); err == nil && u.Node.Is("Cast") {
			past = u.Node.Output(0)
		}
	}
	one, heads, size := lengths.Number(1), lengths.Number(c.Heads), lengths.Number(c.Size)
	u, err := soleReader(known, past, nil)
	if err != nil {
		return r, err
	}
	if n := joined.Producer(); !n.Is("Concat") || u.Node != n || u.Index != 0 || len(n.Inputs()) != 2 ||
		(n.Int("axis")+4)%4 != decoding.LengthAxis {
		return r, fmt.Errorf("output %q is not the input with rows added", c.Present)
	}
	r.added = u.Node.Input(1)
	shape, _ := known.Shape(r.added)
	if !slices.Equal(shape, []lengths.Affine{one, heads, added, size}) {
		return r, errors.New("it may not gain one row for each token")
	}
	l := layout{nil, factors(head, heads), factors(position, r.rows), factors(element, size)}
	for v := joined; ; v = r.use.Node.Output(0) {
		r.use, err = soleReader(known, v, present)
		if err != nil {
			return r, err
		}
		if r.use.Node.Is(dialect.Attention) {
			return r, r.checkArrival(l)
		}
		l = r.pass(known, l)
		if l == nil {
			return r, fmt.Errorf("%v reads it, and is not known only to arrange it for attention", r.use.Node)
		}
	}
}

func factors(r role, size lengths.Affine) []factor {
	if size == lengths.Number(1) {
		return nil
	}
	return []factor{{r, size}}
}

// soleReader returns the one use of v's elements, apart from their way out as the value present.
func soleReader(known *lengths.Analysis, v, present *graph.Value) (graph.Use, error) {
	readers := slices.DeleteFunc(slices.Clone(v.Uses()), func(u graph.Use) bool {
		if u.Node == nil {
			return v == present
		}
		if u.ReadsElements() {
			return u.Node.Is("Cast") && u.Node.Output(0) == present && len(present.Uses()) == 1
		}
		_, shapeKnown := known.Elems(u.Node.Output(0))
		return shapeKnown && u.Graph == v.Graph()
	})
	if len(readers) != 1 || readers[0].Node == nil || readers[0].Graph != v.Graph() {
		return graph.Use{}, fmt.Errorf("%q is not read by one node of the main graph alone", v.Name())
	}
	return readers[0], nil
}

// pass returns the layout after the node that r has reached, or nil if that is not known.
func (r *reading) pass(known *lengths.Analysis, l layout) layout {
	n := r.use.Node
	shape, ok := known.Shape(n.Output(0))
	switch {
	case !ok:
		return nil
	case n.Is("Mul") && len(shape) == len(l):
		c := n.Input(1 - r.use.Index).Const()
		if c == nil || c.Len() != 1 || c.DType() != tensor.Float32 {
			return nil
		}
		r.scale *= tensor.Data[float32](c)[0]
		return l
	case r.use.Index != 0:
		return nil
	case n.Is("Transpose"):
		var moved layout
		perm, _ := dialect.Permutation(n, len(l))
		for _, axis := range perm {
			moved = append(moved, l[axis])
		}
		return moved
	case n.Is("Expand"):
		before, _ := known.Shape(n.Input(0))
		return l.expanded(before, shape)
	case n.Op().View:
		return l.reshaped(shape)
	}
	return nil
}

func (l layout) expanded(from, to []lengths.Affine) layout {
	if len(from) != len(to) {
		return nil
	}
	l = slices.Clone(l)
	for axis, size := range to {
		if size == from[axis] {
			continue
		}
		if len(l[axis]) > 0 || !size.IsConstant() {
			return nil
		}
		l[axis] = factors(repeat, size)
	}
	return l
}

// reshaped deals the factors out to new axes, unless one would have to be divided.
func (l layout) reshaped(shape []lengths.Affine) layout {
	rest, dealt := slices.Concat(l...), make(layout, len(shape))
	for axis, size := range shape {
		for product := lengths.Number(1); product != size; rest = rest[1:] {
			switch {
			case len(rest) == 0:
				return nil
			case product.IsConstant():
				product = lengths.Affine{}.Plus(rest[0].size, product.Constant)
			default: // only one factor is no constant
				product = lengths.Affine{}.Plus(product, rest[0].size.Constant)
			}
			dealt[axis] = append(dealt[axis], rest[0])
		}
	}
	return dealt
}

// checkArrival checks that attention gets a row for each position, in which each head is repeated in turn.
func (r *reading) checkArrival(l layout) error {
	n, heads := r.use.Node, r.cache.Heads
	var want []factor
	if repeats := n.Int("heads") / max(heads, 1); repeats*heads == n.Int("heads") {
		want = slices.Concat(factors(head, lengths.Number(heads)), factors(repeat, lengths.Number(repeats)),
			factors(element, lengths.Number(r.cache.Size)))
	}
	arranged := len(l) == 3 && len(l[0]) == 0 && slices.Equal(l[1], factors(position, r.rows)) &&
		want != nil && slices.Equal(l[2], want)
	if !arranged || r.use.Index != dialect.AttentionK && (r.use.Index != dialect.AttentionV || r.scale != 1) {
		return fmt.Errorf("%v does not read it as keys or values whose heads are shared in turn", n)
	}
	return nil
}
