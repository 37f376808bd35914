package encoder

import (
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

const anyAttention = dialect.Attention + "|" + dialect.FusedAttention

// MergeProjections rewrites
//
//	Attention(x·Wq, x·Wk, x·Wv)  to  Attention on the columns of x·[Wq Wk Wv]
//
// and does the same for the keys and the values alone if the queries have another input.
var MergeProjections = passes.Rewrite("merge-projections", "Compute Q, K and V as one product.", passes.Rule{
	Name:  "merge-projections",
	Match: anyAttention + "(_, k:" + dialect.IntLinear + "|" + dialect.FloatLinear + "(...), ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if m.Root.Has("columns") {
			return nil, nil
		}
		var group []*graph.Node
		var columns []int
		inputs, total := m.Root.Inputs(), 0
		for _, v := range inputs[:dialect.AttentionMask] {
			width, fixed := v.Type().Dim(2).Size()
			switch {
			case !fixed:
				return nil, passes.Decline("the widths of the projections are not fixed")
			case v.Consumer() == m.Root && goTogether(v.Producer(), m.Producer("k")):
				group, columns, total = append(group, v.Producer()), append(columns, total, total+width), total+width
			default:
				columns = append(columns, 0, width)
			}
		}
		if len(group) < 2 {
			return nil, passes.Decline("the projections differ in their input or in their kernel")
		}
		product := mergeProducts(m.Builder, group)
		for i, v := range inputs[:dialect.AttentionMask] {
			if slices.Contains(group, v.Producer()) {
				inputs[i] = product
			}
		}
		attrs := m.Root.Attrs()
		attrs["columns"] = columns
		return m.With(attrs).Op(dialect.FusedAttention, inputs...), nil
	},
})

// byChannel lists the inputs of a product whose last axis is that of its result.
var byChannel = []int{
	dialect.ProductW, dialect.ProductBias, dialect.ProductWZero, dialect.ProductOffset, dialect.ProductScale,
}

// goTogether reports whether two products differ only in constants by channel, and would run on the same kernel.
func goTogether(a, b *graph.Node) bool {
	if a == nil || a.Op() != b.Op() || !maps.Equal(a.Attrs(), b.Attrs()) || a.Input(dialect.ProductResidual) != nil {
		return false
	}
	for i := range dialect.ProductRowScale + 1 {
		x, y := a.Input(i), b.Input(i)
		switch {
		case !slices.Contains(byChannel, i):
			if x != y && (x.Const() == nil || !x.Const().Equal(y.Const())) {
				return false
			}
		case x != nil && x.Const() == nil || y != nil && y.Const() == nil:
			return false
		case x != nil && y != nil && x.Type().DType != y.Type().DType:
			return false
		}
	}
	return safeGroup(a.Input(dialect.ProductW).Const()) == safeGroup(b.Input(dialect.ProductW).Const())
}

// safeGroup guesses, from a few channels, the widest group in which weights are safe. That decides their kernel.
func safeGroup(w *tensor.Tensor) int {
	if w.DType() != tensor.Int8 {
		return 0
	}
	data, channels, size := tensor.Data[int8](w), w.Shape()[1], 8
	row := make([]int8, w.Shape()[0])
	for channel := range min(channels, 8) {
		for k := range row {
			row[k] = data[k*channels+channel]
		}
		for size > 1 && !gemm.Safe(row, size) {
			size /= 2
		}
	}
	return size
}

// mergeProducts builds the product whose result has those of the given ones side by side.
func mergeProducts(b graph.Builder, products []*graph.Node) *graph.Value {
	first := products[0]
	inputs := append(first.Inputs(), make([]*graph.Value, dialect.ProductRowScale)...)
	for _, slot := range byChannel {
		if at := slices.IndexFunc(products, func(p *graph.Node) bool { return p.Input(slot) != nil }); at >= 0 {
			inputs[slot] = b.Const(sideBySide(products, slot, products[at].Input(slot).Type().DType))
		}
	}
	return b.Like(first, inputs...).Output(0)
}

// sideBySide joins one constant of each product along its channels. An omitted one is zeros.
func sideBySide(products []*graph.Node, slot int, d tensor.DType) *tensor.Tensor {
	shape := tensor.Shape{0}
	if slot == dialect.ProductW {
		shape = tensor.Shape{products[0].Input(slot).Const().Shape()[0], 0}
	}
	rows, last := shape[:len(shape)-1].Len(), &shape[len(shape)-1]
	channels := func(p *graph.Node) int { return p.Input(dialect.ProductW).Const().Shape()[1] }
	for _, p := range products {
		*last += channels(p)
	}
	joined, at := tensor.New(d, shape...), 0
	for _, p := range products {
		size := channels(p) * d.Size()
		if t := p.Input(slot).Const(); t != nil {
			src := t.Bytes()
			if t.Len() == 1 {
				src = slices.Repeat(src, channels(p))
			}
			for row := range rows {
				copy(joined.Bytes()[row**last*d.Size()+at:][:size], src[row*size:])
			}
		}
		at += size
	}
	return joined
}
