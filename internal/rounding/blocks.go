package rounding

import (
	"context"
	"math"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/kernels/vec"
)

// A BlockProblem is a matrix to round with a scale for each block of adjacent columns. Its weights are finite.
type BlockProblem struct {
	// Transposed has the weights column by column, as a dense layer stores them.
	Transposed    []float32
	Rows, Columns int
	// Bits is the width of a code, 4 or 8, and Block the number of columns that share a scale.
	Bits, Block int
	// Moments describes the vectors that the matrix multiplies, in one group. It may be nil.
	Moments *Moments
}

// RoundBlocks is like [Round]. The solution is transposed too, its scales included, and has no shift. It makes no other
// copy of the matrix.
//
// A scale may be negative, which gives the one code that has no opposite to the block's largest weight. Scales are
// exact in float16, but for those of a row that is too small or too large for it.
func RoundBlocks(ctx context.Context, pool *parallel.Pool, p BlockProblem) Solution {
	s := blockSolver{
		BlockProblem: p, blocks: (p.Columns + p.Block - 1) / p.Block, top: int32(1)<<(p.Bits-1) - 1,
		noise: make([]float64, p.Rows), power: make([]float64, p.Rows),
	}
	s.result = Solution{Weights: make([]int8, len(p.Transposed)), Scales: make([]float32, p.Rows*s.blocks)}
	if p.Moments.finish(ctx, pool) {
		s.factors = p.Moments.factors
	} else {
		s.Moments, s.factors = nil, plainFactors(p.Columns)
	}
	s.costs = columnCosts(s.factors, p.Columns)
	workers := make([]*blockTile, pool.Workers())
	pool.For(ctx, (p.Rows+tileRows-1)/tileRows, func(task, worker int) {
		if workers[worker] == nil {
			workers[worker] = s.newTile()
		}
		s.solve(workers[worker], task*tileRows, min(tileRows, p.Rows-task*tileRows))
	})
	s.result.Noise = relativeNoise(s.noise, s.power)
	return s.result
}

type blockSolver struct {
	BlockProblem
	blocks       int   // in a row
	top          int32 // the greatest code
	factors      []factor
	costs        []float32 // of each column's squared error, relative to the dearest
	result       Solution
	noise, power []float64 // by row
}

// A blockTile is a worker's copy of some rows, and what it makes of them.
type blockTile struct {
	tile
	weights, scales []float32
	codes           []int8
	noise           []float64
}

func (s *blockSolver) newTile() *blockTile {
	rows := min(tileRows, s.Rows)
	return &blockTile{
		tile:    tile{errors: make([]float32, rows*len(s.factors[0].columns))},
		weights: make([]float32, rows*s.Columns), scales: make([]float32, rows*s.blocks),
		codes: make([]int8, rows*s.Columns),
	}
}

// solve fills in the result for so many rows, from the first.
func (s *blockSolver) solve(t *blockTile, first, rows int) {
	vec.Transpose(t.weights, s.Columns, s.Transposed[first:], s.Rows, s.Columns, rows)
	for r := range rows {
		row := t.weights[r*s.Columns:][:s.Columns]
		s.chooseScales(t.scales[r*s.blocks:][:s.blocks], row)
		if s.Moments != nil {
			s.power[first+r] = s.Moments.variance(0, row)
		} else {
			s.power[first+r] = float64(vec.SumSquares(row))
		}
	}
	t.noise = s.noise[first:]
	s.round(t, rows)
	vec.Transpose(s.result.Weights[first:], s.Rows, t.codes, s.Columns, rows, s.Columns)
	vec.Transpose(s.result.Scales[first:], s.Rows, t.scales, s.blocks, rows, s.blocks)
}

func columnCosts(factors []factor, columns int) []float32 {
	dearest := math.SmallestNonzeroFloat64
	for _, f := range factors {
		dearest = max(dearest, f.unit*float64(vec.MaxAbs(f.cost)))
	}
	costs := make([]float32, padded(columns))
	for _, f := range factors {
		for i, column := range f.columns {
			costs[column] = float32(f.unit * float64(f.cost[i]) / dearest)
		}
	}
	return costs
}

// code returns the nearest one to a weight that is counted in steps.
func (s *blockSolver) code(steps float32) int32 { return min(max(nearest(steps), ^s.top), s.top) }

// chooseScales sets those of one row.
func (s *blockSolver) chooseScales(scales, row []float32) {
	const (
		least                   = 0x1p-100 // its reciprocal is finite
		leastHalf, greatestHalf = 0x1p-24, 65504
	)
	// In a row that suits float16, a block that is too small for it is too small to matter.
	widest := vec.MaxAbs(row) / float32(s.top)
	halves := widest == 0 || 64*leastHalf <= widest && widest <= greatestHalf/2
	for b := range scales {
		first := b * s.Block
		scale := s.scale(row[first:min(first+s.Block, len(row))], s.costs[first:])
		magnitude := max(scale, -scale, least)
		if halves {
			half := float16.Fromfloat32(magnitude)
			if half.Float32() < magnitude {
				half++
			}
			magnitude = half.Float32()
		}
		scales[b] = float32(math.Copysign(float64(magnitude), float64(scale)))
	}
}

// reaches are the numbers of steps, beyond the greatest code, that a block's largest weight is tried at.
var reaches = []float32{1, 0.5, 0, 1.4, 1.8, 2.4, 3}

// scale returns the one that costs a block the least. A smaller one rounds more finely, and clips the largest weights.
func (s *blockSolver) scale(weights, costs []float32) float32 {
	lo, hi := vec.MinMax(weights)
	peak := lo
	if hi > -lo {
		peak = hi
	}
	if s.Bits == 8 || max(peak, -peak) < 0x1p-100 {
		return max(peak, -peak) / float32(s.top)
	}
	best, leastCost := float32(0), float32(math.Inf(1))
	for _, reach := range reaches {
		steps, cost := float32(s.top)+reach, float32(0)
		factor := -steps / peak
		for k, w := range weights {
			miss := w*factor - float32(s.code(w*factor))
			cost += costs[k] * miss * miss
		}
		cost /= steps * steps
		if cost < leastCost {
			best, leastCost = -peak/steps, cost
		}
	}
	return best
}

// round rounds a tile's rows at their scales. Unlike [tile.round], it counts errors as real values.
func (s *blockSolver) round(t *blockTile, rows int) {
	for i := range s.factors {
		f := &s.factors[i]
		width := len(f.columns)
		for r := range rows {
			gather(t.errors[r*width:], t.weights[r*s.Columns:][:s.Columns], f.columns, 1)
		}
		for first := 0; first < width; first += run {
			own := t.aim(f, first, rows)
			for r := range rows {
				s.roundRun(t, r, f, first, own)
			}
		}
	}
}

// roundRun rounds in turn the targets of a row's run, and replaces its weights by their errors.
func (s *blockSolver) roundRun(t *blockTile, r int, f *factor, first int, own *[run]strip) {
	targets, weights := (*strip)(t.targets[r*run:]), (*strip)(t.errors[r*len(f.columns)+first:])
	codes, scales := t.codes[r*s.Columns:][:s.Columns], t.scales[r*s.blocks:]
	var cost float64
	for k, column := range f.columns[first : first+run] {
		if column >= len(codes) {
			continue
		}
		scale := scales[uint32(column)/uint32(s.Block)]
		code := s.code(targets[k] / scale)
		rounded := float32(code) * scale
		miss, e := float64(targets[k]-rounded), weights[k]-rounded
		codes[column], weights[k] = int8(code), e
		cost += float64(f.cost[first+k]) * miss * miss
		if own != nil {
			for j, feedback := k+1, &own[k]; j < run; j++ {
				targets[j] += e * feedback[j]
			}
		}
	}
	t.noise[r] += cost * f.unit
}
