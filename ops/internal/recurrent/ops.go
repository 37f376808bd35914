// Package recurrent defines LSTM, LSTM with projection, GRU and RNN, in float32 and in 8 bits.
//
// All of them run on one engine. A cell is a list of stages, each a product with the state and then a vector pass over
// each row; the engine multiplies the input for many steps at once, and takes the state through the stages.
package recurrent

import (
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

// LSTMP is an LSTM whose hidden state is a projection of what an LSTM's would be. It has two more inputs and one more
// output than LSTM, and lacks its attributes for activations and input_forget.
const LSTMP = "qcompile.LSTMP"

// The inputs of a layer, in ONNX's order. An operator has those that it needs.
const (
	X = iota
	W
	R
	B
	Lengths
	InitialH
	InitialC
	Peepholes
	Projection // [directions, width of the hidden state, hidden_size]
	// Carrier is any float32 tensor, and is not read. A Q/DQ pair on it states the range of the output [Unprojected],
	// as one on InitialH states that of Y.
	Carrier

	// The rest are for integer layers, in which X is uint8, and W, R and Projection are int8 constants.

	WScale          // float32 constants with an element for each row of W,
	RScale          // of R,
	ProjectionScale // and of Projection
	RowScale        // float32, with an element for each row of X, whose scale it multiplies
	slots
)

// The outputs of a layer.
const (
	Y = iota
	FinalH
	FinalC
	Unprojected // like Y, before the projection
)

// A kind is what the float and the integer operator of one cell share.
type kind struct {
	name, integer   string
	gates           int
	inputs, outputs int      // the most that the float operator has
	activations     []string // the defaults, for one direction
	attrs           graph.Attrs
	stages          func(d *direction) []stage
}

var kinds = []*kind{
	{"RNN", "qcompile.IntRNN", 1, InitialH + 1, 2, []string{"tanh"}, nil, rnnStages},
	{
		"GRU", "qcompile.IntGRU", 3, InitialH + 1, 2, []string{"sigmoid", "tanh"},
		graph.Attrs{"linear_before_reset": 0}, gruStages,
	},
	{
		"LSTM", "qcompile.IntLSTM", 4, Peepholes + 1, 3, []string{"sigmoid", "tanh", "tanh"},
		graph.Attrs{"input_forget": 0}, lstmStages,
	},
	{LSTMP, "qcompile.IntLSTMP", 4, Carrier + 1, 4, []string{"sigmoid", "tanh", "tanh"}, nil, projectedStages},
}

func (k *kind) projects() bool { return k.inputs > Projection }

// Ops returns the family's operators.
func Ops() []*graph.Op {
	var ops []*graph.Op
	for _, k := range kinds {
		ops = append(ops, k.floatOp(), k.integerOp())
	}
	return ops
}

func (k *kind) floatOp() *graph.Op {
	op := &graph.Op{
		Name: k.name, Inputs: rule.Between(R+1, k.inputs), Outputs: rule.Between(1, k.outputs),
		Attrs: graph.Attrs{"hidden_size": 0, "direction": "forward", "layout": 0, "clip": float32(0)},
		Infer: k.infer, Prepare: k.prepare, Quantize: k.quantization,
	}
	maps.Copy(op.Attrs, k.attrs)
	if k.projects() {
		op.Expand, op.WrittenAs = expandProjected, []string{"LSTM"}
	} else {
		maps.Copy(op.Attrs, graph.Attrs{
			"activations": []string(nil), "activation_alpha": []float32(nil), "activation_beta": []float32(nil),
		})
	}
	return op
}

func (k *kind) integerOp() *graph.Op {
	op := k.floatOp()
	op.Name, op.Inputs.Max, op.Quantize, op.Expand, op.WrittenAs = k.integer, slots, nil, nil, nil
	for _, of := range gridded {
		Grid{}.Set(op.Attrs, of)
	}
	return op
}

// Integer returns the name of the integer twin of a float layer. It has the same attributes, and a [Grid] for each
// value that is [Gridded].
func Integer(n *graph.Node) string {
	for _, k := range kinds {
		if n.Is(k.name) {
			return k.integer
		}
	}
	return ""
}

// IsInteger reports whether n, which may be nil, is an integer layer.
func IsInteger(n *graph.Node) bool {
	return slices.ContainsFunc(kinds, func(k *kind) bool { return n.Is(k.integer) })
}

// A Grid maps uint8 codes to real values. The zero Grid is none.
type Grid struct {
	Scale     float32
	ZeroPoint uint8
}

// Gridded names a value of an integer layer that can have a [Grid].
type Gridded string

// The values that can have a grid.
const (
	OfX           Gridded = "x"           // it must have one
	OfHidden      Gridded = "hidden"      // without one, each row finds its own at each step
	OfUnprojected Gridded = "unprojected" // likewise
	OfY           Gridded = "y"           // with one, Y is uint8
)

var gridded = []Gridded{OfX, OfHidden, OfUnprojected, OfY}

// Set records g in the attributes of an integer layer.
func (g Grid) Set(attrs graph.Attrs, of Gridded) {
	attrs[string(of)+"_scale"], attrs[string(of)+"_zero_point"] = g.Scale, int(g.ZeroPoint)
}

func gridOf(n *graph.Node, of Gridded) Grid {
	if scale := string(of) + "_scale"; n.Has(scale) && n.Float(scale) != 0 {
		return Grid{n.Float(scale), uint8(n.Int(string(of) + "_zero_point"))}
	}
	return Grid{}
}
