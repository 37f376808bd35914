package linear_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

var near = opstest.Tolerance{Rel: 1e-4, Abs: 1e-4}

// A convolution is a random geometry. A transposed one goes from the shape y to the shape x.
type convolution struct {
	x, w, y                  tensor.Shape
	strides, dilations, pads []int
	groups                   int
}

func randomConvolution(r *rand.Rand) convolution {
	rank, groups := 1+r.IntN(3), 1+r.IntN(3)
	inputs, outputs, batch := 1+r.IntN(3), groups*(1+r.IntN(3)), 1+r.IntN(2)
	c := convolution{x: []int{batch, groups * inputs}, w: []int{outputs, inputs}, y: []int{batch, outputs}}
	c.groups, c.pads = groups, make([]int, 2*rank)
	for i := range rank {
		kernel, stride, dilation, out := 1+r.IntN(3), 1+r.IntN(2), 1+r.IntN(2), 3+r.IntN(3)
		c.pads[i], c.pads[rank+i] = r.IntN(2), r.IntN(2)
		c.x = append(c.x, (out-1)*stride+(kernel-1)*dilation+1-c.pads[i]-c.pads[rank+i])
		c.w, c.y = append(c.w, kernel), append(c.y, out)
		c.strides, c.dilations = append(c.strides, stride), append(c.dilations, dilation)
	}
	return c
}

func (c convolution) attrs() graph.Attrs {
	return graph.Attrs{"group": c.groups, "strides": c.strides, "dilations": c.dilations, "pads": c.pads}
}

// terms calls f with the indices of each product: y[k] += x[i] * w[j].
func (c convolution) terms(f func(i, j, k int)) {
	xStrides, wStrides, yStrides := c.x.Strides(), c.w.Strides(), c.y.Strides()
	for k := range c.y.Len() {
		output := k / yStrides[1] % c.y[1]
		for j := output * wStrides[0]; j < (output+1)*wStrides[0]; j++ {
			channel := output/(c.y[1]/c.groups)*c.w[1] + j/wStrides[1]%c.w[1]
			i, inside := k/yStrides[0]*xStrides[0]+channel*xStrides[1], true
			for a := 2; a < len(c.x); a++ {
				at := k/yStrides[a]%c.y[a]*c.strides[a-2] + j/wStrides[a]%c.w[a]*c.dilations[a-2] - c.pads[a-2]
				i, inside = i+at*xStrides[a], inside && at >= 0 && at < c.x[a]
			}
			if inside {
				f(i, j, k)
			}
		}
	}
}

func noise(r *rand.Rand, d tensor.DType, shape ...int) *tensor.Tensor {
	x := graph.New(nil).AddInput("x", graph.Type{DType: d, Dims: graph.Dims(shape...)})
	return measure.Noise([]*graph.Value{x}, 0, r.Uint64())["x"]
}

// checkNode runs a node with its inputs as constants, and again with all of them bound at run time.
func checkNode(t *testing.T, op string, attrs graph.Attrs, want *tensor.Tensor, inputs ...*tensor.Tensor) {
	t.Helper()
	g := graph.New(ops.Standard())
	var constants, fed []*graph.Value
	for i, x := range inputs {
		constants = append(constants, graph.Constant("", x))
		fed = append(fed, g.AddInput(fmt.Sprint("x", i), graph.TypeOf(x)))
	}
	b := g.Append().With(attrs)
	g.AddOutput(graph.Output{Name: "constant", Value: b.Op(op, append(fed[:1:1], constants[1:]...)...)})
	g.AddOutput(graph.Output{Name: "fed", Value: b.Op(op, fed...)})
	got, err := []*tensor.Tensor(nil), b.Err()
	if err == nil {
		got, err = opstest.Run(g, inputs...)
	}
	if err == nil {
		err = opstest.Compare(got, []*tensor.Tensor{want, want}, near)
	}
	if err != nil {
		t.Fatalf("%s%v %v: %v", op, inputs, attrs, err)
	}
}

func TestConvolutions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		c := randomConvolution(r)
		x, w, y := noise(r, tensor.Float32, c.x...), noise(r, tensor.Float32, c.w...), noise(r, tensor.Float32, c.y...)
		forward, backward := tensor.New(tensor.Float32, c.y...), tensor.New(tensor.Float32, c.x...)
		data := tensor.Data[float32]
		c.terms(func(i, j, k int) {
			data(forward)[k] += data(x)[i] * data(w)[j]
			data(backward)[i] += data(y)[k] * data(w)[j]
		})
		checkNode(t, "Conv", c.attrs(), forward, x, w)
		checkNode(t, "ConvTranspose", c.attrs(), backward, y, w)
		checkVectors(t, "Conv", c, x, w, forward)
		if c.groups == 1 {
			checkVectors(t, "ConvTranspose", c, y, w, backward)
		}
	}
}

// checkVectors checks that the matrix and the vectors of a layer's quantization rule multiply to its result.
func checkVectors(t *testing.T, op string, c convolution, x, w, y *tensor.Tensor) {
	t.Helper()
	b := graph.New(ops.Standard()).Append()
	n := b.With(c.attrs()).Node(op, 1, b.Const(x), b.Const(w))
	q, err := n.Op().Quantize(n)
	if err != nil {
		t.Fatal(err)
	}
	matrix, rows := tensor.Data[float32](w.Transpose(q.Weights[0].Order...)), y.Shape()[1]
	count, vector := q.Weights[0].Vectors([]*tensor.Tensor{x, w}, []*tensor.Tensor{y})
	depth, got := len(matrix)/rows, make([]float32, count*rows)
	patch := make([]float32, c.groups*depth)
	for i := range count {
		vector(i, patch)
		for j, weight := range matrix {
			got[i*rows+j/depth] += weight * patch[j/depth/(rows/c.groups)*depth+j%depth]
		}
	}
	byChannel := tensor.Of(got, y.Shape()[0], y.Shape()[2:].Len(), rows).Transpose(0, 2, 1)
	if err := near.Compare(byChannel.Reshape(y.Shape()...), y); err != nil {
		t.Fatalf("%s %+v: %v", op, c, err)
	}
}

func TestConvIntegerIsExact(t *testing.T) {
	r, types := rand.New(rand.NewPCG(3, 4)), []tensor.DType{tensor.Uint8, tensor.Int8}
	for i := range 60 {
		c, xType, wType := randomConvolution(r), types[i%2], types[i/2%2]
		in := []*tensor.Tensor{
			noise(r, xType, c.x...), noise(r, wType, c.w...), noise(r, xType), noise(r, wType, c.w[0]),
		}
		x, w, xZero, wZero := in[0].Ints(), in[1].Ints(), in[2].Ints(), in[3].Ints()
		if i%3 == 0 {
			in, xZero, wZero = in[:2], []int{0}, make([]int, c.w[0])
		}
		want := make([]int32, c.y.Len())
		c.terms(func(i, j, k int) { want[k] += int32((x[i] - xZero[0]) * (w[j] - wZero[j/c.w[1:].Len()])) })
		checkNode(t, "ConvInteger", c.attrs(), tensor.Of(want, c.y...), in...)
	}
}

func TestConvolutionAttributes(t *testing.T) {
	const x, w = `float32[1,1,3] {1, 2, 3}`, `float32[1,1,2] {1, 10}`
	opstest.Check(t, []opstest.Case{
		{
			Node: `Conv(` + x + `, ` + w + `, float32[1] {100}) {auto_pad: "SAME_LOWER"}`,
			Want: `float32[1,1,3] {110, 121, 132}`,
		},
		{
			Node: `ConvTranspose(` + x + `, ` + w + `, float32[1] {100}) {auto_pad: "SAME_UPPER"}`,
			Want: `float32[1,1,3] {101, 112, 123}`,
		},
		{
			Node: `ConvTranspose(` + x + `, ` + w + `) {strides: [2], output_shape: [7]}`,
			Want: `float32[1,1,7] {1, 10, 2, 20, 3, 30, 0}`,
		},
		{Node: `Conv(` + x + `, float32[1,2,1] {1, 2})`, Err: "has 1 channels"},
		{Node: `Conv(` + x + `, ` + w + `) {group: 0}`, Err: "groups"},
		{Node: `Conv(` + x + `, float32[1,1,1,1] {1})`, Err: "spatial axes"},
		{
			Node: `ConvTranspose(float32[1,1,1099511627776,0] {}, float32[1,1,1,1] {1}, float32[1] {7}) {output_shape: [1, 2]}`,
			Want: `float32[1,1,1,2] {7, 7}`,
		},
		{Node: `ConvTranspose(` + x + `, ` + w + `) {output_padding: [-1]}`, Err: "output_padding"},
	})
}

// TestResidualsThatBroadcast feeds the shapes that lowering can't rule out when sizes are unknown.
func TestResidualsThatBroadcast(t *testing.T) {
	const prelude = `graph(x: uint8[?,4], real: float32[?,3], codes: uint8[?,3]) {
		w = int8[4,3] {...}
		`
	r := rand.New(rand.NewPCG(5, 6))
	for _, rows := range [][2]int{{5, 5}, {5, 1}, {1, 5}} {
		got, err := opstest.Run(opstest.Parse(t, prelude+`
			a = qcompile.IntLinear(x, w, _, real, _, _, _, 1e-4) {min: -0.5, activation: "Tanh"}
			sums = qcompile.IntLinear(x, w, _, _, _, _, _, 1e-4)
			added = Add(sums, real)
			clamped = Clip(added, -0.5)
			wantA = Tanh(clamped)
			b = qcompile.IntLinear(x, w, _, codes, _, _, _, 1e-4) {
				y_scale: 0.03, y_zero_point: 99, sum_scale: 1.3, sum_min: 20}
			q = qcompile.IntLinear(x, w, _, _, _, _, _, 1e-4) {y_scale: 0.03, y_zero_point: 99}
			wantB = qcompile.IntAdd(q, 0.03, uint8[] {99}, codes, 1, _, 1.3, uint8[] {0}) {min: 20}
			return a, b, wantA, wantB
		}`), noise(r, tensor.Uint8, rows[0], 4),
			noise(r, tensor.Float32, rows[1], 3), noise(r, tensor.Uint8, rows[1], 3))
		if err == nil {
			err = opstest.Compare(got[:2], got[2:], near)
		}
		if err != nil {
			t.Errorf("%v rows: %v", rows, err)
		}
	}
}

func TestWeightsThatChangeAndSteadyRuns(t *testing.T) {
	g := opstest.Parse(t, `graph(x: float32[1,8,9,9], w: float32[8,8,1,1]) {
		c = Conv(x, w)
		m = MatMul(c, c)
		q, s = qcompile.QuantizeRows(m) {axis: 1}
		i = qcompile.IntConv(q, int8[8,8,3,3] {...}, _, _, _, _, _, 1e-3, s) {activation: "Gelu", y_scale: 0.1}
		d = DequantizeLinear(i, 0.1)
		y = ConvTranspose(d, float32[8,2,2,2] {...}) {strides: [2, 2]}
		return c, y
	}`)
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{})
	if err != nil {
		t.Fatal(err)
	}
	inputs, outputs := measure.Noise(g.Inputs(), 0, 1), map[string]*tensor.Tensor{}
	run := func() {
		if err := session.RunInto(t.Context(), inputs, outputs); err != nil {
			t.Fatal(err)
		}
	}
	if count := testing.AllocsPerRun(5, run); count > 0 {
		t.Errorf("a run allocates %v times", count)
	}
	clear(inputs["w"].Bytes())
	run()
	if slices.Max(tensor.Data[float32](outputs["c"])) != 0 {
		t.Error("the old weights are still in use")
	}
}
