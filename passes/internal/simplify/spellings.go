package simplify

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// Spellings turns the long forms of activations and of global pooling into the one operator that has a fast kernel and
// a quantization rule.
var Spellings = passes.Rewrite("merge-spellings", "Recognize Swish, HardSwish and global pooling.",
	activation("Swish", "Mul(x, Sigmoid(x))"),
	activation("HardSwish", "Div(Mul(x, Clip(Add(x, 3), 0, 6)), 6)"),
	activation("HardSwish", "Mul(Mul(x, Clip(Add(x, 3), 0, 6)), 0.1666667)"),
	activation("HardSwish", "Mul(x, (Div(Clip(Add(x, 3), 0, 6), 6) | Mul(Clip(Add(x, 3), 0, 6), 0.1666667)))"),
	hardSwish,
	globalPool,
)

func activation(op, pattern string) passes.Rule {
	return passes.Rule{Name: op, Match: pattern, Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if d := m.Value("x").Type().DType; d != tensor.Float32 {
			return nil, passes.Decline("it computes in %v, not float32", d)
		}
		return m.Op(op, m.Value("x")), nil
	}}
}

var hardSwish = passes.Rule{
	Name:  "HardSwish",
	Match: "Mul(x, gate:HardSigmoid(x))",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		alpha, beta := m.Producer("gate").Float("alpha"), m.Producer("gate").Float("beta")
		if math.Abs(float64(alpha)-1.0/6) > 1e-6 || beta != 0.5 {
			return nil, passes.Decline("the gate has alpha %g and beta %g, not 1/6 and 0.5", alpha, beta)
		}
		return m.Op("HardSwish", m.Value("x")), nil
	},
}

var globalPool = passes.Rule{
	Name:  "global-pool",
	Match: "ReduceMean(x, #axes)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, axes := m.Value("x"), m.Data("axes").Ints()
		for i := range axes {
			axes[i] = (axes[i] + 4) % 4
		}
		slices.Sort(axes)
		switch t := x.Type(); {
		case t.Rank() != 4 || len(axes) != 2:
			return nil, nil
		case !slices.Equal(axes, []int{2, 3}):
			return nil, passes.Decline("it averages axes %v, not 2 and 3", axes)
		case t.DType != tensor.Float32:
			return nil, passes.Decline("it computes in %v, not float32", t.DType)
		}
		pooled := m.Op("GlobalAveragePool", x)
		if m.Root.Int("keepdims") == 0 {
			return m.Op("Flatten", pooled), nil
		}
		return pooled, nil
	},
}
