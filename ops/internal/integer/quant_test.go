package integer_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func TestQuantizeLinear(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `QuantizeLinear(float32[5] {1, 3, -9, 999, 5}, 2)`, Want: `uint8[5] {0, 2, 0, 255, 2}`},
		{Node: `QuantizeLinear(float32[3] {1, -999, 3}, 2, int8[] {-3})`, Want: `int8[3] {-3, -128, -1}`},
		{Node: `QuantizeLinear(float32[2] {-1e6, 300}, 1) {output_dtype: 5}`, Want: `int16[2] {-32768, 300}`},
		{
			Node: `QuantizeLinear(float32[2,2] {4, 4, 8, 8}, float32[2] {1, 2}, uint8[2] {0, 9})`,
			Want: `uint8[2,2] {4, 11, 8, 13}`,
		},
		{
			Node: `QuantizeLinear(float32[2,2] {4, 4, 8, 8}, float32[2] {1, 4}) {axis: 0}`,
			Want: `uint8[2,2] {4, 4, 2, 2}`,
		},
		{
			Node: `QuantizeLinear(float32[1,3] {4, 8, 8}, float32[1,2] {1, 4}) {block_size: 2}`,
			Want: `uint8[1,3] {4, 8, 2}`,
		},
		{Node: `QuantizeLinear(float32[1,3] {4, 8, 8}, float32[2] {1, 4})`, Err: "the scale is float32[2]"},
		{Node: `QuantizeLinear(1, 1) {output_dtype: 17}`, Err: "not supported"},
	})
}

func TestDequantizeLinear(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `DequantizeLinear(int8[2] {-128, 127}, 2, int8[] {1})`, Want: `float32[2] {-258, 252}`},
		{
			Node: `DequantizeLinear(int32[2] {-70000, 5}, float32[2] {2, 3}) {axis: -1}`,
			Want: `float32[2] {-140000, 15}`,
		},
		{Node: `DequantizeLinear(uint16[1] {60000}, 0.5, uint16[] {10})`, Want: `float32[1] {29995}`},
		{
			Node: `DequantizeLinear(uint8[3,1] {5, 6, 7}, float32[2,1] {1, 2}, uint8[2,1] {1, 3}) ` +
				`{axis: 0, block_size: 2}`,
			Want: `float32[3,1] {4, 5, 8}`,
		},
		{Node: `DequantizeLinear(uint8[] {1}, 1, int8[] {1})`, Err: "the zero point is int8"},
	})
}

func TestRangesFoundAtRunTime(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `DynamicQuantizeLinear(float32[3] {-110, 0, 400})`, Want: `uint8[3] {0, 55, 255}, 2, uint8[] {55}`},
		{Node: `DynamicQuantizeLinear(float32[1] {0})`, Want: `uint8[1] {0}, 1, uint8[] {0}`},
		{
			Node: `qcompile.QuantizeRows(float32[3,2] {-254, 5, 0, 0, 1, 127})`,
			Want: `uint8[3,2] {1, 130, 128, 128, 129, 255}, float32[3,1] {2, 7.888609e-31, 1}`,
		},
		{
			Node: `qcompile.QuantizeRows(float32[1,2,1] {127, -3}) {axis: 1}`,
			Want: `uint8[1,2,1] {255, 125}, float32[1,1,1] {1}`,
		},
		{
			Node: `qcompile.QuantizeRows(float32[2,2] {382, -20, 5, -192}, uint8[] {64})`,
			Want: `uint8[2,2] {255, 54, 66, 0}, float32[2,1] {2, 3}`,
		},
		{Node: `qcompile.QuantizeRows(float32[2] {510, 4}, uint8[] {0})`, Want: `uint8[2] {255, 2}, float32[1] {2}`},
		{Node: `qcompile.DequantizeRows(uint8[1] {1}, 2, uint8[] {255})`, Err: "the zero point"},
		{Node: `qcompile.DequantizeRows(uint8[2] {0, 65}, float32[1] {3}, uint8[] {64})`, Want: `float32[2] {-192, 3}`},
		{Node: `qcompile.DequantizeRows(uint8[2,1] {0, 130}, float32[2,1] {1, 3})`, Want: `float32[2,1] {-128, 6}`},
	})
}

func TestTwins(t *testing.T) {
	const operands = `(uint8[3] {0, 12, 255}, 2, uint8[] {10}, uint8[2,1] {5, 9}, 1, uint8[] {5}`
	opstest.Check(t, []opstest.Case{
		{Node: `qcompile.IntAdd` + operands + `, 2, uint8[] {20})`, Want: `uint8[2,3] {10, 22, 255, 12, 24, 255}`},
		{
			Node: `qcompile.IntSub` + operands + `, 2, uint8[] {20}) {min: 9, max: 99}`,
			Want: `uint8[2,3] {10, 22, 99, 9, 20, 99}`,
		},
		{Node: `qcompile.IntMul` + operands + `, 4, int8[] {1})`, Want: `int8[2,3] {1, 1, 1, -19, 5, 127}`},
		{Node: `qcompile.IntMul` + operands + `)`, Want: `float32[2,3] {0, 0, 0, -80, 16, 1960}`},
		{Node: `qcompile.IntAdd` + operands + `)`, Err: "the result's range"},
		{Node: `qcompile.FlipSign(int8[2] {-128, 1})`, Want: `uint8[2] {0, 129}`},
		{Node: `qcompile.Table(uint8[] {1}) {table: uint8[2] {1, 2}}`, Err: "want uint8[256]"},
	})
}

func TestOperatorsWithScales(t *testing.T) {
	const x, y = `uint8[1,1,4] {0, 10, 14, 30}, 0.5, uint8[] {10}`, `0.25, uint8[] {100}`
	opstest.Check(t, []opstest.Case{
		{
			Node: `QLinearConv(` + x + `, int8[1,1,2] {3, 2}, 1, int8[] {1}, ` + y + `, int32[1] {5})`,
			Want: `uint8[1,1,3] {70, 118, 166}`,
		},
		{
			Node: `QLinearMatMul(` + x + `, uint8[4,1] {1, 2, 3, 4}, 0.5, uint8[] {2}, ` + y + `)`,
			Want: `uint8[1,1,1] {154}`,
		},
		{Node: `com.microsoft.QLinearAdd(` + x + `, ` + x + `, ` + y + `)`, Want: `uint8[1,1,4] {60, 100, 116, 180}`},
		{Node: `com.microsoft.QLinearMul(` + x + `, ` + x + `, 1)`, Want: `uint8[1,1,4] {25, 0, 4, 100}`},
		{
			Node: `com.microsoft.QLinearLeakyRelu(` + x + `, ` + y + `) {alpha: 0.2}`,
			Want: `uint8[1,1,4] {96, 100, 108, 140}`,
		},
		{Node: `com.microsoft.QLinearSigmoid(` + x + `, 0.01)`, Want: `uint8[1,1,4] {1, 50, 88, 100}`},
		{
			Node: `com.microsoft.QLinearSoftmax(` + x + `, 0.01) {axis: 1, opset: 11}`,
			Want: `uint8[1,1,4] {0, 0, 0, 100}`,
		},
		{Node: `com.microsoft.QLinearGlobalAveragePool(` + x + `, ` + y + `)`, Want: `uint8[1,1,1] {107}`},
		{
			Node: `com.microsoft.QLinearAveragePool(` + x + `, ` + y + `) {kernel_shape: [2]}`,
			Want: `uint8[1,1,3] {90, 104, 124}`,
		},
		{
			Node: `com.microsoft.QLinearGlobalAveragePool(` + x + `, ` + y + `) {channels_last: 1}`,
			Want: `uint8[1,1,4] {80, 100, 108, 140}`,
		},
		{
			Node: `com.microsoft.QLinearConcat(` + y + `, ` + x + `, uint8[1,1,1] {3}, 1, uint8[] {0}) {axis: 2}`,
			Want: `uint8[1,1,5] {80, 100, 108, 140, 112}`,
		},
		{
			Node: `com.microsoft.QGemm(uint8[1,2] {3, 4}, 2, uint8[] {1}, int8[2,2] {1, 2, 3, 4}, float32[2] {1, 2},
				int8[2] {0, 0}, int32[2] {1, -1}) {transB: 1, alpha: 0.5}`,
			Want: `float32[1,2] {9, 34}`,
		},
		{Node: `com.microsoft.DequantizeLinear(` + x + `)`, Want: `float32[1,1,4] {-5, 0, 2, 10}`},
	})
}
