package randomgraph

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// fused applies an operator that ONNX Runtime's tools write, along x's last axis. A file has its expansion.
func fused(m *maker, x *graph.Value) *graph.Value {
	const microsoft = "com.microsoft."
	if x.Type().Rank() < 2 || m.kind != Float {
		return nil
	}
	width := sizes(x)[x.Type().Rank()-1]
	vector := func() *graph.Value { return m.Const(m.uniform(-1, 1, width)) }
	bound := float32(1 / math.Sqrt(float64(width)))
	switch m.IntN(4) {
	case 0:
		return m.Op(microsoft+pick(m, "BiasGelu", "FastGelu"), x, vector())
	case 1:
		return m.With(graph.Attrs{"epsilon": float32(0.5)}).
			Op(microsoft+"SkipLayerNormalization", x, m.alike(x), vector(), vector(), vector())
	case 2:
		outputs, blocks := m.between(1, 9), (width+15)/16
		codes := m.uniform(0, 255, outputs, blocks, 8).Cast(tensor.Uint8)
		return m.With(graph.Attrs{"K": width, "N": outputs, "block_size": 16}).
			Op(microsoft+"MatMulNBits", x, m.Const(codes), m.Const(m.uniform(bound/8, bound/4, outputs, blocks)))
	}
	if x.Type().Rank() != 3 {
		return nil
	}
	heads := m.between(1, 3)
	return m.With(graph.Attrs{"num_heads": heads, "unidirectional": m.IntN(2)}).
		Op(microsoft+"Attention", m.Op("Tanh", x), m.Const(m.uniform(-bound, bound, width, 3*heads*m.between(1, 4))))
}
