package gemm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/kernels/gemm/gemmtest"
)

// Instruction sets disagree on the minimum and maximum of NaN and of the two zeros. The tiers must not.
func TestOutputOfSpecialValues(t *testing.T) {
	const cols = 85
	special := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0, 0.5, -2.5, 1e-40, 3e38}
	eachTier(t, func(t *testing.T, k *Kernels, rng *rand.Rand) {
		pick := func() float32 { return float32(special[rng.IntN(len(special))]) }
		values := gemmtest.Values(roundUp(cols, widestLanes), pick)
		finish := func(k *Kernels) (codes []uint8, floats []float32) {
			codes, floats = make([]uint8, 2*cols), make([]float32, cols)
			q := Quantization{100, 3, 250}
			add := Add{Matrix[uint8]{Data: codes}, 7, 1, 0.5, q}
			for _, o := range []Output{
				{Uint8: Matrix[uint8]{Data: codes}, Quantization: q},
				{Uint8: Matrix[uint8]{Data: codes[cols:]}, Quantization: q, Add: add},
				{Float32: Matrix[float32]{Data: floats}, Clamp: true, Max: 6},
			} {
				sums := Matrix[int32]{Data: reinterpret[int32](slices.Clone(values))}
				k.Finish(&Sums{Matrix: sums, Region: Region{Rows: 1, Cols: cols}, Float: true}, &o)
			}
			return codes, floats
		}
		codes, floats := finish(k)
		wantCodes, wantFloats := finish(&goKernels)
		gemmtest.Equal(t, codes, wantCodes)
		gemmtest.Equal(t, reinterpret[uint32](floats), reinterpret[uint32](wantFloats))
	})
}
