package linear

import (
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
)

// An activator takes blocks of float32 results through a function to their place. That may be far from the
// cache, and the wait for it then hides behind the function's arithmetic.
type activator struct {
	activate func(dst, src []float32)
	y        gemm.Matrix[float32]
}

func (a *activator) Visit(block []float32, r gemm.Region) {
	y := a.y.From(r.Row, r.Col)
	if y.Stride == r.Cols {
		r.Rows, r.Cols = 1, r.Rows*r.Cols
	}
	for i := range r.Rows {
		a.activate(y.Data[i*y.Stride:][:r.Cols], block[i*r.Cols:][:r.Cols])
	}
}

// A quantizer takes blocks of float32 results through an optional function to their place as uint8.
type quantizer struct {
	activate func(dst, src []float32)
	y        gemm.Matrix[uint8]
	scale    float32
	gemm.Quantization
}

func (q *quantizer) Visit(block []float32, r gemm.Region) {
	y := q.y.From(r.Row, r.Col)
	if q.activate != nil {
		q.activate(block, block)
	}
	if zero := float32(q.ZeroPoint); q.Min > 0 || q.Max < 255 {
		vec.Clamp(block, block, (float32(q.Min)-zero)*q.scale, (float32(q.Max)-zero)*q.scale)
	}
	if y.Stride == r.Cols {
		r.Rows, r.Cols = 1, len(block)
	}
	for i := range r.Rows {
		vec.Quantize(y.Data[i*y.Stride:][:r.Cols], block[i*r.Cols:][:r.Cols], vec.Scalar(q.scale), q.ZeroPoint)
	}
}
