package recurrent

import (
	"errors"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/tensor"
)

// A projected builds an LSTMP from standard operators. Its inputs have time, or directions, first.
type projected struct {
	graph.Builder
	node   *graph.Node
	in     []*graph.Value
	within *graph.Value // [steps, batch, 1]: whether a step is within its sequence; nil if all are
}

// expandProjected builds a Scan for each direction.
func expandProjected(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	shape, ok := n.Input(Projection).Type().Shape()
	if !ok {
		return nil, errors.New("the shape of the projection must be known before a run")
	}
	p := &projected{Builder: b, node: n, in: append(n.Inputs(), make([]*graph.Value, slots)...)}
	for state, width := range []int{shape[1], shape[2]} {
		if p.in[InitialH+state] == nil {
			p.in[InitialH+state] = dialect.ZeroState(b, n, width)
		}
	}
	for _, i := range []int{X, InitialH, InitialC} {
		p.in[i] = p.relaid(p.in[i], 1, 0, 2)
	}
	if lengths := p.in[Lengths]; lengths != nil {
		steps := b.Op("Range", p.index(0), b.Op("Gather", b.Op("Shape", p.in[X]), p.index(0)), p.index(1))
		lengths = b.With(graph.Attrs{"to": int(tensor.Int64)}).Op("Cast", lengths)
		p.within = b.Op("Less", b.Op("Unsqueeze", steps, b.Ints(1, 2)), b.Op("Unsqueeze", lengths, b.Ints(1)))
		p.in[Lengths] = b.Op("Unsqueeze", b.Op("Greater", lengths, p.index(0)), b.Ints(1))
	}
	var scans []*graph.Node
	for d, backward := range directions(n) {
		scans = append(scans, p.scan(d, backward))
	}
	results := []*graph.Value{
		Y:           p.relaid(p.join(scans, 2, 1), 2, 0, 1, 3),
		FinalH:      p.relaid(masked(b, p.in[Lengths], p.join(scans, 0, 0), b.Float(0)), 1, 0, 2),
		FinalC:      p.relaid(masked(b, p.in[Lengths], p.join(scans, 1, 0), b.Float(0)), 1, 0, 2),
		Unprojected: nil,
	}
	if n.Output(Unprojected) != nil {
		results[Unprojected] = p.relaid(p.join(scans, 3, 1), 2, 0, 1, 3)
	}
	return results[:len(n.Outputs())], nil
}

func (p *projected) index(i int) *graph.Value { return p.Const(tensor.Scalar(int64(i))) }

// relaid transposes v if the node has the batch first.
func (p *projected) relaid(v *graph.Value, perm ...int) *graph.Value {
	if p.node.Int("layout") == 0 {
		return v
	}
	return p.Transpose(v, perm...)
}

// join stacks an output of each direction's Scan along a new axis.
func (p *projected) join(scans []*graph.Node, output, axis int) *graph.Value {
	var parts []*graph.Value
	for _, scan := range scans {
		parts = append(parts, p.Op("Unsqueeze", scan.Output(output), p.Ints(axis)))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return p.With(graph.Attrs{"axis": axis}).Op("Concat", parts...)
}

// masked returns v where the condition, which may be nil, holds.
func masked(b graph.Builder, condition, v, otherwise *graph.Value) *graph.Value {
	if condition == nil {
		return v
	}
	return b.Op("Where", condition, v, otherwise)
}

// equalParts splits the last axis of v.
func equalParts(b graph.Builder, v *graph.Value, count int) []*graph.Value {
	return b.With(graph.Attrs{"axis": -1, "num_outputs": count}).Node("Split", count, v).Outputs()
}

// scan returns a direction's Scan, whose results are the final h and c, and the steps of Y and of Unprojected.
func (p *projected) scan(d int, backward bool) *graph.Node {
	own := func(slot int) *graph.Value { return p.Op("Gather", p.in[slot], p.index(d)) }
	matrix := func(slot int) *graph.Value { return p.Transpose(own(slot), 1, 0) }
	products := p.Op("MatMul", p.in[X], matrix(W))
	if p.in[B] != nil {
		products = p.Op("Add", products, p.Op("Add", equalParts(p.Builder, own(B), 2)...))
	}
	var peepholes []*graph.Value
	if p.in[Peepholes] != nil {
		peepholes = equalParts(p.Builder, own(Peepholes), 3)
	}
	inputs, b := []*graph.Value{own(InitialH), own(InitialC), products}, p.Nest()
	rows := func(name string, d tensor.DType) *graph.Value {
		return b.Graph().AddInput(name, graph.Type{DType: d, Dims: make([]graph.Dim, 2)})
	}
	real := p.in[X].Type().DType
	h, c, x := rows("h", real), rows("c", real), rows("x", real)
	var within *graph.Value
	if p.within != nil {
		inputs, within = append(inputs, p.within), rows("within", tensor.Bool)
	}
	nextC, inner := p.cell(b, b.Op("Add", x, b.Op("MatMul", h, matrix(R))), c, peepholes)
	nextH := b.Op("MatMul", inner, matrix(Projection))
	b.Graph().Return(masked(b, within, nextH, h), masked(b, within, nextC, c))
	items := []*graph.Value{nextH, inner}[:1+max(0, len(p.node.Outputs())-Unprojected)]
	for _, item := range items {
		b.Graph().Return(b.Op("Identity", masked(b, within, item, b.Float(0))))
	}
	attrs := graph.Attrs{"body": b.Graph(), "num_scan_inputs": len(inputs) - 2}
	if backward {
		attrs["scan_input_directions"] = slices.Repeat([]int{1}, len(inputs)-2)
		attrs["scan_output_directions"] = slices.Repeat([]int{1}, len(items))
	}
	return p.With(attrs).Node("Scan", 2+len(items), inputs...)
}

// cell returns the next cell state, and the value before projection.
func (p *projected) cell(b graph.Builder, sums, c *graph.Value, peepholes []*graph.Value) (next, inner *graph.Value) {
	gates := equalParts(b, sums, 4)
	open := func(gate int, activation string, c *graph.Value) *graph.Value {
		x := gates[gate]
		if gate < len(peepholes) {
			x = b.Op("Add", x, b.Op("Mul", c, peepholes[gate]))
		}
		if bound := p.node.Float("clip"); bound > 0 {
			x = b.Op("Clip", x, b.Float(-bound), b.Float(bound))
		}
		return b.Op(activation, x)
	}
	next = b.Op("Add", b.Op("Mul", open(2, "Sigmoid", c), c), b.Op("Mul", open(0, "Sigmoid", c), open(3, "Tanh", c)))
	return next, b.Op("Mul", open(1, "Sigmoid", next), b.Op("Tanh", next))
}
