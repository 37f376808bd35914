package recurrent

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/cell"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/quant"
)

// A product is packed weights of either type, with what turns their sums into real values.
type product struct {
	layout
	real        *gemm.Weights[float32]
	codes       *gemm.Weights[uint8]
	scale, bias []float32
	columns     int
	strip       int          // the columns that are multiplied at a time
	narrow      *cell.Narrow // the same weights and bias, if they suit that
}

// stripBytes is about the size of a strip's weights.
const stripBytes = 128 << 10

// completed returns p, whose rows of weights are given, with its other fields filled in.
func completed[T float32 | int8](p product, weights []T) *product {
	var depth int
	p.columns, depth = p.Shape()
	if cell.IsNarrow(p.columns, depth) {
		p.narrow = cell.PackNarrow(weights, p.columns, depth, p.scale, p.bias)
	}
	p.strip = (p.columns/max(1, p.Bytes()/stripBytes) + gemm.ColumnUnit - 1) / gemm.ColumnUnit * gemm.ColumnUnit
	p.strip = max(p.strip, gemm.ColumnUnit)
	return &p
}

// layout is what packed weights of any type have.
type layout interface {
	Shape() (n, k int)
	Name() string
	Bytes() int
	ScratchBytes(m int) int
}

// multiplyRow computes the product with the first row of a, on the narrow kernels.
func (p *product) multiplyRow(a *vectors, dst, addend []float32) {
	switch {
	case p.codes == nil:
		p.narrow.Multiply(dst, a.real, addend)
	case a.scales == nil:
		p.narrow.MultiplyCodes(dst, a.codes, a.grid.ZeroPoint, 1, addend)
	default:
		p.narrow.MultiplyCodes(dst, a.codes, quant.RowZeroPoint, a.scales[0], addend)
	}
}

// multiply computes a region of the product with a.
func (p *product) multiply(a *vectors, r gemm.Region, out *gemm.Output, scratch []byte) {
	if p.codes != nil {
		multiply(p.codes, gemm.Matrix[uint8]{Data: a.codes, Stride: a.width}, r, out, scratch)
	} else {
		multiply(p.real, gemm.Matrix[float32]{Data: a.real, Stride: a.width}, r, out, scratch)
	}
}

func multiply[T gemm.Element](w *gemm.Weights[T], a gemm.Matrix[T], r gemm.Region, out *gemm.Output, scratch []byte) {
	for block := range w.Blocks(r) {
		w.MultiplyBlock(a.From(block.Row, 0), block, 0, out, scratch)
	}
}

// vectors are dense rows in float32, in 8 bits, or both.
type vectors struct {
	width  int
	real   []float32
	codes  []uint8
	grid   quant.Params
	scales []float32 // if each row has its own
}

// overread is more than the integer kernels read past a row. With that much room after the last, they copy none.
const overread = 64

// newState returns rows of state in scratch. An integer one has codes too: on the grid, or else with a scale each.
func newState(c *graph.Call, rows, width int, integer bool, grid quant.Params) vectors {
	v := vectors{width: width, real: split.Scratch[float32](c, rows*width), grid: grid}
	if integer {
		v.codes = c.Scratch(rows*width + overread)
		if grid.Scale == 0 {
			v.scales = split.Scratch[float32](c, rows)
		}
	}
	return v
}

func (v *vectors) values(row int) []float32 { return v.real[row*v.width:][:v.width] }
func (v *vectors) bytes(row int) []uint8    { return v.codes[row*v.width:][:v.width] }

// row returns a row for a cell to write, after which it must be settled.
func (v *vectors) row(row int) cell.State {
	if v.grid.Scale == 0 {
		return cell.State{Real: v.values(row)}
	}
	return cell.State{Real: v.values(row), Codes: v.bytes(row), Scale: v.grid.Scale, ZeroPoint: v.grid.ZeroPoint}
}

// settle quantizes a row whose scale depends on all of its values.
func (v *vectors) settle(row int) {
	if v.scales != nil {
		v.scales[row] = vec.QuantizeDynamic(v.bytes(row), v.values(row), quant.RowZeroPoint)
	}
}

// set gives a row the first of values, or zeros if those are nil.
func (v *vectors) set(row int, values []float32) {
	put(v.values(row), values)
	v.row(row).Quantize()
	v.settle(row)
}

// put copies src to dst, or clears dst if src is nil.
func put(dst, src []float32) {
	if src == nil {
		clear(dst)
	}
	copy(dst, src)
}

// window returns the rows from the given one on.
func (v *vectors) window(first int) vectors {
	return vectors{
		width: v.width, real: from(v.real, first*v.width), codes: from(v.codes, first*v.width),
		scales: from(v.scales, first),
	}
}

// from returns s[first:], or nil if s is nil.
func from[T any](s []T, first int) []T {
	if s == nil {
		return nil
	}
	return s[first:]
}

// copyRow sets a row of v to one of src, which has the same forms.
func (v *vectors) copyRow(row int, src *vectors, srcRow int) {
	if v.codes == nil {
		copy(v.values(row), src.values(srcRow))
		return
	}
	copy(v.bytes(row), src.bytes(srcRow))
	if v.scales != nil {
		v.scales[row] = src.scales[srcRow]
	}
}
