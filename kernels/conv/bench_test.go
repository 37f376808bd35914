package conv

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/gemm/gemmtest"
)

// layers are from ResNets and MobileNetV2.
var layers = []struct{ size, inputs, outputs, groups, kernel, stride int }{
	{224, 3, 64, 1, 7, 2}, {56, 64, 64, 1, 3, 1}, {28, 128, 128, 1, 3, 1}, {14, 256, 256, 1, 3, 1},
	{7, 512, 512, 1, 3, 1}, {56, 64, 128, 1, 3, 2}, {56, 64, 256, 1, 1, 1}, {56, 256, 64, 1, 1, 1},
	{28, 128, 512, 1, 1, 1}, {14, 1024, 256, 1, 1, 1}, {7, 512, 2048, 1, 1, 1},

	{224, 3, 32, 1, 3, 2}, {112, 32, 16, 1, 1, 1}, {112, 16, 96, 1, 1, 1}, {56, 24, 144, 1, 1, 1},
	{56, 144, 24, 1, 1, 1}, {14, 96, 576, 1, 1, 1}, {112, 32, 32, 32, 3, 1}, {112, 96, 96, 96, 3, 2},
	{56, 144, 144, 144, 3, 1}, {14, 384, 384, 384, 3, 1}, {7, 960, 960, 960, 3, 1},
}

func eachLayer(b *testing.B, run func(b *testing.B, p problem)) {
	for _, l := range layers {
		name := fmt.Sprintf("%d_%dto%d_g%d_k%d_s%d", l.size, l.inputs, l.outputs, l.groups, l.kernel, l.stride)
		b.Run(name, func(b *testing.B) {
			run(b, image(Auto, l.size, l.size, l.inputs, l.outputs, l.groups, l.kernel, l.stride))
		})
	}
}

func measure[T Element](b *testing.B, f *Filter[T], p problem, x []T, out *gemm.Output) {
	plan := f.Plan(p.Geometry, 1)
	scratch := make([]byte, plan.ScratchBytes())
	for b.Loop() {
		for task := range plan.Tasks() {
			plan.Run(task, x, out, scratch)
		}
	}
	b.ReportMetric(float64(b.N*product(p.Output)*p.weightSize())/float64(b.Elapsed().Nanoseconds()), "GMAC/s")
}

func BenchmarkInt8(b *testing.B) {
	eachLayer(b, func(b *testing.B, p problem) {
		out := gemm.Output{Scale: gemmtest.Values(p.Outputs, rand.Float32), Quantization: gemm.Quantization{Max: 255}}
		out.Uint8 = gemm.Matrix[uint8]{Data: make([]uint8, p.outputSize()), Stride: p.Outputs}
		x := gemmtest.Values(p.inputSize(), func() uint8 { return uint8(rand.Uint32()) })
		measure(b, PackInt8(int8Weights(rand.New(rand.NewPCG(1, 2)), p), p.Shape, Options{}), p, x, &out)
	})
}

func BenchmarkFloat(b *testing.B) {
	eachLayer(b, func(b *testing.B, p problem) {
		out := gemm.Output{Float32: gemm.Matrix[float32]{Data: make([]float32, p.outputSize()), Stride: p.Outputs}}
		f := PackFloat(gemmtest.Values(p.weightSize(), rand.Float32), p.Shape, Options{})
		measure(b, f, p, gemmtest.Values(p.inputSize(), rand.Float32), &out)
	})
}

func BenchmarkPackInt8(b *testing.B) {
	eachLayer(b, func(b *testing.B, p problem) {
		w := int8Weights(rand.New(rand.NewPCG(1, 2)), p)
		b.SetBytes(int64(len(w)))
		for b.Loop() {
			PackInt8(w, p.Shape, Options{}).Plan(p.Geometry, 1)
		}
	})
}
