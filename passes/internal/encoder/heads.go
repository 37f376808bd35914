package encoder

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
)

// A role is what an index of an operand of attention counts.
type role int

const (
	batch role = iota
	position
	head
	element
)

// An arrangement says how a value holds an operand of attention: for each of its axes, the roles that are merged in it,
// outermost first. Roles whose size is 1 are left out, since they could be anywhere.
type arrangement struct {
	sizes [4]graph.Dim // by role
	axes  [][]role
}

// arranged returns the arrangement that has the given roles on each axis.
func arranged(sizes [4]graph.Dim, axes ...[]role) arrangement {
	a := arrangement{sizes: sizes}
	single := func(r role) bool { return sizes[r] == graph.Fixed(1) }
	for _, roles := range axes {
		a.axes = append(a.axes, slices.DeleteFunc(slices.Clone(roles), single))
	}
	return a
}

// The arrangements that are the canonical one, or a view of it.
var (
	merged  = [][]role{{batch}, {position}, {head, element}}
	divided = [][]role{{batch}, {position}, {head}, {element}}
)

func (a arrangement) is(axes [][]role) bool {
	return slices.EqualFunc(a.axes, arranged(a.sizes, axes...).axes, slices.Equal)
}

// before returns the arrangement of n's input, given that of its result, if n is known only to rearrange the roles.
func (a arrangement) before(n *graph.Node) (arrangement, bool) {
	switch {
	case n.Is("Transpose") && n.Has("perm"):
		axes := make([][]role, len(a.axes))
		for i, from := range n.Ints("perm") {
			axes[(from+len(axes))%len(axes)] = a.axes[i]
		}
		return arrangement{a.sizes, axes}, true
	case n == nil || !n.Op().View || n.Input(0).Type().Rank() < 1:
		return a, false
	}
	dims := n.Input(0).Type().Dims
	axes, first, last := make([][]role, len(dims)), 0, len(dims)-1
	for ; first < min(last, len(a.axes)) && copies(n, first); first++ {
		axes[first] = a.axes[first]
	}
	// Axes are matched from both ends. One may stay unmatched, since it must hold all the rest.
	roles := slices.Concat(a.axes[first:]...)
	for ; first < last; first++ {
		count, ok := a.leading(roles, dims[first])
		if !ok {
			break
		}
		axes[first], roles = roles[:count], roles[count:]
	}
	for ; first < last; last-- {
		backward := slices.Clone(roles)
		slices.Reverse(backward)
		count, ok := a.leading(backward, dims[last])
		if !ok {
			return a, false
		}
		axes[last], roles = roles[len(roles)-count:], roles[:len(roles)-count]
	}
	axes[first] = roles
	return arrangement{a.sizes, axes}, true
}

// copies reports whether n is a Reshape that is told to keep an axis as it is.
func copies(n *graph.Node, axis int) bool {
	shape, _ := n.Input(1).Operand().Elems()
	return n.Is("Reshape") && n.Int("allowzero") == 0 && axis < len(shape) && shape[axis] == graph.Fixed(0)
}

// leading returns how many of the first roles make up an axis of size d.
func (a arrangement) leading(roles []role, d graph.Dim) (count int, ok bool) {
	product := graph.Fixed(1)
	for ; product != d && count < len(roles); count++ {
		product = graph.Product(product, a.sizes[roles[count]])
	}
	return count, product == d && d != graph.Dim{}
}

// merge returns v, whose axes have the given roles, as [batch, length, heads*size]. That is the value that v was made
// from, if it can be found, and then also the constant factor between the two, if one is allowed.
func merge(b graph.Builder, v *graph.Value, roles []role, scalable bool) (*graph.Value, float64) {
	sizes, axes := [4]graph.Dim(graph.Dims(1, 1, 1, 1)), make([][]role, len(roles))
	for i, r := range roles {
		sizes[r], axes[i] = v.Type().Dim(i), []role{r}
	}
	var found *graph.Value
	a, factor, foundFactor := arranged(sizes, axes...), 1.0, 1.0
	for at, ok := v, true; ok; {
		if a.is(merged) || a.is(divided) && (found == nil || found.Type().Rank() == 4) {
			found, foundFactor = at, factor
		}
		if x, c, isScaled := scaled(at); isScaled && scalable {
			at, factor = x, factor*c
		} else if a, ok = a.before(at.Producer()); ok {
			at = at.Producer().Input(0)
		}
	}
	if found == nil {
		if x, c, isScaled := scaled(v); isScaled && scalable {
			v, foundFactor = x, c
		}
		var perm []int
		for _, r := range slices.Sorted(slices.Values(roles)) {
			perm = append(perm, slices.Index(roles, r))
		}
		found = b.Transpose(v, perm...)
	}
	if found.Type().Rank() == 4 {
		found = dialect.JoinHeads(b, found)
	}
	return found, foundFactor
}

// rejoined returns the result of the attention that v, of rank 3, is rearranged from, if that comes to no change.
func rejoined(v *graph.Value) *graph.Value {
	var chain []*graph.Node
	n := v.Producer()
	for ; n != nil && (n.Is("Transpose") || n.Op().View); n = n.Input(0).Producer() {
		chain = append(chain, n)
	}
	if !n.Is(dialect.Attention) || v.Type().Rank() != 3 {
		return nil
	}
	heads, t := n.Int("heads"), v.Type()
	width, ok := t.Dim(2).Size()
	if !ok || t.Dim(2) != n.Output(0).Type().Dim(2) {
		return nil
	}
	a := arranged([4]graph.Dim{t.Dim(0), t.Dim(1), graph.Fixed(heads), graph.Fixed(width / heads)}, merged...)
	for _, step := range chain {
		if a, ok = a.before(step); !ok {
			return nil
		}
	}
	if !a.is(merged) {
		return nil
	}
	return n.Output(0)
}
