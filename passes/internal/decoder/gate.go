package decoder

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// FuseGates rewrites
//
//	Swish(gate) * up  to  SwishGate(gate, up)
//
// Where the two share a symbol, the operator refuses a run in which their sizes differ.
var FuseGates = passes.Rewrite("fuse-gates", "Apply a feed-forward layer's gate in one pass over memory.", passes.Rule{
	Name:  "swish-gate",
	Match: "Mul(open:Swish(gate), up)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		gate, up := m.Value("gate").Type(), m.Value("up").Type()
		if gate.DType != tensor.Float32 || gate.Unranked || up.Unranked ||
			!slices.Equal(gate.Dims, up.Dims) || slices.Contains(gate.Dims, graph.Dim{}) {
			return nil, passes.Decline("%v and %v are not float32 of one shape", gate, up)
		}
		return m.With(m.Producer("open").Attrs()).Op(dialect.SwishGate, m.Value("gate"), m.Value("up")), nil
	},
})
