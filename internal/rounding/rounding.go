// Package rounding turns a matrix of weights into codes: of 8 bits with a scale for each row, or of 4 or 8 bits with a
// scale for each block of a row.
//
// It minimizes the error of the matrix's product, not that of its weights. Columns are rounded in turn, and each makes
// up for the errors of those before it as far as their inputs correlate (Frantar et al., GPTQ, 2022, in the form of
// Chee et al., QuIP, 2023, which needs no inverse). An unsafe group shrinks, and that is made up for too.
package rounding

import (
	"context"
	"math"

	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/kernels/vec"
)

// A Problem is a matrix to round, with a row for each output channel. Its weights are finite.
type Problem struct {
	Weights       []float32
	Rows, Columns int
	// Group is the size of the groups that must be safe: 2, 4 or 8, or 0 for none.
	Group int
	// MinScales is the least scale of each row. Each is positive and normal.
	MinScales []float32
	// Moments describes the vectors that the matrix multiplies. It may be nil.
	Moments *Moments
}

// A Solution is a rounded matrix, whose weights are never -128 if it has a scale for each row.
type Solution struct {
	Weights []int8
	Scales  []float32
	// Shift is, for each row, the mean error that adding to the bias would cancel. It is nil without moments.
	Shift []float32
	// Noise is the expected squared error of a product, summed over the rows, relative to the product's variance. It is
	// at most 1.
	Noise float64
}

// Round solves p, alike for any number of workers. If ctx ends first, the solution and the moments are spoiled.
func Round(ctx context.Context, pool *parallel.Pool, p Problem) Solution {
	s := solver{Problem: p, groups: 1, noise: make([]float64, p.Rows), power: make([]float64, p.Rows)}
	s.result = Solution{Weights: make([]int8, len(p.Weights)), Scales: make([]float32, p.Rows)}
	switch {
	case p.Moments.finish(ctx, pool):
		s.factors, s.groups, s.result.Shift = p.Moments.factors, p.Moments.groups, make([]float32, p.Rows)
		s.compensate(ctx, pool)
	case p.Group != 0:
		s.factors = plainFactors(p.Columns)
		s.compensate(ctx, pool)
	default:
		pool.For(ctx, p.Rows, func(r, _ int) { s.roundAlone(r) })
	}
	s.result.Noise = relativeNoise(s.noise, s.power)
	return s.result
}

// relativeNoise returns the noise of all rows over their power, up to 1.
func relativeNoise(noises, powers []float64) float64 {
	var noise, power float64
	for r := range noises {
		noise, power = noise+noises[r], power+powers[r]
	}
	if noise < power {
		return noise / power
	} else if noise > 0 {
		return 1
	}
	return 0
}

type solver struct {
	Problem
	groups       int
	factors      []factor // of each group in turn
	result       Solution
	noise, power []float64 // by row
}

func (s *solver) row(r int) ([]float32, []int8) {
	return s.Weights[r*s.Columns:][:s.Columns], s.result.Weights[r*s.Columns:][:s.Columns]
}

// roundAlone rounds each weight of a row to the nearest, and shrinks none.
func (s *solver) roundAlone(r int) {
	row, q := s.row(r)
	scale := max(s.MinScales[r], vec.MaxAbs(row)/math.MaxInt8)
	vec.Quantize(q, row, vec.Scalar(scale), 0)
	s.result.Scales[r] = scale
	s.noise[r], s.power[r] = float64(len(row))*float64(scale)*float64(scale)/12, float64(vec.SumSquares(row))
}

// compensate rounds all rows by the factors, a tile at a time.
func (s *solver) compensate(ctx context.Context, pool *parallel.Pool) {
	rows, blocks := s.Rows/s.groups, len(s.factors)/s.groups
	tiles := (rows + tileRows - 1) / tileRows
	workers := make([]*tile, pool.Workers())
	pool.For(ctx, s.groups*tiles, func(task, worker int) {
		if workers[worker] == nil {
			errors := make([]float32, min(rows, tileRows)*len(s.factors[0].columns))
			workers[worker] = &tile{bound: boundOf(s.Group), errors: errors}
		}
		t, group := workers[worker], task/tiles
		t.factors = s.factors[group*blocks:][:blocks]
		from := group*rows + task%tiles*tileRows
		to := min(from+tileRows, (group+1)*rows)
		for r := from; r < to; r++ {
			row, _ := s.row(r)
			s.result.Scales[r] = max(s.MinScales[r], float32(t.scale(row)))
		}
		first, end := from*s.Columns, to*s.Columns
		t.round(s.result.Weights[first:end], s.Weights[first:end], s.result.Scales[from:to], s.noise[from:to])
		for r := from; r < to; r++ {
			s.assess(group, r)
		}
	})
}

// assess finds the power of a rounded row's product, and its mean error.
func (s *solver) assess(group, r int) {
	row, q := s.row(r)
	if s.result.Shift == nil {
		s.power[r] = float64(vec.SumSquares(row))
		return
	}
	s.power[r] = s.Moments.variance(group, row)
	shift, scale := 0.0, float64(s.result.Scales[r])
	for k, mean := range s.Moments.means[group*s.Columns:][:s.Columns] {
		shift += (float64(row[k]) - float64(q[k])*scale) * mean
	}
	if math.Abs(shift) <= math.MaxFloat32 {
		s.result.Shift[r] = float32(shift)
	}
}
