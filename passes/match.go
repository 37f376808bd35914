package passes

import (
	"context"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A Match is one place where a rule's pattern fits. It is valid only during the call of [Rule.Rewrite].
type Match struct {
	// Builder adds nodes before the root, and gives them its name.
	graph.Builder
	// Root is the node that the outermost operator of the pattern matched.
	Root *graph.Node
	Env  *Env

	ctx      context.Context
	prover   *prover
	captures []capture
	nodes    []matched
	replaced [][2]*graph.Value
}

type capture struct {
	name  string
	value *graph.Value
}

type matched struct {
	node   *graph.Node
	shared bool
}

// Context returns the context of the pass.
func (m *Match) Context() context.Context { return m.ctx }

// Value returns the value captured under a name: nil for an omitted operand or an absent node.
func (m *Match) Value(name string) *graph.Value {
	v, _ := m.lookup(name)
	return v
}

// Producer returns the node that computes the value captured under a name, or nil.
func (m *Match) Producer(name string) *graph.Node { return m.Value(name).Producer() }

// Data returns the constant captured under a name, or nil.
func (m *Match) Data(name string) *tensor.Tensor { return m.Value(name).Const() }

// Stats returns what calibration saw of the value captured under a name, or nil if it saw nothing.
func (m *Match) Stats(name string) *calib.Stats {
	if v := m.Value(name); v != nil && m.Env.Table != nil {
		return m.Env.Table.Values[v.Name()]
	}
	return nil
}

// Replace has the uses of old read replacement instead, if the rewrite takes effect. It is for values other than the
// root's first output, which the rule replaces by returning.
func (m *Match) Replace(old, replacement *graph.Value) {
	m.replaced = append(m.replaced, [2]*graph.Value{old, replacement})
}

func (m *Match) lookup(name string) (*graph.Value, bool) {
	for _, c := range m.captures {
		if c.name == name {
			return c.value, true
		}
	}
	return nil, false
}

// match tries each way in which p fits v, until then, which stands for the rest of the search, reports success.
// Everything below a shared node is shared too, since that node keeps it alive.
func (m *Match) match(p *pattern, v *graph.Value, shared bool, then func() bool) bool {
	shared = shared || p.shared
	bound := func() bool { return m.bind(p.name, v, then) }
	switch {
	case p.ops != nil:
		return m.matchNode(p, v, shared, bound) || p.optional && m.match(p.operands[0], v, shared, then)
	case p.choices != nil:
		return slices.ContainsFunc(p.choices, func(choice *pattern) bool { return m.match(choice, v, shared, bound) })
	case p.number != nil:
		return near(v.Const(), *p.number) && !m.mayAddAxes(v) && bound()
	case v == nil:
		return p.optional && bound()
	}
	return (!p.constant || v.Const() != nil) && bound()
}

func (m *Match) bind(name string, v *graph.Value, then func() bool) bool {
	if name == "" || name == "_" {
		return then()
	}
	if earlier, ok := m.lookup(name); ok {
		return earlier == v && then()
	}
	m.captures = append(m.captures, capture{name, v})
	defer func() { m.captures = m.captures[:len(m.captures)-1] }()
	return then()
}

func (m *Match) matchNode(p *pattern, v *graph.Value, shared bool, then func() bool) bool {
	n := v.Producer()
	if n == nil || n.Output(p.output) != v || p.ops[0] != "*" && !n.Is(p.ops...) {
		return false
	}
	inputs := n.Inputs()
	if !p.rest && slices.ContainsFunc(inputs[min(len(inputs), len(p.operands)):], isPresent) {
		return false
	}
	m.nodes = append(m.nodes, matched{n, shared})
	defer func() { m.nodes = m.nodes[:len(m.nodes)-1] }()
	return m.matchAll(p.operands, inputs, shared, then) ||
		n.Op().Commutative && len(inputs) == 2 && inputs[0] != inputs[1] &&
			m.matchAll(p.operands, []*graph.Value{inputs[1], inputs[0]}, shared, then)
}

func isPresent(v *graph.Value) bool { return v != nil }

func (m *Match) matchAll(patterns []*pattern, values []*graph.Value, shared bool, then func() bool) bool {
	if len(patterns) == 0 {
		return then()
	}
	if len(values) == 0 {
		values = []*graph.Value{nil}
	}
	return m.match(patterns[0], values[0], shared, func() bool {
		return m.matchAll(patterns[1:], values[1:], shared, then)
	})
}

// near reports whether t is a single element that stands for want: exactly if that is whole, and otherwise to five
// digits, or as the nearest float16.
func near(t *tensor.Tensor, want float64) bool {
	if t == nil || t.Len() != 1 {
		return false
	}
	got := tensor.Data[float64](t.Cast(tensor.Float64))[0]
	if want == math.Trunc(want) {
		return got == want
	}
	deviation := math.Abs(got/want - 1)
	half := float16.Fromfloat32(float32(want)).Float32()
	return deviation <= 0x1p-16 || got == float64(half) && deviation <= 0x1p-11
}

// mayAddAxes reports whether broadcasting a one-element constant could raise a rank unseen. Where ranks are known, the
// check of the replacement's shape sees it.
func (m *Match) mayAddAxes(c *graph.Value) bool {
	return c.Type().Rank() > 0 && slices.ContainsFunc(m.nodes, func(inner matched) bool {
		return inner.node.Output(0).Type().Unranked && slices.Contains(inner.node.Inputs(), c)
	})
}

// escapee returns a matched node that the rewrite would not make unused, or nil.
func (m *Match) escapee() *graph.Node {
	inside := func(u graph.Use) bool {
		return slices.ContainsFunc(m.nodes, func(inner matched) bool { return inner.node == u.Node && !inner.shared })
	}
	for _, inner := range m.nodes {
		if inner.shared || inner.node == m.Root {
			continue
		}
		if inner.node.Graph() != m.Root.Graph() {
			return inner.node
		}
		for _, v := range inner.node.Outputs() {
			if slices.ContainsFunc(v.Uses(), func(u graph.Use) bool { return !inside(u) }) {
				return inner.node
			}
		}
	}
	return nil
}
