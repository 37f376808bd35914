package ops_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func TestAdditionsOfOpsets27To29(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Log1p(float64[3] {1e-20, -1, 1})`, Want: `float64[3] {1e-20, -Inf, 0.6931471805599453}`},
		{Node: `Expm1(float32[2] {-Inf, 1})`, Want: `float32[2] {-1, 1.7182818}`},
		{Node: `GeGLU(float32[2] {0, 1}, float32[2] {5, 2})`, Want: `float32[2] {0, 1.6826895}`},
		{
			Node: `LogCumSumExp(float32[2,3] {-Inf, 1000, 1000, 0, +Inf, +Inf}) {axis: -1}`,
			Want: `float32[2,3] {-Inf, 1000, 1000.6931, 0, +Inf, +Inf}`,
		},
		{
			Node: `GroupedMatMul(float32[2,2] {1, 2, 3, 4}, float32[2,1,2] {1, 0, 0, 10}, int32[2,2] {1, 0, 1, 1},
				float32[2,1] {0.5, 0}) {transB: 1}`,
			Want: `float32[2,2,1] {20, 1.5, 40, 40}`,
		},
		{
			Node: `Mod(float32[4] {-7.5, 7.5, -1, 6}, float32[4] {2, -2, +Inf, 3})`,
			Want: `float32[4] {0.5, -0.5, +Inf, 0}`,
		},
		{
			Node: `SpaceToDepth(int32[1,2,2,2] {0, 1, 2, 3, 4, 5, 6, 7}) {blocksize: 2, mode: "CRD"}`,
			Want: `int32[1,8,1,1] {0, 1, 2, 3, 4, 5, 6, 7}`,
		},
	})
}

func TestPacking(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Pack(uint8[3] {5, 2, 7}) {bits: 3}`, Want: `uint8[2] {213, 1}`},
		{Node: `Unpack(uint8[2] {213, 255}, int64[] {3}) {bits: 3}`, Want: `uint8[3] {5, 2, 7}`},
		{Node: `Pack(uint8[2,2] {1, 2, 100, 3}) {bits: 7, axis: 0, output_type: 12}`, Want: `uint32[1,2] {12801, 386}`},
		{Node: `Unpack(uint32[1,2] {12801, 386}, int64[] {2}) {bits: 7, axis: 0}`, Want: `uint8[2,2] {1, 2, 100, 3}`},
		{Node: `Pack(uint8[4] {2, 0, 1, 2}) {radix: 3, group_size: 3}`, Want: `uint8[2] {75, 0}`},
		{Node: `Unpack(uint8[2] {75, 0}, int64[] {4}) {radix: 3, group_size: 3}`, Want: `uint8[4] {2, 0, 1, 2}`},
		{Node: `Unpack(uint8[1] {0}, int64[] {3}) {bits: 3}`, Err: "3 codes take 2 words"},
		{Node: `Pack(uint8[1] {0}) {radix: 2, group_size: 63}`, Err: "don't fit 63 bits"},
		{Node: `Pack(uint8[1] {0})`, Err: "either bits"},
	})
}

func TestFourBitOperands(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{
			Node: `DequantizeLinear(int4[3,1] {-8, 7, 1}, float32[2,1] {0.5, 2}, int4[2,1] {0, -1})
				{axis: 0, block_size: 2}`,
			Want: `float32[3,1] {-4, 3.5, 4}`,
		},
		{Node: `QuantizeLinear(float32[3] {-9, 2.5, 99}, 1, uint4[] {1})`, Want: `uint4[3] {0, 3, 15}`},
		{Node: `QuantizeLinear(float32[3] {-9, 3.5, 99}, 1) {output_dtype: 22}`, Want: `int4[3] {-8, 4, 7}`},
		{Node: `Cast(int4[3] {-8, 7, 1}) {to: 1}`, Want: `float32[3] {-8, 7, 1}`},
		{Node: `Transpose(int4[2,3] {-8, 7, 1, 2, 3, -1})`, Want: `int4[3,2] {-8, 2, 7, 3, 1, -1}`},
		{Node: `Shape(int4[3] {-8, 7, 1})`, Want: `[3]`},
		{Node: `Gather(int4[3] {-8, 7, 1}, [1])`, Err: "input 0 is int4"},
	})
}
