// Package recurrent defines LSTM, LSTM with projection, GRU and RNN, in float32 and in 8 bits.
//
// All of them run on one engine. A cell is a list of stages, each a product with the state and then a vector pass over
// each row; the engine multiplies the input for many steps at once, and takes the state through the stages.
package recurrent

import (
	"maps"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/quant"
)

// Short names for the inputs of a layer.
const (
	X               = dialect.RNNX
	W               = dialect.RNNW
	R               = dialect.RNNR
	B               = dialect.RNNB
	Lengths         = dialect.RNNLengths
	InitialH        = dialect.RNNInitialH
	InitialC        = dialect.RNNInitialC
	Peepholes       = dialect.RNNPeepholes
	Projection      = dialect.RNNProjection
	Carrier         = dialect.RNNCarrier
	WScale          = dialect.RNNWScale
	RScale          = dialect.RNNRScale
	ProjectionScale = dialect.RNNProjectionScale
	RowScale        = dialect.RNNRowScale
	slots           = dialect.RNNInputs
)

// Short names for its outputs.
const (
	Y           = dialect.RNNY
	FinalH      = dialect.RNNFinalH
	FinalC      = dialect.RNNFinalC
	Unprojected = dialect.RNNUnprojected
)

// A kind is what the float and the integer operator of one cell share.
type kind struct {
	name            string
	gates           int
	inputs, outputs int      // the most that the float operator has
	activations     []string // the defaults, for one direction
	attrs           graph.Attrs
	stages          func(d *direction) []stage
}

var kinds = []*kind{
	{"RNN", 1, InitialH + 1, 2, []string{"tanh"}, nil, rnnStages},
	{
		"GRU", 3, InitialH + 1, 2, []string{"sigmoid", "tanh"},
		graph.Attrs{"linear_before_reset": 0}, gruStages,
	},
	{
		"LSTM", 4, Peepholes + 1, 3, []string{"sigmoid", "tanh", "tanh"},
		graph.Attrs{"input_forget": 0}, lstmStages,
	},
	{dialect.LSTMP, 4, Carrier + 1, 4, []string{"sigmoid", "tanh", "tanh"}, nil, projectedStages},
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
		Infer: k.infer, Prepare: k.prepare, Packs: packsMatrices, Quantize: k.quantization,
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
	op.Name, op.Inputs.Max = dialect.IntegerRNN(k.name), slots
	op.Quantize, op.Expand, op.WrittenAs = nil, nil, nil
	for _, of := range quantized {
		of.Set(op.Attrs, quant.Params{})
	}
	return op
}

// quantized lists the values that an integer layer may have parameters for.
var quantized = []dialect.ParamAttrs{dialect.XParams, dialect.HiddenParams, dialect.UnprojectedParams, dialect.YParams}

// paramsOf returns the parameters of one of n's values, which are zero if it has none.
func paramsOf(n *graph.Node, of dialect.ParamAttrs) quant.Params {
	if dialect.IsIntegerRNN(n) && of.Of(n).Scale != 0 {
		return of.Of(n)
	}
	return quant.Params{}
}
