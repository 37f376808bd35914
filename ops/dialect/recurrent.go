package dialect

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/cell"
	"github.com/qcompile/qcompile/quant"
)

// LSTMP is an LSTM whose hidden state is a projection of what an LSTM's would be. It has two more inputs and one more
// output than LSTM, and lacks its attributes for activations and input_forget.
const LSTMP = "qcompile.LSTMP"

// The integer recurrent layers. Each has the attributes of its float layer and [XParams]. It may have [HiddenParams],
// [UnprojectedParams] and [YParams]; a scale of 0 stands for none.
const (
	IntRNN   = "qcompile.IntRNN"
	IntGRU   = "qcompile.IntGRU"
	IntLSTM  = "qcompile.IntLSTM"
	IntLSTMP = "qcompile.IntLSTMP"
)

// IntegerRNN returns the integer operator for the name of a float recurrent layer.
func IntegerRNN(op string) string {
	return map[string]string{"RNN": IntRNN, "GRU": IntGRU, "LSTM": IntLSTM, LSTMP: IntLSTMP}[op]
}

// IsIntegerRNN reports whether n, which may be nil, is an integer recurrent layer.
func IsIntegerRNN(n *graph.Node) bool { return n.Is(IntRNN, IntGRU, IntLSTM, IntLSTMP) }

// The inputs of a recurrent layer, in ONNX's order. An operator has those that it needs.
const (
	RNNX = iota
	RNNW
	RNNR
	RNNB
	RNNLengths
	RNNInitialH
	RNNInitialC
	RNNPeepholes
	RNNProjection // [directions, width of the hidden state, hidden_size]
	// RNNCarrier is any float32 tensor, and is not read. A Q/DQ pair on it states the range of the output
	// [RNNUnprojected], as one on the initial hidden state states that of Y.
	RNNCarrier

	// The rest are for integer layers, in which X is uint8, and W, R and the projection are int8 constants.

	RNNWScale          // float32 constants with an element for each row of W,
	RNNRScale          // of R,
	RNNProjectionScale // and of the projection
	RNNRowScale        // float32, with an element for each row of X, whose scale it multiplies
	RNNInputs          // how many there are
)

// The outputs of a recurrent layer.
const (
	RNNY = iota
	RNNFinalH
	RNNFinalC
	RNNUnprojected // like Y, before the projection
)

// RNNMaxDepth is the longest row of weights whose sum of 8-bit products is sure to fit int32.
const RNNMaxDepth = 1 << 31 / (255 * 128)

// RNNAccepts reports whether integer recurrent layers can quantize by p.
func RNNAccepts(p quant.Params) bool { return p.Scale >= cell.MinScale && p.Scale <= cell.MaxScale }

// ZeroState returns zeros in the shape of the initial state of the recurrent layer n, for a state of the given width.
func ZeroState(b graph.Builder, n *graph.Node, width int) *graph.Value {
	layout, directions := n.Int("layout"), 1
	if n.Text("direction") == "bidirectional" {
		directions = 2
	}
	batch := b.Op("Gather", b.Op("Shape", n.Input(RNNX)), b.Ints(1-layout))
	sizes := []*graph.Value{b.Ints(directions), batch, b.Ints(width)}
	if layout == 1 {
		sizes[0], sizes[1] = sizes[1], sizes[0]
	}
	return b.Op("ConstantOfShape", b.With(graph.Attrs{"axis": 0}).Op("Concat", sizes...))
}
