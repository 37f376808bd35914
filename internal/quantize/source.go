package quantize

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/qdq"
	"github.com/qcompile/qcompile/plan"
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
	case !n.Is("QuantizeLinear", "DequantizeLinear"):
		return ""
	}
	_, codes := qdq.Types(n)
	zero := n.Input(2).Const()
	switch {
	case target.NoDynamic && n.Input(1).Const() == nil:
		return "has a scale that is found at run time"
	case codes == tensor.Int32 && target.FloatBias:
		return "has an int32 bias"
	case codes == tensor.Int32 || !target.Symmetric:
		return ""
	case codes != tensor.Int8:
		return "has " + codes.String()
	case n.Input(2) != nil && (zero == nil || zero.Len() > 0 && slices.Max(zero.Bytes()) != 0):
		return "has a zero point other than 0"
	}
	return ""
}
