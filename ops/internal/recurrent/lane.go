package recurrent

import (
	"github.com/qcompile/qcompile/kernels/cell"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/quant"
)

// A lane takes some consecutive sequences of the batch through one direction.
type lane struct {
	*engine
	index       int // of the direction
	first, rows int // the sequences
	span        int // the steps whose inputs are multiplied at once

	hidden, inner, cell vectors
	gathered            vectors              // a span of the input, if its rows aren't adjacent in the order needed
	inputs              gemm.Matrix[float32] // its products
	sums                gemm.Matrix[float32] // the products of one step
	columns             int                  // of all the gates

	// These describe the work in progress, so that the functions handed to other threads can be made once.
	worker                   int
	step                     int
	window                   vectors              // the input of this span
	current                  gemm.Matrix[float32] // the inputs from this step on
	reversed                 bool                 // this step takes strips last first; it alternates across runs too
	stage                    *stage
	last                     bool // the stage ends the step
	job                      job
	multiplyPart, updatePart func(task, worker int)
}

// A job is a product in progress.
type job struct {
	*product
	a    *vectors
	rows int
	out  gemm.Output
}

const (
	// spanRows is how many rows of the input are multiplied at once. More would be no faster, and would push their
	// products out of the cache before they are used.
	spanRows = 64
	// sharedCells is the least number of state elements whose update is shared among threads.
	sharedCells = 2048
)

func newLane(e *engine, index, first, end int) *lane {
	d, rows := e.directions[index], end-first
	l := &lane{engine: e, index: index, first: first, rows: rows, columns: d.gates * d.cellSize}
	spans := max(1, (e.steps*rows+spanRows-1)/spanRows)
	l.span = max(1, (e.steps+spans-1)/spans)
	l.hidden = newState(e.Call, rows, d.stateSize, e.integer, d.hidden)
	l.inner = newState(e.Call, rows, d.cellSize, e.integer && len(d.stages) > 1, d.inner)
	l.cell = newState(e.Call, rows, d.cellSize, false, quant.Params{})
	l.inputs, l.sums = l.newMatrix(l.span*rows, l.columns), l.newMatrix(rows, max(l.columns, d.stateSize))
	if e.steps > 1 && (rows < e.batch || e.batchFirst && rows > 1) {
		l.gathered = newState(e.Call, l.span*rows, e.x.width, e.integer, quant.Params{})
		if e.x.scales == nil {
			l.gathered.scales = nil
		}
	}
	l.multiplyPart = func(task, worker int) { l.multiplyShare(task, e.Workers(), worker) }
	l.updatePart = func(task, _ int) { l.update(task*rows/e.Workers(), (task+1)*rows/e.Workers()) }
	return l
}

// newMatrix pads rows to an odd number of cache lines, so that those of a tile don't compete for one set of the cache.
// The narrow kernels may go up to a block past the last.
func (l *lane) newMatrix(rows, columns int) gemm.Matrix[float32] {
	const line = 16
	stride := ((columns+line-1)/line | 1) * line
	return gemm.Matrix[float32]{Data: split.Scratch[float32](l.Call, rows*stride+cell.Block), Stride: stride}
}

func (l *lane) sumsOf(row int) []float32   { return l.sums.Data[row*l.sums.Stride:][:l.columns] }
func (l *lane) inputsOf(row int) []float32 { return l.current.Data[row*l.current.Stride:][:l.columns] }

func (l *lane) length(row int) int {
	if l.lengths == nil {
		return l.steps
	}
	return int(l.lengths[l.first+row])
}

// run goes through the steps in the direction's order. A sequence sits out those past its end, so going backward it
// starts late, with its initial state.
func (l *lane) run(worker int) {
	d := l.directions[l.index]
	l.worker = worker
	l.begin()
	for done := 0; done < l.steps && l.Context().Err() == nil; done += l.span {
		start, count := done, min(l.span, l.steps-done)
		if d.backward {
			start = l.steps - done - count
		}
		l.multiplyInput(d, start, count)
		for i := range count {
			if d.backward {
				i = count - 1 - i
			}
			l.step, l.current = start+i, l.inputs.From(i*l.rows, 0)
			l.advance(d)
		}
	}
	l.end()
}

func (l *lane) begin() {
	clear(l.inner.real)
	for row := range l.rows {
		at := l.place(l.first+row, l.index, len(l.directions))
		l.hidden.set(row, from(l.initialH, at*l.hidden.width))
		put(l.cell.values(row), from(l.initialC, at*l.cell.width))
	}
}

// end stores the final states. As in ONNX Runtime, those of an empty sequence are zeros.
func (l *lane) end() {
	for row := range l.rows {
		if l.lengths != nil && l.length(row) == 0 {
			clear(l.hidden.values(row))
			clear(l.cell.values(row))
		}
		at := l.place(l.first+row, l.index, len(l.directions))
		copy(from(l.finalH, at*l.hidden.width), l.hidden.values(row))
		copy(from(l.finalC, at*l.cell.width), l.cell.values(row))
	}
}

// multiplyInput fills l.inputs for count steps.
func (l *lane) multiplyInput(d *direction, start, count int) {
	if l.gathered.width == 0 {
		l.window = l.x.window(l.place(l.first, start, l.steps))
	} else {
		l.window = l.gathered
		for i := range count * l.rows {
			l.window.copyRow(i, &l.x, l.place(l.first+i%l.rows, start+i/l.rows, l.steps))
		}
	}
	l.multiply(d.input, &l.window, count*l.rows, l.inputs, gemm.Matrix[float32]{})
}

// advance takes one step.
func (l *lane) advance(d *direction) {
	l.reversed = !l.reversed
	for i := range d.stages {
		s, a, addend := &d.stages[i], &l.hidden, gemm.Matrix[float32]{}
		if s.inner {
			a = &l.inner
		}
		if !s.alone {
			addend = l.current.From(0, s.column)
		}
		if sums := l.sums.From(0, s.column); l.batch == 1 && s.narrow != nil {
			s.multiplyRow(a, sums.Data, addend.Data)
		} else {
			l.multiply(s.product, a, l.rows, sums, addend)
		}
		l.stage, l.last = s, i == len(d.stages)-1
		if l.shared && l.rows > 1 && l.rows*d.cellSize >= sharedCells {
			l.Parallel(l.Workers(), l.updatePart)
		} else {
			l.update(0, l.rows)
		}
	}
}

// multiply sets dst to the product of some rows of a with p, plus the addend if that has data.
func (l *lane) multiply(p *product, a *vectors, rows int, dst, addend gemm.Matrix[float32]) {
	j := &l.job
	j.product, j.a, j.rows = p, a, rows
	j.out.Float32, j.out.Residual, j.out.Scale, j.out.Bias, j.out.RowScale = dst, addend, p.scale, p.bias, a.scales
	if l.shared {
		l.Parallel(l.Workers(), l.multiplyPart)
	} else {
		l.multiplyShare(0, 1, l.worker)
	}
}

// multiplyShare computes one of so many shares of the job's columns. Every other step takes its strips in reverse, and
// so starts with the weights that were used last. In one fixed order, weights that only just overflow the cache would
// all be evicted before their next use.
func (l *lane) multiplyShare(share, shares, worker int) {
	j, r := &l.job, gemm.Region{Rows: l.job.rows}
	if shares == 1 && j.strip >= j.columns {
		r.Cols = j.columns
		j.multiply(j.a, r, &j.out, l.scratch[worker])
		return
	}
	units := (j.columns + gemm.ColumnUnit - 1) / gemm.ColumnUnit
	start, end := share*units/shares*gemm.ColumnUnit, min(j.columns, (share+1)*units/shares*gemm.ColumnUnit)
	strips := (end - start + j.strip - 1) / j.strip
	for i := range strips {
		if l.reversed {
			i = strips - 1 - i
		}
		r.Col = start + i*j.strip
		r.Cols = min(j.strip, end-r.Col)
		j.multiply(j.a, r, &j.out, l.scratch[worker])
	}
}

// update finishes the stage for some rows.
func (l *lane) update(start, end int) {
	for row := start; row < end; row++ {
		within := l.step < l.length(row)
		if within {
			l.stage.then(l, row)
		}
		if l.last {
			l.emit(row, within)
		}
	}
}

// emit stores a row's results for this step: zeros, unless the step is within its sequence.
func (l *lane) emit(row int, within bool) {
	count := len(l.directions)
	at := l.place(l.first+row, l.step*count+l.index, l.steps*count)
	var hidden, inner []float32
	if within {
		hidden, inner = l.hidden.values(row), l.inner.values(row)
	}
	switch y := &l.y; {
	case y.codes == nil:
		put(y.values(at), hidden)
	case !within:
		for i := range y.bytes(at) {
			y.bytes(at)[i] = y.grid.ZeroPoint
		}
	case y.grid == l.hidden.grid:
		y.copyRow(at, &l.hidden, row)
	default:
		vec.Quantize(y.bytes(at), hidden, vec.Scalar(y.grid.Scale), y.grid.ZeroPoint)
	}
	if l.unprojected != nil {
		put(l.unprojected[at*l.inner.width:][:l.inner.width], inner)
	}
}
