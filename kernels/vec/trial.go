package vec

import (
	"slices"

	"github.com/qcompile/qcompile/kernels/isa"
)

// tier chooses the version of every kernel.
var tier isa.Tier

func init() {
	want := sample() // the tier is still isa.Go
	isa.Join(func(t isa.Tier) bool {
		tier = t
		return slices.EqualFunc(sample(), want, func(a, b float32) bool { return max(a-b, b-a) <= 1e-4*max(1, b, -b) })
	})
}

// sample returns the results of a kernel of each kind, on a length that has whole vectors and a tail.
func sample() (results []float32) {
	const n = 75
	x, y, codes, sums := make([]float32, n), make([]float32, n), make([]uint8, n), make([]uint8, n)
	for i := range x {
		x[i] = float32(i*37%n-n/2) / 8
	}
	for _, kernel := range []func(){
		func() { Gelu(y, x) },
		func() { Tanh(y, x) },
		func() { Softmax(y, x, n) },
		func() { LayerNorm(y, x, x, x, 1e-5) },
		func() { Transpose(y, 5, x, n/5, 5, n/5) },
		func() {
			Quantize(codes, x, Scalar[float32](0.03), 100)
			AddUint8(sums, Full(codes), Scalar[uint8](7), 100, 0, 0.5, 0.25, Output{ZeroPoint: 90, Hi: 255})
			Dequantize(y, sums, Scalar[float32](1), 0)
		},
	} {
		kernel()
		results = append(results, y...)
	}
	return results
}
