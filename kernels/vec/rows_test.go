package vec

import (
	"math"
	"slices"
	"testing"
)

func element(optional []float32, i int) float32 {
	if optional == nil {
		return 0
	}
	return optional[i]
}

func softmax64(src []float32) (terms []float64, peak, sum float64) {
	peak = math.Inf(-1)
	for c, x := range src {
		terms = append(terms, float64(x))
		peak = max(peak, terms[c])
	}
	for c, y := range terms {
		terms[c] = math.Exp(y - peak)
		sum += terms[c]
	}
	return terms, peak, sum
}

func TestSoftmax(t *testing.T) {
	within := tolerance{1e-34, 5e-6}
	atLengths(t, func(t trial, cols int) {
		if cols == 0 {
			return
		}
		masks := fill(t, cols, func() float32 { return []float32{0, 1, -inf, -math.MaxFloat32, -1e4}[t.IntN(5)] })
		masks[t.IntN(cols)] = 0
		for _, mask := range [][]float32{nil, masks} {
			dst := fill(t, testRows*cols, func() float32 { return 3*t.float() - 140 })
			for i := range dst {
				dst[i] += element(mask, i%cols)
			}
			src, row := slices.Clone(dst), fill(t, cols, t.float)
			Softmax(dst, dst, cols)
			for r := range testRows {
				terms, peak, sum := softmax64(src[r*cols:][:cols])
				within.check(t, "Softmax", dst[r*cols:][:cols], func(c int) float64 { return terms[c] / sum })
				gotPeak, gotSum := SoftmaxTerms(row, src[r*cols:][:cols])
				within.check(t, "SoftmaxTerms", row, func(c int) float64 { return terms[c] })
				if !exact.admits(gotPeak, peak) || !within.admits(gotSum, sum) {
					t.Fatalf("peak and sum of %d are %v and %v, want %v and %v", cols, gotPeak, gotSum, peak, sum)
				}
			}
		}
	})
}

func TestSoftmaxOfDegenerateRows(t *testing.T) {
	atLengths(t, func(t trial, n int) {
		dst, masked := fill(t, n, t.float), slices.Repeat([]float32{-inf}, n)
		if peak, sum := SoftmaxTerms(dst, masked); peak != -inf || sum != 0 {
			t.Fatalf("a masked row of %d has peak %v and sum %v", n, peak, sum)
		}
		exactly(t, "terms of a masked row", dst, func(int) float32 { return 0 })
		Softmax(dst, masked, n)
		exactly(t, "a masked row", dst, func(int) float32 { return nan })
		for _, special := range []float32{nan, inf}[:min(n, 2)] {
			src := fill(t, n, t.float)
			src[t.IntN(n)] = special
			Softmax(dst, src, n)
			exactly(t, "a row that is not finite", dst, func(int) float32 { return nan })
		}
	})
}

// normalized returns each row of src over its root mean square, after taking out its mean if centered.
func normalized(src []float32, cols int, centered bool, epsilon float64) []float64 {
	out := make([]float64, len(src))
	for i, x := range src {
		out[i] = float64(x)
	}
	for row := range slices.Chunk(out, max(cols, 1)) {
		var mean, variance float64
		for _, x := range row {
			if centered {
				mean += x / float64(cols)
			}
		}
		for _, x := range row {
			variance += (x - mean) * (x - mean) / float64(cols)
		}
		for c, x := range row {
			row[c] = (x - mean) / math.Sqrt(variance+epsilon)
		}
	}
	return out
}

func TestNorms(t *testing.T) {
	within := tolerance{1e-4, 1e-5}
	atLengths(t, func(t trial, cols int) {
		n := testRows * cols
		dst, gamma := fill(t, n, t.float), fill(t, cols, t.float)
		src := fill(t, n, func() float32 { return 40 + t.float() })
		want := normalized(src, cols, true, 0.25)
		for _, beta := range [][]float32{nil, fill(t, cols, t.float)} {
			LayerNorm(dst, src, gamma, beta, 0.25)
			within.check(t, "LayerNorm", dst, func(i int) float64 {
				return want[i]*float64(gamma[i%cols]) + float64(element(beta, i%cols))
			})
		}
		want = normalized(dst, cols, false, 0.25)
		RMSNorm(dst, dst, gamma, 0.25)
		within.check(t, "RMSNorm", dst, func(i int) float64 { return want[i] * float64(gamma[i%cols]) })
	})
}
