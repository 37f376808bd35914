package transposes

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// A region is a connected set of nodes that have a variant for one permutation, with the values between and around
// them. Each node runs either plain or turned, and a value costs a transpose if it is made or wanted both ways.
type region struct {
	graph    *graph.Graph
	perm     permutation // from turned to plain
	values   []*graph.Value
	holds    map[*graph.Value]bool
	nodes    []*graph.Node
	variants map[*graph.Node]*variant // nil for a neighbour that has none
}

// explore returns the region around a value.
func explore(g *graph.Graph, seed *graph.Value, p permutation) *region {
	r := &region{graph: g, perm: p, holds: map[*graph.Value]bool{}, variants: map[*graph.Node]*variant{}}
	r.add(seed)
	joined := map[*graph.Node]bool{}
	join := func(n *graph.Node) {
		if joined[n] {
			return
		}
		joined[n] = true
		r.nodes = append(r.nodes, n)
		for _, i := range r.variants[n].turned {
			r.add(n.Input(i))
		}
		if !r.variants[n].plain {
			r.add(n.Outputs()...)
		}
	}
	for i := 0; i < len(r.values); i++ {
		v := r.values[i]
		if r.canMakeTurned(v) {
			join(v.Producer())
		}
		for _, u := range v.Uses() {
			if r.canTakeTurned(u) {
				join(u.Node)
			}
		}
	}
	return r
}

// add leaves out constants, which are turned for nothing.
func (r *region) add(values ...*graph.Value) {
	for _, v := range values {
		if v.Const() == nil && !r.holds[v] {
			r.holds[v] = true
			r.values = append(r.values, v)
		}
	}
}

func (r *region) variant(n *graph.Node) *variant {
	if n == nil || n.Graph() != r.graph {
		return nil
	}
	v, seen := r.variants[n]
	if !seen {
		v = variantOf(n, r.perm)
		r.variants[n] = v
	}
	return v
}

func (r *region) canMakeTurned(x *graph.Value) bool {
	v := r.variant(x.Producer())
	return v != nil && !v.plain
}

func (r *region) canTakeTurned(u graph.Use) bool {
	v := r.variant(u.Node)
	return v != nil && slices.Contains(v.turned, u.Index)
}

// The ends of the cut, and the mark of a node that is as content with either.
const (
	turned = iota
	plain
	either
)

// side says how a neighbour that has no variant makes or wants a value. A transpose by cancels, which leads to or from
// the turned value, has it turned. Any other can take on a further permutation at no cost, unless it costs nothing now.
func (r *region) side(n *graph.Node, cancels permutation) int {
	p := permutationOf(n)
	switch {
	case len(p) != len(r.perm) || n.Graph() != r.graph || r.holds[n.Input(0)] && r.holds[n.Output(0)]:
		return plain
	case slices.Equal(p, cancels):
		return turned
	case p.free(n.Input(0).Type()):
		return plain
	}
	return either
}

// choose returns the nodes to turn so that the least is transposed. Of equally good sets it takes the smallest, which
// is empty unless there is something to gain.
func (r *region) choose() map[*graph.Node]bool {
	net := newNetwork(either + 1)
	vertex := map[*graph.Node]int{}
	for _, n := range r.nodes {
		vertex[n] = net.addVertex()
	}
	back := r.perm.inverse()
	for _, v := range r.values {
		pins := []int{r.side(v.Producer(), r.perm)}
		if r.canMakeTurned(v) {
			pins[0] = vertex[v.Producer()]
		}
		for _, u := range v.Uses() {
			if r.canTakeTurned(u) {
				pins = append(pins, vertex[u.Node])
			} else {
				pins = append(pins, r.side(u.Node, back))
			}
		}
		net.tie(slices.DeleteFunc(pins, func(pin int) bool { return pin == either }), cost(v, back))
	}
	reached, chosen := net.minCut(turned, plain), map[*graph.Node]bool{}
	for _, n := range r.nodes {
		if reached[vertex[n]] {
			chosen[n] = true
		}
	}
	return chosen
}

// cost returns the price of transposing a value: in proportion to its bytes, or next to nothing for a view.
func cost(v *graph.Value, p permutation) int64 {
	const (
		perByte     = 1 << 10
		unknownSize = 32
		most        = 1 << 44 // so that sums of costs don't overflow
	)
	t := v.Type()
	if p.free(t) {
		return 1
	}
	price := float64(perByte * t.DType.Size())
	if use, _ := v.Producer().AxisUse(); use.ChannelsLast != "" {
		price /= 2 // a pool is faster with its channels last, and unknown sizes hide that its result is smaller
	}
	for _, d := range t.Dims {
		size, fixed := d.Size()
		if !fixed {
			size = unknownSize
		}
		price *= float64(size)
	}
	return int64(min(price, most))
}
