// Package lengths works out a decoder's shapes, positions and masks as formulas, for all lengths at once.
//
// Exporters spell a causal mask in dozens of nodes, and no two versions alike. So they are not matched but evaluated,
// with the numbers of earlier and new tokens left as unknowns, and those of any encoder's rows. What is found holds in
// every run that [decoding.Ports.Inputs] can make: one sequence, with no padding, and at least one new token.
package lengths

import (
	"context"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/tensor"
)

// An Analysis answers questions about the values of one graph. The graph may be rewritten between them, as long as no
// value changes its meaning.
type Analysis struct {
	// Tokens is the number of new tokens, which is 1 if the decoder takes no more. Total has the past too.
	Tokens, Total Affine

	ctx   context.Context
	ops   *graph.OpSet
	facts map[*graph.Value]fact
	// sizes has the meaning of each symbol. Shape rules then do most of the work, and equal symbols are equal sizes.
	sizes map[graph.Dim]Affine
}

// A fact is what is known of a value.
type fact struct {
	graph.Operand
	formula *formula // or nil
}

// Analyze starts from the inputs of a decoder.
func Analyze(ctx context.Context, g *graph.Graph, ports *decoding.Ports) *Analysis {
	a := &Analysis{ctx: ctx, ops: g.Ops(), facts: map[*graph.Value]fact{}, sizes: map[graph.Dim]Affine{}}
	one, positions := Number(1), &formula{Affine: Past.Plus(column, 1)}
	a.Tokens = anyTokens
	if decoding.Input(g, decoding.IDs).Type().Dim(1) == graph.Fixed(1) {
		a.Tokens = one
	}
	a.Total = Past.Plus(a.Tokens, 1)
	declare := func(name string, f *formula, sizes ...Affine) {
		if v := decoding.Input(g, name); v != nil {
			t := graph.Type{DType: v.Type().DType}
			for _, size := range sizes {
				t.Dims = append(t.Dims, a.dim(size))
			}
			a.facts[v] = fact{graph.Operand{Type: t}, f}
		}
	}
	declare(decoding.IDs, nil, one, a.Tokens)
	declare(decoding.Positions, positions, one, a.Tokens)
	declare(decoding.CachePosition, positions, a.Tokens)
	for name, length := range map[string]Affine{decoding.Mask: a.Total, decoding.EncoderMask: Held.Plus(Added, 1)} {
		if ports.Takes(name) {
			declare(name, uniform(tensor.Scalar[int64](1).Cast(ports.Others[name].DType)), one, length)
		}
	}
	if width, fixed := ports.Others[decoding.NewStates].Dim(2).Size(); fixed {
		declare(decoding.NewStates, nil, one, Added, Number(width))
	}
	for _, c := range ports.Caches {
		before, _ := a.Rows(c)
		declare(c.Past, nil, one, Number(c.Heads), before, Number(c.Size))
	}
	return a
}

// Rows returns how many rows a cache has before a run, and how many the run adds.
func (a *Analysis) Rows(c decoding.Cache) (before, added Affine) {
	if c.IsCross() {
		return Held, Added
	}
	return Past, a.Tokens
}

// Shape returns the sizes of v's axes, if all are known.
func (a *Analysis) Shape(v *graph.Value) ([]Affine, bool) { return a.shape(a.of(v).Type) }

// Elems returns the elements of a short vector or a scalar of integers, if all are known.
func (a *Analysis) Elems(v *graph.Value) ([]Affine, bool) { return a.elems(a.of(v)) }

// Integers returns the formula for all elements of v, if it has one that is affine.
func (a *Analysis) Integers(v *graph.Value) (Affine, bool) { return a.of(v).formula.affine() }

// Causal reports whether v is a mask of [1, 1, tokens, past+tokens] that adds 0 for the keys up to a query's own, and
// at most floor for the others.
func (a *Analysis) Causal(v *graph.Value, floor float32) bool {
	f := a.of(v)
	shape, _ := a.shape(f.Type)
	if f.formula == nil || f.DType != tensor.Float32 || len(shape) != 4 ||
		[4]Affine(shape) != [4]Affine{Number(1), Number(1), a.Tokens, a.Total} {
		return false
	}
	cases := tensor.Data[float32](f.formula.cases)
	return f.formula.Affine == Affine{Past: 1, Index: [maxRank]int{-1, 1}} && cases[0] == 0 && cases[1] <= floor
}

// Idle reports whether v is a mask that adds 0 to every score of so many keys.
func (a *Analysis) Idle(v *graph.Value, keys Affine) bool {
	f := a.of(v)
	shape, _ := a.shape(f.Type)
	if f.formula == nil || f.DType != tensor.Float32 || len(shape) != 4 {
		return false
	}
	one, cases := Number(1), tensor.Data[float32](f.formula.cases)
	return cases[0] == 0 && cases[1] == 0 &&
		shape[0] == one && (shape[2] == one || shape[2] == a.Tokens) && (shape[3] == one || shape[3] == keys)
}

// dim returns the Dim that stands for a size.
func (a *Analysis) dim(size Affine) graph.Dim {
	if size.IsConstant() {
		return graph.Fixed(size.Constant)
	}
	if !size.neverNegative() { // shape rules take that for granted of a symbol
		return graph.Dim{}
	}
	d := graph.Symbol(size.symbol())
	a.sizes[d] = size
	return d
}

func (a *Analysis) size(d graph.Dim) (Affine, bool) {
	if size, fixed := d.Size(); fixed {
		return Number(size), Number(size).isSmall()
	}
	size, known := a.sizes[d]
	return size, known
}

func (a *Analysis) shape(t graph.Type) ([]Affine, bool) {
	sizes := make([]Affine, len(t.Dims))
	for i, d := range t.Dims {
		size, known := a.size(d)
		if !known {
			return nil, false
		}
		sizes[i] = size
	}
	return sizes, !t.Unranked
}

func (a *Analysis) elems(f fact) ([]Affine, bool) {
	dims, ok := f.Elems()
	return a.shape(graph.Type{Dims: dims, Unranked: !ok})
}

func (a *Analysis) of(v *graph.Value) fact {
	if _, done := a.facts[v]; !done && v != nil {
		a.infer(v)
	}
	return a.facts[v]
}

// infer records the fact of v, and those of its producer's other outputs.
func (a *Analysis) infer(v *graph.Value) {
	n := v.Producer()
	if t := v.Const(); t != nil {
		a.facts[v] = fact{v.Operand(), uniform(t)}
		return
	}
	a.facts[v] = fact{Operand: graph.Operand{Type: graph.Type{DType: v.Type().DType, Unranked: true}}}
	if n == nil || len(n.Bodies()) > 0 {
		return
	}
	in, operands := make([]fact, n.Op().Inputs.Slots(len(n.Inputs()))), []graph.Operand(nil)
	for i, input := range n.Inputs() {
		in[i] = a.of(input)
		operands = append(operands, in[i].Operand)
	}
	out, err := n.Infer(operands)
	if err != nil {
		return
	}
	for i, output := range n.Outputs() {
		a.facts[output] = fact{Operand: out[i]}
	}
	if len(out) == 1 {
		y := a.refine(n, in, fact{Operand: out[0]})
		y.Data = a.folded(n, in, y)
		a.facts[v] = a.reconcile(y)
	}
}

// reconcile tells a formula and the elements that shape rules track what the other knows.
func (a *Analysis) reconcile(f fact) fact {
	if elems, _ := a.elems(f); f.formula == nil && len(elems) == 1 && f.DType != tensor.Bool {
		f.formula = &formula{Affine: elems[0]}
	}
	if f.formula == nil {
		f.formula = uniform(f.Known())
	}
	f.formula = a.simplify(f.formula, f.Type)
	if value, ok := f.formula.affine(); ok && value.IsUniform() {
		f.Operand = f.WithElems(a.dim(value))
	}
	return f
}
