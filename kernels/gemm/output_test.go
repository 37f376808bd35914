package gemm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/kernels/gemm/gemmtest"
)

// eachBlock runs a test on blocks of every width up to two of the widest spans. Their sums are mostly small, so that
// ties are common, and sometimes at the ends of int32.
func eachBlock(t *testing.T, test func(t *testing.T, k *Kernels, rng *rand.Rand, s Sums)) {
	eachTier(t, func(t *testing.T, k *Kernels, rng *rand.Rand) {
		for cols := 1; cols <= 8*16+1; cols++ {
			s := Sums{Region: Region{Row: 1, Col: 2, Rows: 3, Cols: cols}}
			s.Stride = roundUp(cols, 16)
			s.Data = gemmtest.Guarded(t, s.Rows*s.Stride, func() int32 {
				choices := []int32{math.MinInt32, math.MaxInt32, int32(rng.Uint32()), rng.Int32N(1200) - 600}
				return choices[min(3, rng.IntN(20))]
			})
			t.Run(fmt.Sprint(cols), func(t *testing.T) { test(t, k, rng, s) })
		}
	})
}

func sometimes[T any](rng *rand.Rand, v T) (orZero T) {
	if rng.IntN(3) == 0 {
		return orZero
	}
	return v
}

func valueOr(values []float32, i int, otherwise float32) float32 {
	if values == nil {
		return otherwise
	}
	return values[i]
}

// eachSum calls f with each sum, scaled, and its place in the output.
func eachSum(s Sums, o *Output, f func(v float32, row, col int)) {
	for i := range s.Rows {
		for j := range s.Cols {
			f(float32(s.Data[i*s.Stride+j])*valueOr(o.Scale, s.Col+j, 1), s.Row+i, s.Col+j)
		}
	}
}

func TestUint8Output(t *testing.T) {
	eachBlock(t, func(t *testing.T, k *Kernels, rng *rand.Rand, s Sums) {
		rows, cols, anyByte := s.Row+s.Rows, s.Col+s.Cols, gemmtest.Extreme[uint8](rng, 0, 255)
		factor := func() float32 { return []float32{0.5, 0.25, 1e9, rng.Float32()}[min(3, rng.IntN(6))] }
		quantization := func() Quantization {
			margin := func() uint8 { return sometimes(rng, uint8(rng.IntN(100))) }
			return Quantization{anyByte(), margin(), 255 - margin()}
		}
		apply := func(q Quantization, v float32) uint8 {
			return uint8(min(max(math.RoundToEven(float64(v))+float64(q.ZeroPoint), float64(q.Min)), float64(q.Max)))
		}
		residual := guardedMatrix(t, rows, cols, anyByte)
		o := Output{
			Uint8: guardedMatrix(t, rows, cols, anyByte), Quantization: quantization(),
			Scale: gemmtest.Guarded(t, cols, factor), Bias: sometimes(rng, gemmtest.Guarded(t, cols, factor)),
			Add: sometimes(rng, Add{residual, anyByte(), factor(), factor(), quantization()}),
		}
		want := slices.Clone(o.Uint8.Data)
		eachSum(s, &o, func(v float32, row, col int) {
			at := row*o.Uint8.Stride + col
			want[at] = apply(o.Quantization, float32(v)+valueOr(o.Bias, col, 0))
			if add := o.Add; add.Residual.Data != nil {
				first := float32(want[at]) - float32(o.Quantization.ZeroPoint)
				residual := float32(add.Residual.Data[at]) - float32(add.ResidualZeroPoint)
				want[at] = apply(add.Quantization, float32(first*add.Scale)+float32(residual*add.ResidualScale))
			}
		})
		k.Finish(&s, &o)
		gemmtest.Equal(t, o.Uint8.Data, want)
	})
}

// A collector copies the blocks that it visits.
type collector struct{ Matrix[float32] }

func (c collector) Visit(block []float32, r Region) {
	CopyRows(&goKernels, c.From(r.Row, r.Col), Matrix[float32]{block, r.Cols}, r.Rows, r.Cols)
}

func TestFloat32Output(t *testing.T) {
	eachBlock(t, func(t *testing.T, k *Kernels, rng *rand.Rand, s Sums) {
		rows, cols := s.Row+s.Rows, s.Col+s.Cols
		vector := func(n int) []float32 { return sometimes(rng, gemmtest.Guarded(t, n, rng.Float32)) }
		dst := guardedMatrix(t, rows, cols, rng.Float32)
		o := Output{
			Float32: dst, Scale: vector(cols), Bias: vector(cols), RowScale: vector(rows),
			Alpha: sometimes(rng, rng.Float32()), Residual: sometimes(rng, dst),
			Clamp: rng.IntN(2) == 0, Min: -20, Max: 30,
		}
		if rng.IntN(2) == 0 {
			o.Float32, o.Visitor = Matrix[float32]{}, collector{dst}
		}
		dst.Data[len(dst.Data)-1] = float32(math.NaN())
		want := slices.Clone(dst.Data)
		eachSum(s, &o, func(v float32, row, col int) {
			at, factor := row*dst.Stride+col, valueOr(o.RowScale, row, 1)
			if o.Alpha != 0 {
				factor *= o.Alpha
			}
			want[at] = float32(float32(v*factor)+valueOr(o.Bias, col, 0)) + valueOr(o.Residual.Data, at, 0)
			if o.Clamp {
				want[at] = min(max(want[at], o.Min), o.Max)
			}
		})
		k.Finish(&s, &o)
		gemmtest.Equal(t, dst.Data, want)
	})
}

func TestCopyRows(t *testing.T) {
	eachTier(t, func(t *testing.T, k *Kernels, rng *rand.Rand) {
		anyByte := gemmtest.Extreme[uint8](rng, 0, 255)
		for cols := range 200 {
			src, dst := guardedMatrix(t, 3, cols, anyByte), guardedMatrix(t, 3, cols, anyByte)
			want := Matrix[uint8]{slices.Clone(dst.Data), dst.Stride}
			CopyRows(&goKernels, want, src, 3, cols)
			CopyRows(k, dst, src, 3, cols)
			gemmtest.Equal(t, dst.Data, want.Data)
		}
	})
}
