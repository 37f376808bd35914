package randomgraph

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// attention is a block with one head on a value of rank 3, whose scores go through any mix of scales, biases and fills.
// Its masks have holes and wholly hidden rows, and depend on the data.
func attention(m *maker, x *graph.Value) *graph.Value {
	if x.Type().Rank() != 3 || m.kind != Float {
		return nil
	}
	length, width := sizes(x)[1], sizes(x)[2]
	bounded := m.Op("Tanh", x)
	scores := m.Op("Div", m.Op("MatMul", bounded, m.Transpose(bounded, 0, 2, 1)), m.Float(float32(width)))
	for range m.between(1, 3) {
		scores = m.masked(scores, x, length)
	}
	return m.Op("MatMul", m.Op("Softmax", scores), x)
}

// masked takes one step on scores. Its constants are small, or absorb any score, so that rounding stays small too.
func (m *maker) masked(scores, x *graph.Value, length int) *graph.Value {
	shape := pick(m, []int{length, length}, []int{1, 1, length}, []int{1, length, 1}, []int{length})
	if m.chance(4) {
		return pick(m, m.Op("Add", scores, m.Const(m.uniform(-1, 1, shape...))), m.Op("Mul", scores, m.Float(0.5)))
	}
	// Comparing with the batch's size makes a mask that can't be folded, and that no rounding can flip.
	rows := m.With(graph.Attrs{"to": int(tensor.Float32)}).Op("Cast", m.Op("Gather", m.Op("Shape", x), m.Ints(0)))
	seen := m.Op("Less", m.Const(m.uniform(0, 20, shape...)), rows)
	fill := m.Float(pick[float32](m, -3, -30, -1e37))
	return pick(m,
		m.Op("Where", seen, scores, fill), m.Op("Where", m.Op("Not", seen), fill, scores),
		m.Op("Add", scores, m.Op("Where", seen, m.Float(0), fill)))
}
