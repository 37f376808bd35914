package recurrent

import "github.com/qcompile/qcompile/kernels/cell"

// A stage is a product with one of a lane's vectors, and then a pass over each row that is within its sequence.
type stage struct {
	*product
	inner  bool // it multiplies the inner vector, not the hidden state
	column int  // where its sums start in a row of the lane's
	alone  bool // the input's products are not added to them
	then   func(l *lane, row int)
}

// choose returns the fused kernel for a usual cell, and otherwise the general one.
func choose[F any](d *direction, fused, general F) F {
	if d.usual && d.Peepholes == nil {
		return fused
	}
	return general
}

func rnnStages(d *direction) []stage {
	update := choose(d, cell.Tanh, d.RNN)
	return []stage{{product: d.recurrent(0, 1, d.hidden), then: func(l *lane, row int) {
		update(l.hidden.row(row), l.sumsOf(row))
		l.hidden.settle(row)
	}}}
}

func lstmStages(d *direction) []stage {
	update := choose(d, cell.LSTM, d.LSTM)
	return []stage{{product: d.recurrent(0, 4, d.hidden), then: func(l *lane, row int) {
		update(l.hidden.row(row), l.cell.values(row), l.sumsOf(row))
		l.hidden.settle(row)
	}}}
}

// projectedStages keep the value before projection in the inner vector.
func projectedStages(d *direction) []stage {
	update := choose(d, cell.LSTM, d.LSTM)
	projection := d.pack(Projection, ProjectionScale, 0, d.stateSize, d.inner, nil)
	return []stage{
		{product: d.recurrent(0, 4, d.hidden), then: func(l *lane, row int) {
			update(l.inner.row(row), l.cell.values(row), l.sumsOf(row))
			l.inner.settle(row)
		}},
		{product: projection, inner: true, alone: true, then: func(l *lane, row int) {
			l.hidden.set(row, l.sums.Data[row*l.sums.Stride:])
		}},
	}
}

func gruStages(d *direction) []stage {
	if !d.resetsAfter() {
		return resetFirstStages(d)
	}
	update, product := choose(d, cell.GRU, d.GRU), d.pack(R, RScale, 0, 3*d.cellSize, d.hidden, d.recurrentBias())
	return []stage{{product: product, alone: true, then: func(l *lane, row int) {
		update(l.hidden.row(row), l.inputsOf(row), l.sumsOf(row))
		l.hidden.settle(row)
	}}}
}

// resetFirstStages keep the reset state in the inner vector. That is within the hidden state's range if the gate only
// shrinks it.
func resetFirstStages(d *direction) []stage {
	if d.shrinks {
		d.inner = d.hidden
	}
	reset, blend, n := choose(d, cell.Reset, d.Reset), choose(d, cell.Blend, d.Blend), d.cellSize
	return []stage{
		{product: d.recurrent(0, 2, d.hidden), then: func(l *lane, row int) {
			reset(l.inner.row(row), l.hidden.values(row), l.sumsOf(row)[n:2*n])
			l.inner.settle(row)
		}},
		{product: d.recurrent(2, 1, d.inner), inner: true, column: 2 * n, then: func(l *lane, row int) {
			blend(l.hidden.row(row), l.sumsOf(row)[:n], l.sumsOf(row)[2*n:])
			l.hidden.settle(row)
		}},
	}
}
