package main

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/cli"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

const siamese = `graph(spectrogram: float32[batch,1,32,32]) {
	left = Conv(spectrogram, float32[8,1,3,3] {...}) {strides: [2, 2]}
	right = Conv(spectrogram, float32[8,1,3,3] {...}) {strides: [2, 2]}
	apart = com.example.AbsDiff(left, right)
	mixed = Conv(apart, float32[4,8,3,3] {...}) {strides: [4, 4]}
	flat = Flatten(mixed)
	scores = MatMul(flat, float32[64,10] {...})
	soft = Tanh(scores)
	y = Div(soft, 3)
	return y, scores
}`

var options = qcompile.Options{Ops: extensions.Ops}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func model(t *testing.T) *models.Model {
	t.Helper()
	g, err := graph.Parse(extensions.Ops, siamese)
	check(t, err)
	return &models.Model{Graph: g}
}

// samples are uniform in [0, 1], and reach both ends.
func samples(yield func(calib.Sample, error) bool) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 32 {
		x := make([]float32, 32*32)
		for i := range x {
			x[i] = float32(random.IntN(256)) / 255
		}
		if !yield(calib.Sample{Inputs: map[string]*tensor.Tensor{"spectrogram": tensor.Of(x, 1, 1, 32, 32)}}, nil) {
			return
		}
	}
}

// quantize returns the model as it is read back from its quantized file.
func quantize(t *testing.T, o qcompile.QuantizeOptions) *models.Model {
	t.Helper()
	o.MinSQNR = -1
	result, err := qcompile.Quantize(t.Context(), model(t), samples, o)
	check(t, err)
	file, err := result.Model.Encode(models.WriteOptions{})
	check(t, err)
	quantized, err := models.Decode(file, models.ReadOptions{Ops: extensions.Ops})
	check(t, err)
	return quantized
}

func TestOperatorEvaluates(t *testing.T) {
	g, err := graph.Parse(extensions.Ops, `graph() {
		y = com.example.AbsDiff(float32[3] {1, -2, 3}, float32[3] {4, -2, -1})
		return y
	}`)
	check(t, err)
	got, err := runtime.Evaluate(t.Context(), g, runtime.Options{})
	check(t, err)
	if !got[0].Equal(tensor.Of([]float32{3, 0, 4})) {
		t.Errorf("got %v, want [3 0 4]", tensor.Data[float32](got[0]))
	}
	_, err = graph.Parse(extensions.Ops, `graph(a: float32[2], b: float32[3]) {
		y = com.example.AbsDiff(a, b)
		return y
	}`)
	if err == nil || !strings.Contains(err.Error(), "of one shape") {
		t.Errorf("got %v for operands of two shapes", err)
	}
}

func TestTwinIsExact(t *testing.T) {
	passtest.Run(t, passtest.Case{Ops: extensions.Ops, WantOps: quantizedAbsDiff.Name, Graph: `
		graph(a: uint8[4096], b: uint8[4096]) {
			u = DequantizeLinear(a, 0.03, uint8[] {100})
			v = DequantizeLinear(b, 0.05, uint8[] {7})
			d = com.example.AbsDiff(u, v)
			y = QuantizeLinear(d, 0.04, uint8[] {3})
			return y
		}`}, lower.Pipeline()...)
}

func TestOperatorRunsInInt8FromAFile(t *testing.T) {
	ran, traced := map[string]int{}, options
	traced.Trace = func(e runtime.Event) { ran[e.Node.Op().Name]++ }
	quantized := quantize(t, qcompile.QuantizeOptions{})
	session, err := qcompile.Compile(t.Context(), quantized, traced)
	check(t, err)
	_, err = session.Run(t.Context(), map[string]*tensor.Tensor{"spectrogram": tensor.New(tensor.Float32, 2, 1, 32, 32)})
	check(t, err)
	if ran[quantizedAbsDiff.Name] != 1 || ran[absDiff.Name] != 0 {
		t.Errorf("ran %v, want the twin alone", ran)
	}
	comparison, err := qcompile.Compare(t.Context(), model(t), quantized, samples, qcompile.CompareOptions{})
	check(t, err)
	if db := comparison.Outputs[1].SQNR; db < 25 {
		t.Errorf("the scores have %.1f dB, want 25 or more", db)
	}
}

func TestObserverSetsTheRange(t *testing.T) {
	x := quantize(t, qcompile.QuantizeOptions{Observer: headroom}).Graph.Inputs()[0]
	if got, want := x.Consumer().Input(1).Const(), tensor.Scalar[float32](1.25/255); !got.Equal(want) {
		t.Errorf("the input's scale is %v, want 1.25/255", tensor.Data[float32](got))
	}
}

func TestTargetQuantizesOnlyConvolutionsSymmetrically(t *testing.T) {
	for n := range quantize(t, qcompile.QuantizeOptions{Target: &npu}).Graph.Nodes() {
		if n.Is("Conv", "MatMul", "Gemm") && n.Input(1).Producer().Is("DequantizeLinear") != n.Is("Conv") {
			t.Errorf("%v reads its weights from %v", n, n.Input(1).Producer())
		}
		if n.Is("QuantizeLinear") && !n.Input(2).Const().Equal(tensor.Scalar[int8](0)) {
			t.Errorf("%v is not symmetric", n)
		}
	}
}

func TestCommandLineHasThemAll(t *testing.T) {
	float, quantized := filepath.Join(t.TempDir(), "float.onnx"), filepath.Join(t.TempDir(), "int8.onnx")
	check(t, model(t).Write(t.Context(), float, models.WriteOptions{}))
	args := []string{
		"quantize", float, "--data", "../../internal/demo/calib.npz", "-o", quantized, "--min-sqnr", "0",
		"--observer", "headroom", "--target", "npu",
	}
	var said bytes.Buffer
	if status := cli.Run(t.Context(), extensions, args, &said, &said); status != 0 {
		t.Fatalf("status %d: %s", status, &said)
	}
	written, err := models.Read(quantized, models.ReadOptions{Ops: extensions.Ops})
	check(t, err)
	if text := written.Graph.String(); strings.Contains(text, "Div(") || !strings.Contains(text, absDiff.Name) {
		t.Errorf("want the operator, and no division:\n%s", text)
	}
	if cli.Run(t.Context(), cli.Extensions{}, []string{"inspect", quantized}, &said, &said) != 1 {
		t.Error("the standard command line read the custom operator")
	}
}
