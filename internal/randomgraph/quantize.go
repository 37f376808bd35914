package randomgraph

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// Step is the largest scale that an activation is quantized with.
const Step = 0.03

// pair rounds v to 8 bits and back. The range is random, so some values saturate.
func (m *maker) pair(v *graph.Value) *graph.Value {
	var shape []int
	b := m.Builder
	if m.kind == Quantized && m.chance(15) {
		axis, spelled := m.axis(v)
		b, shape = m.With(graph.Attrs{"axis": spelled}), sizes(v)[axis:axis+1]
	}
	scale, zero := m.Const(m.uniform(Step/3, Step, shape...)), m.Const(m.zeroPoint(v, shape))
	// Quantizers keep one scale across a node that only moves elements.
	if n := v.Producer(); n != nil && shape == nil && m.chance(2) {
		if before := n.Input(0).Producer(); before.Is(quant.DequantizeOp) && before.Input(1).Type().Rank() == 0 {
			scale, zero = before.Input(1), before.Input(2)
		}
	}
	return b.Op(quant.DequantizeOp, b.Op(quant.QuantizeOp, v, scale, zero), scale, zero)
}

func (m *maker) zeroPoint(v *graph.Value, shape []int) *tensor.Tensor {
	least, most := float32(90), float32(160)
	if v.Producer().Is("Relu", "Sigmoid") && !m.chance(4) {
		least, most = 0, 0
	} else if m.chance(4) {
		least, most = 128, 128
	}
	if m.signed != m.chance(12) {
		return m.uniform(least-128, most-128, shape...).Cast(tensor.Int8)
	}
	return m.uniform(least, most, shape...).Cast(tensor.Uint8)
}

// weights returns the weights of a layer on x, and its bias or nil. Each result is a sum of that many terms, and axis
// counts the output channels.
func (m *maker) weights(x *graph.Value, terms, axis int, shape ...int) (w, bias *graph.Value) {
	bound, channels := float32(math.Sqrt(3/float64(terms))), shape[axis]
	if !m.chance(4) {
		bias = m.Const(m.uniform(-0.5, 0.5, channels))
	}
	if m.kind == Float || m.chance(10) && m.kind != Narrow {
		return m.Const(m.uniform(-bound, bound, shape...)), bias
	}
	most, each := float32(127), pick(m, nil, []int{channels})
	if m.kind == Narrow {
		most = 63
	}
	codes, zero := m.uniform(-most-0.99, most+0.99, shape...).Cast(tensor.Int8), tensor.New(tensor.Int8, each...)
	if m.kind == Quantized && m.chance(4) {
		codes, zero = m.uniform(0, 255.99, shape...).Cast(tensor.Uint8), m.uniform(120, 136, each...).Cast(tensor.Uint8)
	}
	scale := m.uniform(0.6*bound/most, bound/most, each...)
	w = m.With(graph.Attrs{"axis": axis}).Op(quant.DequantizeOp, m.Const(codes), m.Const(scale), m.Const(zero))
	if n := x.Producer(); bias != nil && n.Is(quant.DequantizeOp) && n.Input(1).Type().Rank() == 0 && !m.chance(4) {
		bias = m.wideBias(channels, tensor.Data[float32](n.Input(1).Const())[0], scale.Clone())
	}
	return w, bias
}

// wideBias returns a bias that is stored as int32, at the scale of the layer's sums.
func (m *maker) wideBias(channels int, inputScale float32, scale *tensor.Tensor) *graph.Value {
	scales := tensor.Data[float32](scale)
	for i := range scales {
		scales[i] *= inputScale
	}
	codes := m.uniform(-0.5/scales[0], 0.5/scales[0], channels).Cast(tensor.Int32)
	return m.With(graph.Attrs{"axis": 0}).Op(quant.DequantizeOp, m.Const(codes), m.Const(scale))
}
