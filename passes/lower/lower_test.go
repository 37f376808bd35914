package lower

import (
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/quant"
)

// spelled writes out the short names of these tests' graphs. Constants come before the first node.
var spelled = strings.NewReplacer(
	" Q(", " QuantizeLinear(", " DQ(", " DequantizeLinear(",
	"gridA", "0.008, uint8[] {120}", "gridB", "0.05, uint8[] {100}", "gridC", "0.03, uint8[] {0}", "signed",
	"0.04, int8[] {-3}",
	"FILTER", "w = DequantizeLinear(int8[4,4,3,3] {...}, float32[4] {0.004, 0.002, 0.003, 0.001}) {axis: 0}",
	"MATRIX", "w = DequantizeLinear(int8[8,4] {...}, float32[4] {0.004, 0.002, 0.003, 0.001})",
	"BIAS", "b = DequantizeLinear(int32[4] {900, -4000, 0, 77}, float32[4] {32e-6, 16e-6, 24e-6, 8e-6}) {axis: 0}",
	"IMAGE", "x: uint8[n,4,6,5]", "ROWS", "x: uint8[n,5,8]", "same", "{pads: [1, 1, 1, 1]}",
)

// A testCase gives a graph's inputs, its nodes between semicolons, the last of which makes y, and the operators that
// are left, without their domain.
type testCase struct{ name, inputs, nodes, want string }

// oneStep is the agreement, in dB, that leaves room for a rare near-tie to round the other way.
const oneStep = 55

func (c testCase) text() string {
	return spelled.Replace("graph(" + c.inputs + ") {\n" + strings.ReplaceAll(c.nodes, ";", "\n") + "\nreturn y\n}")
}

func (c testCase) check(t *testing.T, base passtest.Case, pipeline ...passes.Pass) {
	t.Run(c.name, func(t *testing.T) {
		base.Graph = c.text()
		g := passtest.Run(t, base, pipeline...)
		var got []string
		for n := range g.Walk() {
			got = append(got, strings.TrimPrefix(n.Op().Name, "qcompile."))
		}
		if want := strings.Fields(c.want); !slices.Equal(got, want) {
			t.Errorf("the operators are %v, want %v, in\n%v", got, want, g)
		}
	})
}

func check(t *testing.T, minSQNR float64, pipeline passes.Pipeline, cases []testCase) {
	for _, c := range cases {
		c.check(t, passtest.Case{MinSQNR: minSQNR}, pipeline...)
	}
}

// upTo returns the pipeline as far as the named pass.
func upTo(last passes.Pass) passes.Pipeline {
	all := Pipeline()
	return all[:1+slices.IndexFunc(all, func(p passes.Pass) bool { return p.Name == last.Name })]
}

const exact = 140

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
	const rows = "q, s = qcompile.QuantizeRows(x) {axis: %}; y = qcompile.DequantizeRows(q, s)"
	for _, axis := range []string{"-1", "1"} {
		c := testCase{
			"axis " + axis, "x: float32[n,3,9]", strings.Replace(rows, "%", axis, 1), "QuantizeRows DequantizeRows",
		}
		c.check(t, passtest.Case{MinSQNR: exact}, expand, RecognizeRows)
		c.want = "Abs ReduceMax Div Max Div QuantizeLinear DequantizeLinear Mul"
		c.check(t, passtest.Case{MinSQNR: exact}, expand)
	}
}

func TestGatherCodes(t *testing.T) {
	const lookUp = "; y = Gather(t, i)"
	check(t, exact, passes.Pipeline{gatherCodes}, []testCase{
		{
			"by row", "i: int64[n,2]",
			"t = DQ(int8[3,4] {...}, float32[3] {1, 2, 3}) {axis: 0}" + lookUp, "Gather Gather Dequantize",
		},
		{"by column", "i: int64[n]", "t = DQ(int8[4,3] {...}, float32[3] {1, 2, 3})" + lookUp, "Gather Dequantize"},
		{"one scale", "i: int64[n]", "t = DQ(int8[3,4] {...}, signed)" + lookUp, "Gather DequantizeLinear"},
		{
			"several zero points", "i: int64[n]",
			"t = DQ(int8[2,4] {...}, float32[2] {1, 2}, int8[2] {0, 1}) {axis: 0}" + lookUp,
			"DequantizeLinear Gather",
		},
	})
}

func TestUnsignActivations(t *testing.T) {
	check(t, exact, passes.Pipeline{unsignActivations}, []testCase{
		{"a pair", "x: float32[40]", "q = Q(x, signed); y = DQ(q, 0.5)", "QuantizeLinear DequantizeLinear"},
		{
			"at the edges", "x: int8[40]",
			"d = DQ(x, signed); y = Q(d, 0.1) {output_dtype: 3}", "FlipSign DequantizeLinear QuantizeLinear FlipSign",
		},
		{
			"through movement", "x: float32[1,2,8]",
			"q = Q(x, signed); p = MaxPool(q) {kernel_shape: [2]}; y = MatMulInteger(p, int8[7,3] {...}, int8[] {-3})",
			"QuantizeLinear MaxPool MatMulInteger",
		},
	})
}

func TestMoveConversions(t *testing.T) {
	check(t, exact, passes.Pipeline{moveConversions}, []testCase{
		{"padding", "IMAGE", "d = DQ(x, gridA); y = Pad(d, [0, 0, 1, 2, 0, 0, 2, 1])", "Pad DequantizeLinear"},
		{"other padding", "IMAGE", "d = DQ(x, gridA); y = Pad(d, [0, 0, 1, 2, 0, 0, 2, 1], 3)", "DequantizeLinear Pad"},
		{
			"two results", "IMAGE", "d = DQ(x, gridA); a, b = Split(d) {axis: 1, num_outputs: 2}; y = Sub(a, b)",
			"Split DequantizeLinear DequantizeLinear Sub",
		},
		{
			"saturation clamps", "x: float32[2,3,9]",
			"a = Neg(x); r = Relu(a); p = MaxPool(r) {kernel_shape: [2]}; y = Q(p, gridC)",
			"Neg QuantizeLinear MaxPool",
		},
		{"a clamp that counts", "x: float32[99]", "r = Clip(x, -0.5, 0.3); y = Q(r, gridA)", "QuantizeLinear Clip"},
		{
			"shape", "x: float32[n,9]", "r = Relu(x); s = Shape(r); q = Q(r, gridC); y = Expand(q, s)",
			"QuantizeLinear Shape Expand",
		},
	})
}

func TestTables(t *testing.T) {
	check(t, exact, passes.Pipeline{makeTables, clampsToTables}, []testCase{
		{"one grid", "ROWS", "d = DQ(x, gridA); y = Q(d, gridA)", ""},
		{"two grids", "ROWS", "d = DQ(x, gridA); y = Q(d, gridB)", "Table"},
		{"a chain", "ROWS", "d = DQ(x, gridB); a = Add(d, 3); s = Sigmoid(a); m = Mul(d, s); y = Q(m, gridB)", "Table"},
		{
			"through codes", "ROWS",
			"d = DQ(x, gridB); s = Tanh(d); q = Q(s, gridA); e = DQ(q, gridA); m = Mul(d, e); y = Q(m, gridB)",
			"Table",
		},
		{
			"a vector", "ROWS", "d = DQ(x, gridB); m = Mul(d, float32[8] {...}); y = Q(m, gridB)",
			"DequantizeLinear Mul QuantizeLinear",
		},
		{
			"a constant of higher rank", "x: uint8[9]",
			"d = DQ(x, gridB); m = Mul(d, float32[1,1] {2}); y = Q(m, gridB)",
			"DequantizeLinear Mul QuantizeLinear",
		},
		{"a clamp", "ROWS", "y = Clip(x, uint8[] {9}, uint8[] {99})", "Table"},
	})
}

func TestSwapArithmetic(t *testing.T) {
	const inputs, both = "IMAGE, z: uint8[4,1,1]", "a = DQ(x, gridA); b = DQ(z, 0.011, uint8[] {7}); "
	check(t, oneStep, passes.Pipeline{swapArithmetic}, []testCase{
		{"add", inputs, both + "c = Add(a, b); y = Q(c, 0.0317, uint8[] {30})", "IntAdd"},
		{"sub", inputs, both + "c = Sub(a, b); y = Q(c, 0.0317, uint8[] {130})", "IntSub"},
		{"mul", inputs, both + "c = Mul(a, b); y = Q(c, gridB)", "IntMul"},
		{
			"an int8 constant", "IMAGE",
			"a = DQ(x, gridA); b = DQ(int8[5] {...}, signed); c = Mul(a, b); y = Q(c, gridB)", "IntMul",
		},
		{
			"concat", "IMAGE",
			"a = DQ(x, gridA); b = DQ(x, gridC); c = Concat(a, b) {axis: 1}; y = Q(c, gridC)", "IntConcat",
		},
		{
			"a float operand", "IMAGE, z: float32[5]",
			"a = DQ(x, gridA); c = Add(a, z); y = Q(c, gridB)", "DequantizeLinear Add QuantizeLinear",
		},
	})
}

func TestUserTwin(t *testing.T) {
	custom, twin := *ops.Standard().Lookup("Sub"), *ops.Standard().Lookup("qcompile.IntSub")
	custom.Name, twin.Name = "user.Less", "user.IntLess"
	custom.Quantize = func(*graph.Node) (graph.Quantization, error) {
		return graph.Quantization{Role: graph.Arithmetic, Inputs: []int{0, 1}, Twin: twin.Name}, nil
	}
	c := testCase{
		"", "ROWS, z: uint8[8]",
		"a = DQ(x, gridA); b = DQ(z, gridC); c = user.Less(a, b); y = Q(c, 0.0317, uint8[] {230})", "user.IntLess",
	}
	c.check(t, passtest.Case{MinSQNR: oneStep, Ops: ops.Standard().With(&custom, &twin)}, Pipeline()...)
}

const (
	intConv   = "FILTER; BIAS; d = DQ(x, gridA); c = Conv(d, w, b) same; "
	intLinear = "MATRIX; d = DQ(x, gridA); c = qcompile.Linear(d, w, float32[4] {...}); "
)

func TestSwapLayers(t *testing.T) {
	check(t, oneStep, passes.Pipeline{swapLayers, fold.AllConstants}, []testCase{
		{"to 8 bits", "IMAGE", intConv + "y = Q(c, gridB)", "IntConv Requantize"},
		{"a float bias", "ROWS", intLinear + "y = Neg(c)", "IntLinear Dequantize Add Neg"},
		{
			"a bias of another scale", "IMAGE",
			"FILTER; BIAS; d = DQ(x, gridB); y = Conv(d, w, b)", "IntConv Dequantize Add",
		},
		{
			"a bias that leaves no room", "x: uint8[n,8]",
			"w = DQ(int8[8,2] {...}, 1); b = DQ(int32[2] {2147483647, -2147483647}, 1); " +
				"d = DQ(x, 1); y = qcompile.Linear(d, w, b)",
			"IntLinear Dequantize Add",
		},
		{
			"uint8 weights with zero points", "IMAGE",
			"w = DQ(uint8[2,2,1,3] {...}, float32[2] {1, 2}, uint8[2] {3, 250}) {axis: 0}; " +
				"d = DQ(x, gridA); y = Conv(d, w) {group: 2}",
			"IntConv Dequantize",
		},
		{
			"scales by input", "ROWS",
			"w = DQ(int8[8,3] {...}, float32[8] {...}) {axis: 0}; d = DQ(x, gridA); y = qcompile.Linear(d, w)",
			"DequantizeLinear Linear",
		},
		{"mul", "ROWS", "a = DQ(x, gridA); b = DQ(x, gridB); y = Mul(a, b)", "Mul Dequantize"},
	})
}

func TestFoldRequantize(t *testing.T) {
	const mul = "p, lo, hi = qcompile.Mul(x, -1, 2, z, -3, 3); "
	check(t, exact, passes.Pipeline{foldRequantize}, []testCase{
		{
			"requantize", "IMAGE",
			"c = qcompile.IntConv(x, int8[2,4,1,1] {...}); " +
				"y = qcompile.Requantize(c, float32[2,1,1] {1e-4, 3e-4}, _, gridB)", "IntConv",
		},
		{
			"dequantize", "ROWS",
			"c = qcompile.IntLinear(x, int8[8,2] {...}); y = qcompile.Dequantize(c, 0.1)", "IntLinear",
		},
		{
			"scales by row", "ROWS",
			"c = qcompile.IntLinear(x, int8[8,5] {...}); y = qcompile.Dequantize(c, float32[5,1] {...})",
			"IntLinear Dequantize",
		},
		{"mul without a range", "ROWS, z: int8[8]", mul + "y = qcompile.Requantize(p, lo, hi)", "Mul Requantize"},
	})
	check(t, oneStep, passes.Pipeline{foldRequantize}, []testCase{
		{"mul to float", "ROWS, z: int8[8]", mul + "y = qcompile.Dequantize(p, lo, hi)", "IntMul"},
		{
			"mul to int8", "ROWS, z: int8[8]",
			mul + "q, a, b = qcompile.Requantize(p, lo, hi, -4, 4.1); y = qcompile.Dequantize(q, a, b)",
			"IntMul Dequantize",
		},
		{"mul to uint8", "ROWS, z: int8[8]", mul + "y = qcompile.Requantize(p, lo, hi, -1, 4.1) {to: 2}", "IntMul"},
	})
}

func TestFoldEpilogues(t *testing.T) {
	const (
		sum = "q = Q(c, gridB); e = DQ(q, gridB); r = DQ(z, 0.0113); s = Add(r, e); " +
			"t = Relu(s); y = Q(t, 0.0317, uint8[] {9})"
		dynamic = "q, s = qcompile.QuantizeRows(x) {axis: %}; d = qcompile.DequantizeRows(q, s); "
	)
	check(t, oneStep, upTo(foldEpilogues), []testCase{
		{"clamp", "IMAGE", intConv + "r = Clip(c, -0.5, 1); y = Q(r, gridB)", "IntConv"},
		{"integer residual", "IMAGE, z: uint8[n,4,6,5]", intConv + sum, "IntConv"},
		{"a small integer residual", "IMAGE, z: uint8[n,4,1,1]", intConv + sum, "IntConv IntAdd"},
		{
			"two scales", "IMAGE, z: uint8[n,4,6,5]",
			intConv + strings.Replace(sum, "gridB", "gridA", 1), "IntConv IntAdd",
		},
		{"float bias", "ROWS", intLinear + "y = Q(c, gridA)", "IntLinear"},
		{"factor", "ROWS", intLinear + "y = Mul(c, float32[4] {...})", "IntLinear"},
		{"activation", "ROWS", intLinear + "g = Gelu(c); r = Relu(g); y = Q(r, gridA)", "IntLinear"},
		{
			"float residual", "ROWS, z: float32[n,5,4]",
			intLinear + "s = Add(z, c); r = Relu(s); y = HardSigmoid(r)", "IntLinear",
		},
		{"out of order", "ROWS, z: float32[n,5,4]", intLinear + "r = Relu(c); y = Add(r, z)", "IntLinear Add"},
		{"twice the product", "ROWS", intLinear + "y = Add(c, c)", "IntLinear Add"},
		{"read elsewhere", "ROWS", intLinear + "r = Relu(c); y = Sub(r, c)", "IntLinear Relu Sub"},
		{
			"dynamic rows", "x: float32[n,5,8]",
			"MATRIX; " + strings.Replace(dynamic, "%", "-1", 1) + "y = qcompile.Linear(d, w, float32[4] {...})",
			"QuantizeRows IntLinear",
		},
		{
			"dynamic samples", "x: float32[n,4,6,5]",
			"FILTER; " + strings.Replace(dynamic, "%", "1", 1) + "y = Conv(d, w) same",
			"QuantizeRows IntConv",
		},
		{
			"another tool's dynamic form", "x: float32[n,8]",
			"q, s, z = DynamicQuantizeLinear(x); p = MatMulInteger(q, uint8[8,4] {...}, z, uint8[] {131}); " +
				"f = Cast(p) {to: 1}; k = Mul(s, 0.01); m = Mul(f, k); y = Add(m, float32[4] {...})",
			"DynamicQuantizeLinear IntLinear",
		},
		{
			"weights only", "x: float32[n,4,6,5]",
			"FILTER; BIAS; c = Conv(x, w, b) same; s = Add(c, x); h = HardSwish(s); y = Q(h, gridA)",
			"FloatConv",
		},
	})
}

func TestFoldScaling(t *testing.T) {
	check(t, oneStep, passes.Pipeline{foldScaling}, []testCase{
		{"mul", "x: float32[n,3,50]", "m = Mul(x, float32[3,1] {2, -0.3, 0.7}); y = Q(m, gridA)", "Quantize"},
		{"div", "x: float32[50,3]", "m = Div(x, float32[3] {2, -3, 0.7}); y = Q(m, gridA)", "Quantize"},
		{"zero", "x: float32[50,2]", "m = Mul(x, float32[2] {2, 0}); y = Q(m, gridA)", "Mul QuantizeLinear"},
		{"broadcast", "x: float32[50,1]", "m = Mul(x, float32[2] {2, 1}); y = Q(m, gridA)", "Mul QuantizeLinear"},
	})
}

func TestSplitTransposed(t *testing.T) {
	const image, filter = "x: float32[n,4,6,5]", "w = DQ(int8[4,3,2,3] {...}, float32[3] {0.01, 0.02, 0.03}); "
	check(t, 100, passes.Pipeline{splitTransposed, fold.AllConstants}, []testCase{
		{
			"stride 1", image, "y = ConvTranspose(x, float32[4,3,2,3] {...}, float32[6] {...}) " +
				"{group: 2, dilations: [2, 1], pads: [1, 0, 0, 2]}",
			"Conv",
		},
		{"stride 1 in 8 bits", image, filter + "y = ConvTranspose(x, w) {group: 2}", "Conv"},
		{"deep padding", image, filter + "y = ConvTranspose(x, w) {pads: [2, 0, 0, 0]}", "Conv Overlap"},
		{
			"taps that never meet", image,
			filter + "y = ConvTranspose(x, w, float32[3] {...}) {strides: [2, 3]}", "Conv Shuffle",
		},
		{
			"a line", "x: float32[n,4,5]", "y = ConvTranspose(x, float32[4,1,3] {...}) {strides: [3]}", "Conv Shuffle",
		},
		{"gaps", image, filter + "y = ConvTranspose(x, w) {strides: [2, 3], output_padding: [1, 0]}", "Conv Overlap"},
		{
			"stride 2", image,
			filter + "y = ConvTranspose(x, w, float32[6] {...}) {group: 2, strides: [2, 2]}", "Conv Overlap",
		},
	})
}

func TestPipeline(t *testing.T) {
	const block = "q = Q(x, signed); d = DQ(q, signed); FILTER; c = Conv(d, w) same; r = Relu(c); " +
		"rq = Q(r, signed); rd = DQ(rq, signed); " +
		"c2 = Conv(rd, w) same; q2 = Q(c2, signed); d2 = DQ(q2, signed); s = Add(d2, d); " +
		"t = Relu(s); tq = Q(t, 0.0171, int8[] {-99}); " +
		"td = DQ(tq, 0.0171, int8[] {-99}); y = MaxPool(td) {kernel_shape: [2, 2]}"
	cases := []testCase{
		{
			"a residual block", "x: float32[n,4,6,5]", block,
			"QuantizeLinear Transpose IntConv IntConv MaxPoolNHWC Transpose DequantizeLinear",
		},
		{
			"float", "x: float32[n,4,6,5]",
			"FILTER; c = Conv(x, w) same; r = Relu(c); e = Conv(r, w) same; y = Add(e, x)",
			"Transpose FloatConv FloatConv Transpose",
		},
		{
			"dynamic", "x: float32[n,4,6,5]",
			"FILTER; c = Conv(x, w); " +
				"q, s = qcompile.QuantizeRows(c) {axis: 1}; d = qcompile.DequantizeRows(q, s); y = Conv(d, w)",
			"Transpose FloatConv QuantizeRows IntConv Transpose",
		},
		{
			"operators with scales", "IMAGE",
			"c = QLinearConv(x, gridA, int8[4,4,1,1] {...}, 0.01, int8[] {0}, gridB, int32[4] {1, 900, -900, 4}); " +
				"y = com.microsoft.QLinearAdd(c, gridB, x, gridA, 0.0317, uint8[] {99})",
			"Transpose IntConv Transpose",
		},
		{
			"transposed", "IMAGE",
			"w = DQ(int8[4,2,2,2] {...}, 0.01); d = DQ(x, gridA); y = ConvTranspose(d, w) {strides: [2, 2]}",
			"Transpose IntConv Shuffle Transpose",
		},
	}
	all := append(passes.Pipeline{fold.Expand, fold.Constants}, Pipeline()...)
	check(t, oneStep, all, cases)
	for _, c := range cases { // the graph is right after every pass
		for i := range all {
			passtest.Run(t, passtest.Case{Graph: c.text(), MinSQNR: oneStep}, all[:i]...)
		}
	}
}
