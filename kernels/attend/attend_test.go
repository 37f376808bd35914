package attend

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/guard"
	"github.com/qcompile/qcompile/kernels/isa"
)

// reference returns one query's result, in float64.
func reference(h *Head, query int) []float64 {
	scores, y, sum := make([]float64, h.Keys), make([]float64, h.ValueSize), 0.0
	for key := range scores {
		for i := range h.Size {
			scores[key] += float64(h.Q.From(query, i).Data[0]) * float64(h.K.From(key, i).Data[0]) * float64(h.Scale)
		}
		if m := h.Mask; m.Data != nil {
			scores[key] += float64(m.Data[query*m.Query+key*m.Key])
		}
		if h.Causal && key > h.Past+query {
			scores[key] = math.Inf(-1)
		}
	}
	peak := slices.Max(scores)
	for key, score := range scores {
		sum += math.Exp(score - peak)
		for i := range y {
			y[i] += math.Exp(score-peak) * float64(h.V.From(key, i).Data[0])
		}
	}
	for i := range y {
		y[i] /= sum
		if math.IsNaN(sum) {
			y[i] = float64(h.Empty)
		}
	}
	return y
}

func randomHead(t *testing.T, r *rand.Rand, alone bool) *Head {
	pick := func(sizes ...int) int { return sizes[r.IntN(len(sizes))] }
	h := &Head{
		Queries: pick(1, 15, 16, 17, 33, 48, 64, 65, 113, Band+17), Keys: pick(1, 3, 4, 5, 63, 64, 65, 131),
		Size: pick(1, 3, 4, 9, 32), ValueSize: pick(1, 3, 4, 9, 32), Scale: 1.5, Empty: 7,
	}
	if alone {
		h.Queries, h.Scale = 1, 0.5
		h.Keys, h.Size, h.ValueSize = pick(h.Keys, 290), pick(h.Size, 83), pick(h.ValueSize, 83)
		if r.IntN(10) == 0 {
			h.Keys, h.Size, h.ValueSize = block*Tile+9, 3, 9
		}
	}
	h.Causal, h.Past = r.IntN(2) == 0, r.IntN(h.Keys)
	matrix := func(rows, cols int) gemm.Matrix[float32] {
		data := make([]float32, (rows-1)*(cols+3)+cols)
		for i := range data {
			data[i] = float32(r.NormFloat64())
		}
		return gemm.Matrix[float32]{Data: guard.After(t, data), Stride: cols + 3}
	}
	h.Q, h.K, h.V = matrix(h.Queries, h.Size), matrix(h.Keys, h.Size), matrix(h.Keys, h.ValueSize)
	if r.IntN(4) > 0 {
		byQuery, byKey := r.IntN(2), r.IntN(2)
		m := matrix(1+(h.Queries-1)*byQuery, 1+(h.Keys-1)*byKey)
		h.Mask = Mask{m.Data, m.Stride * byQuery, byKey}
		for hidden := pick(0, 2, 10); hidden > 0 && r.IntN(hidden*len(m.Data)) > 0; {
			m.Data[r.IntN(len(m.Data))] = float32(math.Inf(-1))
		}
	}
	return h
}

// Every tier, the references included, is held to one reference at the edges of vectors, tiles and blocks.
func TestAttend(t *testing.T) {
	defer func(chosen isa.Tier) { tier = chosen }(tier)
	for _, tier = range isa.Supported() {
		t.Run(tier.String(), func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			for i := range 180 {
				alone := i%3 == 0
				h := randomHead(t, r, alone)
				y := gemm.Matrix[float32]{Stride: h.ValueSize}
				y.Data = guard.After(t, make([]float32, h.Queries*h.ValueSize))
				scratch := guard.After(t, slices.Repeat([]float32{float32(math.NaN())}, h.ScratchLen()))
				if alone {
					h.AttendOne(y.Data, scratch)
				} else {
					h.Attend(y, scratch)
				}
				for q := range h.Queries {
					for i, want := range reference(h, q) {
						if got := y.From(q, i).Data[0]; !(math.Abs(float64(got)-want) < 3e-5) {
							t.Fatalf("%d queries, %d keys of %d, values of %d: y[%d][%d] is %g, want %g",
								h.Queries, h.Keys, h.Size, h.ValueSize, q, i, got, want)
						}
					}
				}
			}
		})
	}
}
