package rounding

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/kernels/gemm"
)

var groupSizes = []int{0, 2, 4, 8}

func normal(seed uint64, n int) []float32 {
	random, data := rand.New(rand.NewPCG(seed, 0)), make([]float32, n)
	for i := range data {
		data[i] = float32(random.NormFloat64())
	}
	return data
}

// correlated returns vectors whose elements each follow the one before, about a mean of 1.
func correlated(seed uint64, count, length int) [][]float32 {
	vectors := slices.Collect(slices.Chunk(normal(seed, count*length), length))
	for _, x := range vectors {
		var state float32
		for k, v := range x {
			state = 0.95*state + 0.3*v
			x[k] = 1 + state
		}
	}
	return vectors
}

func problem(rows, columns, group int) Problem {
	return Problem{
		Weights: normal(1, rows*columns), Rows: rows, Columns: columns, Group: group,
		MinScales: slices.Repeat([]float32{0x1p-60}, rows),
	}
}

// momentsOf takes in every vector, a few at a time.
func momentsOf(ctx context.Context, pool *parallel.Pool, vectors [][]float32, groups int) *Moments {
	m := NewMoments(len(vectors[0])/groups, groups)
	for some := range slices.Chunk(vectors, 7) {
		m.Add(ctx, pool, len(some), 1000, func(i int, dst []float32) { copy(dst, some[i]) })
	}
	return m
}

// measure returns the power of the products' error over their variance, and the mean error of each row.
func measure(p Problem, s Solution, vectors [][]float32) (noise float64, means []float64) {
	groups, count, variance := len(vectors[0])/p.Columns, float64(len(vectors)), 0.0
	for r := range p.Rows {
		var sum, squares, miss float64
		for _, x := range vectors {
			var exact, rounded float64
			for k, v := range x[r/(p.Rows/groups)*p.Columns:][:p.Columns] {
				exact += float64(v) * float64(p.Weights[r*p.Columns+k])
				rounded += float64(v) * float64(s.Weights[r*p.Columns+k]) * float64(s.Scales[r])
			}
			sum, squares, miss = sum+exact, squares+exact*exact, miss+exact-rounded
			noise += (exact - rounded) * (exact - rounded)
		}
		variance, means = variance+squares-sum*sum/count, append(means, miss/count)
	}
	return noise / variance, means
}

func decibels(ratio float64) float64 { return 10 * math.Log10(ratio) }

func checkValid(t *testing.T, p Problem, s Solution) {
	t.Helper()
	for r, scale := range s.Scales {
		row := s.Weights[r*p.Columns:][:p.Columns]
		if slices.Min(row) < -127 || p.Group != 0 && !gemm.Safe(row, p.Group) {
			t.Fatalf("row %d is not safe in groups of %d: %v", r, p.Group, row)
		}
		if !(scale >= p.MinScales[r] && scale <= math.MaxFloat32) || s.Shift != nil && s.Shift[r]*0 != 0 {
			t.Fatalf("row %d has scale %g, and the shifts are %v", r, scale, s.Shift)
		}
	}
	if !(s.Noise >= 0 && s.Noise <= 1) {
		t.Fatalf("the noise is %g", s.Noise)
	}
}

func TestCompensationHelpsOnNewVectors(t *testing.T) {
	pool := parallel.New(2)
	for _, c := range []struct {
		rows, columns, groups int
		gain                  float64
	}{{50, 100, 1, 5}, {12, 700, 1, 3}, {24, 27, 3, 4}, {64, 9, 64, 3}} {
		length := c.columns * c.groups
		m, unseen := momentsOf(t.Context(), pool, correlated(2, 3000, length), c.groups), correlated(3, 300, length)
		for _, group := range groupSizes {
			p := problem(c.rows, c.columns, group)
			plain := Round(t.Context(), pool, p)
			p.Moments = m
			fitted := Round(t.Context(), pool, p)
			checkValid(t, p, plain)
			checkValid(t, p, fitted)
			before, _ := measure(p, plain, unseen)
			after, _ := measure(p, fitted, unseen)
			if gain := decibels(before / after); gain < c.gain {
				t.Errorf("%v in groups of %d: gained %.1f dB", c, group, gain)
			}
			if off := decibels(fitted.Noise / after); off < -1.5 || off > 5 {
				t.Errorf("%v in groups of %d: the estimate of noise is off by %.1f dB", c, group, off)
			}
		}
	}
}

func TestFewVectorsDoNoHarm(t *testing.T) {
	pool, p := parallel.New(1), problem(32, 256, 4)
	independent := slices.Collect(slices.Chunk(normal(2, 300*p.Columns), p.Columns))
	plain, _ := measure(p, Round(t.Context(), pool, p), independent)
	for _, count := range []int{1, 2, 20, 100} {
		p.Moments = momentsOf(t.Context(), pool, independent[:count], 1)
		fitted, _ := measure(p, Round(t.Context(), pool, p), independent[100:])
		if loss := decibels(fitted / plain); loss > 1 {
			t.Errorf("%d vectors lost %.1f dB", count, loss)
		}
	}
}

func TestShiftIsTheMeanError(t *testing.T) {
	pool, p, vectors := parallel.New(1), problem(6, 40, 8), correlated(2, 200, 80)
	p.Moments = momentsOf(t.Context(), pool, vectors, 2)
	s := Round(t.Context(), pool, p)
	_, means := measure(p, s, vectors)
	for r, mean := range means {
		if math.Abs(float64(s.Shift[r])-mean) > 1e-5 {
			t.Errorf("row %d has shift %g, want %g", r, s.Shift[r], mean)
		}
	}
}

func TestOnlyOffendersShrinkAndAlike(t *testing.T) {
	p := problem(1, 4096, 2)
	for k := range p.Weights {
		p.Weights[k] = float32(k%5 - 2)
	}
	p.Weights[0], p.Weights[1], p.MinScales[0] = 70, 70, 1
	s := Round(t.Context(), parallel.New(1), p)
	if s.Weights[0] != 64 || s.Weights[1] != 64 || s.Scales[0] >= 140.0/128 {
		t.Errorf("the pair became %v at scale %g", s.Weights[:2], s.Scales[0])
	}
	for k, w := range p.Weights[2:] {
		if float32(s.Weights[2+k]) != w {
			t.Fatalf("weight %d went from %g to %d", 2+k, w, s.Weights[2+k])
		}
	}
}

func TestShare(t *testing.T) {
	for _, c := range []struct {
		targets, costs []float32
		want           float32
	}{
		{[]float32{60, -90, 60}, []float32{1, 1, 1}, 60},
		{[]float32{100, 40}, []float32{1, 1}, 94},
		{[]float32{100, 40}, []float32{3, 1}, 97},
		{[]float32{100, 1, 48}, []float32{1, 1, 1}, 90},
	} {
		if got := share(c.targets, c.costs, 1, 128); math.Abs(float64(got-c.want)) > 1e-3 {
			t.Errorf("of %v at costs %v the first keeps %g, want %g", c.targets, c.costs, got, c.want)
		}
	}
}

func TestAwkwardVectors(t *testing.T) {
	pool, nan := parallel.New(1), float32(math.NaN())
	for name, change := range map[string]func(i, k int, v float32) float32{
		"zeros":       func(_, _ int, _ float32) float32 { return 0 },
		"constant":    func(_, k int, _ float32) float32 { return float32(k) },
		"dead":        func(_, k int, v float32) float32 { return v * float32(k%2) },
		"identical":   func(i, _ int, _ float32) float32 { return float32(i % 13) },
		"large mean":  func(_, _ int, v float32) float32 { return v + 1e6 },
		"huge":        func(_, _ int, v float32) float32 { return v * 1e37 },
		"huge column": func(_, k int, v float32) float32 { return v * float32(math.Pow(1e25, float64(k/49))) },
		"tiny":        func(_, _ int, v float32) float32 { return v * 1e-30 },
		"some NaN":    func(i, _ int, v float32) float32 { return []float32{nan, v}[i%2] },
		"all NaN":     func(_, _ int, _ float32) float32 { return nan },
	} {
		t.Run(name, func(t *testing.T) {
			vectors := correlated(2, 200, 50)
			for i, x := range vectors {
				for k, v := range x {
					x[k] = change(i, k, v)
				}
			}
			m := momentsOf(t.Context(), pool, vectors, 1)
			for _, group := range groupSizes {
				p := problem(8, 50, group)
				p.Moments = m
				s := Round(t.Context(), pool, p)
				checkValid(t, p, s)
				if noise, _ := measure(p, s, correlated(3, 100, 50)); decibels(noise) > -18 {
					t.Errorf("in groups of %d, ordinary vectors get %.1f dB", group, -decibels(noise))
				}
			}
		})
	}
}

func TestAwkwardWeights(t *testing.T) {
	pool := parallel.New(1)
	for _, columns := range []int{1, 2, 15, 17, 33} {
		for _, m := range []*Moments{nil, momentsOf(t.Context(), pool, correlated(2, 99, columns), 1)} {
			for _, group := range groupSizes {
				p := problem(5, columns, group)
				for k := range columns {
					p.Weights[k], p.Weights[columns+k], p.Weights[2*columns+k] = 0, -math.MaxFloat32, 1e-42
				}
				p.Moments, p.MinScales[3] = m, 100
				s := Round(t.Context(), pool, p)
				checkValid(t, p, s)
				if s.Weights[0] != 0 || s.Weights[columns] > -8 {
					t.Errorf("%d columns in groups of %d became %v", columns, group, s.Weights)
				}
			}
		}
	}
}

func TestWorkersChangeNothing(t *testing.T) {
	var solutions []Solution
	for _, workers := range []int{1, 3} {
		pool, p := parallel.New(workers), problem(150, 700, 4)
		p.Moments = momentsOf(t.Context(), pool, correlated(2, 300, p.Columns), 1)
		solutions = append(solutions, Round(t.Context(), pool, p))
	}
	if !reflect.DeepEqual(solutions[0], solutions[1]) {
		t.Error("the solutions differ")
	}
}

func TestCancelledRoundDoesNoWork(t *testing.T) {
	pool, p := parallel.New(1), problem(4, 64, 2)
	p.Moments = momentsOf(t.Context(), pool, correlated(2, 100, p.Columns), 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if s := Round(ctx, pool, p); slices.Max(s.Weights) != 0 {
		t.Error("the weights were rounded")
	}
}

func BenchmarkMoments(b *testing.B) {
	pool := parallel.New(1)
	for _, c := range []struct{ columns, groups int }{{2304, 1}, {9, 512}} {
		vectors := correlated(2, 1024, c.columns*c.groups)
		b.Run(fmt.Sprintf("accumulate/%v", c), func(b *testing.B) {
			for b.Loop() {
				momentsOf(b.Context(), pool, vectors, c.groups)
			}
		})
		b.Run(fmt.Sprintf("and factor/%v", c), func(b *testing.B) {
			for b.Loop() {
				momentsOf(b.Context(), pool, vectors, c.groups).finish(b.Context(), pool)
			}
		})
	}
}

func BenchmarkRound(b *testing.B) {
	pool := parallel.New(1)
	m := momentsOf(b.Context(), pool, correlated(2, 1024, 2304), 1)
	m.finish(b.Context(), pool)
	for _, group := range groupSizes {
		p := problem(256, 2304, group)
		p.Moments = m
		b.Run(fmt.Sprint(group), func(b *testing.B) {
			for b.Loop() {
				Round(b.Context(), pool, p)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(p.Weights)), "ns/weight")
		})
	}
}
