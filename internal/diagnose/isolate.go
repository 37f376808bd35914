package diagnose

import (
	"strconv"

	"github.com/qcompile/qcompile/graph"
)

// A cutting copies the nodes that a value depends on into a graph of their own.
type cutting struct {
	graph.Builder
	copies map[*graph.Value]*graph.Value
	room   int // for further nodes; negative once the value has proved to depend on more than the cut
}

// isolate returns a graph of the quantized layer alone, from the rounding of its inputs to that of its result. It takes
// the float node's inputs that aren't constants, named by their indices. It is nil if the layer needs any other.
func (p *pair) isolate() *graph.Graph {
	g := graph.New(p.counterpart.Graph().Ops())
	c := &cutting{Builder: g.Append(), copies: map[*graph.Value]*graph.Value{}, room: 4 * maxSteps}
	for i, v := range p.Node.Inputs() {
		if v == nil || v.Const() != nil {
			continue
		}
		x := g.AddInput(strconv.Itoa(i), v.Type())
		if p.counterpart.Input(i) != nil {
			c.feed(p.counterpart.Input(i), x)
		}
	}
	result := c.copy(p.got)
	if c.room < 0 || c.Err() != nil {
		return nil
	}
	g.AddOutput(graph.Output{Name: "result", Value: result})
	return g
}

// feed makes the operand v come from x, and be rounded on the way as it was.
func (c *cutting) feed(v, x *graph.Value) {
	codes := codesOf(v)
	switch q := upstream(codes, quantizes); {
	case q == nil:
		c.copies[v] = x
	case q == codes.Producer():
		c.copies[q.Input(0)] = x
	default: // the codes were made earlier, and pooled or reshaped since
		c.copies[q.Input(0)] = x
		c.copies[codes] = c.copy(q.Output(0))
	}
}

func (c *cutting) copy(v *graph.Value) *graph.Value {
	if v == nil || c.copies[v] != nil {
		return c.copies[v]
	}
	if t := v.Const(); t != nil {
		c.copies[v] = graph.Constant(v.Name(), t)
		return c.copies[v]
	}
	n := v.Producer()
	c.room--
	if n == nil || len(n.Bodies()) > 0 || c.room < 0 {
		c.room = -1
		return nil
	}
	inputs := n.Inputs()
	for i, input := range inputs {
		inputs[i] = c.copy(input)
		if c.room < 0 {
			return nil
		}
	}
	for i, output := range c.Like(n, inputs...).Outputs() {
		c.copies[n.Output(i)] = output
	}
	return c.copies[v]
}
