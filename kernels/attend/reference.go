package attend

import "math"

// Each of these works on the first columns of tiles, as many as queries, which is a multiple of [unit].

// scoreGo sets dst[r][q] to the sum over i under depth of a[r*stride+i] * b[i][q].
func scoreGo(dst, a, b []float32, stride, rows, depth, queries int) {
	w := width()
	for r := range rows {
		out := dst[r*w:][:queries]
		clear(out)
		for i := range depth {
			addScaled(out, b[i*w:], a[r*stride+i])
		}
	}
}

// mixGo sets dst[r][q] to dst[r][q]*gains[q] plus the sum over i under depth of a[i*stride+r] * b[i][q].
func mixGo(dst, a, b, gains []float32, stride, rows, depth, queries int) {
	w := width()
	for r := range rows {
		out := dst[r*w:][:queries]
		for q := range out {
			out[q] *= gains[q]
		}
		for i := range depth {
			addScaled(out, b[i*w:], a[i*stride+r])
		}
	}
}

func addScaled(dst, src []float32, factor float32) {
	for q, x := range src[:len(dst)] {
		dst[q] += x * factor
	}
}

// boost is a factor on all terms of a softmax, which cancels. It keeps the least of them far from subnormal numbers,
// which are slow.
const boost = 1 << 10

// weighGo takes more rows of scores into a softmax down each column. It raises peaks, which are finite, to the greatest
// score so far, turns each score into boost*exp(score - peak), and adds those to sums. gains gets the factors by which
// the new peaks shrink all earlier terms.
func weighGo(scores, peaks, sums, gains []float32, rows, queries int) {
	w := width()
	for q := range queries {
		peak := peaks[q]
		for r := range rows {
			peak = max(peak, scores[r*w+q])
		}
		gains[q], peaks[q] = exp(peaks[q]-peak), peak
		sums[q] *= gains[q]
		for r := range rows {
			scores[r*w+q] = boost * exp(scores[r*w+q]-peak)
			sums[q] += scores[r*w+q]
		}
	}
}

func exp(x float32) float32 {
	if x < -80 {
		return 0
	}
	return float32(math.Exp(float64(x)))
}
