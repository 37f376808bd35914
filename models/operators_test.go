package models_test

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/ops/opstest"
)

// rare has a graph for each operator that random graphs leave out, or whose spelling changed, with the oldest opset
// that can say it.
var rare = []struct {
	opset int
	graph string
}{
	{17, `graph(x: float32[2,6,5,1]) { y = DFT(x)  return y }`},
	{17, `graph(x: float32[2,6,5,2]) { y = DFT(x, int64[] {8}, int64[] {0}) {inverse: 1}  return y }`},
	{17, `graph(x: float32[2,40,1]) {
		window = HammingWindow(int64[] {16})
		frames = STFT(x, int64[] {8}, window)
		power = ReduceSumSquare(frames, [-1]) {keepdims: 0}
		mel = MelWeightMatrix(int64[] {3}, int64[] {16}, int64[] {8000}, 0.0, 4000.0)
		y = MatMul(power, mel)
		return y }`},
	{16, onImage(`y = GridSample(x, float32[3,2,2,2] {...})`)},
	{16, onImage(`y = GridSample(x, float32[3,2,2,2] {...}) {mode: "cubic", padding_mode: "reflection"}`)},
	{20, `graph(x: float32[1,2,3,4,5]) {
		grid = AffineGrid(float32[1,3,4] {...}, [1, 2, 2, 2, 2])  y = GridSample(x, grid)  return y }`},
	{16, onImage(`y = RoiAlign(x, float32[1,4] {0, 1, 3, 2.5}, [1]) {output_width: 2}`)},
	{13, onImage(`y = RoiAlign(x, float32[1,4] {0, 1, 3, 2.5}, [1]) {
		coordinate_transformation_mode: "output_half_pixel"}`)},
	{16, `graph(x: float32[1,2,4,4]) { y = DeformConv(x, float32[3,2,2,2] {...}, float32[1,8,3,3] {...})  return y }`},
	{13, onImage(`y = LpPool(x) {kernel_shape: [2, 2], dilations: [1, 1], ceil_mode: 0}`)},
	{18, onImage(`y = LpPool(x) {kernel_shape: [2, 2], dilations: [1, 2]}`)},
	{13, onImage(`p, i = MaxPool(x) {kernel_shape: [2, 2]}  y = MaxUnpool(p, i) {kernel_shape: [2, 2]}`)},
	{18, `graph(x: float32[1,4,4]) { y = Col2Im(x, [3, 3], [2, 2])  return y }`},
	{13, onImage(`h = Hardmax(x) {axis: 1}  y, first, inverse, counts = Unique(h) {axis: 2}`)},
	{13, onImage(`n = MeanVarianceNormalization(x)  y = Compress(n, bool[2] {0, 1}) {axis: 0}`)},
	{13, `graph(x: float32[3,3]) { eye = EyeLike(x)  sum = Add(x, eye)  y = Det(sum)  return y }`},
	{26, onImage(`bits = BitCast(x) {to: 12}  low = BitwiseAnd(bits, uint32[] {3})  y = CumProd(low, int64[] {-1})`)},
	{13, `graph(x: float32[1,2,8]) {
		y = RotaryEmbedding(x, float32[5,2] {...}, float32[5,2] {...}, int64[1,2] {4, 1}) {num_heads: 2}  return y }`},
	{24, `graph(x: float32[1,5,2]) { y = TensorScatter(x, float32[1,2,2] {...}, [3])  return y }`},
	{13, `graph(x: float32[1,3,4]) {
		mixed, history = CausalConvWithState(x, float32[3,1,2] {...}) {activation: "silu"}
		gated = SwiGLU(mixed, x)
		y, state = LinearAttention(gated, x, x, _, float32[1,3,2] {...}, float32[1,3,1] {...}) {
			q_num_heads: 2, kv_num_heads: 2}
		return y }`},
	{13, `graph(x: float32[2,3]) {
		noise = RandomNormalLike(x)  odds = Sigmoid(noise)  kept = Bernoulli(odds)  y = Multinomial(kept)  return y }`},
	{13, `graph(x: float32[4,2]) {
		scaled = ai.onnx.ml.Scaler(x) {offset: [1.0, 2.0], scale: [3.0]}
		unit = ai.onnx.ml.Normalizer(scaled) {norm: "L2"}
		label, y = ai.onnx.ml.LinearClassifier(unit) {classlabels_ints: [0, 1], coefficients: [1.0, 2.0, 3.0, 4.0]}
		return y }`},
}

func TestRareOperatorsAtEachOpset(t *testing.T) {
	for i, c := range rare {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			m := &models.Model{Graph: parse(t, c.graph)}
			if _, err := m.Encode(models.WriteOptions{Opset: c.opset - 1}); err == nil {
				t.Errorf("it was written at opset %d", c.opset-1)
			}
			for opset := c.opset; opset <= models.NewestOpset; opset++ {
				data, _ := encode(t, m, opset)
				wantSameResults(t, expanded(t, decode(t, data).Graph), expanded(t, m.Graph))
			}
		})
	}
}

var number = regexp.MustCompile(`\B-\d+\b|\b\d+\b`)

// Sizes and attributes that are wrong must be refused, or at least not end in a panic that is recovered.
func TestRareOperatorsWithOddNumbers(t *testing.T) {
	odd := []string{"0", "1", "2", "3", "-1", "-7", "4294967296", "9223372036854775807"}
	r := rand.New(rand.NewPCG(1, 2))
	for _, c := range rare {
		places := len(number.FindAllString(c.graph, -1))
		for range 15 {
			text := number.ReplaceAllStringFunc(c.graph, func(old string) string {
				if r.IntN(places) < 2 {
					return odd[r.IntN(len(odd))]
				}
				return old
			})
			g, err := graph.Parse(ops.Standard(), text)
			var file []byte
			if err == nil {
				file, err = (&models.Model{Graph: g}).Encode(models.WriteOptions{Opset: models.NewestOpset})
			}
			if err == nil {
				err = exercise(t, file, false)
			}
			if err != nil && panicked.MatchString(err.Error()) {
				t.Errorf("%v, in %s", err, text)
				break
			}
		}
	}
}

// expanded returns a copy of g that the runtime can evaluate.
func expanded(t *testing.T, g *graph.Graph) *graph.Graph {
	g = g.Clone()
	must(t, opstest.Expand(g, func(op *graph.Op) bool { return op.Prepare == nil && !op.View }))
	return g
}

func TestAZipMapOnAnOutputLeavesTheScores(t *testing.T) {
	file := message(t, node("ZipMap", `domain: "ai.onnx.ml" inputs: "x"
		attributes {name: "classlabels_int64s" kind: INTS ints: [3, 5]}`))
	g := decode(t, marshal(t, file)).Graph
	if y := g.Outputs()[0].Value; !y.Producer().Is("Identity") || y.Producer().Input(0) != g.Inputs()[0] {
		t.Errorf("it was read as\n%v", g)
	}
}
