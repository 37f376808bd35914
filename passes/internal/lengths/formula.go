package lengths

import (
	"bytes"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// A formula gives every element of a tensor. Without cases, it is the affine form. With them, it is the first where
// that form is not negative, and the second elsewhere.
type formula struct {
	Affine
	cases *tensor.Tensor // two elements, or nil
}

// affine returns the form that f, which may be nil, is equal to.
func (f *formula) affine() (Affine, bool) {
	if f == nil || f.cases != nil {
		return Affine{}, false
	}
	return f.Affine, true
}

// same reports whether two formulas, which may be nil, give one value for all elements.
func same(f, g *formula) bool {
	return f != nil && g != nil && f.IsUniform() && f.Affine == g.Affine &&
		(f.cases == g.cases || f.cases != nil && g.cases != nil && bytes.Equal(f.cases.Bytes(), g.cases.Bytes()))
}

func isIndexType(d tensor.DType) bool { return d == tensor.Int64 || d == tensor.Int32 }

// uniform returns the formula of t, which may be nil, if it has one element.
func uniform(t *tensor.Tensor) *formula {
	if t == nil || t.Len() != 1 || t.DType().IsPacked() {
		return nil
	}
	if isIndexType(t.DType()) && Number(t.Ints()[0]).isSmall() {
		return &formula{Affine: Number(t.Ints()[0])}
	}
	return &formula{cases: pair(t, t)}
}

func pair(first, second *tensor.Tensor) *tensor.Tensor {
	t := tensor.New(first.DType(), 2)
	copy(t.Bytes(), slices.Concat(first.Bytes(), second.Bytes()))
	return t
}

// simplify gives equal formulas of a tensor one spelling. f may be nil.
func (a *Analysis) simplify(f *formula, t graph.Type) *formula {
	if f == nil || !f.isSmall() {
		return nil
	}
	form := f.Affine
	for back := range form.Index {
		if t.Dim(-1-back) == graph.Fixed(1) {
			form.Index[back] = 0
		}
	}
	if f.cases == nil {
		return &formula{Affine: form}
	}
	first, second := f.cases.Rows(0, 1), f.cases.Rows(1, 2)
	leading := slices.IndexFunc(form.Index[:], func(factor int) bool { return factor != 0 })
	switch {
	case a.holds(form, t) || bytes.Equal(first.Bytes(), second.Bytes()):
		return uniform(first)
	case a.holds(form.complement(), t):
		return uniform(second)
	case leading >= 0 && form.Index[leading] > 0:
		return &formula{form.complement(), pair(second, first)}
	}
	return &formula{form, f.cases}
}

// holds reports whether a form is known not to be negative at any element of a tensor.
func (a *Analysis) holds(form Affine, t graph.Type) bool {
	least := form
	least.Index = [maxRank]int{}
	for back, factor := range form.Index {
		if factor >= 0 {
			continue
		}
		size, known := a.size(t.Dim(-1 - back))
		if !known {
			return false
		}
		least = least.Plus(size.Plus(Number(1), -1), factor)
		if !least.isSmall() {
			return false
		}
	}
	return least.neverNegative()
}

// spreads reports whether x's formula is also that of x broadcast to a type: no axis that it varies along is repeated.
func spreads(x fact, to graph.Type) bool {
	if x.formula == nil {
		return false
	}
	for back, factor := range x.formula.Index {
		if d := x.Dim(-1 - back); factor != 0 && (d != to.Dim(-1-back) || d == graph.Dim{}) {
			return false
		}
	}
	return true
}

// pointwise returns the formula for the result of a pointwise node, or nil.
func (a *Analysis) pointwise(n *graph.Node, in []fact, y graph.Type) *formula {
	if n.Op().Random || slices.ContainsFunc(in, func(x fact) bool { return x.Present() && !spreads(x, y) }) {
		return nil
	}
	varies := func(x fact) bool {
		form, ok := x.formula.affine()
		return ok && !form.IsConstant()
	}
	if !slices.ContainsFunc(in, varies) {
		return a.byCases(n, in)
	}
	left, leftOK := in[0].formula.affine()
	if n.Is("Cast") && isIndexType(y.DType) || n.Is("Identity") {
		return in[0].formula
	}
	if len(in) != 2 {
		return nil
	}
	right, rightOK := in[1].formula.affine()
	if !leftOK || !rightOK {
		return nil
	}
	return arithmetic(n, left, right)
}

// arithmetic returns the formula for an operator on two affine forms, or nil.
func arithmetic(n *graph.Node, left, right Affine) *formula {
	atLeast := func(x, y Affine, margin int) *formula {
		return &formula{x.Plus(y, -1).Plus(Number(margin), -1), tensor.Of([]bool{true, false})}
	}
	switch {
	case n.Is("Add"):
		return &formula{Affine: left.Plus(right, 1)}
	case n.Is("Sub"):
		return &formula{Affine: left.Plus(right, -1)}
	case n.Is("Mul") && right.IsConstant():
		return &formula{Affine: Affine{}.Plus(left, right.Constant)}
	case n.Is("Mul") && left.IsConstant():
		return &formula{Affine: Affine{}.Plus(right, left.Constant)}
	case n.Is("GreaterOrEqual"):
		return atLeast(left, right, 0)
	case n.Is("Greater"):
		return atLeast(left, right, 1)
	case n.Is("LessOrEqual"):
		return atLeast(right, left, 0)
	case n.Is("Less"):
		return atLeast(right, left, 1)
	}
	return nil
}

// byCases runs n on the cases of its inputs, if those that have two choose between them alike.
func (a *Analysis) byCases(n *graph.Node, in []fact) *formula {
	var test Affine
	inputs := make([]*graph.Value, len(in))
	for i, x := range in {
		switch {
		case !x.Present():
		case x.formula.cases == nil:
			value := int64(x.formula.Constant)
			inputs[i] = graph.Constant("", tensor.Of([]int64{value, value}).Cast(x.DType))
		case x.formula.Affine == Affine{}:
			inputs[i] = graph.Constant("", x.formula.cases)
		case test == Affine{} || test == x.formula.Affine:
			test, inputs[i] = x.formula.Affine, graph.Constant("", x.formula.cases)
		default:
			return nil
		}
	}
	if cases := a.evaluate(n, inputs); cases != nil {
		return &formula{test, cases}
	}
	return nil
}

// evaluate returns the result of n's operator on constants, or nil if it fails.
func (a *Analysis) evaluate(n *graph.Node, inputs []*graph.Value) *tensor.Tensor {
	g := graph.New(a.ops)
	b := g.Append()
	g.Return(b.Like(n, inputs...).Output(0))
	if b.Err() != nil {
		return nil
	}
	results, err := runtime.Evaluate(a.ctx, g, runtime.Options{Threads: 1})
	if err != nil {
		return nil
	}
	return results[0]
}

// folded returns n's result if that is a short list which follows from known inputs, and otherwise nil.
func (a *Analysis) folded(n *graph.Node, in []fact, y fact) *tensor.Tensor {
	if _, short := y.Elems(); !short || y.Known() != nil || n.Op().Random {
		return y.Known()
	}
	inputs := make([]*graph.Value, len(in))
	for i, x := range in {
		if t := x.Known(); t != nil {
			inputs[i] = graph.Constant("", t)
		} else if x.Present() {
			return nil
		}
	}
	return a.evaluate(n, inputs)
}
