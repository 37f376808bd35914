package vec

import "math"

// Softmax sets each row of dst to the softmax of that row of src. Rows have cols elements. As in ONNX, a row that is
// all -Inf, or that holds NaN or +Inf, gives NaN.
func Softmax(dst, src []float32, cols int) {
	sameLength(len(dst), len(src))
	for r := range divide(len(dst), cols) {
		softmax(dst[r*cols:][:cols], src[r*cols:][:cols], true)
	}
}

// SoftmaxTerms is the softmax of one row without its last step, the division by sum. It sets dst to exp(src - peak),
// and returns peak, the greatest of src, and the sum of dst. A term under exp(-80) is 0. If all of src is -Inf, so is
// peak, and dst and sum are 0. If any of it is NaN or +Inf, sum is NaN and the rest is not specified.
func SoftmaxTerms(dst, src []float32) (peak, sum float32) {
	sameLength(len(dst), len(src))
	return softmax(dst, src, false)
}

func softmaxGo(dst, src []float32, normalize bool) (peak, sum float32) {
	_, peak = minMaxGo(src)
	each(dst, src, func(x float32) float32 {
		x -= max(peak, -math.MaxFloat32)
		if x < -80 {
			return 0
		}
		return float32(math.Exp(float64(x)))
	})
	sum = sumGo(dst)
	if normalize {
		each(dst, dst, func(term float32) float32 { return term / sum })
	}
	return peak, sum
}

// LayerNorm sets each row of dst to (x - mean) / √(variance + epsilon) * gamma + beta, where x is that row of src. Rows
// are as long as gamma, and beta may be nil.
func LayerNorm(dst, src, gamma, beta []float32, epsilon float32) {
	sameLength(len(dst), len(src))
	if len(beta) > 0 {
		sameLength(len(gamma), len(beta))
	}
	layerNorm(dst, src, gamma, beta, epsilon, divide(len(dst), len(gamma)))
}

func layerNormGo(dst, src, gamma, beta []float32, epsilon float32, rows int) {
	n := len(gamma)
	for r := range rows {
		row, from := dst[r*n:][:n], src[r*n:][:n]
		mean := sumGo(from) / float32(n)
		each(row, from, func(x float32) float32 { return x - mean })
		rmsNormGo(row, row, gamma, epsilon, 1)
		for c, b := range beta {
			row[c] += b
		}
	}
}

// RMSNorm sets each row of dst to x / √(mean(x²) + epsilon) * gamma, where x is that row of src. Rows are as long as
// gamma.
func RMSNorm(dst, src, gamma []float32, epsilon float32) {
	sameLength(len(dst), len(src))
	rmsNorm(dst, src, gamma, epsilon, divide(len(dst), len(gamma)))
}

func rmsNormGo(dst, src, gamma []float32, epsilon float32, rows int) {
	n := len(gamma)
	for r := range rows {
		row := src[r*n:][:n]
		gain := float32(1 / math.Sqrt(float64(dotGo(row, row)/float32(n)+epsilon)))
		for c, x := range row {
			dst[r*n+c] = x * gain * gamma[c]
		}
	}
}
