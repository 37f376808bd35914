package models_test

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/randomgraph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

var tight = graph.Limits{TensorBytes: 1 << 18, MemoryBytes: 1 << 24, FoldBytes: 1 << 20, LoopTrips: 100}

// panicked matches the error that a recovered panic becomes.
var panicked = regexp.MustCompile(`panic: |runtime error|shape rule failed|expansion failed`)

// inBranch returns a graph whose statements make z from x where a mismatch of shapes is not an error until it is run.
func inBranch(statements string) string {
	return `graph(x: float32[1,1,2,2], c: bool[]) {
		y = If(c) {else_branch: graph() { return x }, then_branch: graph() { ` + statements + ` return z }}
		return y }`
}

const codes = `q = QuantizeLinear(x, 0.1)  d = DequantizeLinear(q, 0.1)  `

// misfits have operands that don't fit their nodes, and that a pass could take on trust.
var misfits = []string{
	inBranch(codes + `w = DequantizeLinear(int8[1,1,1,1] {1}, 0.1, int8[0] {})  z = Conv(d, w)`),
	inBranch(codes + `w = DequantizeLinear(int8[1,1,1,1] {1}, float32[0] {})  b = DequantizeLinear(int32[1] {1}, 0.1)
		z = Conv(d, w, b)`),
	inBranch(`z = Conv(x, float32[1] {1})`),
	inBranch(`z = ConvTranspose(x, float32[2,1,3,3] {...}) {group: 8}`),
	inBranch(`a = Conv(x, float32[1] {1})  z = MatMul(a, float32[] {1})`),
	inBranch(`z = Resize(x, _, _, int64[1,2] {3, 3}) {axes: [2, 3]}`),
	inBranch(`a = Reshape(x, [1, 1, 4])  q = QuantizeLinear(a, 0.1)  d = DequantizeLinear(q, 0.1)
		k = DequantizeLinear(int8[2,4] {...}, float32[0] {})  w = Reshape(k, [1, 1, 4])
		r = DequantizeLinear(int8[1,1,1] {1}, 0.1)  z = RNN(d, w, r) {hidden_size: 1}`),
	inBranch(`z = MatMul(x, float32[] {1})`),
	inBranch(`q = QuantizeLinear(x, 0.1, uint8[0] {})  z = DequantizeLinear(q, 0.1)`),
	`graph(x: float32[3,1,2], h0: float32[1,2], c0: float32[1,4]) {
		h1, c1 = Scan(h0, c0, x) {num_scan_inputs: 1, body: graph(h: float32[1,2], c: float32[1,4], row: float32[1,2]) {
			a = MatMul(row, float32[2,16] {...})  b = MatMul(h, float32[2,16] {...})  gates = Add(a, b)
			i, f, g, o = Split(gates, [4, 4, 4, 4]) {axis: 1}
			si = Sigmoid(i)  sf = Sigmoid(f)  so = Sigmoid(o)  tg = Tanh(g)
			kept = Mul(sf, c)  new = Mul(si, tg)  next = Add(kept, new)  tc = Tanh(next)  wide = Mul(so, tc)
			narrow = MatMul(wide, float32[3,2] {...})
			return narrow, next }}
		return h1 }`,
}

// newest has the operators of the last opsets, and the narrow types.
const newest = `graph(x: float32[2,3]) {
	a = Log1p(x)  b = Expm1(a)  c = GeGLU(b, x)  d = LogCumSumExp(c) {axis: 1}  e = Mod(d, 2)
	g = GroupedMatMul(e, float32[2,3,2] {...}, int64[2,1] {1, 0})
	q = QuantizeLinear(g, 0.5, int4[] {1})  r = Transpose(q)  h = Cast(r) {to: 16}  u = Cast(h) {to: 2}
	p = Pack(u) {radix: 3, group_size: 5}  y = Unpack(p, int64[] {2}) {bits: 4}
	return y }`

// FuzzModel checks that any file is refused or gives a valid graph, which can be written, lowered, run and quantized
// without a panic, even one that is recovered.
func FuzzModel(f *testing.F) {
	for _, file := range seeds(f) {
		f.Add(file, []byte{}, false)
	}
	for _, text := range misfits {
		file, _ := encode(f, &models.Model{Graph: parse(f, text)}, 0)
		f.Add(file, []byte{}, true)
	}
	f.Fuzz(func(t *testing.T, file, edits []byte, quantize bool) {
		if err := exercise(t, damage(file, edits), quantize); err != nil && panicked.MatchString(err.Error()) {
			t.Fatal(err)
		}
	})
}

func seeds(t testing.TB) (files [][]byte) {
	add := func(m *models.Model, err error) {
		if err != nil {
			t.Fatal(err)
		}
		for _, opset := range []int{0, models.NewestOpset} {
			file, _ := encode(t, m, opset)
			files = append(files, file)
		}
	}
	for _, c := range readable {
		files = append(files, marshal(t, message(t, c.file)))
	}
	for _, op := range []string{"Einsum", "Concat", "Sum", "Mean", "Max"} {
		attribute := map[string]string{
			"Einsum": `attributes {name: "equation" kind: STRING text: "i,i,i"}`,
			"Concat": `attributes {name: "axis" kind: INT}`,
		}
		files = append(files, marshal(t, message(t, node(op, `inputs: ["x", "", "x"] `+attribute[op]))))
	}
	for file := range damaged {
		files = append(files, marshal(t, message(t, file)))
	}
	for _, statements := range contributed {
		files = append(files, contributedFile(t, statements))
	}
	add(&models.Model{Graph: parse(t, newest)}, nil)
	for _, c := range newer {
		add(&models.Model{Graph: parse(t, c.graph)}, nil)
	}
	for _, c := range rare {
		file, _ := encode(t, &models.Model{Graph: parse(t, c.graph)}, models.NewestOpset)
		files = append(files, file)
	}
	for seed := range uint64(30) {
		g, err := randomgraph.New(seed, randomgraph.Kind(seed%3))
		add(&models.Model{Graph: g}, err)
	}
	add(models.Encoder{
		Layers: 1, Heads: 2, HeadSize: 4, Vocabulary: 5, Positions: 4, Pooling: models.MaskedMean,
	}.Build())
	return files
}

// exercise returns the first error on a file's way through the product.
func exercise(t *testing.T, file []byte, quantize bool) error {
	m, err := models.Decode(file, models.ReadOptions{Limits: tight})
	if err != nil {
		return err
	}
	if err := m.Graph.Verify(); err != nil {
		t.Fatalf("the graph is not valid: %v", err)
	}
	if written, err := m.Encode(models.WriteOptions{}); err == nil {
		// A declared size and an inferred one may together be too large.
		_, err := models.Decode(written, models.ReadOptions{})
		if err != nil && !strings.Contains(err.Error(), "too large") {
			t.Fatalf("what was written can't be read: %v", err)
		}
	} else if panicked.MatchString(err.Error()) {
		return err
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	options, inputs := qcompile.Options{Threads: 1, Limits: tight}, sample(m.Graph)
	session, err := qcompile.Compile(ctx, m, options)
	if err == nil {
		_, err = session.Run(ctx, inputs)
	}
	if err == nil && quantize {
		samples := func(yield func(calib.Sample, error) bool) { yield(calib.Sample{Inputs: inputs}, nil) }
		o := qcompile.QuantizeOptions{Options: options, MinSQNR: qcompile.NoSearch}
		_, err = qcompile.Quantize(ctx, m, samples, o)
	}
	return err
}

// sample returns inputs for g, with 3 for each size that is open. It returns nil if they would be large.
func sample(g *graph.Graph) map[string]*tensor.Tensor {
	inputs := map[string]*tensor.Tensor{}
	for _, v := range g.Inputs() {
		var shape tensor.Shape
		for _, d := range v.Type().Dims {
			size, fixed := d.Size()
			if !fixed {
				size = 3
			}
			shape = append(shape, size)
		}
		if size, err := shape.Bytes(tensor.Float64); err != nil || size > 1<<17 {
			return nil
		}
		x := tensor.New(tensor.Float32, shape...)
		for i := range x.Len() {
			tensor.Data[float32](x)[i] = float32((i*7+6)%11)/2 - 2
		}
		inputs[v.Name()] = x.Cast(v.Type().DType)
	}
	return inputs
}

func run(ctx context.Context, g *graph.Graph, inputs map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	session, err := runtime.NewSession(ctx, g, runtime.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	return session.Run(ctx, inputs)
}
