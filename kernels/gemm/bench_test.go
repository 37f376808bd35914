package gemm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/qcompile/qcompile/kernels/gemm/gemmtest"
)

// benchShapes are from BERT encoders, LSTMs and attention.
var benchShapes = []shape{
	{128, 1536, 384}, {128, 3072, 768}, {128, 768, 3072}, {1, 2048, 512}, {16, 2048, 512}, {128, 128, 32}, {1, 64, 16},
}

func safeWeights(s shape, loop Loop) *Weights[uint8] {
	return PackInt8(slices.Repeat([]int8{5}, s.n*s.k), s.n, s.k, Int8Options{Loop: loop})
}

func product[T Element](w *Weights[T], a []T, s shape) (multiply func()) {
	out := Output{Float32: Matrix[float32]{make([]float32, s.m*s.n), s.n}, Scale: gemmtest.Values(s.n, rand.Float32)}
	scratch := make([]byte, w.ScratchBytes(s.m))
	return func() { w.Multiply(Matrix[T]{a, s.k}, s.m, &out, scratch) }
}

func measure[T Element](b *testing.B, w *Weights[T], a []T, s shape) {
	for multiply := product(w, a, s); b.Loop(); {
		multiply()
	}
	b.ReportMetric(float64(b.N*s.m*s.n*s.k)/float64(b.Elapsed().Nanoseconds()), "GMAC/s")
}

func BenchmarkMultiply(b *testing.B) {
	for _, loop := range Best().Loops() {
		for _, s := range benchShapes {
			b.Run(fmt.Sprintf("%v/%dx%dx%d", loop, s.m, s.k, s.n), func(b *testing.B) {
				if loop == Float {
					w := PackFloat(Matrix[float32]{gemmtest.Values(s.n*s.k, rand.Float32), s.k}, NK, s.n, s.k)
					measure(b, w, gemmtest.Values(s.m*s.k, rand.Float32), s)
					return
				}
				measure(b, safeWeights(s, loop), slices.Repeat([]uint8{200}, s.m*s.k), s)
			})
		}
	}
}

// BenchmarkShareOfPeak has a large product, with its output stage, take turns with its inner loop alone.
func BenchmarkShareOfPeak(b *testing.B) {
	for _, loop := range slices.DeleteFunc(Best().Loops(), func(l Loop) bool { return l == Float }) {
		for _, s := range benchShapes[:3] {
			b.Run(fmt.Sprintf("%v/%dx%dx%d", loop, s.m, s.k, s.n), func(b *testing.B) {
				multiply := product(safeWeights(s, loop), slices.Repeat([]uint8{200}, s.m*s.k), s)
				var shares []float64
				for b.Loop() {
					peak, start := Best().Peak(loop, time.Nanosecond), time.Now()
					multiply()
					shares = append(shares, float64(s.m*s.n*s.k)/float64(time.Since(start))/peak)
				}
				slices.Sort(shares)
				b.ReportMetric(100*shares[len(shares)/2], "%peak")
			})
		}
	}
}
