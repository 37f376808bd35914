package encoder

import (
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// number returns the value of a float32 constant that has one element.
func number(v *graph.Value) (float64, bool) {
	t := v.Const()
	if t == nil || t.Len() != 1 || t.DType() != tensor.Float32 {
		return 0, false
	}
	return float64(tensor.Data[float32](t)[0]), true
}

// near reports whether got stands for want as well as a float16 could. It is for constants that no float holds exactly.
func near(got, want float64) bool { return math.Abs(got-want) <= math.Abs(want)/1024 }

// isRounded reports whether got is want to five digits, or the float16 nearest to it.
func isRounded(got, want float64) bool {
	return math.Abs(got-want) <= math.Abs(want)/(1<<16) || got == float64(float16.Fromfloat32(float32(want)).Float32())
}

// withNumber takes apart v = op(x, c) for a constant c of one element, which may come first if op is commutative.
func withNumber(op string, v *graph.Value) (x *graph.Value, c float64, ok bool) {
	n := v.Producer()
	if !n.Is(op) || len(n.Inputs()) != 2 {
		return nil, 0, false
	}
	if c, ok = number(n.Input(1)); ok {
		return n.Input(0), c, true
	}
	c, ok = number(n.Input(0))
	return n.Input(1), c, ok && (n.Op().Commutative || n.Is("Max"))
}

// scaled takes apart v = x * factor, as a product or a quotient that leaves x's rank as it is.
func scaled(v *graph.Value) (x *graph.Value, factor float64, ok bool) {
	if x, factor, ok = withNumber("Div", v); ok {
		factor = 1 / factor
	} else {
		x, factor, ok = withNumber("Mul", v)
	}
	return x, factor, ok && x.Type().Rank() == v.Type().Rank()
}

// along returns c's elements for each index of one axis of t, if c broadcasts to t and varies along no other.
func along(c *tensor.Tensor, t graph.Type, axis int) ([]float32, bool) {
	size, fixed := t.Dim(axis).Size()
	own := (axis+t.Rank())%max(1, t.Rank()) - t.Rank() + c.Rank()
	if !fixed || c.DType() != tensor.Float32 || c.Rank() > t.Rank() ||
		c.Len() != 1 && (own < 0 || c.Shape()[own] != size || c.Len() != size) {
		return nil, false
	}
	return slices.Repeat(tensor.Data[float32](c), size/max(1, c.Len())), true
}

// A polynomial has the coefficient of xⁱgʲ at [i][j], for two values x and g.
type polynomial [4][2]float64

// maxDepth bounds the nodes that are looked through for one expression.
const maxDepth = 6

// expandIn writes v as a polynomial in x and g, if its nodes make it one.
func expandIn(v, x, g *graph.Value, depth int) (p polynomial, ok bool) {
	n := v.Producer()
	switch {
	case v == x:
		return polynomial{1: {1}}, true
	case v == g:
		return polynomial{{1: 1}}, true
	case depth == 0 || !n.Is("Add", "Mul", "Div", "Pow"):
		p[0][0], ok = number(v)
		return p, ok
	}
	a, ok := expandIn(n.Input(0), x, g, depth-1)
	if !ok {
		return p, false
	}
	if n.Is("Pow") {
		power := n.Input(1).Const()
		if power == nil || power.Len() != 1 || tensor.Data[float64](power.Cast(tensor.Float64))[0] != 3 {
			return p, false
		}
		square, ok := a.times(a)
		cube, fits := square.times(a)
		return cube, ok && fits
	}
	if n.Is("Div") {
		divisor, ok := number(n.Input(1))
		p, _ = a.times(polynomial{{1 / divisor}})
		return p, ok
	}
	b, ok := expandIn(n.Input(1), x, g, depth-1)
	if n.Is("Add") {
		return a.plus(b), ok
	}
	p, fits := a.times(b)
	return p, ok && fits
}

func (p polynomial) plus(q polynomial) polynomial {
	for i := range p {
		p[i][0], p[i][1] = p[i][0]+q[i][0], p[i][1]+q[i][1]
	}
	return p
}

// times returns p times q, and whether a polynomial has room for that.
func (p polynomial) times(q polynomial) (product polynomial, ok bool) {
	for a := range 8 {
		for b := range 8 {
			term, i, j := p[a/2][a%2]*q[b/2][b%2], a/2+b/2, a%2+b%2
			if i < len(product) && j < 2 {
				product[i][j] += term
			} else if term != 0 {
				return product, false
			}
		}
	}
	return product, true
}

// matches reports whether each coefficient of p stands for that of q.
func (p polynomial) matches(q polynomial, standsFor func(got, want float64) bool) bool {
	return slices.EqualFunc(p[:], q[:], func(a, b [2]float64) bool { return slices.EqualFunc(a[:], b[:], standsFor) })
}
