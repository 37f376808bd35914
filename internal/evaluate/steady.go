package evaluate

import "math"

// SteadyLosses returns, for each term of one run, the sum of the square roots of its errors, whatever its metric. Small
// errors add to that almost as much as large ones. So where a few elements jump at the least disturbance, it tells much
// better than the term's own loss how large that disturbance is.
func (j *Judge) SteadyLosses(r *Reference, results Tensors) []float64 {
	const enough = 1 << 14 // elements
	sums := make([]float64, len(j.terms))
	for i, term := range j.terms {
		want, got := term.pick(r, results)
		if got == nil || want.Len() != got.Len() {
			continue
		}
		w, g := floats(want), floats(got)
		stride := len(w)/enough | 1 // odd, so as to meet most columns
		for k := 0; k < len(w); k += stride {
			if off := math.Abs(float64(g[k]) - float64(w[k])); off < math.Inf(1) {
				sums[i] += float64(stride) * math.Sqrt(off)
			}
		}
	}
	return sums
}

// SteadyShare returns the ratio of the powers of two disturbances, from that of their steady losses.
func SteadyShare(ratio float64) float64 { return math.Pow(ratio, 4) }
