package gemm

import (
	"math"
	"unsafe"
)

// An Output says where the sums of a product go, and what is done to them on the way. Its destination is the first
// of Int32 and Uint8 that has data, and otherwise the Visitor or Float32. With v as a sum converted to float32:
//
//	Int32:   the sum itself
//	Float32: clamp(v*Scale[n]*(Alpha*RowScale[m]) + Bias[n] + Residual[m][n]), and the same for Visitor
//	Uint8:   Quantization(v*Scale[n] + Bias[n]), and then Add
//
// Each operation rounds to float32, from left to right, and a term that is nil is left out. A residual may be the
// destination itself, and may have a stride of 0. Tasks only read an Output, so they can share one.
type Output struct {
	Int32   Matrix[int32]
	Uint8   Matrix[uint8]
	Float32 Matrix[float32]
	Visitor Visitor

	// ZeroPoints are zero points of uint8 activations that are known only at run time: one for all rows, or one for
	// each. They are subtracted on top of the one given at packing.
	ZeroPoints []uint8

	Scale, Bias []float32 // by column

	// For Float32 and Visitor.
	Alpha    float32 // 0 leaves it out
	RowScale []float32
	Residual Matrix[float32]
	Clamp    bool // whether Min and Max apply; NaN stays NaN
	Min, Max float32

	// For Uint8.
	Quantization Quantization
	Add          Add
}

// A Quantization turns v into clamp(roundHalfEven(v) + ZeroPoint, Min, Max). Min is at most Max.
type Quantization struct{ ZeroPoint, Min, Max uint8 }

func (q Quantization) rounding() rounding {
	zero := int32(q.ZeroPoint)
	return rounding{float32(int32(q.Min) - zero), float32(int32(q.Max) - zero), zero}
}

// An Add, if its Residual has data, replaces each quantized result t, whose zero point is zt, by
//
//	Quantization(float32(t-zt)*Scale + float32(Residual[m][n]-ResidualZeroPoint)*ResidualScale)
type Add struct {
	Residual             Matrix[uint8]
	ResidualZeroPoint    uint8
	Scale, ResidualScale float32
	Quantization         Quantization
}

// A Visitor sees each finished block of float32 results once, while it is in cache, on the goroutine that made it.
type Visitor interface {
	// Visit gets region r of the result, row by row with no gaps. It may change the block, which lasts for the call.
	Visit(block []float32, r Region)
}

// Sums are a block of finished sums in scratch, for kernels outside this package that share its output stage.
type Sums struct {
	Matrix[int32]         // with rows padded to a multiple of 16
	Region                // their place in the output
	Float         bool    // they are the bits of float32 values
	Totals        []int32 // the sums of these columns' weights, padded like the rows; only for [Output.ZeroPoints]
}

// Finish turns a block of sums, which it may overwrite, into results.
func (k *Kernels) Finish(s *Sums, o *Output) {
	padded := Region{Rows: s.Rows, Cols: k.wholeVectors(s.Cols)}
	b := blockArgs{rows: s.Rows, cols: s.Cols, integer: !s.Float}
	b.sums, b.sumStride = s.address(padded)
	b.scale, b.bias = optional(o.Scale, s.Col, s.Cols), optional(o.Bias, s.Col, s.Cols)
	if len(o.ZeroPoints) > 0 {
		shift := shiftArgs{sums: b.sums, sumStride: b.sumStride, rows: s.Rows, cols: padded.Cols}
		shift.totals = unsafe.Pointer(&s.Totals[:padded.Cols][0])
		zeroPoints := Matrix[uint8]{o.ZeroPoints, min(1, len(o.ZeroPoints)-1)}
		shift.zeroPoints, shift.zeroStride = zeroPoints.address(Region{s.Row, 0, s.Rows, 1})
		k.shift(shift)
	}
	switch {
	case o.Int32.Data != nil:
		CopyRows(k, o.Int32.From(s.Row, s.Col), s.Matrix, s.Rows, s.Cols)
	case o.Uint8.Data != nil:
		k.finishUint8(&b, s, o)
	default:
		k.finishFloat(&b, s, o)
	}
}

func (k *Kernels) finishUint8(b *blockArgs, s *Sums, o *Output) {
	q := quantizeArgs{block: *b, last: o.Quantization.rounding()}
	q.block.dst, q.block.dstStride = o.Uint8.address(s.Region)
	if add := &o.Add; add.Residual.Data != nil {
		q.block.residual, q.block.residualStride = add.Residual.address(s.Region)
		q.firstScale, q.residualScale, q.residualZero = add.Scale, add.ResidualScale, int32(add.ResidualZeroPoint)
		q.first, q.last = q.last, add.Quantization.rounding()
	}
	k.toUint8(q)
}

func (k *Kernels) finishFloat(b *blockArgs, s *Sums, o *Output) {
	f := floatArgs{block: *b, alpha: 1, lo: float32(math.Inf(-1)), hi: float32(math.Inf(1))}
	f.rowScale = optional(o.RowScale, s.Row, s.Rows)
	if o.Alpha != 0 {
		f.alpha = o.Alpha
	}
	if o.Clamp {
		f.lo, f.hi = o.Min, o.Max
	}
	if o.Residual.Data != nil {
		f.block.residual, f.block.residualStride = o.Residual.address(s.Region)
	}
	dst := Matrix[float32]{reinterpret[float32](s.Data), s.Stride}
	if o.Visitor == nil {
		dst = o.Float32.From(s.Row, s.Col)
	}
	f.block.dst, f.block.dstStride = dst.address(Region{Rows: s.Rows, Cols: s.Cols})
	k.toFloat(f)
	if o.Visitor != nil {
		o.Visitor.Visit(k.closeGaps(dst, s.Rows, s.Cols), s.Region)
	}
}

// closeGaps moves the rows of m together, and returns them.
func (k *Kernels) closeGaps(m Matrix[float32], rows, cols int) []float32 {
	dense, gap := Matrix[float32]{m.Data[:rows*cols], cols}, m.Stride-cols
	for i := 1; i < rows && gap > 0; i++ {
		if i*gap >= cols { // No row from here on overlaps its new place.
			CopyRows(k, dense.From(i, 0), m.From(i, 0), rows-i, cols)
			break
		}
		copy(dense.Data[i*cols:][:cols], m.Data[i*m.Stride:])
	}
	return dense.Data
}

// optional returns the address of n values from the first, or nil if there are no values.
func optional(values []float32, first, n int) unsafe.Pointer {
	if len(values) == 0 {
		return nil
	}
	_ = values[first+n-1]
	return unsafe.Pointer(&values[first])
}
