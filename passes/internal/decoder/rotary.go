// Package decoder has the rewrites that are particular to the layers of language models.
package decoder

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// RecognizeRotary rewrites, for x of [batch, heads, length, size] with halves a and b, and tables that repeat their
// first halves,
//
//	x*cos + [-b, a]*sin  to  RotaryEmbedding(x, cos, sin)
//
// It does the same for [a*cos - b*sin, a*sin + b*cos] on [batch, length, heads, size], which is how the operator is
// written to a file that lacks it. And it has the rotation come before the heads are moved, so that the transposes
// around attention meet.
var RecognizeRotary = passes.Rewrite("recognize-rotary", "Recognize rotary position embedding.",
	passes.Rule{
		Name:    "rotary",
		Match:   "Add(Mul(x, cos), Mul(turned:Concat(Neg(b:Slice(x, ...)), a:Slice(x, ...)), sin))",
		Rewrite: fuseRotary,
	},
	passes.Rule{
		Name: "rotary-by-halves",
		Match: "Concat(Sub(Mul(cos, a:Slice(x, ...)), Mul(sin, b:Slice(x, ...))), " +
			"Add(Mul(sin, a), Mul(cos, b)))",
		Rewrite: fuseHalves,
	},
	passes.Rule{Name: "rotate-first", Match: "RotaryEmbedding(moved:&Transpose(x), ...)", Rewrite: rotateFirst},
)

// checkHalves checks that a and b are the halves of the heads of x, which a Concat joins again. It returns their size.
func checkHalves(m *passes.Match, joined *graph.Node) (int, error) {
	x := m.Value("x").Type()
	size, _ := x.Dim(-1).Size()
	if x.DType != tensor.Float32 || x.Rank() != 4 || size == 0 || size%2 != 0 {
		return 0, passes.Decline("the heads are %v, want float32 of rank 4 with an even size", x)
	}
	if !takesColumns(m.Producer("a"), 0, size/2) || !takesColumns(m.Producer("b"), size/2, size) ||
		!joined.AlongLastAxis() {
		return 0, passes.Decline("it does not pair the halves of each head")
	}
	return size / 2, nil
}

// checkTables checks that cos and sin have a row of the given width for each token of x, and the same for all heads.
// Where that relies on a symbol, the operator refuses a run in which the sizes differ.
func checkTables(m *passes.Match, headAxis, width int) error {
	x, cos, sin := m.Value("x").Type(), m.Value("cos").Type(), m.Value("sin").Type()
	same := func(axis int) bool { return cos.Dim(axis) == x.Dim(axis) && x.Dim(axis) != graph.Dim{} }
	one := graph.Fixed(1)
	if cos.Rank() != 4 || !slices.Equal(cos.Dims, sin.Dims) || cos.Dim(0) != one && !same(0) ||
		cos.Dim(headAxis) != one || !same(3-headAxis) || cos.Dim(3) != graph.Fixed(width) {
		return passes.Decline("tables of %v and %v are not one row for each token of %v", cos, sin, x)
	}
	return nil
}

func fuseRotary(m *passes.Match) (*graph.Value, error) {
	half, err := checkHalves(m, m.Producer("turned"))
	if err := cmp.Or(err, checkTables(m, 1, 2*half)); err != nil {
		return nil, err
	}
	if !repeatsHalf(m.Value("cos")) || !repeatsHalf(m.Value("sin")) {
		return nil, passes.Decline("the halves of a table may differ")
	}
	table := func(name string) *graph.Value {
		return m.Op("Slice", m.Op("Squeeze", m.Value(name), m.Ints(1)), m.Ints(0), m.Ints(half), m.Ints(2))
	}
	return m.Op("RotaryEmbedding", m.Value("x"), table("cos"), table("sin")), nil
}

func fuseHalves(m *passes.Match) (*graph.Value, error) {
	half, err := checkHalves(m, m.Root)
	if err := cmp.Or(err, checkTables(m, 2, half)); err != nil {
		return nil, err
	}
	heads, _ := m.Value("x").Type().Dim(2).Size()
	if heads == 0 {
		return nil, passes.Decline("the number of heads is not fixed")
	}
	table := func(name string) *graph.Value { return m.Op("Squeeze", m.Value(name), m.Ints(2)) }
	rows := dialect.JoinHeads(m.Builder, m.Value("x"))
	y := m.With(graph.Attrs{"num_heads": heads}).Op("RotaryEmbedding", rows, table("cos"), table("sin"))
	return dialect.DivideHeads(m.Builder, y, heads), nil
}

// takesColumns reports whether a Slice takes just the given part of the last axis.
func takesColumns(n *graph.Node, first, end int) bool {
	size, _ := n.Input(0).Type().Dim(-1).Size()
	starts, _ := n.Input(1).Operand().Ints()
	ends, _ := n.Input(2).Operand().Ints()
	steps, _ := n.Input(4).Operand().Ints()
	return n.AlongLastAxis() && slices.Equal(starts, []int{first}) && len(ends) == 1 && min(ends[0], size) == end &&
		(n.Input(4) == nil || slices.Equal(steps, []int{1}))
}

// repeatsHalf reports whether the second half of each of v's rows is known to equal the first.
func repeatsHalf(v *graph.Value) bool {
	n, t := v.Producer(), v.Type()
	size, _ := t.Dim(-1).Size()
	switch {
	case size == 0 || size%2 != 0:
		return false
	case v.Const() != nil:
		for row := range slices.Chunk(v.Const().Bytes(), t.DType.Bytes(size)) {
			if !slices.Equal(row[:len(row)/2], row[len(row)/2:]) {
				return false
			}
		}
		return true
	case n == nil:
		return false
	case n.Is("Concat"):
		return n.AlongLastAxis() && len(n.Inputs()) == 2 && n.Input(0) == n.Input(1)
	case n.Op().Pointwise && !n.Op().Random:
		return soleOperand(n) != nil && repeatsHalf(soleOperand(n))
	case n.Is("Gather"):
		return n.Int("axis") == 0 && n.Input(0).Type().Rank() > 1 && repeatsHalf(n.Input(0))
	case n.Is("Slice"):
		use, known := n.AxisUse()
		return known && !slices.Contains(use.Along, n.Input(0).Type().Rank()-1) && repeatsHalf(n.Input(0))
	}
	return n.Op().View && n.Input(0).Type().Dim(-1) == t.Dim(-1) && repeatsHalf(n.Input(0))
}

// soleOperand returns the one input of n that is no single constant, or nil.
func soleOperand(n *graph.Node) *graph.Value {
	inputs := slices.DeleteFunc(n.Inputs(), func(v *graph.Value) bool {
		return v == nil || v.Const() != nil && v.Const().Len() == 1
	})
	if len(inputs) != 1 {
		return nil
	}
	return inputs[0]
}

func rotateFirst(m *passes.Match) (*graph.Value, error) {
	x := m.Value("x")
	perm, _ := dialect.Permutation(m.Producer("moved"), x.Type().Rank())
	heads, _ := x.Type().Dim(2).Size()
	size, _ := x.Type().Dim(3).Size()
	if !slices.Equal(perm, []int{0, 2, 1, 3}) || heads == 0 || size == 0 {
		return nil, nil
	}
	inputs, attrs := m.Root.Inputs(), m.Root.Attrs()
	inputs[0], attrs["num_heads"] = dialect.JoinHeads(m.Builder, x), heads
	return dialect.SplitHeads(m.Builder, m.With(attrs).Op("RotaryEmbedding", inputs...), heads), nil
}
