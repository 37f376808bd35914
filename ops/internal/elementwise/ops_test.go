package elementwise_test

import (
	"fmt"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

func TestArithmetic(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Add(1, 2)`, Want: `3`},
		{Node: `Add(float32[2,1] {1, 2}, float32[2] {10, 20})`, Want: `float32[2,2] {11, 21, 12, 22}`},
		{Node: `Add(float32[0,2] {}, float32[2] {1, 2})`, Want: `float32[0,2] {}`},
		{Node: `Add(uint8[1] {250}, uint8[1] {10})`, Want: `uint8[1] {4}`},
		{Node: `Add([1, 2], [1, 2, 3])`, Err: "do not broadcast"},
		{Node: `Add([1], 1)`, Err: "float32"},
		{Node: `Add(bool[1] {1}, bool[1] {1})`, Err: "bool"},
		{Node: `Add(float16[1] {1}, float16[1] {1})`, Err: "no kernel for float16"},
		{Node: `Sub(1, float32[2] {3, 4})`, Want: `float32[2] {-2, -3}`},
		{Node: `Mul(float64[2] {1.5, 2}, float64[] {2})`, Want: `float64[2] {3, 4}`},
		{Node: `Div(float32[2] {1, 0}, 0)`, Want: `float32[2] {+Inf, +NaN}`},
		{Node: `Div([7, -7], [2])`, Want: `[3, -3]`},
		{Node: `Div(int8[1] {-128}, int8[1] {-1})`, Want: `int8[1] {-128}`},
		{Node: `Div([1, 2], [1, 0])`, Err: "division by zero"},
		{Node: `Mod([7, -7, 7, -7], [3, 3, -3, -3])`, Want: `[1, 2, -2, -1]`},
		{Node: `Mod([7, -7, 7, -7], [3, 3, -3, -3]) {fmod: 1}`, Want: `[1, -1, 1, -1]`},
		{Node: `Mod(-7.5, 2) {fmod: 1}`, Want: `-1.5`},
		{Node: `Mod(-1, 2)`, Want: `1`},
		{Node: `Mod(uint16[1] {1}, uint16[1] {0})`, Err: "division by zero"},
		{Node: `Max(float32[2] {1, +NaN}, 3)`, Want: `float32[2] {3, +NaN}`},
		{Node: `Max(uint8[2] {1, 200}, uint8[] {100})`, Want: `uint8[2] {100, 200}`},
		{Node: `Min([5], [4], [1, 9])`, Want: `[1, 4]`},
		{Node: `Min([5], _, [1])`, Err: "input 1 is required"},
		{Node: `Sum(float32[2] {1, 2})`, Want: `float32[2] {1, 2}`},
		{Node: `Mean(1, 2, float32[2] {3, 6})`, Want: `float32[2] {2, 3}`},
		{Node: `PRelu(float32[2,2] {-1, 1, -2, 2}, float32[2,1] {2, 3})`, Want: `float32[2,2] {-2, 1, -6, 2}`},
		{Node: `PRelu([-1, 1], [3])`, Want: `[-3, 1]`},
		{Node: `PRelu(1, float32[2] {1, 2})`, Err: "the slope"},
		{Node: `Pow(float32[2] {-2, 3}, 2)`, Want: `float32[2] {4, 9}`},
		{Node: `Pow(float32[2] {-2, 3}, [3])`, Want: `float32[2] {-8, 27}`},
		{Node: `Pow(float32[2] {-1, 9}, float32[1,1] {0.5})`, Want: `float32[1,2] {+NaN, 3}`},
		{Node: `Pow(4, float32[2] {1.5, -2})`, Want: `float32[2] {8, 0.0625}`},
		{Node: `Pow([3, 2, -1, 0], [39, -1, -3, 0])`, Want: `[4052555153018976267, 0, -1, 1]`},
		{Node: `Pow(int32[1] {10}, 0.5)`, Want: `int32[1] {3}`},
		{Node: `Pow(uint8[1] {1}, 1)`, Err: "the base"},
	})
}

func TestLogic(t *testing.T) {
	const p, q = `bool[2,1] {0, 1}`, `bool[2] {0, 1}`
	opstest.Check(t, []opstest.Case{
		{Node: `Equal(float32[3] {1, 2, +NaN}, float32[3] {1, 3, +NaN})`, Want: `bool[3] {1, 0, 0}`},
		{Node: `Less([1, 2, 3], [2])`, Want: `bool[3] {1, 0, 0}`},
		{Node: `LessOrEqual([1, 2, 3], [2])`, Want: `bool[3] {1, 1, 0}`},
		{Node: `Greater([1, 2, 3], [2])`, Want: `bool[3] {0, 0, 1}`},
		{Node: `GreaterOrEqual(float32[3] {+NaN, 2, 3}, 2)`, Want: `bool[3] {0, 1, 1}`},
		{Node: `Equal(` + p + `, ` + q + `)`, Want: `bool[2,2] {1, 0, 0, 1}`},
		{Node: `And(` + p + `, ` + q + `)`, Want: `bool[2,2] {0, 0, 0, 1}`},
		{Node: `Or(` + p + `, ` + q + `)`, Want: `bool[2,2] {0, 1, 1, 1}`},
		{Node: `Xor(` + p + `, ` + q + `)`, Want: `bool[2,2] {0, 1, 1, 0}`},
		{Node: `Not(` + q + `)`, Want: `bool[2] {1, 0}`},
		{Node: `And([1], [1])`, Err: "int64"},
		{Node: `Where(` + p + `, [1, 2], [9])`, Want: `int64[2,2] {9, 9, 1, 2}`},
		{Node: `Where([1], 1, 2)`, Err: "the condition"},
		{Node: `Where(` + q + `, 1, [2])`, Err: "int64"},
		{Node: `IsNaN(float64[2] {+NaN, +Inf})`, Want: `bool[2] {1, 0}`},
		{Node: `IsInf(float32[3] {-Inf, +NaN, +Inf})`, Want: `bool[3] {1, 0, 1}`},
		{Node: `IsInf(float32[3] {-Inf, +NaN, +Inf}) {detect_negative: 0}`, Want: `bool[3] {0, 0, 1}`},
	})
}

func TestCasts(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Cast(float32[2] {-1.9, 2.9}) {to: 7}`, Want: `[-1, 2]`},
		{Node: `Cast([0, 256]) {to: 9}`, Want: `bool[2] {0, 1}`},
		{Node: `Cast(float32[2] {0.5, 1e9}) {to: 10}`, Want: `float16[2] {0.5, +Inf}`},
		{Node: `Cast(float16[] {0.5}) {to: 1}`, Want: `0.5`},
		{Node: `Cast(1) {to: 8}`, Err: "element type 8"},
		{Node: `Cast(1) {to: 257}`, Err: "element type 257"},
		{Node: `CastLike(2.5, int8[0] {})`, Want: `int8[] {2}`},
		{Node: `Identity([1, 2])`, Want: `[1, 2]`},
		{Node: `Dropout(float32[2] {1, 2}, 0.5)`, Want: `float32[2] {1, 2}, bool[2] {1, 1}`},
		{Node: `Dropout(1, 0.5, bool[] {1})`, Err: "only inference"},
	})
}

func TestFunctions(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Abs(int8[2] {-3, 4})`, Want: `int8[2] {3, 4}`},
		{Node: `Neg([1, -2])`, Want: `[-1, 2]`},
		{Node: `Neg(uint8[1] {1})`, Err: "uint8"},
		{Node: `Sign(float32[4] {-3, 0, 2, +NaN})`, Want: `float32[4] {-1, 0, 1, +NaN}`},
		{Node: `Sign(uint8[2] {0, 200})`, Want: `uint8[2] {0, 1}`},
		{Node: `Round(float32[3] {0.5, 1.5, -2.5})`, Want: `float32[3] {0, 2, -2}`},
		{Node: `Floor(-1.5)`, Want: `-2`},
		{Node: `Ceil(-1.5)`, Want: `-1`},
		{Node: `Sin(1)`, Want: `0.84147098`},
		{Node: `Cos(1)`, Want: `0.54030231`},
		{Node: `Atan(1)`, Want: `0.78539816`},
		{Node: `Exp(float32[0] {})`, Want: `float32[0] {}`},
		{Node: `Exp([1])`, Err: "int64"},
		{Node: `Relu(int32[2] {-1, 1})`, Want: `int32[2] {0, 1}`},
		{Node: `Relu(uint8[2] {0, 255})`, Want: `uint8[2] {0, 255}`},
		{Node: `LeakyRelu(float32[2] {-1, 1})`, Want: `float32[2] {-0.01, 1}`},
		{Node: `ThresholdedRelu(float32[2] {1, 2})`, Want: `float32[2] {0, 2}`},
		{Node: `HardSigmoid(float32[3] {-9, 1, 9})`, Want: `float32[3] {0, 0.7, 1}`},
		{Node: `HardSwish(float32[3] {-9, 1, 9})`, Want: `float32[3] {0, 0.66666667, 9}`},
		{Node: `Elu(float32[2] {-1, 1}) {alpha: 2}`, Want: `float32[2] {-1.2642411, 1}`},
		{Node: `Celu(float32[2] {-1, 1}) {alpha: 2}`, Want: `float32[2] {-0.78693868, 1}`},
		{Node: `Selu(float32[2] {-1, 1})`, Want: `float32[2] {-1.1113307, 1.050701}`},
		{Node: `Softplus(float32[3] {-200, 0, 200})`, Want: `float32[3] {0, 0.69314718, 200}`},
		{Node: `Softsign(-3)`, Want: `-0.75`},
		{Node: `Mish(float32[2] {1, 200})`, Want: `float32[2] {0.86509839, 200}`},
		{Node: `Swish(1) {alpha: 2}`, Want: `0.88079708`},
		{Node: `Gelu(1)`, Want: `0.84134475`},
		{Node: `Gelu(1) {approximate: "tanh"}`, Want: `0.84119199`},
		{Node: `Gelu(1) {approximate: "cubic"}`, Err: `"cubic"`},
		{Node: `Clip(float32[3] {-1, 3, 9}, 0, 6)`, Want: `float32[3] {0, 3, 6}`},
		{Node: `Clip(float32[2] {-Inf, 9}, _, 6)`, Want: `float32[2] {-3.4028235e38, 6}`},
		{Node: `Clip(float64[2] {-Inf, +Inf})`, Want: `float64[2] {-1.7976931348623157e308, 1.7976931348623157e308}`},
		{Node: `Clip(float32[2] {0, 9}, 5, 1)`, Want: `float32[2] {1, 1}`},
		{Node: `Clip(uint8[3] {0, 5, 200}, uint8[] {1}, uint8[1] {9})`, Want: `uint8[3] {1, 5, 9}`},
		{Node: `Clip([1, 2])`, Want: `[1, 2]`},
		{Node: `Clip(1, float32[2] {0, 1})`, Err: "want a scalar"},
	})
}

// The float32 kernel and the expansion of each function must agree with its exact form, which float64 takes.
func TestFastFormsAgree(t *testing.T) {
	xs := make([]float32, 5001)
	for i := range xs {
		xs[i] = float32(i-2500) / 100
	}
	x := tensor.Of(xs)
	for _, node := range []string{
		"Abs(x)", "Neg(x)", "Erf(x)", "Exp(x)", "Log(x)", "Sqrt(x)", "Reciprocal(x)", "Relu(x)", "Sigmoid(x)",
		"Tanh(x)", "Softplus(x)", "Softsign(x)", "LeakyRelu(x)", "HardSigmoid(x)", "Elu(x)", "Celu(x) {alpha: 3}",
		"Selu(x)", "HardSwish(x)", "Mish(x)", "Swish(x)", "Gelu(x)", `Gelu(x) {approximate: "tanh"}`,
		"Pow(x, 3)", "Pow(x, -1)",
	} {
		run := func(d tensor.DType, expanded bool) *tensor.Tensor {
			g := opstest.Parse(t, fmt.Sprintf("graph(x: %v[n]) { y = %s return y }", d, node))
			if err := opstest.Expand(g, func(*graph.Op) bool { return expanded }); err != nil {
				t.Fatal(err)
			}
			out, err := opstest.Run(g, x.Cast(d))
			if err != nil {
				t.Fatal(err)
			}
			return out[0].Cast(tensor.Float32)
		}
		want := run(tensor.Float64, false)
		for _, expanded := range []bool{false, true} {
			if err := opstest.Rounding.Compare(run(tensor.Float32, expanded), want); err != nil {
				t.Errorf("%s, expanded %v: %v", node, expanded, err)
			}
		}
	}
}
