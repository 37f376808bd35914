package endtoend

import (
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// twoBlocks has a residual branch of each kind: the block's input, and a projection of it.
const twoBlocks = `graph(x: float32[batch,3,12,12]) {
	stem = Conv(x, float32[8,3,3,3] {...}, float32[8] {...}) {pads: [1, 1, 1, 1]}
	a = Relu(stem)
	pool = MaxPool(a) {kernel_shape: [2, 2], strides: [2, 2]}
	first = Conv(pool, float32[8,8,3,3] {...}, float32[8] {...}) {pads: [1, 1, 1, 1]}
	sum = Add(first, pool)
	b = Relu(sum)
	second = Conv(b, float32[16,8,3,3] {...}) {pads: [1, 1, 1, 1]}
	projection = Conv(b, float32[16,8,1,1] {...})
	total = Add(second, projection)
	c = Relu(total)
	up = ConvTranspose(c, float32[16,4,2,2] {...}, float32[4] {...}) {strides: [2, 2]}
	flat = Flatten(up)
	head = Gemm(flat, float32[10,576] {...}, float32[10] {...}) {transB: 1}
	return head
}`

const encoderBlock = `graph(ids: int64[batch,6], x: float32[batch,6,16]) {
	words = Gather(float32[64,16] {...}, ids)
	h = Add(words, x)
	q = MatMul(h, float32[16,16] {...})
	k = MatMul(h, float32[16,16] {...})
	v = MatMul(h, float32[16,16] {...})
	turned = Transpose(k) {perm: [0, 2, 1]}
	scores = MatMul(q, turned)
	scaled = Mul(scores, 0.1)
	p = Softmax(scaled)
	mixed = MatMul(p, v)
	sum = Add(mixed, h)
	norm = LayerNormalization(sum, float32[16] {...}, float32[16] {...})
	wide = MatMul(norm, float32[16,32] {...})
	biased = Add(wide, float32[32] {...})
	active = Gelu(biased)
	narrow = MatMul(active, float32[32,16] {...})
	y = Add(narrow, norm)
	return y
}`

func TestTensorRTFilesFollowItsRules(t *testing.T) {
	for name, c := range map[string]struct {
		graph             string
		layers, residuals int
	}{
		"residual network": {twoBlocks, 6, 2},
		"encoder":          {encoderBlock, 5, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.graph, nil)
			result := f.quantize(qcompile.QuantizeOptions{Target: new(plan.TensorRT())})
			f.wantSQNR(result, qcompile.DefaultMinSQNR)
			if layers, residuals := f.wantTensorRT(result); layers != c.layers || residuals != c.residuals {
				t.Errorf("%d layers and %d residual branches are in int8, want %d and %d, in\n%v",
					layers, residuals, c.layers, c.residuals, result.Model.Graph)
			}
		})
	}
}

func TestTensorRTHasNoDynamicRung(t *testing.T) {
	f := newFixture(t, encoderBlock, nil)
	asked := &plan.Plan{Model: f.model.Hash(), Nodes: []plan.Decision{{Node: "narrow", Precision: plan.Dynamic}}}
	result := f.quantize(qcompile.QuantizeOptions{Target: new(plan.TensorRT()), Plan: asked})
	f.wantPrecision(result, "narrow", plan.Weights, "")
	f.wantTensorRT(result)

	result, err := qcompile.Quantize(t.Context(), f.model, nil, qcompile.QuantizeOptions{Target: new(plan.TensorRT())})
	f.must(err)
	if layers, _ := f.wantTensorRT(result); layers != 0 {
		t.Errorf("%d layers have 8-bit inputs, with no samples to give their ranges", layers)
	}
}

func TestVNNIWeightsTakeTheFullRange(t *testing.T) {
	f := newFixture(t, twoBlocks, nil)
	result := f.quantize(qcompile.QuantizeOptions{Target: new(plan.VNNI())})
	f.wantSQNR(result, qcompile.DefaultMinSQNR)
	for _, n := range nodes(result.Model.Graph, "Conv") {
		codes := n.Input(1).Producer().Input(0).Const().Ints()
		if greatest := max(slices.Max(codes), -slices.Min(codes)); greatest < 127 {
			t.Errorf("the greatest weight of %v is %d, want 127", n, greatest)
		}
	}
}

// wantTensorRT holds the written file to TensorRT's rules for explicit quantization. It returns the number of layers
// that TensorRT would run in int8, and of the additions that it would fuse into them.
func (f *fixture) wantTensorRT(r *qcompile.Result) (layers, residuals int) {
	f.Helper()
	g := f.reread(r.Model).Graph
	for i, v := range g.Inputs() {
		if want := f.model.Graph.Inputs()[i].Type(); !slices.Equal(v.Type().Dims, want.Dims) {
			f.Errorf("input %q is %v, want %v", v.Name(), v.Type(), want)
		}
	}
	for n := range g.Walk() {
		switch {
		case n.Is("DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"):
			f.Errorf("TensorRT refuses %v", n)
		case n.Is("QuantizeLinear", "DequantizeLinear"):
			f.wantSymmetric(n)
		case inInt8(n):
			layers++
			f.wantScalesPerChannelAndFloatBias(n)
		case n.Is("Add") && slices.ContainsFunc(n.Inputs(), convolvedInInt8):
			residuals++
			if dequantized(n.Input(0)) == dequantized(n.Input(1)) {
				f.Errorf("%v must have its residual branch quantized, and not the convolution's result", n)
			}
		}
	}
	return layers, residuals
}

func (f *fixture) wantSymmetric(n *graph.Node) {
	f.Helper()
	scale, zeroPoint := n.Input(1).Const(), n.Input(2).Const()
	switch {
	case scale == nil || slices.Min(tensor.Data[float32](scale)) <= 0:
		f.Errorf("the scale of %v is not a positive constant", n)
	case zeroPoint == nil || !zeroPoint.Equal(tensor.New(tensor.Int8, scale.Shape()...)):
		f.Errorf("the zero point of %v is not an int8 0", n)
	case scale.Len() > 1 && n.Input(0).Const() == nil:
		f.Errorf("%v gives an activation more than one scale", n)
	}
}

func (f *fixture) wantScalesPerChannelAndFloatBias(layer *graph.Node) {
	f.Helper()
	axis := 1
	if layer.Is("Conv") || layer.Is("Gemm") && layer.Int("transB") == 1 {
		axis = 0
	}
	if weights := layer.Input(1).Producer(); weights.Int("axis") != axis {
		f.Errorf("the weights of %v have scales along axis %d, want %d", layer, weights.Int("axis"), axis)
	}
	if bias := layer.Input(2); bias != nil && bias.Const() == nil {
		f.Errorf("the bias of %v is not a float constant", layer)
	}
}

func dequantized(v *graph.Value) bool { return v.Producer().Is("DequantizeLinear") }

func convolvedInInt8(v *graph.Value) bool { return v.Producer().Is("Conv") && inInt8(v.Producer()) }

func inInt8(n *graph.Node) bool {
	return n.Is("Conv", "ConvTranspose", "Gemm", "MatMul") && dequantized(n.Input(0)) && dequantized(n.Input(1))
}

func TestTargetsOfOnesOwn(t *testing.T) {
	f := newFixture(t, twoBlocks, nil)
	products := &plan.Target{Layers: []string{"MatMul"}}
	result := f.quantize(qcompile.QuantizeOptions{Target: products, MinSQNR: qcompile.NoSearch})
	f.wantPrecision(result, "head", plan.Static, "")
	f.wantPrecision(result, "stem", plan.Float, "target")

	for want, target := range map[string]plan.Target{
		"from 3 to 3": {MinGroup: 3, MaxGroup: 3}, "from 4 to 2": {MinGroup: 4, MaxGroup: 2},
		"from 0 to 8": {MaxGroup: 8}, `"Matmul"`: {Layers: []string{"Conv", "Matmul"}},
	} {
		_, err := qcompile.Quantize(t.Context(), f.model, nil, qcompile.QuantizeOptions{Target: &target})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want an error with %s", target, err, want)
		}
	}
}
