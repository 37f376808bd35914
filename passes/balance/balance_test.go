package balance_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/balance"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

const (
	images = "float32[2,4,12,12]"
	tokens = "float32[2,100,4]"
)

var placeholder = regexp.MustCompile(`\$(\w+)\[([\d,]+)\]`)

// text returns a graph of x, in which $even[SHAPE] stands for seeded weights. In $wide and $narrow, the first index of
// the first axis has 100 times as large, or as small, weights as the others.
func text(input, body string) string {
	random := rand.New(rand.NewPCG(1, 2))
	body = placeholder.ReplaceAllStringFunc(body, func(match string) string {
		parts, shape := placeholder.FindStringSubmatch(match), tensor.Shape{}
		for size := range strings.SplitSeq(parts[2], ",") {
			shape = append(shape, int(size[0]-'0'))
		}
		values := make([]string, shape.Len())
		for i := range values {
			v := (1 + random.Float64()/4) * float64(1-2*random.IntN(2))
			if i < shape[1:].Len() {
				v *= map[string]float64{"even": 1, "wide": 100, "narrow": 0.01}[parts[1]]
			}
			values[i] = fmt.Sprint(float32(v))
		}
		return fmt.Sprintf("float32[%s] {%s}", parts[2], strings.Join(values, ", "))
	})
	return fmt.Sprintf("graph(x: %s) {\n%s\n}", input, strings.ReplaceAll(body, "; ", "\n"))
}

// calibrate returns the statistics of every float input of g's nodes, with channels on an axis.
func calibrate(t *testing.T, g *graph.Graph, axis int) *calib.Table {
	t.Helper()
	table := &calib.Table{Samples: 100}
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{Trace: func(e runtime.Event) {
		for i, v := range e.Node.Inputs() {
			if v != nil && v.Const() == nil && v.Type().DType == tensor.Float32 {
				table.Stats(v.Name()).ObserveChannels(e.In[i], axis)
			}
		}
	}})
	if err == nil {
		_, err = session.Run(t.Context(), measure.Noise(g.Inputs(), 3, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestBalance(t *testing.T) {
	const (
		uneven    = "a = Conv(x, $wide[4,4,1,1], $even[4]); "
		depthwise = "y = Conv(v, $narrow[4,1,3,3]) {group: 4}; return y"
		norm      = "v = LayerNormalization(x, $wide[4], $even[4]); "
	)
	for _, c := range []struct {
		name, input, body string
		ops               string // none if the graph is to stay as it is
		rescaled          string
		declined          string
		edit              func(*calib.Table)
	}{
		{name: "relu", body: uneven + "v = Relu(a); " + depthwise, ops: "Conv Relu Conv", rescaled: "a v"},
		{
			name: "resize",
			body: uneven + `v = Resize(a, _, float32[4] {1, 1, 2, 2}) {mode: "linear"}; ` + depthwise,
			ops:  "Conv Resize Conv", rescaled: "a v",
		},
		{
			name: "resize across channels",
			body: uneven + `v = Resize(a, _, float32[4] {1, 1.01, 2, 2}) {mode: "linear"}; ` + depthwise,
			ops:  "Conv Resize Mul Conv", rescaled: "v", declined: "does not come from a layer",
		},
		{
			name: "pool and pad",
			body: uneven + "r = LeakyRelu(a); p = MaxPool(r) {kernel_shape: [2, 2]}; " +
				"v = Pad(p, [0, 0, 1, 1, 0, 0, 1, 1]); " + depthwise,
			ops: "Conv LeakyRelu MaxPool Pad Conv", rescaled: "a r p v",
		},
		{
			name: "pool with no channel ranges before it",
			body: uneven + "v = MaxPool(a) {kernel_shape: [2, 2]}; " + depthwise,
			ops:  "Conv MaxPool Conv", rescaled: "a v",
			edit: func(table *calib.Table) { table.Stats("a").Observe(tensor.Scalar[float32](1)) },
		},
		{
			name: "residual",
			body: uneven + "b = Conv(a, $even[4,1,3,3]) {group: 4, pads: [1, 1, 1, 1]}; v = Add(a, b); " +
				depthwise,
			ops: "Conv Conv Add Conv", rescaled: "a b v",
		},
		{
			name: "residual with no channel ranges",
			body: uneven + "b = Conv(x, $wide[4,4,1,1]); v = Add(a, b); " + depthwise,
			ops:  "Conv Conv Add Mul Conv", rescaled: "v", declined: "no range for each channel",
			edit: func(table *calib.Table) { table.Stats("b").Observe(tensor.Scalar[float32](1)) },
		},
		{
			name: "residual that can't be equalized",
			body: uneven + "h = HardSwish(a); v = Add(h, x); b = Conv(v, $narrow[4,1,1,1]) {group: 4}; " +
				"y = Add(v, b); return y",
			declined: "would leave 8 bits too",
		},
		{
			name: "also a cache", body: uneven + "v = HardSwish(a); c = Slice(v, [1], [9], [2]); " + depthwise + ", c",
			ops: "Conv HardSwish Mul Slice Conv", rescaled: "v",
		},
		{
			name: "gate", body: uneven + "g = Sigmoid(x); v = Mul(g, a); " + depthwise,
			ops: "Conv Sigmoid Mul Conv", rescaled: "a v",
		},
		{
			name: "transposed in groups",
			body: uneven + "v = Relu(a); y = ConvTranspose(v, $narrow[4,3,2,2]) {group: 2}; return y",
			ops:  "Conv Relu ConvTranspose", rescaled: "a v",
		},
		{
			name: "hard swish", body: uneven + "v = HardSwish(a); " + depthwise,
			ops: "Conv HardSwish Mul Conv", rescaled: "v",
		},
		{
			name: "padding that is not zero", body: uneven + "v = Pad(a, [0, 0, 1, 1, 0, 0, 1, 1], 1); " + depthwise,
			ops: "Conv Pad Mul Conv", rescaled: "v",
		},
		{
			name: "padding that moves channels", body: uneven + "v = Pad(a, [0, 1, 0, 0, 0, -1, 0, 0]); " + depthwise,
			ops: "Conv Pad Mul Conv", rescaled: "v",
		},
		{
			name: "also an output", body: uneven + "v = Relu(a); " + depthwise + ", v",
			ops: "Conv Relu Mul Conv", rescaled: "v", declined: "leaves its graph",
		},
		{
			name: "normalization with two readers", input: tokens,
			body: norm + "y = qcompile.Linear(v, $narrow[4,6]); z = qcompile.Linear(v, $narrow[4,3]); return y, z",
			ops:  "LayerNormalization qcompile.Linear qcompile.Linear", rescaled: "v",
		},
		{
			name: "normalization that is also a residual", input: tokens,
			body: norm + "q = qcompile.Linear(v, $narrow[4,4]); k = qcompile.Linear(v, $narrow[4,4]); " +
				"y = Sum(q, k, v); return y",
			ops: "LayerNormalization Mul qcompile.Linear qcompile.Linear Sum", rescaled: "v",
		},
		{
			name: "even already", body: "v = Conv(x, $even[4,4,1,1]); y = Conv(v, $even[4,4,1,1]); return y",
			declined: "would gain only",
		},
		{
			name: "shared weights",
			body: uneven + "w = $narrow[4,1,3,3]; y = Conv(a, w) {group: 4}; " +
				"z = Conv(x, w) {group: 4}; return y, z",
			declined: "are shared",
		},
		{
			name: "explicit pair", body: uneven + "q = QuantizeLinear(a, 2); v = DequantizeLinear(q, 2); " + depthwise,
			declined: "author",
		},
		{
			name: "override", body: uneven + "v = Relu(a); " + depthwise, declined: "has an override",
			edit: func(table *calib.Table) { table.Overrides = map[string]calib.Range{"v": {Max: 1}} },
		},
		{
			name: "infinite", body: uneven + "v = Relu(a); " + depthwise, declined: "infinite",
			edit: func(table *calib.Table) { table.Stats("v").Observe(tensor.Scalar(float32(math.Inf(1)))) },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			source, axis := text(cmp.Or(c.input, images), c.body), map[string]int{"": 1, tokens: -1}[c.input]
			before, err := graph.Parse(ops.Standard(), source)
			if err != nil {
				t.Fatal(err)
			}
			table := calibrate(t, before, axis)
			if c.edit != nil {
				c.edit(table)
			}
			given := maps.Clone(table.Overrides)
			after := passtest.Run(t, passtest.Case{
				Graph: source, Table: table, WantOps: c.ops, Unchanged: c.ops == "", Declined: c.declined,
				Golden: "testdata/" + strings.NewReplacer(" ", "_", "'", "").Replace(c.name) + ".txt", HideFloats: true,
			}, balance.Pipeline()...)
			rescaled := strings.Fields(c.rescaled)
			if len(table.Overrides) != len(given)+len(rescaled) {
				t.Errorf("the overrides are %v, want those of %v", table.Overrides, rescaled)
			}
			for _, name := range rescaled {
				checkRange(t, table.Overrides[name+"_balanced"], calibrate(t, after, axis).Stats(name+"_balanced"))
			}
		})
	}
}

// checkRange holds a derived range to what a second calibration finds.
func checkRange(t *testing.T, derived calib.Range, stats *calib.Stats) {
	t.Helper()
	seen := stats.Range()
	if derived.Max < 0.99*seen.Max || derived.Max > 2.01*calib.Auto().Range("", stats).Max {
		t.Errorf("the range is %v for a value that spans %v", derived, seen)
	}
	for c, r := range stats.Channels() {
		if r != (calib.Range{}) && max(r.Max, -r.Min) < seen.Max/16 {
			t.Errorf("channel %d still spans only %v of %v", c, r, seen)
		}
	}
}

func TestChannelThatCalibrationMissedKeepsRoom(t *testing.T) {
	source := text(images, "a = Conv(x, $wide[4,4,1,1], float32[4] {0, 0, 0, -50}); v = Relu(a); "+
		"y = Conv(v, $narrow[4,1,3,3]) {group: 4}; return y")
	g, err := graph.Parse(ops.Standard(), source)
	if err != nil {
		t.Fatal(err)
	}
	after := passtest.Run(t, passtest.Case{Graph: source, Table: calibrate(t, g, 1)}, balance.Pipeline()...)
	w := tensor.Data[float32](slices.Collect(after.Nodes())[0].Input(1).Const())
	wide, ordinary, missed := math.Abs(float64(w[0])), math.Abs(float64(w[2*4])), math.Abs(float64(w[3*4]))
	if missed > 2*ordinary || wide > 20*ordinary {
		t.Errorf("the first layer's weights became %v", w)
	}
}

func TestFewSamplesLeaveMoreRoom(t *testing.T) {
	const body = "v = Conv(x, float32[4,1,1,1] {1, 8, 8, 8}) {group: 4}; y = Conv(v, $even[4,1,3,3]) {group: 4}; return y"
	room := func(samples int) float32 {
		g, err := graph.Parse(ops.Standard(), text(images, body))
		if err != nil {
			t.Fatal(err)
		}
		table := calibrate(t, g, 1)
		table.Samples = samples
		if err := balance.Pipeline().Run(t.Context(), g, &passes.Env{Table: table, Observer: calib.MinMax()}); err != nil {
			t.Fatal(err)
		}
		return table.Overrides["v_balanced"].Max / calibrate(t, g, 1).Values["v_balanced"].Range().Max
	}
	if few, enough, many := room(8), room(32), room(100); few < 1.3*enough || enough > 1.05*many {
		t.Errorf("the range is %g times the peak from 8 samples, %g from 32 and %g from 100", few, enough, many)
	}
}

func TestNoTable(t *testing.T) {
	source := text(images, "v = Conv(x, $wide[4,4,1,1]); y = Conv(v, $narrow[4,1,3,3]) {group: 4}; return y")
	passtest.Run(t, passtest.Case{Graph: source, Unchanged: true}, balance.Pipeline()...)
}
