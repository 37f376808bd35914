package diagnose

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qcompile/qcompile/tensor"
)

// weights relates a layer's weights before, want, to those after, got. Their second axis counts the channels within
// the group of a row.
type weights struct {
	rows, columns, groups int
	// cross and own have the sums over the taps of want*got and of want*want, for each row and column.
	cross, own []float64
	// power is that of got, and difference that of got - want.
	power, difference float64
}

func newWeights(want, got *tensor.Tensor, groups int) weights {
	shape := want.Shape()
	w := weights{rows: shape[0], columns: shape[1], groups: groups}
	w.cross, w.own = make([]float64, w.rows*w.columns), make([]float64, w.rows*w.columns)
	before, after, taps := tensor.Data[float32](want), tensor.Data[float32](got), shape[2:].Len()
	for i := range w.cross {
		for k := i * taps; k < (i+1)*taps; k++ {
			a, b := float64(before[k]), float64(after[k])
			w.cross[i] += a * b
			w.own[i] += a * a
			w.power += b * b
		}
	}
	w.difference = w.power - 2*floats.Sum(w.cross) + floats.Sum(w.own)
	return w
}

// fit finds the factors for each row and column that take want nearest to got, by alternating least squares. It reports
// whether they explain far more of the difference than they could of rounding.
func (w weights) fit() (rows, columns []float64, evident bool) {
	const (
		rounding = 1e-4 // of the weights' power: a difference this small is not worth explaining
		most     = 20   // rounds
	)
	rows, columns = slices.Repeat([]float64{1}, w.rows), slices.Repeat([]float64{1}, w.columns*w.groups)
	left := w.difference
	for range most {
		before := left
		w.fitRows(rows, columns)
		if left = w.fitColumns(rows, columns); left > 0.98*before {
			break
		}
	}
	return rows, columns, w.difference > rounding*w.power && left < w.difference/4
}

// powers returns that of want in each row, and in each column of each group.
func (w weights) powers() (rows, columns []float64) {
	rows, columns = make([]float64, w.rows), make([]float64, w.columns*w.groups)
	for i := range rows {
		rows[i] = floats.Sum(w.row(w.own, i))
		floats.Add(w.group(columns, i), w.row(w.own, i))
	}
	return rows, columns
}

// row returns one row of a slice that has an element for each row and column.
func (w weights) row(all []float64, row int) []float64 { return all[row*w.columns:][:w.columns] }

// group returns the part that a row reads of a slice that has an element for each column of each group.
func (w weights) group(all []float64, row int) []float64 { return w.row(all, row/(w.rows/w.groups)) }

// fitRows sets the rows' factors to the best for those of the columns.
func (w weights) fitRows(rows, columns []float64) {
	squares := floats.MulTo(make([]float64, len(columns)), columns, columns)
	for i := range rows {
		if cross := floats.Dot(w.row(w.cross, i), w.group(columns, i)); cross > 0 {
			rows[i] = cross / floats.Dot(w.row(w.own, i), w.group(squares, i))
		}
	}
}

// fitColumns is the converse, and returns the squared error that is left.
func (w weights) fitColumns(rows, columns []float64) float64 {
	cross, own := make([]float64, len(columns)), make([]float64, len(columns))
	for i, factor := range rows {
		floats.AddScaled(w.group(cross, i), factor, w.row(w.cross, i))
		floats.AddScaled(w.group(own, i), factor*factor, w.row(w.own, i))
	}
	left := w.power
	for i := range columns {
		if cross[i] > 0 {
			columns[i] = cross[i] / own[i]
		}
		left += columns[i] * (columns[i]*own[i] - 2*cross[i])
	}
	return left
}
