package onnxgo_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/owulveryck/onnx-go"
	"github.com/owulveryck/onnx-go/backend"
	"github.com/owulveryck/onnx-go/backend/x/gorgonnx"
	gorgonia "gorgonia.org/tensor"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/onnxgo"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

const classifier = `graph(x: float32[1,2,6,6]) {
	w = float32[4,2,3,3] {...}
	c = Conv(x, w) {kernel_shape: [3, 3], strides: [1, 1]}
	r = Relu(c)
	f = Reshape(r, [1, 64])
	v = float32[64,10] {...}
	y = MatMul(f, v)
	return y
}`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t *testing.T, text string) []byte {
	t.Helper()
	g, err := graph.Parse(ops.Standard(), text)
	check(t, err)
	file, err := (&models.Model{Graph: g}).Encode(models.WriteOptions{})
	check(t, err)
	return file
}

// A program is what users of onnx-go write.
type program struct {
	backend.ComputationBackend
	model *onnx.Model
}

func load(t *testing.T, b backend.ComputationBackend, file []byte) program {
	t.Helper()
	p := program{b, onnx.NewModel(b)}
	check(t, p.model.UnmarshalBinary(file))
	return p
}

func (p program) run(t *testing.T, x *tensor.Tensor) []gorgonia.Tensor {
	t.Helper()
	data := slices.Clone(tensor.Data[float32](x))
	check(t, p.model.SetInput(0, gorgonia.New(gorgonia.WithShape(x.Shape()...), gorgonia.WithBacking(data))))
	check(t, p.Run())
	outputs, err := p.model.GetOutputTensors()
	check(t, err)
	return outputs
}

func floats(t gorgonia.Tensor) []float32 {
	if v, ok := t.Data().(float32); ok {
		return []float32{v}
	}
	return t.Data().([]float32)
}

// agree fails unless got has want's shape, and its elements to a small part of the greatest.
func agree(t *testing.T, got gorgonia.Tensor, want []float32, shape ...int) {
	t.Helper()
	limit := 1e-5 * float64(max(slices.Max(want), -slices.Min(want)))
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= limit }
	if !slices.Equal(got.Shape(), shape) || !slices.EqualFunc(floats(got), want, near) {
		t.Errorf("got %v %v, want %v %v", got.Shape(), got.Data(), shape, want)
	}
}

func noise(seed int, shape ...int) *tensor.Tensor {
	x, random := tensor.New(tensor.Float32, shape...), rand.New(rand.NewPCG(uint64(seed), 1))
	for i := range x.Len() {
		tensor.Data[float32](x)[i] = 2*random.Float32() - 1
	}
	return x
}

func TestGivesGorgoniasAnswers(t *testing.T) {
	file := encode(t, classifier)
	ours, theirs := load(t, onnxgo.NewGraph(), file), load(t, gorgonnx.NewGraph(), file)
	for seed := range 3 {
		x := noise(seed, 1, 2, 6, 6)
		agree(t, ours.run(t, x)[0], floats(theirs.run(t, x)[0]), 1, 10)
	}
}

func TestGivesTheFilesAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		body  string
		opset int
	}{
		"one operand twice":      {body: "y = Mul(x, x)\n return y"},
		"an omitted operand":     {body: "y = Clip(x, _, 0.25)\n return y"},
		"two results":            {body: "a, b = Split(x, [1, 2]) {axis: 1}\n return b, a"},
		"an output that is read": {body: "a = Relu(x)\n b = Neg(a)\n return a, b"},
		"a scalar":               {body: "y = ReduceSum(x) {keepdims: 0}\n return y"},
		"a vector of one":        {body: "v = Reshape(x, [-1])\n y = ReduceSum(v)\n return y"},
		"a float attribute":      {body: "y = LeakyRelu(x) {alpha: 0.5}\n return y"},
		"a text attribute":       {body: "y = Pad(x, [0, 0, 1, 0, 0, 1]) {mode: \"edge\"}\n return y"},
		"an opset that shows":    {body: "u = Unsqueeze(x, [0])\n y = Softmax(u) {axis: 2}\n return y"},
		"an opset that is given": {body: "y = Softmax(x) {axis: 1}\n return y", opset: 13},
	} {
		t.Run(name, func(t *testing.T) {
			file := encode(t, "graph(x: float32[batch,3,4]) {\n"+c.body+"\n}")
			session, err := qcompile.OpenBytes(t.Context(), file, qcompile.Options{})
			check(t, err)
			g := onnxgo.NewGraph()
			g.Opset = c.opset
			p := load(t, g, file)
			for _, batch := range []int{2, 5} {
				x := noise(batch, batch, 3, 4)
				results, err := session.Run(t.Context(), map[string]*tensor.Tensor{"x": x})
				check(t, err)
				for i, got := range p.run(t, x) {
					want := results[session.Outputs()[i].Name]
					agree(t, got, tensor.Data[float32](want), want.Shape()...)
				}
			}
		})
	}
}

func TestFollowsChangedSizesAndWeights(t *testing.T) {
	file := encode(t, "graph(x: float32[1,2]) {\n w = float32[2] {1, 2}\n y = Mul(x, w)\n return y\n}")
	p := load(t, onnxgo.NewGraph(), file)
	agree(t, p.run(t, tensor.Of([]float32{1, 1}, 1, 2))[0], []float32{1, 2}, 1, 2)
	twoRows := tensor.Of([]float32{1, 1, 2, 2}, 2, 2)
	agree(t, p.run(t, twoRows)[0], []float32{1, 2, 2, 4}, 2, 2)
	w, _ := p.model.GetNodeByName("w")
	check(t, w.(onnx.DataCarrier).SetTensor(gorgonia.New(gorgonia.WithBacking([]float32{3, 4}))))
	agree(t, p.run(t, twoRows)[0], []float32{3, 4, 6, 8}, 2, 2)
}

func TestHandsItsGraphToTheQuantizer(t *testing.T) {
	g := onnxgo.NewGraph()
	model, err := g.Model(load(t, g, encode(t, classifier)).model)
	check(t, err)
	result, err := qcompile.Quantize(t.Context(), model, func(yield func(calib.Sample, error) bool) {
		for i := 0; i < 32 && yield(calib.Sample{Inputs: map[string]*tensor.Tensor{"x": noise(i, 1, 2, 6, 6)}}, nil); i++ {
		}
	}, qcompile.QuantizeOptions{})
	check(t, err)
	if s := result.Summary; *s.SQNR < qcompile.DefaultMinSQNR || *s.Int8MACPercent != 100 {
		t.Errorf("%.1f dB, with %.0f%% of multiply-adds in int8", *s.SQNR, *s.Int8MACPercent)
	}
}

func TestRefusesWhatItCannotRun(t *testing.T) {
	if onnxgo.NewGraph().Run() == nil {
		t.Error("an empty backend ran")
	}
	p := load(t, onnxgo.NewGraph(), encode(t, classifier))
	for want, x := range map[string]gorgonia.Tensor{
		`input "x"`: gorgonia.New(gorgonia.WithBacking([]string{"a", "b"})),
		"Conv":      gorgonia.New(gorgonia.WithBacking([]float32{1, 2})),
	} {
		check(t, p.model.SetInput(0, x))
		if err := p.Run(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestOtherProgramsLinkNoneOfIt(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", "../cmd/qcompile").Output()
	check(t, err)
	for _, name := range []string{"owulveryck", "gorgonia", "gogo/protobuf"} {
		if strings.Contains(string(linked), name) {
			t.Errorf("the command links %s", name)
		}
	}
}

func TestAsksWhereAGuessWouldMatter(t *testing.T) {
	start := func(text string, opset int) (*onnxgo.Graph, program, error) {
		b := onnxgo.NewGraph()
		b.Opset = opset
		p := load(t, b, encode(t, text))
		check(t, p.model.SetInput(0, gorgonia.New(gorgonia.WithShape(1, 2, 2), gorgonia.WithBacking([]float32{1, 1, 1, 1}))))
		return b, p, b.Run()
	}
	const softmax = "graph(x: float32[1,2,2]) { y = Softmax(x)  return y }"
	if _, _, err := start(softmax, 0); !errors.Is(err, onnxgo.ErrOpset) {
		t.Errorf("got %v, want a request for the opset", err)
	}
	for text, opset := range map[string]int{softmax: 13, strings.Replace(softmax, "(x) ", "(x) {axis: 2}", 1): 0} {
		_, p, err := start(text, opset)
		check(t, err)
		outputs, err := p.model.GetOutputTensors()
		check(t, err)
		agree(t, outputs[0], []float32{0.5, 0.5, 0.5, 0.5}, 1, 2, 2)
	}
}
