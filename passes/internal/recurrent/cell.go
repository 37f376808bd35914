package recurrent

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/tensor"
)

// A cell is one step of an LSTM, read from the nodes of a loop's body. Each gate is known by what is done with it, and
// its weights by following it back to x and h, so neither the order of the gates nor their spelling matters.
type cell struct {
	x, h   *graph.Value
	hidden int    // which of the loop's two states h is
	widths [2]int // of those states

	size, inputs int       // the widths of the cell state and of x
	w, r, bias   []float32 // in ONNX's layout
	projection   *tensor.Tensor
	fuel         int // nodes left to follow; sums that share terms could otherwise take exponential time
}

// A step is the part of an LSTM's step that follows its products:
//
//	nextC = σ(f)*c + σ(i)*tanh(g)
//	nextH = σ(o)*tanh(nextC), or a product of that with a constant
type step struct {
	gates           [4]*graph.Value // i, o, f and g
	c, nextC, nextH *graph.Value
	projection      *tensor.Tensor
}

// stepOf returns the step that ends in nextH, or nil.
func stepOf(nextH *graph.Value) *step {
	s, inner := &step{nextH: nextH}, nextH
	if n := nextH.Producer(); n.Is(dialect.Linear) && n.Input(1).Const() != nil && n.Input(2) == nil {
		s.projection, inner = n.Input(1).Const(), n.Input(0)
	}
	o, squashed := gated(inner)
	s.nextC = operandOf(squashed, "Tanh")
	if !s.nextC.Producer().Is("Add") {
		return nil
	}
	for k := range 2 {
		f, c := gated(s.nextC.Producer().Input(k))
		i, candidate := gated(s.nextC.Producer().Input(1 - k))
		if g := operandOf(candidate, "Tanh"); f != nil && g != nil {
			s.gates, s.c = [4]*graph.Value{i, o, f, g}, c
			return s
		}
	}
	return nil
}

// begin takes c's sizes from a step.
func (c *cell) begin(s *step, size int) {
	c.size, c.widths, c.projection, c.fuel = size, [2]int{size, size}, s.projection, 1000
	if c.projection != nil {
		c.widths[c.hidden] = c.projection.Shape()[1]
	}
}

// read reports whether nextH and nextC come from one step, whose gates are each affine in x and h.
func (c *cell) read(nextH, prevC, nextC *graph.Value) bool {
	s := stepOf(nextH)
	if s == nil || s.c != prevC || s.nextC != nextC {
		return false
	}
	c.begin(s, width(s.gates[0]))
	for gate, v := range s.gates {
		if c.size == 0 || width(v) != c.size || !c.gather(gate, v, 0) {
			return false
		}
	}
	return c.w != nil && c.r != nil && (c.projection == nil || c.projection.Len() == c.size*c.widths[c.hidden])
}

// operandOf returns x if v is op(x), and otherwise nil.
func operandOf(v *graph.Value, op string) *graph.Value {
	if !v.Producer().Is(op) {
		return nil
	}
	return v.Producer().Input(0)
}

// gated returns gate and x if v is σ(gate) * x, and otherwise nil.
func gated(v *graph.Value) (gate, x *graph.Value) {
	if n := v.Producer(); n.Is("Mul") {
		for i := range 2 {
			if gate := operandOf(n.Input(i), "Sigmoid"); gate != nil {
				return gate, n.Input(1 - i)
			}
		}
	}
	return nil, nil
}

// width returns the number of a matrix's columns, or 0 if that is unknown or v is no matrix.
func width(v *graph.Value) int {
	if v.Type().Rank() != 2 {
		return 0
	}
	size, _ := v.Type().Dim(1).Size()
	return size
}

func alongColumns(axis int) bool { return axis == 1 || axis == -1 }

// gather adds to a gate's weights those that give c.size columns of v, from the first on.
func (c *cell) gather(gate int, v *graph.Value, first int) bool {
	n := v.Producer()
	if v.Const() != nil {
		return c.addBias(gate, v.Const(), first)
	}
	c.fuel--
	if c.fuel < 0 || first+c.size > width(v) {
		return false
	}
	switch {
	case n.Is("Add", "Sum"):
		return !slices.ContainsFunc(n.Inputs(), func(term *graph.Value) bool { return !c.gather(gate, term, first) })
	case n.Is("Split") && alongColumns(n.Int("axis")):
		for _, earlier := range n.Outputs()[:slices.Index(n.Outputs(), v)] {
			if width(earlier) == 0 {
				return false
			}
			first += width(earlier)
		}
		return c.gather(gate, n.Input(0), first)
	case n.Is("Slice"):
		start, ok := firstColumn(n)
		return ok && c.gather(gate, n.Input(0), start+first)
	case n.Is(dialect.Linear) && n.Input(1).Const() != nil:
		bias := n.Input(2)
		return c.addProduct(gate, n.Input(0), n.Input(1).Const(), first) && (bias == nil || c.gather(gate, bias, first))
	}
	return false
}

// firstColumn returns where a Slice node starts, if it takes adjacent columns and all rows.
func firstColumn(n *graph.Node) (int, bool) {
	starts, hasStarts := n.Input(1).Operand().Ints()
	ends, hasEnds := n.Input(2).Operand().Ints()
	axes, hasAxes := n.Input(3).Operand().Ints()
	steps, hasSteps := n.Input(4).Operand().Ints()
	if n.Input(3) == nil {
		axes, hasAxes = []int{0, 1}, true
	}
	if !hasStarts || !hasEnds || !hasAxes || !hasSteps && n.Input(4) != nil ||
		slices.ContainsFunc(steps, func(step int) bool { return step != 1 }) {
		return 0, false
	}
	first := 0
	for i, start := range starts {
		switch {
		case alongColumns(axes[i]) && start < 0:
			first = max(0, start+width(n.Input(0)))
		case alongColumns(axes[i]):
			first = start
		case start != 0 || ends[i] < math.MaxInt32:
			return 0, false
		}
	}
	return first, true
}

func (c *cell) addBias(gate int, t *tensor.Tensor, first int) bool {
	if t.Rank() > 2 || t.Rank() == 2 && t.Shape()[0] != 1 || t.Len() != 1 && t.Len() < first+c.size {
		return false
	}
	if c.bias == nil {
		c.bias = make([]float32, 8*c.size)
	}
	for j := range c.size {
		c.bias[gate*c.size+j] += tensor.Data[float32](t)[(first+j)%t.Len()]
	}
	return true
}

// addProduct takes in the product of a matrix with x, with h, or with both side by side.
func (c *cell) addProduct(gate int, operand *graph.Value, matrix *tensor.Tensor, first int) bool {
	parts, weights := []*graph.Value{operand}, tensor.Data[float32](matrix)
	rows, columns, state := matrix.Shape()[0], matrix.Shape()[1], c.widths[c.hidden]
	if n := operand.Producer(); n.Is("Concat") && alongColumns(n.Int("axis")) {
		parts = n.Inputs()
	}
	inputs := rows - (len(parts)-1)*state
	for _, part := range parts {
		sums, depth := &c.r, state
		if part == c.x && inputs > 0 && (c.inputs == 0 || c.inputs == inputs) {
			sums, depth, c.inputs = &c.w, inputs, inputs
		} else if part != c.h {
			return false
		}
		if len(weights) < depth*columns {
			return false
		}
		if *sums == nil {
			*sums = make([]float32, 4*c.size*depth)
		}
		for j := range c.size {
			row := (*sums)[(gate*c.size+j)*depth:][:depth]
			for k := range row {
				row[k] += weights[k*columns+first+j]
			}
		}
		weights = weights[depth*columns:]
	}
	return len(weights) == 0
}

// layer returns the operator that repeats c, and its constant inputs.
func (c *cell) layer(name string) (op string, in []*graph.Value) {
	in = make([]*graph.Value, dialect.RNNProjection+1)
	in[dialect.RNNW] = graph.Constant(name+"_W", tensor.Of(c.w, 1, 4*c.size, c.inputs))
	in[dialect.RNNR] = graph.Constant(name+"_R", tensor.Of(c.r, 1, 4*c.size, c.widths[c.hidden]))
	if c.bias != nil {
		in[dialect.RNNB] = graph.Constant(name+"_B", tensor.Of(c.bias, 1, len(c.bias)))
	}
	if c.projection == nil {
		return "LSTM", in
	}
	projection := c.projection.Transpose(1, 0).Reshape(1, c.widths[c.hidden], c.size)
	in[dialect.RNNProjection] = graph.Constant(name+"_projection", projection)
	return dialect.LSTMP, in
}

func (c *cell) attrs(backward bool) graph.Attrs {
	if backward {
		return graph.Attrs{"hidden_size": c.size, "direction": "reverse"}
	}
	return graph.Attrs{"hidden_size": c.size}
}
