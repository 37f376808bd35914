// Package recurrent has the passes for LSTM, GRU and RNN layers.
package recurrent

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// floatLayer is the pattern of any layer before lowering.
const floatLayer = "LSTM|GRU|RNN|" + dialect.LSTMP + "(x, ...)"

// ExplicitStates gives each state that a layer multiplies an input, where a Q/DQ pair can state its range, and an
// output, where calibration can see it:
//
//	Layer(x, w, r)        to  Layer(x, w, r, initial_h: zeros)
//	y, h, c = LSTMP(...)  to  y, h, c, unprojected = LSTMP(..., carrier: 0)
var ExplicitStates = passes.Rewrite("explicit-states", "Give recurrent layers a place for each state's range.",
	passes.Rule{
		Name:  "initial-state",
		Match: floatLayer,
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			width, known := m.Root.Output(dialect.RNNY).Type().Dim(-1).Size()
			if !known || m.Root.Input(dialect.RNNInitialH) != nil || m.Value("x").Type().DType != tensor.Float32 {
				return nil, nil
			}
			in := inputsOf(m.Root)
			in[dialect.RNNInitialH] = dialect.ZeroState(m.Builder, m.Root, width)
			return replace(m, m.Like(m.Root, in...))
		},
	},
	passes.Rule{
		Name:  "carrier",
		Match: dialect.LSTMP + "(...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			in := inputsOf(m.Root)
			if in[dialect.RNNCarrier] == nil {
				in[dialect.RNNCarrier] = m.Float(0)
			} else if m.Root.Output(dialect.RNNUnprojected) != nil {
				return nil, nil
			}
			return replace(m, m.With(m.Root.Attrs()).Node(dialect.LSTMP, dialect.RNNUnprojected+1, in...))
		},
	},
)

// inputsOf returns a layer's inputs, with room for any that a layer can have.
func inputsOf(n *graph.Node) []*graph.Value {
	in := make([]*graph.Value, dialect.RNNRowScale+1)
	copy(in, n.Inputs())
	return in
}

// replace ends a rule by putting the outputs of n in the place of the root's.
func replace(m *passes.Match, n *graph.Node) (*graph.Value, error) {
	for i := range min(len(n.Outputs()), len(m.Root.Outputs())) {
		m.Replace(m.Root.Output(i), n.Output(i))
	}
	return nil, nil
}
