package lower

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// raisePointwise rewrites
//
//	f(Rearrange(product), constants...)  to  Rearrange(f(product, constants...))
//
// so that the product's epilogue can take f in.
var raisePointwise = passes.Rule{Name: "raise", Match: "*(...)", Rewrite: func(m *passes.Match) (*graph.Value, error) {
	n, at := m.Root, soleVariable(m.Root)
	if at < 0 || !elementwise(n) || len(n.Outputs()) > 1 || !rearrangesProduct(n.Input(at)) {
		return nil, nil
	}
	if d := n.Output(0).Type().DType; d != tensor.Uint8 && d != n.Input(at).Type().DType {
		return nil, nil // no epilogue gives it, and it may be more to move
	}
	x, inputs := n.Input(at), n.Inputs()
	move := x.Producer()
	for i, v := range inputs {
		switch c := v.Const(); {
		case c == nil:
		case !fitsInto(c, x.Type()):
			return nil, nil
		case c.Len() == 1:
			inputs[i] = m.Const(c.Reshape())
		case move.Op().View && c.Shape()[c.Rank()-1] == c.Len() && move.Input(0).Type().Dim(-1) == graph.Fixed(c.Len()):
			inputs[i] = m.Const(c.Reshape(c.Len()))
		default:
			return nil, nil
		}
	}
	inputs[at] = move.Input(0)
	y := m.Like(n, inputs...).Output(0)
	return m.Like(move, withInput(move, 0, y)...).Output(0), nil
}}

// soleVariable returns the index of n's one input that is not constant, or -1.
func soleVariable(n *graph.Node) int {
	at := -1
	for i, v := range n.Inputs() {
		if v != nil && v.Const() == nil {
			if at >= 0 {
				return -1
			}
			at = i
		}
	}
	return at
}

// rearrangesProduct reports whether v is a product's result in another order or shape, with one reader at each stage.
func rearrangesProduct(v *graph.Value) bool {
	for depth := 0; depth < maxChain && v.Consumer() != nil && v.Consumer().Graph() == v.Graph(); depth++ {
		n := v.Producer()
		if n.Moves() != graph.Rearranges {
			return depth > 0 && dialect.IsProduct(n)
		}
		v = n.Input(0)
	}
	return false
}

// shortenGates rewrites
//
//	x + x * gate  to  x * (gate + 1)
//
// where the gate is the smaller, as in a squeeze-and-excite block, so that x is read once.
var shortenGates = passes.Rewrite("shorten-gates", "Fold a skip connection into the gate beside it.", passes.Rule{
	Name:  "shorten-gates",
	Match: "Add(x, Mul(x, gate))",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, gate := m.Value("x"), m.Value("gate")
		for back := 1; back <= x.Type().Rank() && x.Type().DType == tensor.Float32; back++ {
			if one := graph.Fixed(1); gate.Type().Dim(-back) == one && x.Type().Dim(-back) != one {
				return m.Op("Mul", x, m.Op("Add", gate, m.Float(1))), nil
			}
		}
		return nil, nil
	},
})
