package recurrent

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// A link is one step of an unrolled LSTM, as PyTorch decomposes it, with any views between the nodes:
//
//	gates = Split(Slice(products, t, t+1) + Linear(h, r, bias))
//
// where products is the Linear of the whole input, and is flipped in time for the backward direction.
type link struct {
	*step
	order     [4]int // of the gates among the parts
	products  *graph.Value
	time      int
	recurrent *graph.Value // the Linear's result, or the constant that it was folded to
}

// unrolledCell rolls up a chain of steps whose hidden states are joined along time. Left unrolled, each step would
// have its own packed copy of the weights.
func unrolledCell(m *passes.Match) (*graph.Value, error) {
	links := linksOf(m.Root)
	if links == nil {
		return nil, nil
	}
	backward := links[0].time != 0
	products := links[0].products
	if backward {
		slices.Reverse(links)
		products = flipped(products)
	}
	first, last := links[0], links[len(links)-1]
	input, recurrent := unviewed(products).Producer(), last.recurrent.Producer()
	if !isProduct(input, products) || !isProduct(recurrent, products) || !chained(links) {
		return nil, passes.Decline("the steps are not one chain with constant weights")
	}
	c := &cell{x: products, h: last.nextH}
	size, _ := first.gates[0].Type().Dim(2).Size()
	c.begin(first.step, size)
	for gate, part := range first.order {
		for operand, n := range []*graph.Node{input, recurrent} {
			if !c.addProduct(gate, []*graph.Value{c.x, c.h}[operand], n.Input(1).Const(), part*size) ||
				n.Input(2) != nil && !c.addBias(gate, n.Input(2).Const(), part*size) {
				return nil, passes.Decline("the weights or the bias of a gate do not fit the cell")
			}
		}
	}

	b := graph.Before(first.nextC.Producer()) // the final states may be read before the root
	op, in := c.layer(m.Root.Name())
	in[dialect.RNNX] = b.Op("Reshape", input.Input(0), b.Ints(len(links), -1, c.inputs))
	in[dialect.RNNInitialC] = first.c
	if n := first.recurrent.Producer(); n != nil {
		in[dialect.RNNInitialH] = b.Op("Reshape", n.Input(0), b.Ints(1, -1, c.widths[0]))
	}
	layer := b.Named(m.Root.Name()).With(c.attrs(backward)).Node(op, dialect.RNNFinalC+1, in...)
	m.Replace(last.nextH, layer.Output(dialect.RNNFinalH))
	m.Replace(last.nextC, layer.Output(dialect.RNNFinalC))
	return m.Op("Squeeze", layer.Output(dialect.RNNY), m.Ints(1)), b.Err()
}

// linksOf returns the steps that a Concat joins, if it joins one for each item of their products.
func linksOf(concat *graph.Node) []*link {
	var links []*link
	for _, v := range concat.Inputs() {
		l := linkOf(v)
		if l == nil || v.Graph() != concat.Graph() || l.nextC.Graph() != concat.Graph() {
			return nil
		}
		links = append(links, l)
	}
	if len(links) < 2 || concat.Int("axis")%3 != 0 || links[0].products.Type().Dim(0) != graph.Fixed(len(links)) {
		return nil
	}
	return links
}

func linkOf(h *graph.Value) *link {
	l := &link{step: stepOf(h)}
	if l.step == nil {
		return nil
	}
	split := l.gates[0].Producer()
	if !split.Is("Split") || len(split.Outputs()) != 4 || !split.Input(0).Producer().Is("Add") {
		return nil
	}
	sum := split.Input(0)
	if axis := split.Int("axis"); axis != 2 && axis != -1 || sum.Type().Rank() != 3 || l.c.Type().Rank() != 3 {
		return nil
	}
	for gate, v := range l.gates {
		l.order[gate] = slices.Index(split.Outputs(), v)
		if l.order[gate] < 0 || !alike(v, l.c, -1) {
			return nil
		}
	}
	for k := range 2 {
		item, recurrent := sum.Producer().Input(k), sum.Producer().Input(1-k)
		slice := unviewed(item).Producer()
		if time, ok := along(slice, 1); ok && sum.Type().Dim(0) == graph.Fixed(1) && alike(sum, l.c, 0, 1) &&
			alike(sum, slice.Output(0), 0, 1, 2) && alike(sum, item, -2, -1) && alike(sum, recurrent, -2, -1) {
			l.products, l.time, l.recurrent = slice.Input(0), time, unviewed(recurrent)
			return l
		}
	}
	return nil
}

// chained reports whether each link continues the one before, with the same weights.
func chained(links []*link) bool {
	first, last := links[0], links[len(links)-1]
	r := last.recurrent.Producer()
	for t, l := range links {
		n := l.recurrent.Producer()
		switch {
		case l.time != t || l.products != first.products || l.order != first.order || l.projection != first.projection:
			return false
		case t == 0 && n == nil:
			if !onlyBias(l.recurrent.Const(), r.Input(2).Const()) {
				return false
			}
		case !n.Is(dialect.Linear) || n.Input(1) != r.Input(1) || n.Input(2) != r.Input(2):
			return false
		case t > 0 && (unviewed(n.Input(0)) != links[t-1].nextH || l.c != links[t-1].nextC):
			return false
		}
	}
	return true
}

// onlyBias reports whether each row of a constant is the bias, which may be nil, as it is for a state of zeros.
func onlyBias(rows, bias *tensor.Tensor) bool {
	if bias == nil {
		bias = tensor.Scalar[float32](0)
	}
	for i := 0; rows != nil && i < rows.Len(); i++ {
		if tensor.Data[float32](rows)[i] != tensor.Data[float32](bias)[i%bias.Len()] {
			return false
		}
	}
	return rows != nil
}

// isProduct reports whether n is a Linear node with constant parameters, and as many columns as products.
func isProduct(n *graph.Node, products *graph.Value) bool {
	return n.Is(dialect.Linear) && n.Input(1).Const() != nil && (n.Input(2) == nil || n.Input(2).Const() != nil) &&
		alike(n.Output(0), products, -1)
}

// alike reports whether a and b are known to agree in size along the given axes, and the greater rank is 3.
func alike(a, b *graph.Value, axes ...int) bool {
	differ := func(axis int) bool { d := a.Type().Dim(axis); return d == graph.Dim{} || d != b.Type().Dim(axis) }
	return max(a.Type().Rank(), b.Type().Rank()) == 3 && !slices.ContainsFunc(axes, differ)
}

func unviewed(v *graph.Value) *graph.Value {
	for v.Producer() != nil && v.Producer().Op().View {
		v = v.Producer().Input(0)
	}
	return v
}

// along returns where n starts, if it is a Slice of the first axis alone with the given step.
func along(n *graph.Node, step int) (start int, ok bool) {
	if !n.Is("Slice") {
		return 0, false
	}
	is := func(input, omitted, want int) bool {
		ints, _ := n.Input(input).Operand().Ints()
		return n.Input(input) == nil && omitted == want || slices.Equal(ints, []int{want})
	}
	starts, _ := n.Input(1).Operand().Ints()
	if len(starts) != 1 || !is(3, 0, 0) || !is(4, 1, step) {
		return 0, false
	}
	return starts[0], true
}

// flipped returns the value that v reverses in time, or nil.
func flipped(v *graph.Value) *graph.Value {
	if _, ok := along(v.Producer(), -1); ok && alike(v, v.Producer().Input(0), 0) {
		return v.Producer().Input(0)
	}
	return nil
}
