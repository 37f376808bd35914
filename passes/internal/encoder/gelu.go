package encoder

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// RecognizeGelu rewrites
//
//	x/2 * (1 + Erf(x/√2))                      to  Gelu(x)
//	x/2 * (1 + Tanh(√(2/π) * (x + 0.044715x³)))  to  Gelu(x) with approximate="tanh"
//
// It compares polynomials, so the order of the arithmetic does not matter.
var RecognizeGelu = passes.Rewrite("recognize-gelu", "Recognize GELU in its exact and its tanh form.", passes.Rule{
	Name:  "gelu",
	Match: "Mul|Div|Add(_, _)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		y := m.Root.Output(0)
		terms := operandsOf(y, 3)
		for _, gate := range terms {
			if !gate.Producer().Is("Erf", "Tanh") {
				continue
			}
			form := geluForms[gate.Producer().Op().Name]
			for _, x := range terms {
				outer, ok := expandIn(y, x, gate, maxDepth)
				if !ok || !outer.matches(polynomial{1: {0.5, 0.5}}, isRounded) {
					continue
				}
				inner, ok := expandIn(gate.Producer().Input(0), x, nil, maxDepth)
				if !ok || !inner.matches(form.argument, near) {
					return nil, passes.Decline("the argument of %v is not GELU's", gate.Producer())
				}
				return m.With(form.attrs).Op("Gelu", x), nil
			}
		}
		return nil, nil
	},
})

// geluForms has, for each gate, its argument in terms of x and the attributes of the Gelu that it makes.
var geluForms = map[string]struct {
	argument polynomial
	attrs    graph.Attrs
}{
	"Erf": {argument: polynomial{1: {1 / math.Sqrt2}}},
	"Tanh": {
		polynomial{1: {math.Sqrt2 / math.SqrtPi}, 3: {0.044715 * math.Sqrt2 / math.SqrtPi}},
		graph.Attrs{"approximate": "tanh"},
	},
}

// operandsOf returns the values that v is a sum or a product of, to some depth.
func operandsOf(v *graph.Value, depth int) (found []*graph.Value) {
	if n := v.Producer(); depth > 0 && n.Is("Mul", "Div", "Add") {
		for _, operand := range n.Inputs() {
			found = append(append(found, operand), operandsOf(operand, depth-1)...)
		}
	}
	return found
}
