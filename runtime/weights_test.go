package runtime_test

import (
	goruntime "runtime"
	"testing"
	"weak"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// layers has each kind of packed weights. Only the one named "read" is also read as it is.
const layers = `graph(x: float32[n,64], image: float32[1,4,5,5], codes: uint8[2,64], frames: float32[3,1,8],
	planes: uint8[1,32,24,24]) {
	twice = float32[64,64] {...}
	read = float32[64,64] {...}
	a = MatMul(x, twice)  b = qcompile.Linear(a, twice)  c = Gemm(b, read) {transB: 1}
	row = Gather(read, [3])  d = Add(c, row)
	e = qcompile.BlockLinear(d, int4[64,20] {...}, _, float32[2,20] {...}) {block_sizes: [32]}
	f = Conv(image, float32[6,4,3,3] {...})  g = ConvTranspose(f, float32[6,4,2,2] {...})
	h = qcompile.IntLinear(codes, int8[64,7] {...})
	i = LSTM(frames, float32[1,16,8] {...}, float32[1,16,4] {...}) {hidden_size: 4}
	j = qcompile.IntConv(planes, int8[32,32,3,3] {...})
	k = qcompile.IntConv(planes, int8[4,32,3,3] {...}) {strides: [2, 2]}
	return e, g, h, i, j, k
}`

func ramp(d tensor.DType, shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	for i := range t.Len() {
		tensor.Data[float32](t)[i] = float32(i % 7)
	}
	return t.Cast(d)
}

func TestEachFormOfWeightsGivesTheSameResults(t *testing.T) {
	both := open(t, layers, runtime.Options{})
	for _, weights := range []runtime.Weights{runtime.KeepPacked, runtime.KeepSource} {
		s := open(t, layers, runtime.Options{Weights: weights})
		for _, rows := range []int{1, 9, 1} {
			inputs := tensors{
				"x": ramp(tensor.Float32, rows, 64), "image": ramp(tensor.Float32, 1, 4, 5, 5),
				"codes": ramp(tensor.Uint8, 2, 64), "frames": ramp(tensor.Float32, 3, 1, 8),
				"planes": ramp(tensor.Uint8, 1, 32, 24, 24),
			}
			got := run(t, s, inputs)
			for name, want := range run(t, both, inputs) {
				wantTensor(t, got[name], want)
			}
		}
	}
}

func TestPackedWeightsLetGoOfTheirSource(t *testing.T) {
	g, err := graph.Parse(ops.Standard(), layers)
	if err != nil {
		t.Fatal(err)
	}
	storage := map[*graph.Value]weak.Pointer[byte]{}
	for _, v := range g.Constants() {
		if v.Const().Rank() > 1 {
			storage[v] = weak.Make(&v.Const().Bytes()[0])
		}
	}
	s, err := runtime.NewSession(t.Context(), g, runtime.Options{Weights: runtime.KeepPacked})
	if err != nil {
		t.Fatal(err)
	}
	goruntime.GC()
	for v, first := range storage {
		if alive := first.Value() != nil; alive != (v.Name() == "read") {
			t.Errorf("%s of %v: alive is %v", v.Name(), v.Type(), alive)
		}
	}
	goruntime.KeepAlive(s)
}
