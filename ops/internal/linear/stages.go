package linear

import (
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// A Stage is a step in the epilogue of a lowered product. A node has any of them, and applies them in this order to
// each block of sums while it is in cache.
type Stage int

// The stages.
const (
	Sums      Stage = iota // int32 for an integer product, which has other stages only if it has the next
	Scaled                 // times Scale, as float32
	RowScaled              // times RowScale
	Biased                 // plus Bias
	Added                  // plus a float32 Residual
	Clamped                // limited to the attributes min and max
	Activated              // through the attribute activation, one of [Activations], with its alpha and beta
	Quantized              // to uint8, by the attributes y_scale, y_zero_point, y_min and y_max
	Summed                 // plus a uint8 Residual on the grid residual_*, to uint8 by sum_* as by y_*
)

// LastStage returns the last stage that a lowered product has.
func LastStage(n *graph.Node) Stage {
	has := [...]bool{
		Scaled:    n.Input(Scale) != nil,
		RowScaled: n.Input(RowScale) != nil,
		Biased:    n.Input(Bias) != nil,
		Added:     n.Input(Residual).Operand().DType == tensor.Float32,
		Clamped:   n.Has("min") || n.Has("max"),
		Activated: n.Has("activation"),
		Quantized: n.Has("y_scale"),
		Summed:    n.Input(Residual).Operand().DType == tensor.Uint8,
	}
	last := Summed
	for last > Sums && !has[last] {
		last--
	}
	return last
}

// Activations are the functions that an epilogue can apply, by the name of their operator.
var Activations = map[string]func(dst, src []float32, alpha, beta float32){
	"Gelu":        plain(vec.Gelu),
	"GeluTanh":    plain(vec.GeluTanh),
	"HardSigmoid": vec.HardSigmoid,
	"HardSwish":   plain(vec.HardSwish),
	"LeakyRelu":   func(dst, src []float32, alpha, _ float32) { vec.LeakyRelu(dst, src, alpha) },
	"Sigmoid":     plain(vec.Sigmoid),
	"Swish":       func(dst, src []float32, alpha, _ float32) { vec.Swish(dst, src, alpha) },
	"Tanh":        plain(vec.Tanh),
}

func plain(f func(dst, src []float32)) func(dst, src []float32, alpha, beta float32) {
	return func(dst, src []float32, _, _ float32) { f(dst, src) }
}

// epilogueAttrs declares the attributes of the stages, together with an operator's own.
func epilogueAttrs(own graph.Attrs) graph.Attrs {
	attrs := graph.Attrs{
		"min": float32(math.Inf(-1)), "max": float32(math.Inf(1)), "activation": "", "alpha": float32(0),
		"beta":    float32(0),
		"y_scale": float32(1), "y_zero_point": 0, "y_min": 0, "y_max": 255,
		"sum_scale": float32(1), "sum_zero_point": 0, "sum_min": 0, "sum_max": 255,
		"residual_scale": float32(1), "residual_zero_point": 0,
	}
	maps.Copy(attrs, own)
	return attrs
}

// inferEpilogue returns the type of a lowered product's result, given the shape of its sums.
func inferEpilogue(n *graph.Node, in []graph.Operand, sums graph.Type) ([]graph.Type, error) {
	integer, last := !in[X].DType.IsFloat(), LastStage(n)
	switch {
	case integer && last > Sums && n.Input(Scale).Const() == nil:
		return nil, errors.New("its epilogue needs a constant scale")
	case n.Has("activation") && Activations[n.Text("activation")] == nil:
		return nil, fmt.Errorf("activation %q is not supported", n.Text("activation"))
	case last == Summed && !n.Has("y_scale"):
		return nil, errors.New("a uint8 residual needs y_scale")
	case last >= Quantized:
		sums.DType = tensor.Uint8
	case integer && last == Sums:
		sums.DType = tensor.Int32
	default:
		sums.DType = tensor.Float32
	}
	if !in[Residual].Present() {
		return []graph.Type{sums}, nil
	}
	if !sums.Unranked && !in[Residual].Unranked && sums.Rank() != in[Residual].Rank() {
		return nil, fmt.Errorf("the residual is %v, want rank %d", in[Residual].Type, sums.Rank())
	}
	t, err := rule.Broadcast(sums, in[Residual].Type)
	return []graph.Type{t}, err
}
