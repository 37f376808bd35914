package lower

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/internal/fuse"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// How closely results must agree, in dB.
const (
	exact    = 140
	rounding = 100 // float32 sums in another order
	oneStep  = 55  // a rare near-tie may round to the next code
	byBlock  = 40  // activations are rounded to 8 bits
)

// upTo returns the pipeline as far as the given pass.
func upTo(last passes.Pass) passes.Pipeline {
	all := Pipeline()
	return all[:1+slices.IndexFunc(all, func(p passes.Pass) bool { return p.Name == last.Name })]
}

func TestPasses(t *testing.T) {
	for _, c := range []struct {
		file     string
		minSQNR  float64
		pipeline passes.Pipeline
	}{
		{"gather_codes", exact, passes.Pipeline{gatherCodes}},
		{"unsign_activations", exact, passes.Pipeline{unsignActivations}},
		{"move_conversions", exact, passes.Pipeline{moveConversions}},
		{"tables", exact, passes.Pipeline{makeTables, clampsToTables}},
		{"swap_arithmetic", oneStep, passes.Pipeline{swapArithmetic}},
		{"swap_layers", oneStep, passes.Pipeline{swapLayers, fold.AllConstants}},
		{"swap_blocks", byBlock, passes.Pipeline{swapBlocks}},
		{"precise_blocks", rounding, passes.Pipeline{fold.Expand, fold.Constants, fuse.Linear, swapBlocks}},
		{"block_groups", exact, passes.Pipeline{fuseFeedForward, mergeBlocks}},
		{"split_transposed", rounding, passes.Pipeline{splitTransposed, fold.AllConstants}},
		{"fold_requantize", exact, passes.Pipeline{foldRequantize}},
		{"fold_mul", oneStep, passes.Pipeline{foldRequantize}},
		{"fold_epilogues", oneStep, upTo(foldEpilogues)},
		{"fold_scaling", oneStep, passes.Pipeline{foldScaling}},
		{"raise_pointwise", rounding, Pipeline()},
		{"shorten_gates", rounding, Pipeline()},
		{"quantize_planes", exact, Pipeline()},
		{"swap_matmul", rounding, Pipeline()},
		{"float_models", rounding, Pipeline()},
		{"integer_models", oneStep, Pipeline()},
	} {
		t.Run(c.file, func(t *testing.T) {
			passtest.RunFile(t, "testdata/"+c.file+".txt", passtest.Case{MinSQNR: c.minSQNR}, c.pipeline...)
		})
	}
}

func TestTheGraphIsRightAfterEveryPass(t *testing.T) {
	const file = "testdata/pipeline.txt"
	all := append(passes.Pipeline{fold.Expand, fold.Constants}, Pipeline()...)
	passtest.RunFile(t, file, passtest.Case{MinSQNR: oneStep}, all...)

	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, input := range regexp.MustCompile(`(?s)== [^\n]*\n(.*?)-- result`).FindAllSubmatch(text, -1) {
		for i := range all {
			passtest.Run(t, passtest.Case{Graph: string(input[1]), MinSQNR: oneStep}, all[:i]...)
		}
	}
}

func TestLookUpOneHot(t *testing.T) {
	indices := tensor.Of([]int32{0, 9, 7, -1, -8, -9, 8, 10, 1 << 30, -1 << 31, 3, 6}, 3, 4, 1)
	c := passtest.Case{Inputs: map[string]*tensor.Tensor{"i": indices}, HideFloats: true}
	passtest.RunFile(t, "testdata/look_up_one_hot.txt", c, Pipeline()...)
}

func TestUserOperator(t *testing.T) {
	float, integer := *ops.Standard().Lookup("Sub"), *ops.Standard().Lookup(dialect.IntSub)
	float.Name, integer.Name = "user.Less", "user.IntLess"
	float.Quantize = func(*graph.Node) (graph.Quantization, error) {
		return graph.Quantization{Role: graph.Arithmetic, Inputs: []int{0, 1}, Twin: integer.Name}, nil
	}
	c := passtest.Case{MinSQNR: oneStep, Ops: ops.Standard().With(&float, &integer)}
	passtest.RunFile(t, "testdata/user_operator.txt", c, Pipeline()...)
}

func TestRecognizeRows(t *testing.T) {
	expand := passes.Rewrite("write", "", passes.Rule{
		Match: quant.QuantizeRowsOp + "|" + quant.DequantizeRowsOp + "(...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			results, err := m.Root.Op().Expand(m.Builder, m.Root)
			for i, v := range results {
				m.Replace(m.Root.Output(i), v)
			}
			return nil, err
		},
	})
	for _, form := range []struct{ axis, zero, step string }{
		{"-1", "", "Abs ReduceMax Div"},
		{"1", "", "Abs ReduceMax Div"},
		{"1", ", uint8[] {0}", "Abs ReduceMax Div"},
		{"-1", ", uint8[] {64}", "ReduceMax Div ReduceMin Div Max"},
	} {
		c := passtest.Case{MinSQNR: exact, Graph: `graph(x: float32[n,3,9]) {
			q, s = qcompile.QuantizeRows(x` + form.zero + `) {axis: ` + form.axis + `}
			y = qcompile.DequantizeRows(q, s` + form.zero + `)
			return y
		}`}
		c.WantOps = form.step + " Max Div QuantizeLinear DequantizeLinear Mul"
		passtest.Run(t, c, expand)
		c.WantOps = "qcompile.QuantizeRows qcompile.DequantizeRows"
		passtest.Run(t, c, expand, RecognizeRows)
	}
}

func TestFlushSubnormals(t *testing.T) {
	g := passtest.Run(t, passtest.Case{Graph: `graph(x: float32[3,2]) {
		y = qcompile.FloatLinear(x, float32[2,2] {1e-40, -1.1e-38, -1.2e-38, 2})
		return y
	}`}, flushSubnormals)
	got, want := g.Outputs()[0].Value.Producer().Input(1).Const(), tensor.Of([]float32{0, 0, -1.2e-38, 2}, 2, 2)
	if !got.Equal(want) {
		t.Errorf("the weights are %v", tensor.Data[float32](got))
	}
}

func TestAPooledHeadKeepsItsWeightsInInt8(t *testing.T) {
	for source, want := range map[string]bool{"GlobalAveragePool(x)": true, "Neg(x)": false} {
		g := passtest.Run(t, passtest.Case{Graph: `graph(x: float32[n,512,1,1]) {
			p = ` + source + `
			f = Flatten(p)
			w = DequantizeLinear(int8[512,512] {...}, 0.01)
			y = qcompile.Linear(f, w, float32[512] {...})
			return y }`}, swapBlocks)
		if got := strings.Contains(g.String(), dialect.BlockLinear); got != want {
			t.Errorf("after %s the layer is in blocks: %v, want %v", source, got, want)
		}
	}
}
