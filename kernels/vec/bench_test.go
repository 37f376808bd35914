package vec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// measure reports a call's time for each of n elements, on each tier.
func measure(b *testing.B, name string, n int, call func()) {
	b.Run(name, func(b *testing.B) {
		onTiers(b, func(b *testing.B) {
			for b.Loop() {
				call()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/element")
		})
	})
}

func benchData(n int) (x, y []float32, p, q []uint8) {
	x, y, p, q = make([]float32, n), make([]float32, n), make([]uint8, n), make([]uint8, n)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		x[i], p[i] = float32(random.NormFloat64()), uint8(random.Uint32())
	}
	return x, y, p, q
}

func BenchmarkElementwise(b *testing.B) {
	const n = 3072
	x, y, p, q := benchData(n)
	out := Output{ZeroPoint: 128, Hi: 255}
	for _, u := range unaries {
		measure(b, u.name, n, func() { u.kernel(y, x) })
	}
	measure(b, "Add", n, func() { Binary(Add, y, Full(x), Full(x)) })
	measure(b, "MinMax", n, func() { MinMax(x) })
	measure(b, "Quantize", n, func() { Quantize(q, x, Scalar[float32](0.02), 128) })
	scales := slices.Repeat([]float32{0.02}, n)
	measure(b, "QuantizeByColumn", n, func() { Quantize(q, x, Row(scales), 128) })
	measure(b, "Dequantize", n, func() { Dequantize(y, p, Scalar[float32](0.02), 128) })
	measure(b, "AddUint8", n, func() { AddUint8(q, Full(p), Full(p), 3, 4, 0.4, 0.3, out) })
	measure(b, "MulToUint8", n, func() { MulToUint8(q, Full(p), Full(p), 3, 4, 0.01, out) })
	measure(b, "Lookup", n, func() { Lookup(q, p, (*[256]uint8)(p)) })
}

func BenchmarkRows(b *testing.B) {
	for _, cols := range []int{16, 33, 384} {
		n := 8 * cols
		x, y, _, q := benchData(n)
		measure(b, fmt.Sprint("AddRow/", cols), n, func() { Binary(Add, y, Full(x), Row(x[:cols])) })
		measure(b, fmt.Sprint("Softmax/", cols), n, func() { Softmax(y, x, cols) })
		measure(b, fmt.Sprint("LayerNorm/", cols), n, func() { LayerNorm(y, x, x[:cols], x[:cols], 1e-5) })
		measure(b, fmt.Sprint("QuantizeDynamic/", cols), cols, func() { QuantizeDynamic(q[:cols], x[:cols], 128) })
	}
}

func BenchmarkImages(b *testing.B) {
	const pixels = 224 * 224
	x, y, p, q := benchData(3 * pixels)
	measure(b, "QuantizePlanes", len(x), func() { QuantizePlanes(q, x, 3, pixels, 0.02, 128) })
	measure(b, "TransposeUint8", len(p), func() { Transpose(q, 48, p, 56*56, 48, 56*56) })
	measure(b, "TransposeFloat32", len(x), func() { Transpose(y, 48, x, 56*56, 48, 56*56) })
	for _, c := range []int{16, 64} {
		w := Window{Channels: c, Height: 3, Width: 3, RowStride: 113 * c, ColStride: c, Step: 2 * c}
		measure(b, fmt.Sprint("MaxPoolUint8/", c), 56*c, func() { MaxPoolUint8(q[:56*c], p, w) })
	}
	sums := make([]int32, 512)
	measure(b, "GlobalSumUint8", 49*512, func() { SumPoolUint8(sums, p, global(49, 512), 0) })
}
