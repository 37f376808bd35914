//go:build shared

package randomgraph_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/randomgraph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
)

// middles are what stands between two convolutions: each makes p from c, both [1,8,H,W]. <a|b> is a seeded choice.
var middles = []string{
	`p = <Relu|Sigmoid|Tanh|HardSwish|Swish|Gelu|Elu|Selu|Celu|Mish|Softplus|Softsign|Erf|Abs|Neg|Sin|HardSigmoid>(c)`,
	`p = <LeakyRelu|Elu|ThresholdedRelu|Swish|HardSigmoid>(c) {alpha: <0.1|0.5|2>}`,
	`p = Gelu(c) {approximate: "tanh"}`,
	`s = <Sigmoid|HardSigmoid|Tanh>(c); p = Mul(c, s)`,
	`p = Clip(c, <_|-3|-0.7|0|0.3>, <_|0.9|3|6>)`,
	`p = Clip(c, <-1, 1|-0.6, 0.6|-1.1, 0.9|0, 0.7|0, 1.3>)`,
	`r = <Relu(c)|Clip(c, -1, 2)|Clip(c, 0, 6)>; p = <Relu(r)|Clip(r, -2, 1)|MaxPool(r) {kernel_shape: [2, 2]}>`,
	`a = Add(c, x); p = <Relu(a)|Clip(a, -3, 3)|Clip(a, 0.5, _)|LeakyRelu(a)>`,
	`p = PRelu(c, float32[<8,1,1|1>] {...})`,
	`r = <Relu|Identity>(c); p = AveragePool(r) {kernel_shape: [<3, 3|2, 3|5, 5>], strides: [<2, 2|1, 1|3, 2>],
		ceil_mode: <0|1>, count_include_pad: <0|1>, <pads: [1, 0, 1, 1]|pads: [0, 0, 0, 0]|pads: [1, 1, 1, 1]>}`,
	`p = <Average|Max>Pool(c) {kernel_shape: [3, 2], strides: [<2, 2|1, 1>], auto_pad: "<SAME_UPPER|SAME_LOWER|VALID>"}`,
	`p = <Average|Max>Pool(c) {kernel_shape: [2, 2], dilations: [<1, 1|2, 2>], ceil_mode: <0|1>, strides: [2, 2]}`,
	`p = MaxPool(c) {kernel_shape: [3, 3], strides: [2, 2], ceil_mode: <0|1>, pads: [<0, 0, 0, 0|1, 1, 1, 1>]}`,
	`g = <GlobalAveragePool(c)|GlobalMaxPool(c)|ReduceMean(c, [2, 3])|ReduceMax(c, [-1])|ReduceSum(c, [1])>
		s = Sigmoid(g); p = <Mul|Add>(c, s)`,
	`p = <Add|Sub|Mul|Max|Min|Sum|Mean>(<c, x|x, c|c, c|c, 0.5|c, float32[8,1,1] {...}|float32[12] {...}, c>)`,
	`p = Concat(<c, x|c, c|x, c, x|c, float32[1,8,12,12] {...}>) {axis: <2|-1>}`,
	`a, b = Split(c, [<6, 6|2, 10>]) {axis: <2|-1>}; p = <Identity(b)|Relu(a)>`,
	`p = Slice(c, [<1|-2>], [<9|-9>], [<2|-1>], [<1|2|-1>])`,
	`p = Pad(c, [0, 0, 1, 2, 0, 0, <0|2>, 1], <_|0|1.5>) {mode: "<constant|reflect|edge|wrap>"}`,
	`p = Resize(c, _, float32[4] {1, 1, <2, 2|1.5, 0.5|0.75, 3>}) {mode: "<nearest|linear|cubic>",
		coordinate_transformation_mode: "<half_pixel|asymmetric|align_corners|pytorch_half_pixel>"}`,
	`p = Resize(c, _, _, [1, 8, <24, 24|7, 17>]) {mode: "<nearest|linear>", nearest_mode: "<floor|ceil|round_prefer_ceil>"}`,
	`p = Resize(c, _, _, [6, 5]) {mode: "linear", axes: [2, 3], antialias: <0|1>}`,
	`p = <Transpose(c) {perm: [0, 1, 3, 2]}|Reshape(c, [1, 8, 6, -1])|Tile(c, [1, 1, 2, 1])|Gather(c, [3, 0, 3]) {axis: 2}>`,
	`d = SpaceToDepth(c) {blocksize: 2}; p = DepthToSpace(d) {blocksize: 2, mode: "<DCR|CRD>"}`,
	`p = <Softmax|LogSoftmax>(c) {axis: <1|-1|2>}`,
	`p = <LayerNormalization(c, float32[12] {...}, float32[12] {...})|RMSNormalization(c, float32[12] {...})>`,
	`p = <InstanceNormalization(c, GAINS, GAINS)|GroupNormalization(c, GAINS, GAINS) {num_groups: 2}>`,
	`m = Sigmoid(c); s = Pow(c, 2); r = ReduceMean(s, [-1]); e = Add(r, 0.001); d = Sqrt(e); p = Div(<c|m>, d)`,
	`p = Conv(c, float32[8,<8,3,3] {...}) {|1,3,3] {...}) {group: 8,|4,1,3] {...}, GAINS) {group: 2,>
		strides: [<1, 1|2, 1>], <dilations: [2, 1]|pads: [1, 0, 2, 1]|auto_pad: "SAME_LOWER">}`,
	`p = ConvTranspose(c, float32[8,<8,2,2] {...}) {|1,3,3] {...}, GAINS) {group: 8,|4,3,3] {...}) {group: 2,>
		strides: [2, 2], <output_padding: [1, 0]|pads: [1, 1, 1, 1]|dilations: [1, 1]>}`,
	`m = MatMul(<c, float32[12,16] {...}|float32[16,12] {...}, c|c, x>); p = <Relu(m)|Add(m, 0.5)|Gelu(m)>`,
	`f = Reshape(c, [96, 12]); g = Gemm(f, float32[12,12] {...}<|, float32[12] {...}|, float32[1,12] {...}>)
		{transB: <0|1>, alpha: <1|0.5>, beta: <1|2>}; p = Reshape(g, [1, 8, 12, 12])`,
	`s = Squeeze(c, [0]); o = <LSTM(s, float32[1,32,12] {...}, float32[1,32,8] {...})|GRU(s, float32[1,24,12] {...},
		float32[1,24,8] {...})|RNN(s, float32[1,8,12] {...}, float32[1,8,8] {...})> {hidden_size: 8,
		direction: "<forward|reverse>"}; p = Transpose(o) {perm: [1, 0, 2, 3]}`,
	`p = Attention(c, x, c<|, float32[12,12] {...}>) {is_causal: <0|1>}`,
	`s = ReduceMax(x) {keepdims: 0}; taken = Greater(s, <0|9>); p = If(taken) {
		then_branch: graph() { a = MatMul(c, square); return a },
		else_branch: graph() { b = <MatMul(c, square)|Gemm(x, x)|Conv(c, w)>; return b }}`,
	`ids = ArgMax(x) {axis: 1, keepdims: 0}; e = Gather(float32[128,8] {...}, ids)
		t = Transpose(e) {perm: [0, 3, 1, 2]}; p = Add(c, t)`,
}

var choice = regexp.MustCompile(`<[^<>]*>`)

// between returns a model with one of the forms of a middle.
func between(middle string, random *rand.Rand) (*graph.Graph, error) {
	middle = choice.ReplaceAllStringFunc(middle, func(list string) string {
		forms := strings.Split(strings.Trim(list, "<>"), "|")
		return forms[random.IntN(len(forms))]
	})
	middle = strings.NewReplacer("GAINS", "float32[8] {...}", ";", "\n").Replace(middle)
	return graph.Parse(ops.Standard(), `graph(x: float32[1,8,12,12]) {
		w = float32[8,8,1,1] {...}  square = float32[12,12] {...}
		c = Conv(x, w, float32[8] {...})
		`+middle+`
		y = Conv(p, float32[8,8,1,1] {...})
		return y }`)
}

// TestPeerAgreesOnEveryOperator quantizes each operator over its attributes, opsets and ways of writing. Wherever ONNX
// Runtime runs the source as we do, it must load the result with its default optimizations, and agree with us.
func TestPeerAgreesOnEveryOperator(t *testing.T) {
	p, opsets := startPeer(t), []int{13, 17, 19, 21, 23, 24, 25}
	for i, middle := range middles {
		compared := 0
		for seed := *first; seed < *first+*seeds; seed++ {
			g, err := between(middle, rand.New(rand.NewPCG(seed, uint64(i))))
			if _, invalid := errors.AsType[*graph.NodeError](err); invalid {
				continue
			} else if err != nil {
				t.Fatalf("%v in %s", err, middle)
			}
			opset := opsets[int(seed)%len(opsets)]
			t.Run(fmt.Sprintf("%d-%d-opset%d", i, seed, opset), func(t *testing.T) {
				if p.compareQuantized(trial{t, seed, randomgraph.Float, g}, opset) {
					compared++
				}
			})
		}
		if compared == 0 {
			t.Errorf("the peer ran no form of %s", middle)
		}
	}
}

// compareQuantized reports whether the peer runs the source, and so whether there was anything to compare.
func (p *peer) compareQuantized(t trial, opset int) bool {
	source := &models.Model{Graph: t.graph, Opset: opset}
	sample := t.sample(0)
	if source.Write(t.Context(), p.model(), models.WriteOptions{}) != nil {
		return false
	}
	want, err := p.ask(t, t.graph, sample, "default")
	if err != nil || sqnr(want, t.run(t.graph, 1, sample)[0]) < 60 {
		return false
	}
	samples := func(yield func(calib.Sample, error) bool) {
		for i := uint64(0); i < 8 && yield(calib.Sample{Inputs: t.sample(i)}, nil); {
			i++
		}
	}
	if t.seed%5 == 4 { // ranges are then found at run time
		samples = nil
	}
	options := qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch, Options: qcompile.Options{Threads: 1}}
	result, err := qcompile.Quantize(t.Context(), source, samples, options)
	t.must(err)
	t.must(result.Model.Write(t.Context(), p.model(), models.WriteOptions{ExternalData: t.seed%3 == 0}))
	theirs, err := p.ask(t, t.graph, sample, "default")
	t.must(err)
	session, err := qcompile.Open(t.Context(), p.model(), options.Options)
	t.must(err)
	ours, err := session.Run(t.Context(), sample)
	t.must(err)
	if there, here := sqnr(want, theirs), sqnr(want, ours); there < min(here, 40)-3 {
		t.Errorf("the peer gives %.1f dB and we give %.1f, for\n%v", there, here, t.graph)
	}
	return true
}

func sqnr(want, got tensors) float64 {
	var e measure.Error
	_ = e.Add(want["y"], got["y"]) // another shape counts as no agreement
	return e.SQNR()
}
