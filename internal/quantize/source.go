package quantize

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// CheckSource refuses a graph that is quantized already, in a way that the target's rules forbid. Its author's choices
// are kept as they are, so they would reach the file.
func CheckSource(g *graph.Graph, target plan.Target) error {
	for n := range g.Walk() {
		if fault := breach(n, target); fault != "" {
			return fmt.Errorf("the model is quantized already, and %v %s, which target %q does not allow: "+
				"quantize the float model", n, fault, target.Name)
		}
	}
	return nil
}

// breach says how n breaks the target's rules, or returns "".
func breach(n *graph.Node, target plan.Target) string {
	switch {
	case n.Is("DynamicQuantizeLinear") && (target.NoDynamic || target.Symmetric):
		return "finds its range at run time"
	case n.Is("ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul") && target.InputsOnly:
		return "is an integer operator"
	case !n.Is(quant.QuantizeOp, quant.DequantizeOp):
		return ""
	}
	// quant.Read would decline some forms that a file can have, and each must be held to the rules.
	codes := n.Input(0)
	if quant.Quantizes(n) {
		codes = n.Output(0)
	}
	scheme := quant.Scheme{Type: codes.Type().DType, Scale: n.Input(1), ZeroPoint: n.Input(2)}
	switch {
	case target.NoDynamic && scheme.Scale.Const() == nil:
		return "has a scale that is found at run time"
	case scheme.Type == tensor.Int32 && target.FloatBias:
		return "has an int32 bias"
	case scheme.Type == tensor.Int32 || !target.Symmetric:
		return ""
	case scheme.Type != tensor.Int8:
		return "has " + scheme.Type.String()
	case !scheme.Symmetric():
		return "has a zero point other than 0"
	}
	return ""
}
