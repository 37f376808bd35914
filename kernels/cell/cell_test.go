package cell

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/kernels/guard"
	"github.com/qcompile/qcompile/kernels/isa"
)

// kernels calls each kernel on operands of so many parts. They may change the first.
var kernels = []struct {
	name  string
	parts [2]int
	run   func(out State, a, b []float32)
}{
	{"LSTM", [2]int{1, 4}, LSTM},
	{"GRU", [2]int{3, 3}, GRU},
	{"Reset", [2]int{1, 1}, Reset},
	{"Blend", [2]int{1, 1}, Blend},
	{"Tanh", [2]int{1, 0}, func(out State, x, _ []float32) { Tanh(out, x) }},
	{"Sigmoid", [2]int{1, 0}, func(out State, x, _ []float32) { Sigmoid(out, x) }},
}

func onTier(t isa.Tier, f func()) {
	defer func(old isa.Tier) { tier = old }(tier)
	tier = t
	f()
}

func noise(r *rand.Rand, n int) []float32 {
	extremes := []float64{0, 1e-30, 1e-6, 30, 100, 1e30, math.Inf(1), math.NaN()}
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(2 * r.NormFloat64())
		if r.IntN(16) == 0 {
			values[i] *= float32(extremes[r.IntN(len(extremes))])
		}
	}
	return values
}

func identical(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }

func TestEveryTierMatchesTheReferencesExactly(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, k := range kernels {
		for _, n := range []int{1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 127, 2000} {
			state, a, b := noise(r, n), noise(r, k.parts[0]*n), noise(r, k.parts[1]*n)
			for _, codes := range []int{0, n} {
				run := func(tier isa.Tier) ([]float32, []uint8) {
					out := State{guard.After(t, state), guard.After(t, make([]uint8, codes)), 1.0 / 150, 131}
					first := guard.After(t, a)
					onTier(tier, func() { k.run(out, first, guard.After(t, b)) })
					return slices.Concat(out.Real, first), out.Codes
				}
				wantReal, wantCodes := run(isa.Go)
				for _, tier := range isa.Supported()[1:] {
					real, codes := run(tier)
					if !slices.EqualFunc(real, wantReal, identical) || !slices.Equal(codes, wantCodes) {
						t.Errorf("%s on %v differs at width %d, with %d codes", k.name, tier, n, len(codes))
					}
				}
			}
		}
	}
}

func TestNarrowProductsMatchTheirReferences(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		n, k := 1+r.IntN(90), 1+r.IntN(20)
		padded := (n + Block - 1) / Block * Block
		weights, codes, x := make([]int8, n*k), make([]uint8, k), noise(r, k)
		for i := range weights {
			weights[i], codes[i%k] = int8(r.Int()), uint8(r.Int())
		}
		real, integer := PackNarrow(noise(r, n*k), n, k, nil, noise(r, n)), PackNarrow(weights, n, k, noise(r, n), nil)
		for _, addend := range [][]float32{nil, guard.After(t, noise(r, padded))} {
			run := func(tier isa.Tier) []float32 {
				dst := guard.After(t, make([]float32, 2*padded))
				onTier(tier, func() {
					real.Multiply(dst, guard.After(t, x), addend)
					integer.MultiplyCodes(dst[padded:], guard.After(t, codes), 77, 0.3, addend)
				})
				return dst
			}
			for _, tier := range isa.Supported()[1:] {
				if !slices.EqualFunc(run(tier), run(isa.Go), identical) {
					t.Errorf("%v differs from the references at %d outputs of %d inputs", tier, n, k)
				}
			}
		}
	}
}

func TestActivationsAreAccurate(t *testing.T) {
	for x := float32(1e-6); x < 200; x *= 1.003 {
		for _, x := range []float32{x, -x} {
			got, want := float64(hyperbolic(x)), math.Tanh(float64(x))
			if math.Abs(got-want) > min(3e-7, 2e-6*math.Abs(want)) {
				t.Fatalf("tanh(%g) is %g, want %g", x, got, want)
			}
			if got, want := float64(1/oneOverSigmoid(x)), 1/(1+math.Exp(-float64(x))); math.Abs(got-want) > 3e-7 {
				t.Fatalf("σ(%g) is %g, want %g", x, got, want)
			}
		}
	}
}

// The product is halfway between two float32 values, and the term is too small to show in a float64 sum.
func TestMulAddRoundsOnce(t *testing.T) {
	const x = 1 + 0x1p-12
	for _, z := range []float32{0, 0x1p-80, -0x1p-80} {
		want, _ := new(big.Float).SetPrec(200).Add(big.NewFloat(x*x), big.NewFloat(float64(z))).Float32()
		if got := mulAdd(x, x, z); got != want {
			t.Errorf("with the term %g, the result is %x, want %x", z, got, want)
		}
	}
}

func TestWidthsAreChecked(t *testing.T) {
	for _, k := range kernels {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s took a short operand", k.name)
				}
			}()
			k.run(State{Real: make([]float32, 8)}, make([]float32, 8*k.parts[0]-1), make([]float32, 8*k.parts[1]))
		}()
	}
}

func BenchmarkCells(b *testing.B) {
	for _, k := range kernels[:2] {
		for _, n := range []int{4, 512} {
			out := State{make([]float32, n), make([]uint8, n), 1.0 / 127, 128}
			first, second := slices.Repeat([]float32{0.5}, k.parts[0]*n), slices.Repeat([]float32{0.5}, k.parts[1]*n)
			b.Run(fmt.Sprint(k.name, n), func(b *testing.B) {
				for b.Loop() {
					k.run(out, first, second)
				}
			})
		}
	}
}
