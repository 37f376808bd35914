package quant

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Quantize adds the node that quantizes x by s. The result of a [PerRow] scheme has the scales that this node finds.
func (s Scheme) Quantize(b graph.Builder, x *graph.Value) Tensor {
	if s.Granularity == PerRow {
		rows := b.With(graph.Attrs{"axis": s.Axis}).Node(QuantizeRowsOp, 2, x, s.rowZeroPoint())
		s.Scale = rows.Output(1)
		return Tensor{rows.Output(0), s}
	}
	attrs := s.attrs()
	if s.ZeroPoint == nil && s.Type != tensor.Uint8 {
		attrs["output_dtype"] = int(s.Type)
	}
	return Tensor{b.With(attrs).Op(QuantizeOp, x, s.Scale, s.ZeroPoint), s}
}

// Dequantize adds the node that gives the real values of codes under s.
func (s Scheme) Dequantize(b graph.Builder, codes *graph.Value) *graph.Value {
	if s.Granularity == PerRow {
		return b.With(nil).Op(DequantizeRowsOp, codes, s.Scale, s.rowZeroPoint())
	}
	return b.With(s.attrs()).Op(DequantizeOp, codes, s.Scale, s.ZeroPoint)
}

// Real adds the node that gives t's real values.
func (t Tensor) Real(b graph.Builder) *graph.Value { return t.Dequantize(b, t.Codes) }

func (s Scheme) attrs() graph.Attrs {
	switch s.Granularity {
	case PerChannel:
		return graph.Attrs{"axis": s.Axis}
	case PerBlock:
		return graph.Attrs{"axis": s.Axis, "block_size": s.Block}
	}
	return graph.Attrs{}
}
