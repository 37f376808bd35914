package rounding

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/internal/parallel"
)

func blockProblem(rows, columns, bits int) BlockProblem {
	return BlockProblem{Transposed: normal(1, rows*columns), Rows: rows, Columns: columns, Bits: bits, Block: 32}
}

// dequantized returns the real values of a solution, and checks that its codes fit their width.
func dequantized(t *testing.T, p BlockProblem, s Solution) []float64 {
	t.Helper()
	if limit := 1 << (p.Bits - 1); int(slices.Min(s.Weights)) < -limit || int(slices.Max(s.Weights)) >= limit {
		t.Fatalf("codes run from %d to %d at %d bits", slices.Min(s.Weights), slices.Max(s.Weights), p.Bits)
	}
	values := make([]float64, len(p.Transposed))
	for i, code := range s.Weights {
		values[i] = float64(code) * float64(s.Scales[i/p.Rows/p.Block*p.Rows+i%p.Rows])
	}
	return values
}

// productNoise returns the power of the products' error over their variance, in dB.
func productNoise(t *testing.T, p BlockProblem, s Solution, vectors [][]float32) float64 {
	var noise, variance float64
	values := dequantized(t, p, s)
	for r := range p.Rows {
		var sum, squares float64
		for _, x := range vectors {
			var exact, rounded float64
			for k, v := range x {
				exact += float64(v) * float64(p.Transposed[k*p.Rows+r])
				rounded += float64(v) * values[k*p.Rows+r]
			}
			sum, squares, noise = sum+exact, squares+exact*exact, noise+(exact-rounded)*(exact-rounded)
		}
		variance += squares - sum*sum/float64(len(vectors))
	}
	return decibels(noise / variance)
}

func TestBlocksMakeUpForTheirErrors(t *testing.T) {
	ctx, pool := t.Context(), parallel.New(1)
	for _, bits := range []int{4, 8} {
		for _, columns := range []int{70, 700} {
			p, unseen := blockProblem(tileRows+2, columns, bits), correlated(3, 100, columns)
			plain := productNoise(t, p, RoundBlocks(ctx, pool, p), unseen)
			p.Moments = momentsOf(ctx, pool, correlated(2, 2000, columns), 1)
			s := RoundBlocks(ctx, pool, p)
			fitted := productNoise(t, p, s, unseen)
			// Damping makes the estimate cautious.
			if fitted > plain-3 || math.Abs(decibels(s.Noise)-3-fitted) > 3 {
				t.Errorf("%d bits, %d columns: %.1f dB, expected %.1f; %.1f without moments",
					bits, columns, fitted, decibels(s.Noise), plain)
			}
			if !reflect.DeepEqual(s, RoundBlocks(ctx, parallel.New(3), p)) {
				t.Errorf("%d bits, %d columns: the result depends on the number of workers", bits, columns)
			}
		}
	}
}

func TestBlocksKeepTheirPrecisionAtAnyMagnitude(t *testing.T) {
	for bits, want := range map[int]float64{4: -20.5, 8: -44} {
		for _, factor := range []float32{1e-25, 1e-7, 1e-3, 1, 1e7, 1e37} {
			p := blockProblem(8, 250, bits)
			for i := range p.Transposed {
				p.Transposed[i] *= factor
				if row, column := i%p.Rows, i/p.Rows; row == 0 || row == 1 && column < p.Block {
					p.Transposed[i] = 0 // a dead row, and a dead block
				}
			}
			s := RoundBlocks(t.Context(), parallel.New(1), p)
			var noise, power float64
			for i, v := range dequantized(t, p, s) {
				w := float64(p.Transposed[i])
				noise, power = noise+(v-w)*(v-w), power+w*w
			}
			if got := decibels(noise / power); !(got < want) {
				t.Errorf("%d bits, times %g: the noise is %.1f dB, want under %g", bits, factor, got, want)
			}
			inexact := func(scale float32) bool { return scale == 0 || float16.Fromfloat32(scale).Float32() != scale }
			if (factor == 1 || factor == 1e-3) && slices.ContainsFunc(s.Scales, inexact) {
				t.Errorf("%d bits, times %g: a scale is zero, or not exact in float16", bits, factor)
			}
		}
	}
}
