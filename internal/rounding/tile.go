package rounding

import (
	"math"

	"github.com/qcompile/qcompile/kernels/gemm"
)

// tileRows is the most rows that are rounded together. They share each product with a factor.
const tileRows = 48

// A strip has a number for each column of a run.
type strip [run]float32

// A tile is a worker's means to round some rows of one group. Weights are counted in steps of their row's scale.
type tile struct {
	bound
	factors []factor
	peaks   []peak
	errors  []float32               // for each row, a block's weights, which become their errors as they are rounded
	targets [tileRows * run]float32 // for each row, a run's weights with what they are to make up for
}

// round sets q to some rows of weights, rounded at the given scales, and adds to noise the expected error of each.
func (t *tile) round(q []int8, weights, scales []float32, noise []float64) {
	columns := len(weights) / len(scales)
	for i := range t.factors {
		f := &t.factors[i]
		width := len(f.columns)
		for r, scale := range scales {
			gather(t.errors[r*width:], weights[r*columns:][:columns], f.columns, 1/scale)
		}
		for first := 0; first < width; first += run {
			own := t.aim(f, first, len(scales))
			for r, scale := range scales {
				errors, row := (*strip)(t.errors[r*width+first:]), q[r*columns:][:columns]
				rounded, cost := t.roundRun((*strip)(t.targets[r*run:]), errors, (*strip)(f.cost[first:]), own)
				noise[r] += float64(cost) * f.unit * float64(scale) * float64(scale)
				for k, column := range f.columns[first : first+run] {
					if column < columns {
						row[column] = rounded[k]
					}
				}
			}
		}
	}
}

// aim sets the targets for the run from a block's column first, and returns the feedback within the run, if any.
func (t *tile) aim(f *factor, first, rows int) *[run]strip {
	errors := gemm.Matrix[float32]{Data: t.errors, Stride: len(f.columns)}
	weights, targets := errors.From(0, first), gemm.Matrix[float32]{Data: t.targets[:], Stride: run}
	if f.runs == nil || first == 0 {
		gemm.CopyRows(gemm.Best(), targets, weights, rows, run)
	} else {
		earlier := f.runs[first/run].earlier
		scratch := borrow(earlier.ScratchBytes(rows))
		earlier.Multiply(errors, rows, &gemm.Output{Float32: targets, Residual: weights}, *scratch)
		scratches.Put(scratch)
	}
	if f.runs == nil {
		return nil
	}
	return &f.runs[first/run].own
}

// roundRun rounds the targets in turn, within the bound, and replaces the weights by their errors. It returns the
// integers, and what missing the targets costs.
func (b bound) roundRun(targets, weights, costs *strip, own *[run]strip) (q [run]int8, cost float32) {
	for first := 0; first < run; first += b.size {
		end := min(first+b.size, run)
		tight := b.tight(targets[first:end])
		above, below := int32(b.limit), -int32(b.limit) // the room that is left
		for k := first; k < end; k++ {
			v := targets[k]
			if tight && v > 0 {
				v = share(targets[k:end], costs[k:end], 1, float32(above))
			} else if tight {
				v = -share(targets[k:end], costs[k:end], -1, float32(-below))
			}
			level := min(max(nearest(v), below, -math.MaxInt8), above, math.MaxInt8)
			above, below = above-max(level, 0), below-min(level, 0)

			miss, e := targets[k]-float32(level), weights[k]-float32(level)
			q[k], weights[k], cost = int8(level), e, cost+costs[k]*miss*miss
			if own != nil {
				for j, feedback := k+1, &own[k]; j < run; j++ {
					targets[j] += e * feedback[j]
				}
			}
		}
	}
	return q, cost
}

// nearest rounds v half to even. Beyond ±2²² it keeps only the sign.
func nearest(v float32) int32 {
	const whole = 3 << 22 // a sum with this has no bits left for a fraction
	return int32(math.Float32bits(max(v+whole, 0))) - int32(math.Float32bits(whole))
}

// tight reports whether a group's targets might pass the bound once they are rounded.
func (b bound) tight(targets []float32) bool {
	var sum, magnitude float64
	for _, v := range targets {
		sum, magnitude = sum+float64(v), magnitude+math.Abs(float64(v))
	}
	return (magnitude+math.Abs(sum))/2 > float64(b.limit)-float64(b.size)/2
}

// share returns the magnitude that the first target keeps, if all those of its sign shrink into the room at the least
// cost: each gives up the same amount over its own cost, or all that it has.
func share(targets, costs []float32, sign, room float32) float32 {
	var pressure float32
	for range targets {
		var sum, give float32
		for k, v := range targets {
			if sign*v*costs[k] > pressure {
				sum, give = sum+sign*v, give+1/costs[k]
			}
		}
		if sum-room <= pressure*give {
			break
		}
		pressure = (sum - room) / give
	}
	return max(sign*targets[0]-pressure/costs[0], 0)
}
