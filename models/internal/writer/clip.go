package writer

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// widenIdleClips moves each bound of a Clip out to the end of the range of the quantizer after it, where the bound
// rounds to that end anyway. No result changes. ONNX Runtime 1.24 fails to load a Clip that is idle only by rounding.
func widenIdleClips(g *graph.Graph) {
	for n := range g.Walk() {
		if !n.Is("Clip") || !n.Output(0).Consumer().Is(quant.QuantizeOp) {
			continue
		}
		codes, ok := quant.Read(n.Output(0).Consumer())
		if !ok {
			continue
		}
		params, ok := codes.Params()
		if !ok {
			continue
		}
		least, greatest := params.Range()
		for i, end := range []float32{least, greatest} {
			bound := n.Input(1 + i).Const()
			if bound == nil {
				continue
			}
			if at := tensor.Data[float32](bound)[0]; least < at && at < greatest && roundsAlike(at, end, params.Scale) {
				n.SetInput(1+i, graph.Constant(n.Input(1+i).Name(), tensor.Scalar(end)))
			}
		}
	}
}

func roundsAlike(a, b, scale float32) bool {
	return math.RoundToEven(float64(a/scale)) == math.RoundToEven(float64(b/scale))
}
