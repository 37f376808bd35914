package endtoend

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

func comparand(t *testing.T, text string) *models.Model {
	t.Helper()
	g, err := graph.Parse(ops.Standard(), text)
	if err != nil {
		t.Fatal(err)
	}
	return &models.Model{Graph: g}
}

// noiseFor returns samples of noise, which edit may change.
func noiseFor(m *models.Model, count int, edit func(map[string]*tensor.Tensor)) calib.Samples {
	return func(yield func(calib.Sample, error) bool) {
		for i := range count {
			inputs := measure.Noise(m.Graph.Inputs(), 1, uint64(i))
			if edit != nil {
				edit(inputs)
			}
			if !yield(calib.Sample{Name: fmt.Sprint(i), Inputs: inputs}, nil) {
				return
			}
		}
	}
}

// throughFile quantizes a model, without balancing or a budget, and returns what its file reads back as.
func throughFile(t *testing.T, m *models.Model, samples calib.Samples) *models.Model {
	t.Helper()
	options := qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch, Balance: passes.Pipeline{}}
	r, err := qcompile.Quantize(t.Context(), m, samples, options)
	if err != nil {
		t.Fatal(err)
	}
	file, err := r.Model.Encode(models.WriteOptions{})
	if err == nil {
		m, err = models.Decode(file, models.ReadOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// byLayer compares two models whose layers must all be matched and measured.
func byLayer(t *testing.T, float, quantized *models.Model, samples calib.Samples) []qcompile.Layer {
	t.Helper()
	c, err := qcompile.Compare(t.Context(), float, quantized, samples, qcompile.CompareOptions{Layers: true})
	if err != nil {
		t.Fatal(err)
	}
	if len(c.Layers) == 0 || c.LayerSamples > 16 {
		t.Fatalf("%d layers were measured on %d samples", len(c.Layers), c.LayerSamples)
	}
	for _, l := range c.Layers {
		if l.Precision == nil || l.Alone == nil || l.Accumulated == nil || l.Kernel == "" {
			t.Fatalf("a layer was not measured: %+v", l)
		}
	}
	return c.Layers
}

const threeConvolutions = `graph(x: float32[1,8,6,6]) {
  w1 = float32[8,8,3,3] {...}
  w2 = float32[8,1,3,3] {...}
  w3 = float32[8,8,1,1] {...}
  a = Conv(x, w1) {pads: [1, 1, 1, 1]} @first
  b = Relu(a)
  c = Conv(b, w2) {pads: [1, 1, 1, 1], group: 8} @second
  d = Relu(c)
  y = Conv(d, w3) @third
  return y
}`

func nodeCalled(m *models.Model, name string) *graph.Node {
	nodes := slices.Collect(m.Graph.Walk())
	return nodes[slices.IndexFunc(nodes, func(n *graph.Node) bool { return n.Name() == name })]
}

func TestLayersBlameTheLayerAtFault(t *testing.T) {
	float := comparand(t, threeConvolutions)
	samples := noiseFor(float, 40, nil)
	quantized := throughFile(t, float, samples)
	codes := nodeCalled(quantized, "second").Input(1).Producer().Input(0).Const()
	slices.Reverse(codes.Bytes()[:36])

	l := byLayer(t, float, quantized, samples)
	if *l[0].Alone < 30 || *l[1].Alone > 15 || *l[2].Alone < 30 {
		t.Errorf("alone: %.1f, %.1f and %.1f dB, want only the second low", *l[0].Alone, *l[1].Alone, *l[2].Alone)
	}
	if math.Abs(*l[0].Accumulated-*l[0].Alone) > 0.1 || *l[2].Accumulated > 15 {
		t.Errorf("accumulated: %.1f dB at the first and %.1f at the last", *l[0].Accumulated, *l[2].Accumulated)
	}
	if r := l[0].Range; *l[0].Precision != plan.Static || l[0].Input != "x" || math.Abs(float64(r.Max-r.Min)-2) > 0.05 {
		t.Errorf("the first layer is %v, and takes %q over %v", l[0].Precision, l[0].Input, r)
	}
}

func TestLayersDoNotTakeBalancingForError(t *testing.T) {
	float, balanced := comparand(t, threeConvolutions), comparand(t, threeConvolutions)
	for i, names := range [][2]string{{"first", "second"}, {"second", "third"}} {
		factors, inverses := make([]float32, 8), make([]float32, 8)
		for c := range factors {
			factors[c] = 2 + float32((c+3*i)%5)/4
			inverses[c] = 1 / factors[c]
		}
		from, to := nodeCalled(balanced, names[0]), nodeCalled(balanced, names[1])
		from.SetInput(1, graph.Constant("", layer.ScaleOutputs(from, from.Input(1).Const(), factors)))
		to.SetInput(1, graph.Constant("", layer.ScaleInputs(to, to.Input(1).Const(), inverses)))
	}
	samples := noiseFor(float, 8, nil)
	quantized := throughFile(t, balanced, samples)
	want := byLayer(t, balanced, quantized, samples)
	for i, got := range byLayer(t, float, quantized, samples) {
		if math.Abs(*got.Alone-*want[i].Alone) > 2 || math.Abs(*got.Accumulated-*want[i].Accumulated) > 2 {
			t.Errorf("%s: %.1f dB alone and %.1f accumulated, but %.1f and %.1f against the balanced float model",
				got.Node, *got.Alone, *got.Accumulated, *want[i].Alone, *want[i].Accumulated)
		}
		if got.Balanced == nil || want[i].Balanced != nil {
			t.Errorf("%s: rescaling is not told from its absence", got.Node)
		}
	}
}

func TestLayersDoNotTakeARemovedTailOrADeadChannelForError(t *testing.T) {
	f := newFixture(t, `graph(x: float32[1,8,8,8]) {
		w1 = float32[8,8,1,1] {...}
		stem = Conv(x, w1)
		a = Relu(stem)
		w2 = float32[8,8,1,1] {...}
		inner = Conv(a, w2)
		b = Relu(inner)
		w3 = float32[8,8,1,1] {...}
		branch = Conv(b, w3, float32[8] {3, -40, 0, 0, 0, 0, 0, 0})
		sum = Add(branch, a)
		c = Relu(sum)
		y = Conv(c, float32[8,8,1,1] {...})
		return y }`, edits{
		"w1": func(i int, v float32) float32 { return v * float32(int(1)<<(i/8)) / 16 },
		"w2": func(i int, v float32) float32 { return v * float32(int(1)<<(i/8)) / 64 },
		"w3": func(i int, v float32) float32 { return v * []float32{1e-9, 1}[min(i/8, 1)] },
	})
	r := f.quantize(qcompile.QuantizeOptions{})
	branch := byLayer(t, f.model, f.reread(r.Model), f.samples(0, 8))[2]
	if branch.Balanced == nil || *branch.Alone < 25 {
		t.Errorf("%s has %.1f dB alone, in\n%v", branch.Node, *branch.Alone, r.Model.Graph)
	}
}

func TestLayersCountAClippedTailThatTheSumRaises(t *testing.T) {
	const text = `graph(x: float32[1,2,4,4]) {
		branch = Conv(x, float32[2,2,1,1] {2, 1, -1, 2}) @branch
		%s
		raised = Add(x, 5)
		sum = Add(term, raised)
		y = Relu(sum)
		return y }`
	float := comparand(t, fmt.Sprintf(text, "term = Identity(branch)"))
	clipped := comparand(t, fmt.Sprintf(text, "q = QuantizeLinear(branch, 0.02)\nterm = DequantizeLinear(q, 0.02)"))
	if l := byLayer(t, float, clipped, noiseFor(float, 4, nil))[0]; *l.Alone > 10 {
		t.Errorf("%.1f dB alone, though every negative result is lost", *l.Alone)
	}
}

func TestLayersWithRangesByRow(t *testing.T) {
	float := comparand(t, threeConvolutions)
	for _, l := range byLayer(t, float, throughFile(t, float, nil), noiseFor(float, 2, nil)) {
		if *l.Precision != plan.Dynamic || l.Range != nil || *l.Alone < 30 || *l.Alone > 70 {
			t.Errorf("%s is %v at %.1f dB", l.Node, l.Precision, *l.Alone)
		}
	}
}

// These are the forms and names that ONNX Runtime's quantizer writes. It drops a ReLU, and pools codes.
func TestLayersOfAnotherTool(t *testing.T) {
	float := comparand(t, `graph(x: float32[1,2,4,4]) {
	  w = float32[2,2,1,1] {0.5, -0.25, 0.75, 0.5}
	  a = Conv(x, w) @first
	  b = Relu(a)
	  c = MaxPool(b) {kernel_shape: [2, 2]}
	  y = Conv(c, w) @second
	  return y
	}`)
	const head = `graph(x: float32[1,2,4,4]) {
	  w = int8[2,2,1,1] {2, -1, 3, 2}
	  none = int8[] {0}
	  low = uint8[] {0}
	  mid = uint8[] {128}
	  xq = QuantizeLinear(x, 0.008, mid)
	`
	forms := map[string]string{
		"operators": `a_quantized = QLinearConv(xq, 0.008, mid, w, 0.25, none, 0.005, low) @first_quant
		  c_quantized = MaxPool(a_quantized) {kernel_shape: [2, 2]}
		  y_quantized = QLinearConv(c_quantized, 0.005, low, w, 0.25, none, 0.01, mid) @second_quant
		  y = DequantizeLinear(y_quantized, 0.01, mid)`,
		"pairs": `xd = DequantizeLinear(xq, 0.008, mid)
		  wd = DequantizeLinear(w, 0.25, none)
		  b = Conv(xd, wd) @first
		  bq = QuantizeLinear(b, 0.005, low)
		  bd = DequantizeLinear(bq, 0.005, low)
		  c = MaxPool(bd) {kernel_shape: [2, 2]}
		  cq = QuantizeLinear(c, 0.005, low)
		  cd = DequantizeLinear(cq, 0.005, low)
		  y_QuantizeLinear_Input = Conv(cd, wd) @second
		  yq = QuantizeLinear(y_QuantizeLinear_Input, 0.01, mid)
		  y = DequantizeLinear(yq, 0.01, mid)`,
	}
	for name, form := range forms {
		for _, l := range byLayer(t, float, comparand(t, head+form+"\nreturn y\n}"), noiseFor(float, 8, nil)) {
			if *l.Precision != plan.Static || l.Range == nil || min(*l.Alone, *l.Accumulated) < 30 || *l.Alone > 60 {
				t.Errorf("%s: %s is %v, at %.1f dB alone and %.1f in all",
					name, l.Node, l.Precision, *l.Alone, *l.Accumulated)
			}
		}
	}
}

func TestLayersLeaveDeclaredPaddingOut(t *testing.T) {
	float := comparand(t, `graph(x: float32[1,6,8], mask: float32[1,1,1,6]) {
	  w = float32[8,8] {...}
	  q = MatMul(x, w) @project
	  y = Attention(q, q, q, mask) {q_num_heads: 2, kv_num_heads: 2}
	  return y
	}`)
	padded := func(junk float32) calib.Samples {
		return noiseFor(float, 8, func(inputs map[string]*tensor.Tensor) {
			inputs["mask"] = tensor.Of([]float32{0, 0, 0, 0, -1e9, -1e9}, 1, 1, 1, 6)
			copy(tensor.Data[float32](inputs["x"])[32:], slices.Repeat([]float32{junk}, 16))
		})
	}
	quantized := throughFile(t, float, padded(0))
	first := func(samples calib.Samples) qcompile.Layer {
		o := qcompile.CompareOptions{Layers: true, Options: qcompile.Options{ZeroPadding: true}}
		c, err := qcompile.Compare(t.Context(), float, quantized, samples, o)
		if err != nil {
			t.Fatal(err)
		}
		return c.Layers[0]
	}
	calm, wild := first(padded(0)), first(padded(50))
	if *calm.Alone != *wild.Alone || *calm.Accumulated != *wild.Accumulated {
		t.Errorf("what padding holds took the SQNR from %.1f to %.1f dB", *calm.Alone, *wild.Alone)
	}
}

func TestLayersInALoop(t *testing.T) {
	float := comparand(t, `graph(x: float32[5,1,8]) {
	  w = float32[8,8] {...}
	  y = Scan(x) {num_scan_inputs: 1, body: graph(row: float32[1,8]) {
	    z = MatMul(row, w) @inner
	    return z
	  }}
	  return y
	}`)
	samples := noiseFor(float, 8, nil)
	l := byLayer(t, float, throughFile(t, float, samples), samples)[0]
	if *l.Alone < 30 || *l.Alone > 60 || math.Abs(*l.Alone-*l.Accumulated) > 0.1 {
		t.Errorf("%.1f dB alone and %.1f accumulated, want them equal", *l.Alone, *l.Accumulated)
	}
}

func TestLayersOfUnrelatedModelsAreUnmatched(t *testing.T) {
	float := comparand(t, threeConvolutions)
	other := comparand(t, "graph(x: float32[1,8,6,6]) {\ny = Relu(x)\nreturn y\n}")
	samples := noiseFor(float, 1, nil)
	c, err := qcompile.Compare(t.Context(), float, other, samples, qcompile.CompareOptions{Layers: true})
	matched := func(l qcompile.Layer) bool { return l.Precision != nil || l.Alone != nil }
	if err != nil || len(c.Layers) != 3 || slices.ContainsFunc(c.Layers, matched) {
		t.Errorf("got %+v, %v", c, err)
	}
}
