package conv

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/gemm/gemmtest"
)

// A problem is a convolution's sizes, and the algorithm that it must get.
type problem struct {
	Shape
	Geometry
	algorithm Algorithm
}

// randomProblem draws a small problem that suits an algorithm. Its sizes cross the edges of vectors and tiles.
func randomProblem(rng *rand.Rand, algorithm Algorithm) problem {
	upTo := func(n int) int { return 1 + rng.IntN(n) }
	p := problem{Shape{upTo(20), upTo(9), upTo(3), nil}, Geometry{Batch: upTo(2)}, algorithm}
	dimensions, size := upTo(3), 7
	switch algorithm {
	case Depthwise:
		p.Outputs, p.Inputs, p.Groups, dimensions, size = max(1, upTo(6)-3), 1, upTo(40), upTo(2), 17
	case Winograd:
		p.Outputs, p.Inputs, p.Groups, dimensions, size = upTo(70), upTo(36), 1, 2, 12
	}
	p.Outputs, p.Inputs = p.Outputs*p.Groups, p.Inputs*p.Groups
	for range dimensions {
		a := axis{in: upTo(size), kernel: upTo(6 - dimensions), stride: upTo(3), pad: rng.IntN(4)}
		a.dilation = max(1, upTo(5)-2)
		if algorithm == Winograd {
			a.kernel, a.stride, a.dilation = 3, 1, 1
		}
		p.add(a, rng.IntN(4))
	}
	return p
}

// add appends a dimension, with so much padding at its end.
func (p *problem) add(a axis, end int) {
	out := max(0, a.in+a.pad+end-a.span(1))/a.stride + 1
	p.Kernel, p.Input, p.Output = append(p.Kernel, a.kernel), append(p.Input, a.in), append(p.Output, out)
	p.Strides, p.Dilations, p.Pads = append(p.Strides, a.stride), append(p.Dilations, a.dilation), append(p.Pads, a.pad)
}

// image returns a problem on one image, with a square kernel and the padding that centres it.
func image(algorithm Algorithm, height, width, inputs, outputs, groups, kernel, stride int) problem {
	p := problem{Shape{outputs, inputs, groups, nil}, Geometry{Batch: 1}, algorithm}
	for _, size := range []int{height, width} {
		p.add(axis{in: size, kernel: kernel, stride: stride, dilation: 1, pad: kernel / 2}, kernel/2)
	}
	return p
}

func problems(algorithms ...Algorithm) []problem {
	all := []problem{
		image(Patches, 37, 30, 3, 33, 1, 7, 2), image(Patches, 9, 8, 24, 70, 1, 1, 1),
		image(Patches, 9, 8, 10, 6, 2, 1, 1), image(Patches, 0, 3, 2, 2, 1, 3, 1), image(Patches, 2, 2, 0, 2, 1, 3, 1),
		image(Depthwise, 3, 90, 300, 300, 300, 3, 2), image(Depthwise, 9, 30, 200, 200, 200, 5, 1),
		image(Depthwise, 4, 15, 19, 19, 19, 3, 1), image(Depthwise, 4, 8, 5, 10, 5, 5, 1),
		image(Winograd, 9, 139, 5, 9, 1, 3, 1), image(Winograd, 5, 5, 70, 150, 1, 3, 1),
		image(Winograd, 3, 5, 261, 9, 1, 3, 1), image(Winograd, 5, 3, 259, 75, 1, 3, 1), // two blocks deep
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 120 {
		all = append(all, randomProblem(rng, Patches+Algorithm(i%3)))
	}
	return slices.DeleteFunc(all, func(p problem) bool { return !slices.Contains(algorithms, p.algorithm) })
}

func product(sizes []int) int { return Shape{Kernel: sizes}.taps() }

func (p problem) inputSize() int  { return p.Batch * product(p.Input) * p.Inputs }
func (p problem) outputSize() int { return p.Batch * product(p.Output) * p.Outputs }
func (p problem) weightSize() int { return p.Outputs * p.Inputs / p.Groups * p.taps() }

// reference convolves by the definition. The term function gets indexes into the input and the weights.
func reference[S int32 | float32](p problem, term func(x, w, output int) S) []S {
	sums := make([]S, p.outputSize())
	channels, taps := p.Inputs/p.Groups, p.taps()
	for row := range len(sums) / p.Outputs {
		for tap := range taps {
			pixel, inside := row/product(p.Output), true
			for d := range p.Kernel {
				out, t := row/product(p.Output[d+1:])%p.Output[d], tap/product(p.Kernel[d+1:])%p.Kernel[d]
				in := out*p.Strides[d] + t*p.Dilations[d] - p.Pads[d]
				pixel, inside = pixel*p.Input[d]+in, inside && 0 <= in && in < p.Input[d]
			}
			for n := 0; inside && n < p.Outputs; n++ {
				first := pixel*p.Inputs + n/(p.Outputs/p.Groups)*channels
				for c := range channels {
					sums[row*p.Outputs+n] += term(first+c, (n*channels+c)*taps+tap, n)
				}
			}
		}
	}
	return sums
}

// run runs all tasks, last first, in dirty scratch of just the promised size. It returns the plan's name.
func run[T Element](t *testing.T, f *Filter[T], p problem, x []T, out *gemm.Output, workers int) string {
	plan := f.Plan(p.Geometry, workers)
	scratch := gemmtest.Guarded(t, plan.ScratchBytes(), gemmtest.Always[byte](0xff))
	for task := plan.Tasks() - 1; task >= 0; task-- {
		plan.Run(task, x, out, scratch)
	}
	return plan.Name()
}

func checkAlgorithm(t *testing.T, name string, want Algorithm) {
	if !strings.HasPrefix(strings.Replace(name, "pointwise", "patches", 1), want.String()) {
		t.Errorf("ran %s, want %v", name, want)
	}
}

func checkInt8(t *testing.T, p problem, x []uint8, w []int8, o Options, lateZero []uint8) {
	zero := int32(o.ZeroPoint)
	if len(lateZero) > 0 {
		zero += int32(lateZero[0])
	}
	want := reference(p, func(i, j, n int) int32 {
		return (int32(x[i]) - zero) * (int32(w[j]) - int32(o.WeightZeroPoints[n]))
	})
	for i := range want {
		want[i] += o.Bias[i%p.Outputs]
	}
	for i, kernels := range gemm.Available() {
		o.Kernels = kernels
		got := gemmtest.Guarded(t, len(want), gemmtest.Always[int32](-1))
		out := gemm.Output{Int32: gemm.Matrix[int32]{Data: got, Stride: p.Outputs}, ZeroPoints: lateZero}
		checkAlgorithm(t, run(t, PackInt8(w, p.Shape, o), p, x, &out, 1+3*i), p.algorithm)
		gemmtest.Equal(t, got, want)
	}
}

func TestInt8(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, p := range problems(Patches, Depthwise, Winograd) {
		t.Run(fmt.Sprint(p), func(t *testing.T) {
			limit, zero := 16<<rng.IntN(4), 90*rng.IntN(2)
			if p.algorithm == Winograd {
				zero = 0
			}
			o := Options{Algorithm: p.algorithm}
			o.ZeroPoint, o.Bias = uint8(rng.IntN(128)), gemmtest.Values(p.Outputs, rng.Int32)
			o.WeightZeroPoints = gemmtest.Values(p.Outputs, gemmtest.Extreme[int8](rng, -zero, zero))
			x := gemmtest.Guarded(t, p.inputSize(), gemmtest.Extreme[uint8](rng, 0, 255))
			w := gemmtest.Guarded(t, p.weightSize(), gemmtest.Extreme[int8](rng, -limit, limit-1))
			checkInt8(t, p, x, w, o, gemmtest.Values(rng.IntN(2), gemmtest.Extreme[uint8](rng, 0, 128)))
		})
	}
}

// With every input at 255 and every weight at -128, 114 channels give the largest sum that Winograd can hold.
func TestWinogradStopsWhereItIsInexact(t *testing.T) {
	for _, c := range []struct {
		channels int
		zero     int8
		want     Algorithm
	}{{114, 0, Winograd}, {115, 0, Patches}, {4, 1, Patches}} {
		p, o := image(c.want, 5, 5, c.channels, 1, 1, 3, 1), Options{Algorithm: Winograd}
		o.Bias, o.WeightZeroPoints = []int32{0}, []int8{c.zero}
		checkInt8(t, p, slices.Repeat([]uint8{255}, p.inputSize()), slices.Repeat([]int8{-128}, p.weightSize()), o, nil)
	}
}

// Small integers keep float32 sums exact, whether or not multiplications are fused.
func TestFloat(t *testing.T) {
	value := gemmtest.Extreme[float32](rand.New(rand.NewPCG(5, 6)), -30, 30)
	for _, p := range problems(Patches, Depthwise) {
		t.Run(fmt.Sprint(p), func(t *testing.T) {
			x, w := gemmtest.Guarded(t, p.inputSize(), value), gemmtest.Guarded(t, p.weightSize(), value)
			want := reference(p, func(i, j, _ int) float32 { return x[i] * w[j] })
			for i, kernels := range gemm.Available() {
				o := Options{Int8Options: gemm.Int8Options{Kernels: kernels}, Algorithm: p.algorithm}
				got := gemmtest.Guarded(t, len(want), value)
				out := gemm.Output{Float32: gemm.Matrix[float32]{Data: got, Stride: p.Outputs}}
				checkAlgorithm(t, run(t, PackFloat(w, p.Shape, o), p, x, &out, 1+3*i), p.algorithm)
				gemmtest.Equal(t, got, want)
			}
		})
	}
}

func TestTasksDoNotAllocate(t *testing.T) {
	for algorithm, groups := range map[Algorithm]int{Patches: 2, Depthwise: 4, Winograd: 1} {
		p := image(algorithm, 6, 6, 4, 4, groups, 3, 1)
		plan := PackInt8(make([]int8, p.weightSize()), p.Shape, Options{Algorithm: algorithm}).Plan(p.Geometry, 1)
		checkAlgorithm(t, plan.Name(), algorithm)
		x, scratch := make([]uint8, p.inputSize()), make([]byte, plan.ScratchBytes())
		out := gemm.Output{Uint8: gemm.Matrix[uint8]{Data: make([]uint8, p.outputSize()), Stride: p.Outputs}}
		if n := testing.AllocsPerRun(20, func() { plan.Run(0, x, &out, scratch) }); n != 0 {
			t.Errorf("%s allocates %v times", plan.Name(), n)
		}
	}
}

// Sums are checked as int32 above. This checks that each algorithm gives the output stage the right rows and columns.
func TestAlgorithmsAgreeThroughTheOutputStage(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	anyByte, whole := gemmtest.Extreme[uint8](rng, 0, 255), gemm.Quantization{ZeroPoint: 128, Max: 255}
	for algorithm, groups := range map[Algorithm]int{Depthwise: 70, Winograd: 1} {
		p := image(algorithm, 9, 19, 70, 70, groups, 3, 1)
		x, w := gemmtest.Values(p.inputSize(), anyByte), int8Weights(rng, p)
		residual := gemm.Matrix[uint8]{Data: gemmtest.Guarded(t, p.outputSize(), anyByte), Stride: p.Outputs}
		out := gemm.Output{
			Scale: gemmtest.Guarded(t, p.Outputs, func() float32 { return rng.Float32() / 1000 }), Quantization: whole,
			Add: gemm.Add{Residual: residual, Scale: 0.6, ResidualScale: 0.4, Quantization: whole},
		}
		result := func(a Algorithm) []uint8 {
			out.Uint8 = gemm.Matrix[uint8]{Data: gemmtest.Guarded(t, p.outputSize(), anyByte), Stride: p.Outputs}
			checkAlgorithm(t, run(t, PackInt8(w, p.Shape, Options{Algorithm: a}), p, x, &out, 3), a)
			return out.Uint8.Data
		}
		gemmtest.Equal(t, result(algorithm), result(Patches))
	}
}

// int8Weights returns weights that are safe in groups of four.
func int8Weights(rng *rand.Rand, p problem) []int8 {
	return gemmtest.Values(p.weightSize(), func() int8 { return int8(rng.IntN(65) - 32) })
}
