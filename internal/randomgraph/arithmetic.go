package randomgraph

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

func activation(m *maker, x *graph.Value) *graph.Value {
	if m.chance(6) {
		return m.With(graph.Attrs{"alpha": 0.1 + m.Float32()/2}).Op(pick(m, "LeakyRelu", "Elu", "HardSigmoid"), x)
	}
	return m.Op(pick(m, "Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "Gelu", "Softplus", "Softsign", "Mish", "Erf",
		"Abs", "Neg", "Sin", "Cos", "Asinh", "Identity", "Dropout"), x)
}

// longForm spells an activation out, as exporters do.
func longForm(m *maker, x *graph.Value) *graph.Value {
	switch m.IntN(5) {
	case 0:
		return m.Op("Mul", m.Op("Sigmoid", x), x)
	case 1:
		return m.Op("Div", m.Op("Mul", x, m.Op("Clip", m.Op("Add", x, m.Float(3)), m.Float(0), m.Float(6))), m.Float(6))
	case 2:
		cumulative := m.Op("Add", m.Op("Erf", m.Op("Div", x, m.Float(1.4142135))), m.Float(1))
		return m.Op("Mul", m.Op("Mul", x, cumulative), m.Float(0.5))
	case 3:
		return m.Op("Where", m.Op("Greater", x, m.Float(0)), x, m.Op("Mul", x, m.Float(0.25)))
	}
	return m.Op("Clip", x, pick(m, nil, m.Float(-0.5), m.Float(0.125)), pick(m, nil, m.Float(0.75)))
}

// affine applies a constant that varies along at most one axis.
func affine(m *maker, x *graph.Value) *graph.Value {
	var shape []int
	if axis, _ := m.axis(x); !m.chance(3) {
		shape = slices.Repeat([]int{1}, x.Type().Rank())
		shape[axis] = sizes(x)[axis]
		shape = shape[m.IntN(axis+1):]
	}
	switch op := pick(m, "Add", "Sub", "Mul", "Div", "PRelu", "Max"); {
	case op == "Div":
		return m.Op(op, x, m.Const(m.uniform(1, 2, shape...)))
	case op != "PRelu" && m.chance(3):
		return m.Op(op, m.Const(m.uniform(-1, 1, shape...)), x)
	default:
		return m.Op(op, x, m.Const(m.uniform(-1, 1, shape...)))
	}
}

// residual joins x with an earlier activation that broadcasts to it.
func residual(m *maker, x *graph.Value) *graph.Value {
	other := m.earlier(func(shape tensor.Shape) bool {
		return slices.EqualFunc(shape, sizes(x), func(a, b int) bool { return a == b || a == 1 })
	})
	op := pick(m, "Add", "Add", "Add", "Sub", "Mul", "Min", "Sum")
	if op == "Mul" {
		return m.Op(op, m.link(m.Op("Tanh", x)), m.link(m.Op("Sigmoid", other)))
	}
	return m.rectified(m.Op(op, pick(m, []*graph.Value{x, other}, []*graph.Value{other, x})...))
}

func normalize(m *maker, x *graph.Value) *graph.Value {
	axis, spelled := m.axis(x)
	factors := func(shape ...int) *graph.Value { return m.Const(m.uniform(-0.7, 0.7, shape...)) }
	attrs := graph.Attrs{"epsilon": float32(0.5)} // a smaller one would amplify rounding where the input is flat
	switch shape := sizes(x); {
	case m.chance(2):
		return m.With(graph.Attrs{"axis": spelled}).Op(pick(m, "Softmax", "Softmax", "LogSoftmax"), x)
	case len(shape) > 2 && m.chance(2):
		return m.With(attrs).Op("InstanceNormalization", x, factors(shape[1]), factors(shape[1]))
	default:
		attrs["axis"] = spelled
		return m.With(attrs).Op("LayerNormalization", x, factors(shape[axis:]...), factors(shape[axis:]...))
	}
}

func reduction(m *maker, x *graph.Value) *graph.Value {
	_, axis := m.axis(x)
	attrs := graph.Attrs{}
	if x.Type().Rank() > 2 {
		attrs["keepdims"] = m.IntN(2)
	}
	return m.With(attrs).Op(pick(m, "ReduceMean", "ReduceMax", "ReduceMin", "ReduceLogSumExp"), x, m.Ints(axis))
}

// selfProduct multiplies two activations, as attention does.
func selfProduct(m *maker, x *graph.Value) *graph.Value {
	rank := x.Type().Rank()
	if rank < 3 {
		return nil
	}
	perm := append([]int{0, 1}[:rank-2], rank-1, rank-2)
	bounded := m.link(m.Op("Tanh", x))
	scores := m.Op("MatMul", bounded, m.link(m.With(graph.Attrs{"perm": perm}).Op("Transpose", bounded)))
	weights := m.Op("Softmax", m.Op("Div", scores, m.Float(float32(sizes(x)[rank-1]))))
	return m.Op("MatMul", m.link(weights), x)
}
