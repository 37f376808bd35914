package vec

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/x448/float16"
)

func sigmoid64(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// gated returns x*share, and its limit at minus infinity.
func gated(x, share float64) float64 { return max(x, -math.MaxFloat64) * share }

var (
	exact   = tolerance{0, 0}
	fewUlps = tolerance{0x1p-126, 3 * ulp}
	near    = tolerance{2e-7, 2 * ulp}
)

var unaries = []struct {
	name      string
	kernel    func(dst, src []float32)
	reference func(x float64) float64
	tolerance
}{
	{"Exp", Exp, math.Exp, fewUlps},
	{"Log", Log, math.Log, fewUlps},
	{"Sigmoid", Sigmoid, sigmoid64, fewUlps},
	{"Tanh", Tanh, math.Tanh, fewUlps},
	{"Sin", Sin, math.Sin, fewUlps},
	{"Cos", Cos, math.Cos, fewUlps},
	{"Erf", Erf, math.Erf, fewUlps},
	{"Gelu", Gelu, func(x float64) float64 { return gated(x, (1+math.Erf(x/math.Sqrt2))/2) }, near},
	{"GeluTanh", GeluTanh, func(x float64) float64 {
		return gated(x, (1+math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))/2)
	}, near},
	{"Swish", func(dst, src []float32) { Swish(dst, src, 1.75) },
		func(x float64) float64 { return gated(x, sigmoid64(1.75*x)) }, near},
	{"HardSigmoid", func(dst, src []float32) { HardSigmoid(dst, src, 0.25, 0.375) },
		func(x float64) float64 { return min(max(x/4+0.375, 0), 1) }, near},
	{"HardSwish", HardSwish, func(x float64) float64 { return x * min(max(x/6+0.5, 0), 1) }, near},
	{"LeakyRelu", func(dst, src []float32) { LeakyRelu(dst, src, 0.125) },
		func(x float64) float64 { return max(x, x/8) }, exact},
	{"Clamp", func(dst, src []float32) { Clamp(dst, src, -1, 6) },
		func(x float64) float64 { return min(max(x, -1), 6) }, exact},
	{"Sqrt", Sqrt, math.Sqrt, exact},
	{"Reciprocal", Reciprocal, func(x float64) float64 { return 1 / x }, exact},
	{"Abs", Abs, math.Abs, exact},
	{"Neg", Neg, func(x float64) float64 { return -x }, exact},
}

// sweep returns values from all over float32, and densely from where the functions bend.
func sweep() []float32 {
	x := slices.Clone(extremes)
	for bits := uint64(0); bits < 1<<32; bits += 214_013 {
		x = append(x, math.Float32frombits(uint32(bits)))
	}
	for i := -20_000; i <= 20_000; i++ {
		x = append(x, float32(i)/2500, float32(i)/222)
	}
	return x
}

func TestUnaryAccuracy(t *testing.T) {
	src := sweep()
	dst := make([]float32, len(src))
	onTiers(t, func(t *testing.T) {
		for _, u := range unaries {
			u.kernel(dst, src)
			for i, x := range src {
				if want := u.reference(float64(x)); !u.admits(dst[i], want) {
					t.Errorf("%s(%v) = %v, want %v", u.name, x, dst[i], want)
					break
				}
			}
		}
	})
}

func TestUnaryIgnoresPosition(t *testing.T) {
	atLengths(t, func(t trial, n int) {
		for _, u := range unaries {
			dst := fill(t, n, t.wild)
			src := slices.Clone(dst)
			u.kernel(dst, dst)
			exactly(t, u.name, dst, func(i int) float32 {
				var alone [1]float32
				u.kernel(alone[:], src[i:i+1])
				return alone[0]
			})
		}
	})
}

func TestExpIsNeverSubnormal(t *testing.T) {
	src := append(sweep(), -87.33654, -87.336548, -87.336555)
	dst := make([]float32, len(src))
	onTiers(t, func(t *testing.T) {
		Exp(dst, src)
		if i := slices.IndexFunc(dst, func(y float32) bool { return y != 0 && y < 0x1p-126 }); i >= 0 {
			t.Errorf("Exp(%v) = %v", src[i], dst[i])
		}
	})
}

var operations = map[Op]func(a, b float64) float64{
	Add: func(a, b float64) float64 { return a + b },
	Sub: func(a, b float64) float64 { return a - b },
	Mul: func(a, b float64) float64 { return a * b },
	Div: func(a, b float64) float64 { return a / b },
	Max: func(a, b float64) float64 { return max(a, b) },
	Min: func(a, b float64) float64 { return min(a, b) },
	PRelu: func(a, b float64) float64 {
		if a < 0 {
			return a * b
		}
		return a
	},
}

func TestBinary(t *testing.T) {
	atLengths(t, func(t trial, cols int) {
		dst, src := fill(t, testRows*cols, t.float), fill(t, testRows*cols, t.wild)
		pairs(t, cols, t.wild, func(a, b form[float32]) {
			for op, f := range operations {
				Binary(op, dst, a.Operand, b.Operand)
				exact.check(t, fmt.Sprint("op ", op), dst, func(i int) float64 {
					return f(float64(a.at(i)), float64(b.at(i)))
				})
			}
			ScaleShift(dst, src, a.Operand, b.Operand)
			exactly(t, "ScaleShift", dst, func(i int) float32 { return float32(src[i]*a.at(i)) + b.at(i) })
		})
	})
}

func TestAccumulate(t *testing.T) {
	atLengths(t, func(t trial, cols int) {
		for _, op := range []Op{Add, Min, Max} {
			acc, src := fill(t, cols, t.float), fill(t, testRows*cols, t.wild)
			want := slices.Clone(acc)
			for i, x := range src {
				want[i%cols] = op.apply(want[i%cols], x)
			}
			Accumulate(op, acc, src)
			exactly(t, fmt.Sprint("op ", op), acc, func(i int) float32 { return want[i] })
		}
	})
}

func TestReductions(t *testing.T) {
	atLengths(t, func(t trial, n int) {
		for _, next := range []func() float32{t.float, func() float32 { return t.float() - 50 }} {
			x, y := fill(t, n, next), fill(t, n, t.float)
			checkReductions(t, x, y)
			for _, special := range []float32{nan, inf, -inf}[:min(n, 3)] {
				i := t.IntN(n)
				old := x[i]
				x[i] = special
				checkReductions(t, x, y)
				x[i] = old
			}
		}
	})
}

func checkReductions(t trial, x, y []float32) {
	t.Helper()
	var sum, dot, squares, peak float64
	lo, hi := math.Inf(1), math.Inf(-1)
	for i := range x {
		v := float64(x[i])
		sum, dot, squares = sum+v, dot+v*float64(y[i]), squares+v*v
		lo, hi, peak = min(lo, v), max(hi, v), max(peak, math.Abs(v))
	}
	tolerance{1e-3, 4 * ulp}.check(t, "sums", []float32{Sum(x), Dot(x, y), SumSquares(x)}, func(i int) float64 {
		return []float64{sum, dot, squares}[i]
	})
	least, most := MinMax(x)
	exact.check(t, "extremes", []float32{least, most, MaxAbs(x)}, func(i int) float64 {
		return []float64{lo, hi, peak}[i]
	})
}

func TestLongSumsStayAccurate(t *testing.T) {
	x := slices.Repeat([]float32{0.1}, 1_000_003)
	onTiers(t, func(t *testing.T) {
		tolerance{0, 1e-5}.check(trial{T: t}, "sums", []float32{Sum(x), SumSquares(x)}, func(i int) float64 {
			return float64(len(x)) * math.Pow(float64(x[0]), float64(i+1))
		})
	})
}

func TestFloat16(t *testing.T) {
	atLengths(t, func(t trial, n int) {
		halves := fill(t, n, func() float16.Float16 { return float16.Frombits(uint16(t.Uint32())) })
		floats := fill(t, n, t.float)
		FromFloat16(floats, halves)
		exactly(t, "FromFloat16", floats, func(i int) float32 { return halves[i].Float32() })
		floats = fill(t, n, func() float32 { return t.wild() * float32(math.Exp2(float64(t.IntN(44)-28))) })
		ToFloat16(halves, floats)
		exactly(t, "ToFloat16", halves, func(i int) float16.Float16 { return float16.Fromfloat32(floats[i]) })
	})
}
