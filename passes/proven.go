package passes

import (
	"slices"
	"strconv"

	"github.com/qcompile/qcompile/graph"
)

// Proven returns what is known of v without trusting that two sizes agree because they have one symbol. A value's own
// type does trust that, and so may have a fixed size, such as the -1 of a Reshape, that a run contradicts. Symbols in
// the result are equal only if the sizes are; they can be compared with those of other results, and with no others.
func (m *Match) Proven(v *graph.Value) graph.Operand { return m.prover.operand(v) }

// A prover repeats inference with a new symbol for each size that isn't known to equal an earlier one.
type prover struct {
	operands map[*graph.Value]graph.Operand
	symbols  int
}

func newProver() *prover { return &prover{operands: map[*graph.Value]graph.Operand{}} }

func (p *prover) operand(v *graph.Value) graph.Operand {
	if v == nil || v.Const() != nil {
		return v.Operand()
	}
	if _, done := p.operands[v]; !done {
		p.infer(v)
	}
	return p.operands[v]
}

// infer records v's operand, and those of its producer's other outputs.
func (p *prover) infer(v *graph.Value) {
	n := v.Producer()
	if n == nil || len(n.Bodies()) > 0 {
		p.record(v, v.Operand(), func(int, graph.Dim) bool { return false })
		return
	}
	var in []graph.Operand
	for _, input := range n.Inputs() {
		in = append(in, p.operand(input))
	}
	out, err := n.Infer(in)
	for i, output := range n.Outputs() {
		if err != nil {
			p.operands[output] = graph.Operand{Type: graph.Type{DType: output.Type().DType, Unranked: true}}
			continue
		}
		p.record(output, out[i], func(axis int, d graph.Dim) bool {
			// Slice's shape rule expects a symbolic end to be within the axis, but a run clamps it.
			return d.Symbol() != "" && (!n.Is("Slice") || d == in[0].Dim(axis))
		})
	}
}

// record stores o for v, with a new symbol for each size that is neither fixed nor certain.
func (p *prover) record(v *graph.Value, o graph.Operand, certain func(axis int, d graph.Dim) bool) {
	o.Dims = slices.Clone(o.Dims)
	for axis, d := range o.Dims {
		if _, fixed := d.Size(); !fixed && !certain(axis, d) {
			p.symbols++
			o.Dims[axis] = graph.Symbol("size" + strconv.Itoa(p.symbols))
		}
	}
	p.operands[v] = o
}
