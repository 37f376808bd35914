package vec

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/qcompile/qcompile/kernels/guard"
	"github.com/qcompile/qcompile/kernels/isa"
)

var (
	inf = float32(math.Inf(1))
	nan = float32(math.NaN())

	extremes = []float32{0, float32(math.Copysign(0, -1)), inf, -inf, nan, math.MaxFloat32, -math.MaxFloat32, 1e-45,
		-1e-40, 0x1p-126, 1e-20, 3e9, -3e9, 1e20, -1e20, 0.5, 1.5, -2.5, 88.72283, 88.72284, -87.3365, -87.337, -104,
		math.Float32frombits(0x7f800001)}

	// lengths go round the edges of one vector and of an unrolled loop, in lanes and in packed bytes.
	lengths = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 95, 127, 128, 129,
		255, 256, 343}
)

// A trial makes seeded data, and puts it against guard pages.
type trial struct {
	*testing.T
	*rand.Rand
}

// onTiers runs a test or a benchmark on each tier that the host has, the references included.
func onTiers[T interface{ Run(string, func(T)) bool }](t T, f func(T)) {
	defer func(chosen isa.Tier) { tier = chosen }(tier)
	for _, tier = range isa.Supported() {
		t.Run(tier.String(), f)
	}
}

// atLengths runs f on each tier for each of the lengths.
func atLengths(t *testing.T, f func(t trial, n int)) {
	onTiers(t, func(t *testing.T) {
		for _, n := range lengths {
			f(trial{t, rand.New(rand.NewPCG(1, uint64(n)))}, n)
		}
	})
}

// fill mostly puts the guard after the data, where overruns are likelier.
func fill[T any](t trial, n int, next func() T) []T {
	data := make([]T, n)
	for i := range data {
		data[i] = next()
	}
	if t.IntN(4) == 0 {
		return guard.Before(t, data)
	}
	return guard.After(t, data)
}

func (t trial) float() float32 { return float32(3 * t.NormFloat64()) }
func (t trial) byte() uint8    { return uint8(t.Uint32()) }
func (t trial) int32() int32   { return int32(t.Uint32()) >> t.IntN(32) }

// wild is now and then an extreme value.
func (t trial) wild() float32 {
	if t.IntN(4) == 0 {
		return extremes[t.IntN(len(extremes))]
	}
	return t.float()
}

// A form is an operand, and its meaning spelled out.
type form[T any] struct {
	Operand[T]
	at func(i int) T
}

const testRows = 3

// forms returns an operand of each form for a matrix of testRows rows.
func forms[T any](t trial, cols int, next func() T) []form[T] {
	full, row, column, scalar := fill(t, testRows*cols, next), fill(t, cols, next), fill(t, testRows, next), next()
	return []form[T]{
		{Full(full), func(i int) T { return full[i] }},
		{Row(row), func(i int) T { return row[i%cols] }},
		{Column(column), func(i int) T { return column[i/cols] }},
		{Scalar(scalar), func(int) T { return scalar }},
	}
}

// pairs calls f with each pair of forms.
func pairs[T any](t trial, cols int, next func() T, f func(a, b form[T])) {
	others := forms(t, cols, next)
	for _, a := range forms(t, cols, next) {
		for _, b := range others {
			f(a, b)
		}
	}
}

// exactly checks each element, taking all NaNs as equal.
func exactly[T Element](t trial, what string, got []T, want func(i int) T) {
	t.Helper()
	for i, g := range got {
		if w := want(i); g != w && (g == g || w == w) { //nolint:staticcheck // only NaN differs from itself
			t.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(got), g, w)
		}
	}
}

// A tolerance is an absolute error plus a relative one.
type tolerance struct{ absolute, relative float64 }

const ulp = 0x1p-23

func (e tolerance) admits(got float32, want float64) bool {
	if got == float32(want) || math.IsNaN(want) && math.IsNaN(float64(got)) {
		return true
	}
	return math.Abs(float64(got)-want) <= e.absolute+e.relative*math.Abs(want) && !math.IsInf(want, 0)
}

func (e tolerance) check(t trial, what string, got []float32, want func(i int) float64) {
	t.Helper()
	for i, g := range got {
		if w := want(i); !e.admits(g, w) {
			t.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(got), g, w)
		}
	}
}

func TestBadLengthsPanic(t *testing.T) {
	f, b := func(n int) []float32 { return make([]float32, n) }, func(n int) []uint8 { return make([]uint8, n) }
	for name, call := range map[string]func(){
		"unary":           func() { Exp(f(3), f(4)) },
		"full":            func() { Binary(Add, f(6), Full(f(6)), Full(f(5))) },
		"row":             func() { Binary(Add, f(6), Full(f(6)), Row(f(4))) },
		"empty row":       func() { Binary(Add, f(6), Full(f(6)), Row(f(0))) },
		"row and column":  func() { Binary(Add, f(6), Row(f(3)), Column(f(3))) },
		"zero operand":    func() { Binary(Add, f(6), Operand[float32]{}, Full(f(6))) },
		"accumulator":     func() { Accumulate(Add, f(4), f(6)) },
		"scales":          func() { Quantize(b(6), f(6), Column(f(4)), 0) },
		"softmax":         func() { Softmax(f(6), f(6), 4) },
		"beta":            func() { LayerNorm(f(6), f(6), f(3), f(2), 0) },
		"window":          func() { MaxPool(f(2), f(7), global(4, 2)) },
		"empty window":    func() { MaxPool(f(2), f(8), global(0, 2)) },
		"negative stride": func() { Transpose(b(4), 2, b(4), -2, 2, 2) },
		"huge stride":     func() { Transpose(b(25), 5, b(25), math.MaxInt/2+1, 5, 5) },
		"planes":          func() { QuantizePlanes(b(6), f(6)[:5], 3, 2, 1, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			call()
		})
	}
}

func TestArgumentsStayOnTheStack(t *testing.T) {
	onTiers(t, func(t *testing.T) {
		allocations := testing.AllocsPerRun(1, func() {
			var x, y [48]float32
			var q, r [48]uint8
			Gelu(y[:], x[:])
			Binary(Mul, y[:], Full(y[:]), Scalar(Sum(x[:])))
			Softmax(y[:], y[:], 16)
			LayerNorm(y[:], y[:], x[:], nil, 1)
			QuantizeDynamic(q[:], y[:], 128)
			QuantizePlanes(q[:], y[:], 3, 16, 1, 0)
			AddUint8(q[:], Full(q[:]), Row(r[:4]), 0, 0, 1, 1, Output{Hi: 255})
			MaxPoolUint8(r[:16], q[:], global(3, 16))
		})
		if allocations != 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
}
