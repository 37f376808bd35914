package gemm

import (
	"math"
	"slices"
)

// Weights are the packed right-hand side of a product with activations of type T. They never change.
type Weights[T Element] struct {
	Layout[T]
	panels   []int32
	bias     []int32   // with the zero point folded in; nil for none
	outliers *outliers // nil unless the layout is sparse
	totals   []int32   // the sum of each output's weights
}

// An Order says how a matrix of weights is stored.
type Order bool

// The orders.
const (
	NK Order = false // a row for each output: the transposed B of A·B
	KN Order = true  // a row for each input: the plain B
)

// Int8Options describe the sums of an int8 product:
//
//	sum[m][n] = Bias[n] + Σₖ (a[m][k] - ZeroPoint) * (w[n][k] - WeightZeroPoints[n])
//
// They wrap in int32.
type Int8Options struct {
	ZeroPoint        uint8   // for one that is known only at run time, see [Output.ZeroPoints]
	WeightZeroPoints []int8  // one for each output, or nil
	Bias             []int32 // one for each output, or nil

	Kernels *Kernels // nil for [Best]
	Loop    Loop     // used if the tier has it and it is exact for the weights
	Tile    int      // the most columns in a tile, if positive; see [Kernels.Tiles]
}

// PackInt8 packs w, which has n rows of k, for the fastest loop that the weights themselves prove to be exact.
func PackInt8(w []int8, n, k int, o Int8Options) *Weights[uint8] {
	if o.Kernels == nil {
		o.Kernels = Best()
	}
	p := &Weights[uint8]{bias: make([]int32, roundUp(n, ColumnUnit)), totals: make([]int32, roundUp(n, ColumnUnit))}
	copy(p.bias, o.Bias)
	group := 8
	for i, profile := range o.Kernels.Survey(w, n, k) {
		widest, total := profile.Group, profile.Total()
		if o.WeightZeroPoints != nil && o.WeightZeroPoints[i] != 0 {
			widest, total = 0, total-int32(k)*int32(o.WeightZeroPoints[i])
		}
		group, p.totals[i] = min(group, widest), total
		p.bias[i] -= int32(o.ZeroPoint) * total
	}
	loop := o.Kernels.chooseLoop(k, group, o.Loop)
	if loop == Word && o.Loop != Word && group == 1 && slices.Contains(o.Kernels.Loops(), Pair) {
		if safe, taken := takeOutliers(w, n, k); taken != nil {
			w, p.outliers, loop = safe, taken, Pair
		}
	}
	p.Layout = newLayout[uint8](n, k, o.Kernels, loop, o.Tile)
	p.sparse = p.outliers != nil
	if p.flips() {
		for i, total := range p.totals {
			p.bias[i] += flipOffset * total
		}
	}
	p.panels, _ = Carve[int32](make([]byte, p.Bytes()), p.paddedCols()*p.cells)
	if p.Loop() == Word {
		p.packWords(w, o.WeightZeroPoints)
	} else {
		p.packRows(0, n, Matrix[int8]{w, k}.bytes(), k)
	}
	return p
}

// packWords packs int8 weights, less their zero points, as int16.
func (w *Weights[T]) packWords(weights, zeroPoints []int8) {
	lanes, k := w.kernels.lanes, w.k
	words := make([]int16, min(lanes, w.n)*k)
	for first := 0; first < w.n; first += lanes {
		rows := min(lanes, w.n-first)
		for i := range rows {
			var zero int16
			if zeroPoints != nil {
				zero = int16(zeroPoints[first+i])
			}
			row := words[i*k:][:k]
			for j, v := range weights[(first+i)*k:][:k] {
				row[j] = int16(v) - zero
			}
		}
		w.packRows(first, rows, Matrix[int16]{words, k}.bytes(), 2*k)
	}
}

// chooseLoop returns the integer loop for rows of k weights whose groups are safe up to the given size.
func (ks *Kernels) chooseLoop(k, group int, wanted Loop) Loop {
	choice, least := Word, math.MaxInt
	for _, f := range slices.Backward(ks.families) {
		if f.loop == Float || loops[f.loop].group > group {
			continue
		}
		if f.loop == wanted {
			return wanted
		}
		work := f.work(k)
		if f.loop == Word {
			work += f.cost // Widening A is not free.
		}
		if work < least {
			choice, least = f.loop, work
		}
	}
	return choice
}

// PackFloat packs float32 weights for n outputs of k inputs.
func PackFloat(b Matrix[float32], order Order, n, k int) *Weights[float32] {
	l := FloatLayout(n, k, nil)
	w := PackInto(make([]byte, l.Bytes()), l, b, order)
	return &w
}

// PackInto packs weights into memory, which has l.Bytes() and which the result refers to. It allocates nothing.
// Weights of int16 must be in the order NK.
func PackInto[T int16 | float32](memory []byte, l Layout[T], b Matrix[T], order Order) Weights[T] {
	w := Weights[T]{Layout: l}
	w.panels, _ = Carve[int32](memory, l.paddedCols()*l.cells)
	if order == NK {
		w.packRows(0, l.n, b.bytes(), l.k*sizeOf[T]())
	} else {
		w.packColumns(Matrix[int32]{reinterpret[int32](b.Data), b.Stride})
	}
	return w
}

// packRows packs the weights of n outputs from the first, given as rows of so many bytes.
func (w *Weights[T]) packRows(first, n int, src Matrix[byte], size int) {
	lanes := w.kernels.lanes
	for row := 0; row < n; row += lanes {
		for cell := 0; cell < w.cells; cell += w.depth {
			offset, depth := w.panel(first+row, cell)
			panel := reinterpret[byte](w.panels[offset:][:depth*lanes])
			rows, bytes := min(lanes, n-row), min(depth*cellBytes, size-cell*cellBytes)
			if rows < lanes || bytes < depth*cellBytes {
				clear(panel)
			}
			w.kernels.fillPanel(panel, src.From(row, cell*cellBytes), rows, bytes)
		}
	}
}

// fillPanel turns rows of bytes into the columns of a panel.
func (ks *Kernels) fillPanel(panel []byte, src Matrix[byte], rows, bytes int) {
	dst := Matrix[byte]{panel, ks.lanes * cellBytes}
	move := func(transpose func(moveArgs), r Region) {
		if r.Rows > 0 && r.Cols > 0 {
			m := moveArgs{rows: r.Rows, cols: r.Cols}
			m.src, m.srcStride = src.address(Region{r.Row, r.Col * cellBytes, r.Rows, r.Cols * cellBytes})
			m.dst, m.dstStride = dst.address(Region{r.Col, r.Row * cellBytes, r.Cols, r.Rows * cellBytes})
			transpose(m)
		}
	}
	cells := bytes / cellBytes
	fastRows, fastCells := rows-rows%transposeUnit, cells-cells%transposeUnit
	move(ks.transpose, Region{0, 0, fastRows, fastCells})
	move(transposeGo, Region{0, fastCells, fastRows, cells - fastCells})
	move(transposeGo, Region{fastRows, 0, rows - fastRows, cells})
	if rest := bytes % cellBytes; rest > 0 {
		CopyRows(ks, Matrix[byte]{panel[cells*dst.Stride:], cellBytes}, src.From(0, bytes-rest), rows, rest)
	}
}

// packColumns packs weights that have a row of cells for each input.
func (w *Weights[T]) packColumns(src Matrix[int32]) {
	lanes := w.kernels.lanes
	for cell := 0; cell < w.cells; cell += w.depth {
		for col := 0; col < w.n; col += lanes {
			offset, depth := w.panel(col, cell)
			panel, cols := w.panels[offset:][:depth*lanes], min(lanes, w.n-col)
			if cols < lanes {
				clear(panel)
			}
			CopyRows(w.kernels, Matrix[int32]{panel, lanes}, src.From(cell, col), depth, cols)
		}
	}
}
