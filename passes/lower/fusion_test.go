package lower

import (
	"testing"

	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

func TestLookUpOneHot(t *testing.T) {
	const (
		column  = "i: int32[n,4,1]"
		equal   = "e = Equal(i, int32[1,8] {0, 1, 2, 3, 4, 5, 6, 9}); h = Cast(e) {to: 1}; "
		product = "y = qcompile.Linear(h, float32[8,4] {...})"
		lookup  = "Clip Sub Squeeze Gather"
	)
	indices := tensor.Of([]int32{0, 9, 7, -1, -8, -9, 8, 10, 1 << 30, -1 << 31, 3, 6}, 3, 4, 1)
	for _, c := range []testCase{
		{"equal", column, equal + "p = qcompile.Linear(h, float32[8,4] {...}, float32[4] {...}); y = Tanh(p)", lookup},
		{"static", column, equal + "MATRIX; q = Q(h, gridC); d = DQ(q, gridC); y = qcompile.Linear(d, w)", lookup},
		{
			"dynamic", column,
			equal + "MATRIX; q, s = qcompile.QuantizeRows(h); d = qcompile.DequantizeRows(q, s); " +
				"y = qcompile.Linear(d, w)",
			lookup,
		},
		{"one-hot", column, "h = OneHot(i, [8], float32[2] {0.25, 2}); " + product, "Clip Sub Gather"},
		{
			"weights that vary", column + ", w: float32[8,4]", equal + "y = qcompile.Linear(h, w)",
			"Equal Cast FloatLinear",
		},
		{
			"classes far apart", column,
			"e = Equal(i, int32[8] {0, 1, 2, 3, 4, 5, 6, 1073741824}); h = Cast(e) {to: 1}; " + product,
			"Equal Cast FloatLinear",
		},
	} {
		c.check(t, passtest.Case{Inputs: map[string]*tensor.Tensor{"i": indices}}, Pipeline()...)
	}
}

func TestResidualAsLongAsTheTable(t *testing.T) {
	check(t, 100, Pipeline(), []testCase{{
		"four rows", "i: int64[4,1]",
		"e = Equal(i, [0, 1]); h = Cast(e) {to: 1}; p = qcompile.Linear(h, float32[2,5] {...}); " +
			"y = Add(p, float32[4,5] {...})",
		"Equal Cast FloatLinear",
	}})
}

func TestRaisePointwise(t *testing.T) {
	const rows, product = "x: float32[2,5,8]", "p = qcompile.Linear(x, float32[8,4] {...}); "
	check(t, 100, Pipeline(), []testCase{
		{
			"views", rows, product + "a = Reshape(p, [10, 4]); b = Add(float32[1,4] {...}, a); y = Gelu(b)",
			"FloatLinear Reshape",
		},
		{"transpose", rows, product + "a = Transpose(p); y = PRelu(a, float32[1] {0.1})", "FloatLinear Transpose"},
		{
			"another last axis", rows, product + "a = Reshape(p, [4, 10]); y = Add(a, float32[10] {...})",
			"FloatLinear Reshape Add",
		},
		{
			"a constant of higher rank", rows, product + "a = Reshape(p, [40]); y = Add(a, float32[1,1] {2})",
			"FloatLinear Reshape Add",
		},
		{
			"two readers", rows, product + "a = Reshape(p, [40]); b = Relu(a); y = Sub(a, b)",
			"FloatLinear Reshape Relu Sub",
		},
		{
			"a model with channels last", "x: float32[n,6,5,4]",
			"a = Transpose(x) {perm: [0, 3, 1, 2]}; c = Conv(a, float32[3,4,2,2] {...}, float32[3] {...}); " +
				"b = Transpose(c) {perm: [0, 2, 3, 1]}; s = Add(b, float32[3] {...}); y = Relu(s)",
			"FloatConv",
		},
	})
	check(t, oneStep, Pipeline(), []testCase{{
		"a shuffle in 8 bits", "IMAGE",
		"w = DQ(int8[4,2,2,2] {...}, 0.01); d = DQ(x, gridA); " +
			"c = ConvTranspose(d, w, float32[2] {...}) {strides: [2, 2]}; r = Relu(c); y = Q(r, gridB)",
		"Transpose IntConv Shuffle Transpose",
	}})
}

func TestShortenGates(t *testing.T) {
	const block = "m = Mul(g, x); y = Add(m, x)"
	check(t, 100, Pipeline(), []testCase{
		{"small gate", "x: float32[n,4,h,w], g: float32[n,4,1,1]", block, "Add Mul"},
		{"whole gate", "x: float32[n,4], g: float32[n,4]", block, "Mul Add"},
	})
}

func TestQuantizePlanes(t *testing.T) {
	const image = "x: float32[n,3,70,90]"
	check(t, exact, Pipeline(), []testCase{
		{"quantized first", image, "q = Q(x, gridA); y = Transpose(q) {perm: [0, 2, 3, 1]}", "QuantizePlanes"},
		{"transposed first", image, "q = Transpose(x) {perm: [0, 2, 3, 1]}; y = Q(q, gridA)", "QuantizePlanes"},
		{"another order", image, "q = Q(x, gridA); y = Transpose(q) {perm: [0, 3, 1, 2]}", "QuantizeLinear Transpose"},
	})
}

func TestSwapMatMul(t *testing.T) {
	const product = "l = DQ(a, gridA); r = DQ(b, gridB); y = MatMul(l, r)"
	check(t, 100, Pipeline(), []testCase{
		{"batches", "a: uint8[n,2,5,k], b: uint8[n,1,k,7]", product, "IntMatMul"},
		{"vectors", "a: uint8[21], b: uint8[21]", product, "IntMatMul"},
		{
			"int8", "a: int8[3,9], b: uint8[9,4]", "l = DQ(a, signed); r = DQ(b, gridB); y = MatMul(l, r)",
			"FlipSign IntMatMul",
		},
	})
	check(t, oneStep, Pipeline(), []testCase{{
		"sums past int32", "a: uint8[2,200000], b: uint8[200000,2]",
		"l = DQ(a, gridC); r = DQ(b, gridC); y = MatMul(l, r)", "IntMatMul",
	}})
}

func TestSharedMatrix(t *testing.T) {
	check(t, oneStep, Pipeline(), []testCase{{
		"two zero points", "ROWS, z: uint8[n,5,8]",
		"MATRIX; BIAS; d = DQ(x, gridA); e = DQ(z, gridB); p = qcompile.Linear(d, w, b); " +
			"q = qcompile.Linear(e, w, b); y = Add(p, q)",
		"IntLinear IntLinear",
	}})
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

func TestTrailingPoolHasChannelsLast(t *testing.T) {
	check(t, 100, Pipeline(), []testCase{{
		"unknown sizes", "x: float32[n,4,h,w]",
		"c = Conv(x, float32[8,4,1,1] {...}); y = MaxPool(c) {kernel_shape: [2, 2], strides: [2, 2]}",
		"Transpose FloatConv MaxPoolNHWC Transpose",
	}})
}
