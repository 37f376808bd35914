package attend

import (
	"math"

	"github.com/qcompile/qcompile/kernels/vec"
)

// AttendOne sets y to the result of the first query alone. It is for a decoder's step, where a tile would be empty but
// for one column: here a key's elements lie across the lanes. It takes as much scratch as [Head.Attend].
func (h *Head) AttendOne(y, scratch []float32) {
	seen := h.seenBy(0)
	if seen > 0 { // the kernels check nothing
		_, _ = h.K.Data[:(seen-1)*h.K.Stride+h.Size], h.V.Data[:(seen-1)*h.V.Stride+h.ValueSize]
	}
	y, q := y[:h.ValueSize], scratch[:h.Size]
	vec.Binary(vec.Mul, q, vec.Full(h.Q.Data[:h.Size]), vec.Scalar(h.Scale))
	clear(y)
	const span = block * Tile // keys that are scored at a time
	peak, sum := float32(-math.MaxFloat32), float32(0)
	for key := 0; key < seen; key += span {
		scores := scratch[h.Size:][:min(span, seen-key)]
		scoreRows(scratch[h.Size:][:len(scores)+unit], q, h.K.From(key, 0).Data, h.K.Stride, len(scores))
		h.Keep.applyToRow(vec.Mul, scores, key)
		h.Mask.applyToRow(vec.Add, scores, key)
		ownPeak, ownSum := vec.SoftmaxTerms(scores, scores)
		newPeak := max(peak, ownPeak)
		gain, ownGain := exp(peak-newPeak), exp(ownPeak-newPeak)
		mixRows(y, scores, h.V.From(key, 0).Data, h.V.Stride, gain, ownGain)
		peak, sum = newPeak, sum*gain+ownSum*ownGain
	}
	if sum > 0 {
		vec.Binary(vec.Mul, y, vec.Full(y), vec.Scalar(1/sum))
	} else {
		h.fillWithoutWeights(y, sum)
	}
}

// applyToRow combines the first query's mask with its scores for some keys, from the first.
func (m *Mask) applyToRow(op vec.Op, scores []float32, first int) {
	switch {
	case m.Data == nil:
	case m.Key == 0:
		vec.Binary(op, scores, vec.Full(scores), vec.Scalar(m.Data[0]))
	default:
		vec.Binary(op, scores, vec.Full(scores), vec.Full(m.Data[first:][:len(scores)]))
	}
}

// scoreRowsGo sets scores to the products of q with so many rows of keys. It may spoil [unit] more of them.
func scoreRowsGo(scores, q, keys []float32, stride, rows int) {
	for r := range rows {
		scores[r] = 0
		for i, x := range keys[r*stride:][:len(q)] {
			scores[r] += x * q[i]
		}
	}
}

// mixRowsGo sets y to y*gain plus ownGain times the weighted sum of the rows of values.
func mixRowsGo(y, weights, values []float32, stride int, gain, ownGain float32) {
	for i := range y {
		y[i] *= gain
	}
	for r, weight := range weights {
		addScaled(y, values[r*stride:][:len(y)], weight*ownGain)
	}
}
