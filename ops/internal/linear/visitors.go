package linear

import (
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
)

// An activator applies a function to results in place.
type activator func(dst, src []float32)

func (f activator) Visit(block gemm.Matrix[float32], r gemm.Region) {
	if block.Stride == r.Cols {
		r.Rows, r.Cols = 1, r.Rows*r.Cols
	}
	for i := range r.Rows {
		row := block.Data[i*block.Stride:][:r.Cols]
		f(row, row)
	}
}

// A quantizer takes dense blocks of float32 results through an optional function to their place as uint8.
type quantizer struct {
	activate activator
	y        gemm.Matrix[uint8]
	scale    float32
	gemm.Quantization
}

func (q *quantizer) Visit(block gemm.Matrix[float32], r gemm.Region) {
	y, values := q.y.From(r.Row, r.Col), block.Data[:r.Rows*r.Cols]
	if q.activate != nil {
		q.activate(values, values)
	}
	if zero := float32(q.ZeroPoint); q.Min > 0 || q.Max < 255 {
		vec.Clamp(values, values, (float32(q.Min)-zero)*q.scale, (float32(q.Max)-zero)*q.scale)
	}
	if y.Stride == r.Cols {
		r.Rows, r.Cols = 1, len(values)
	}
	for i := range r.Rows {
		vec.Quantize(y.Data[i*y.Stride:][:r.Cols], values[i*r.Cols:][:r.Cols], vec.Scalar(q.scale), q.ZeroPoint)
	}
}
