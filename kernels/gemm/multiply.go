package gemm

import "unsafe"

// Multiply computes the product of m rows of a with w, on the calling goroutine and with no plan.
// Scratch has w.ScratchBytes(m).
func (w *Weights[T]) Multiply(a Matrix[T], m int, out *Output, scratch []byte) {
	w.multiplyRegion(a, Region{Rows: m, Cols: w.n}, out, scratch)
}

func (w *Weights[T]) multiplyRegion(a Matrix[T], r Region, out *Output, scratch []byte) {
	if w.k == 0 {
		a = Matrix[T]{}
	}
	for block := range w.Blocks(r) {
		w.MultiplyBlock(a.From(block.Row, 0), block, 0, out, scratch)
	}
}

// MultiplyBlock computes one of [Layout.Blocks], given only the rows of A that it needs. The results go to the same
// rows of out, and shift columns to the right. Scratch has w.ScratchBytes(r.Rows).
func (w *Weights[T]) MultiplyBlock(a Matrix[T], r Region, shift int, out *Output, scratch []byte) {
	strip := min(w.stripCols(r.Rows), roundUp(r.Cols, widestLanes))
	s := Sums{Float: w.Loop() == Float}
	s.Stride = strip
	s.Data, scratch = Carve[int32](scratch, w.sumRows(r.Rows)*strip)
	var transposed Matrix[byte]
	if w.sparse {
		transposed, scratch = w.transposeInputs(a.bytes(), r.Rows, scratch)
	}
	cells, scratch := w.cellsOf(a, r.Rows, scratch)
	for col := r.Col; col < r.Col+r.Cols; col += strip {
		s.Region = Region{r.Row, col + shift, r.Rows, min(strip, r.Col+r.Cols-col)}
		if w.totals != nil {
			s.Totals = w.totals[col:]
		}
		if w.sparse {
			w.sumOutliers(s.Matrix, transposed, r.Rows, col, s.Cols, scratch)
		}
		w.accumulate(s.Matrix, cells, r.Rows, col, s.Cols, w.sparse)
		w.kernels.Finish(&s, out)
	}
}

// cellsOf returns rows of a in the form that the micro-kernels read: a itself if possible, or else a copy in scratch.
// It also returns what is left of that.
func (w *Weights[T]) cellsOf(a Matrix[T], rows int, scratch []byte) (Matrix[byte], []byte) {
	move, size := w.kernels.copyBytes, w.k*sizeOf[T]()
	switch {
	case w.Loop() == Word && sizeOf[T]() == 1:
		move = w.kernels.widen
	case w.flips():
		move = w.kernels.flip
	case w.Loop() == Float || (rows-1)*a.Stride+w.PaddedK() <= len(a.Data):
		return a.bytes(), scratch
	}
	dst := Matrix[byte]{Stride: w.cells * cellBytes}
	dst.Data, scratch = Carve[byte](scratch, rows*dst.Stride)
	if size > 0 {
		m := moveArgs{rows: rows, cols: size}
		m.dst, m.dstStride = dst.address(Region{Rows: rows, Cols: dst.Stride})
		m.src, m.srcStride = a.address(Region{Rows: rows, Cols: w.k})
		move(m)
	}
	return dst, scratch
}

// Accumulate leaves in sums the raw products of rows of a with weights that lie as [Layout.Places] says, on top of the
// sums so far if more is set. The rows of sums are padded to a multiple of 16, and those of a to [Layout.PaddedK].
func Accumulate(l *Layout[int16], packed []int16, sums Matrix[int32], a Matrix[int16], rows int, more bool) {
	w := Weights[int16]{Layout: *l, panels: reinterpret[int32](packed[:l.Len()])}
	w.accumulate(sums, a.bytes(), rows, 0, l.n, more)
}

var noBias [maxStripCols]int32

func (w *Weights[T]) accumulate(sums Matrix[int32], a Matrix[byte], rows, first, cols int, more bool) {
	cols = w.kernels.wholeVectors(cols)
	if w.k == 0 {
		w.fillBias(sums, rows, first, cols)
		return
	}
	var t tileArgs
	t.sums, t.sumStride = sums.address(Region{Rows: rows, Cols: cols})
	switch {
	case more:
		t.start, t.startStride = t.sums, t.sumStride
	case w.bias != nil:
		t.start = unsafe.Pointer(&w.bias[first : first+cols][0])
	default:
		t.start = unsafe.Pointer(&noBias[:cols][0])
	}
	for cell := 0; cell < w.cells; cell += w.depth {
		offset, depth := w.panel(first, cell)
		t.b, t.cells = unsafe.Pointer(&w.panels[offset : offset+depth*cols][0]), depth
		t.a, t.aStride = a.address(Region{0, cell * cellBytes, rows, depth * cellBytes})
		// Next come this strip's next slab, or else the next strip's first.
		next, _ := w.panel(first+cols, 0)
		if cell+depth < w.cells {
			next, _ = w.panel(first, cell+depth)
		}
		t.ahead = uintptr(t.b) + uintptr((next-offset)*cellBytes)
		for ladders, done := w.ladders, 0; done < cols; ladders = ladders[1:] {
			width := ladders[0].vectors * w.kernels.lanes
			if across := quotient(cols-done, width); across > 0 {
				t.cover(ladders[0].kernels, rows, done, across, width*loops[w.Loop()].step*cellBytes)
				done += across * width
			}
		}
		t.start, t.startStride = t.sums, t.sumStride
	}
}

// cover computes so many columns of tiles from a column of t, with the tallest kernels that fit. The tiles of a column
// pass over the same weights, at stepBytes a step, and meanwhile each prefetches its share of the next ones.
func (t *tileArgs) cover(kernels []microKernel, rows, col, across, stepBytes int) {
	left, panels := col*cellBytes, col*cellBytes*t.cells
	for done := 0; done < rows; kernels = kernels[1:] {
		if rows-done < kernels[0].rows {
			continue
		}
		down := quotient(rows-done, kernels[0].rows)
		kernels[0].run(tileArgs{
			a: unsafe.Add(t.a, done*t.aStride), aStride: t.aStride, b: unsafe.Add(t.b, panels), cells: t.cells,
			start: unsafe.Add(t.start, done*t.startStride+left), startStride: t.startStride,
			sums: unsafe.Add(t.sums, done*t.sumStride+left), sumStride: t.sumStride,
			down: down, across: across, ahead: t.ahead + uintptr(panels), aheadStep: quotient(stepBytes+down-1, down),
		})
		done += down * kernels[0].rows
		stepBytes = 0
	}
}

// fillBias gives the sums of a product with no inputs.
func (w *Weights[T]) fillBias(sums Matrix[int32], rows, first, cols int) {
	clear(sums.Data)
	if w.bias != nil {
		CopyRows(w.kernels, sums, Matrix[int32]{Data: w.bias[first:]}, rows, cols)
	}
}
