package linear

import (
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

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
	integer, last := !in[X].DType.IsFloat(), dialect.LastStage(n)
	switch {
	case integer && last > dialect.Sums && n.Input(Scale).Const() == nil:
		return nil, errors.New("its epilogue needs a constant scale")
	case n.Has("activation") && dialect.Activation(n.Text("activation")) == nil:
		return nil, fmt.Errorf("activation %q is not supported", n.Text("activation"))
	case last == dialect.Summed && !n.Has("y_scale"):
		return nil, errors.New("a uint8 residual needs y_scale")
	case last >= dialect.Quantized:
		sums.DType = tensor.Uint8
	case integer && last == dialect.Sums:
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
