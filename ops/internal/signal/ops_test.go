package signal_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

func TestCases(t *testing.T) {
	const signal, spectrum = `float32[1,4,1] {1, 2, 3, 4}`, `float32[1,3,2] {10, 0, -2, 2, -2, 0}`
	opstest.Check(t, []opstest.Case{
		{Node: `DFT(` + signal + `) {onesided: 1}`, Want: spectrum},
		{Node: `DFT(` + spectrum + `) {onesided: 1, inverse: 1}`, Want: signal},
		{Node: `DFT(` + signal + `, int32[] {2})`, Want: `float32[1,2,2] {3, 0, -1, 0}`},
		{Node: `DFT(float32[1,1] {3}, int64[] {3}) {inverse: 1}`, Want: `float32[3,2] {1, 0, 1, 0, 1, 0}`},
		{Node: `DFT(float32[2,0,1] {}, int64[] {1})`, Want: `float32[2,1,2] {0, 0, 0, 0}`},
		{Node: `DFT(float32[2,2,1] {1, 2, 3, 5}, _, int64[] {0})`, Want: `float32[2,2,2] {4, 0, 7, 0, -2, 0, -3, 0}`},
		{Node: `DFT(` + signal + `, _, int64[] {-1})`, Err: "the axis is the last"},
		{Node: `DFT(` + spectrum + `) {onesided: 1}`, Err: "1 is real"},
		{Node: `DFT(` + signal + `, int64[] {0})`, Err: "dft_length is 0"},
		{Node: `DFT(` + signal + `, int64[] {1099511627776})`, Err: "limit"},

		{
			Node: `STFT(` + signal + `, int64[] {2}, float32[2] {1, 2})`,
			Want: `float32[1,2,2,2] {5, 0, -3, 0, 11, 0, -5, 0}`,
		},
		{
			Node: `STFT(float32[2,3,1] {1, 2, 3, 4, 5, 6}, int64[] {2}, _, int64[] {2})`,
			Want: `float32[2,1,2,2] {3, 0, -1, 0, 9, 0, -1, 0}`,
		},
		{Node: `STFT(float32[1,2,2] {1, 2, 3, 5}, int64[] {1}) {onesided: 0}`, Want: `float32[1,1,2,2] {4, 7, -2, -3}`},
		{Node: `STFT(` + signal + `, int64[] {1}, _, int64[] {5})`, Err: "doesn't fit"},
		{Node: `STFT(` + signal + `, int64[] {1}, float32[3] {...}, int64[] {2})`, Err: "the window is"},
		{Node: `STFT(` + signal + `, int64[] {0})`, Err: "frame_step is 0"},

		{Node: `HannWindow(int64[] {4})`, Want: `float32[4] {0, 0.5, 1, 0.5}`},
		{Node: `HammingWindow(int32[] {3}) {periodic: 0}`, Want: `float32[3] {0.08, 1, 0.08}`},
		{Node: `BlackmanWindow(int64[] {4}) {output_datatype: 11}`, Want: `float64[4] {0, 0.34, 1, 0.34}`},
		{Node: `HannWindow(int64[] {-1})`, Err: "the size is -1"},
		{ // The corners are at 0, 700 and 2100 Hz, and a bin is 11200/17 Hz wide.
			Node: `MelWeightMatrix(int64[] {1}, int64[] {16}, int64[] {11200}, 0.0, 4900.0)`,
			Want: `float32[9,1] {0, 1, 0.5, 0, 0, 0, 0, 0, 0}`,
		},
		{Node: `MelWeightMatrix(int64[] {9}, int64[] {16}, int64[] {8000}, 0.0, 9000.0)`, Err: "from 0 to 4000"},
	})
}

// byDefinition returns the transform of a tensor of [samples, parts].
func byDefinition(x *tensor.Tensor, inverse bool) *tensor.Tensor {
	n, parts, data := x.Shape()[0], x.Shape()[1], tensor.Data[float64](x)
	sign, scale := -1.0, 1.0
	if inverse {
		sign, scale = 1, 1/float64(n)
	}
	var y []float64
	for k := range n {
		var sum complex128
		for i := range n {
			v := complex(data[i*parts], data[i*parts+parts-1]*float64(parts-1))
			sum += v * cmplx.Rect(scale, sign*2*math.Pi*float64(i*k%n)/float64(n))
		}
		y = append(y, real(sum), imag(sum))
	}
	return tensor.Of(y, n, 2)
}

func TestEveryKindOfLength(t *testing.T) {
	check := func(what string, attrs graph.Attrs, want *tensor.Tensor, inputs ...*tensor.Tensor) {
		got, err := opstest.Op("DFT", attrs, 1, inputs...)
		if err == nil {
			err = opstest.Tolerance{Abs: 1e-10}.Compare(got[0], want)
		}
		if err != nil {
			t.Errorf("%s of %v: %v", what, inputs[0], err)
		}
	}
	for _, n := range []int{1, 2, 3, 5, 7, 12, 20, 49, 64, 97, 101, 202, 257, 400} {
		signals := opstest.Tensors(t, fmt.Sprintf("float64[%d,1] {...}, float64[%[1]d,2] {...}", n))
		for _, x := range signals {
			check("forward", nil, byDefinition(x, false), x)
			check("inverse", graph.Attrs{"inverse": 1}, byDefinition(x, true), x)
		}
		half := byDefinition(signals[0], false).Rows(0, n/2+1)
		check("one side", graph.Attrs{"onesided": 1}, half, signals[0])
		check("from one side", graph.Attrs{"onesided": 1, "inverse": 1}, signals[0], half, tensor.Scalar(int64(n)))
	}
}

var workloads = []opstest.Workload{
	{Name: "STFT", Node: `STFT(float32[1,16000,1] {...}, int64[] {160}, float32[400] {...})`},
	{Name: "Complex", Node: `DFT(float32[16,512,2] {...}) {inverse: 1}`},
	{Name: "Prime", Node: `DFT(float32[1,4099,1] {...})`},
}

func TestAllocations(t *testing.T) { opstest.CheckAllocations(t, workloads) }
func BenchmarkOps(b *testing.B)    { opstest.BenchAll(b, workloads) }
