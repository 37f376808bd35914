package reduce_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

const (
	matrix = `float32[2,3] {1, -2, 3, 4, 5, -6}`
	empty  = `float32[2,0] {}`
)

func TestReductions(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `ReduceSum(` + matrix + `)`, Want: `float32[1,1] {5}`},
		{Node: `ReduceSum(` + matrix + `, [0]) {keepdims: 0}`, Want: `float32[3] {5, 3, -3}`},
		{Node: `ReduceSum(` + matrix + `) {noop_with_empty_axes: 1}`, Want: matrix},
		{Node: `ReduceSum(7)`, Want: `7`},
		{Node: `ReduceSum(` + matrix + `, [2])`, Err: "out of range"},
		{Node: `ReduceSum(` + matrix + `, [1, -1])`, Err: "repeated"},
		{Node: `ReduceSum(` + matrix + `, 1)`, Err: "axes is float32"},
		{Node: `ReduceMean(int32[2,2] {1, 2, 3, 8}, [1])`, Want: `int32[2,1] {1, 5}`},
		{Node: `ReduceProd([2, 3, 4]) {keepdims: 0}`, Want: `int64[] {24}`},
		{Node: `ReduceMax(bool[2,2] {0, 0, 1, 0}, [1])`, Want: `bool[2,1] {0, 1}`},
		{Node: `ReduceMin(uint8[3] {9, 200, 4})`, Want: `uint8[1] {4}`},
		{Node: `ReduceL1(` + matrix + `, [1])`, Want: `float32[2,1] {6, 15}`},
		{Node: `ReduceL2([3, -4])`, Want: `[5]`},
		{Node: `ReduceSumSquare(-3) {noop_with_empty_axes: 1}`, Want: `9`},
		{Node: `ReduceLogSum(float32[2] {0.25, 0.75})`, Want: `float32[1] {0}`},
		{
			Node: `ReduceLogSumExp(float32[3,2] {1000, 1000, -Inf, -Inf, +Inf, 0}, [1]) {keepdims: 0}`,
			Want: `float32[3] {1000.6931, -Inf, +Inf}`,
		},

		{Node: `ReduceSum(` + empty + `, [1])`, Want: `float32[2,1] {0, 0}`},
		{Node: `ReduceSum(` + empty + `, [0])`, Want: `float32[1,0] {}`},
		{Node: `ReduceProd(` + empty + `)`, Want: `float32[1,1] {1}`},
		{Node: `ReduceMean(` + empty + `)`, Want: `float32[1,1] {+NaN}`},
		{Node: `ReduceMean(int64[0] {})`, Want: `[0]`},
		{Node: `ReduceMax(int8[0] {})`, Want: `int8[1] {-128}`},
		{Node: `ReduceMin(` + empty + `)`, Want: `float32[1,1] {+Inf}`},
		{Node: `ReduceLogSumExp(` + empty + `)`, Want: `float32[1,1] {-Inf}`},
	})
}

func TestRankings(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `ArgMax(` + matrix + `)`, Want: `int64[1,3] {1, 1, 0}`},
		{Node: `ArgMin(` + matrix + `) {axis: -1, keepdims: 0}`, Want: `[1, 2]`},
		{Node: `ArgMax([1, 7, 7, 2])`, Want: `[1]`},
		{Node: `ArgMax([1, 7, 7, 2]) {select_last_index: 1}`, Want: `[2]`},
		{Node: `ArgMax(` + empty + `) {axis: 1}`, Err: "is empty"},
		{Node: `ArgMax(1)`, Err: "out of range"},
		{Node: `TopK([3, 9, 3, 1, 9, 5], [4])`, Want: `[9, 9, 5, 3], [1, 4, 5, 0]`},
		{Node: `TopK([3, 9, 3, 1, 9, 5], [2]) {largest: 0}`, Want: `[1, 3]`},
		{Node: `TopK(` + matrix + `, [1]) {axis: 0}`, Want: `float32[1,3] {4, 5, 3}, int64[1,3] {1, 1, 0}`},
		{Node: `TopK([1], [0])`, Want: `int64[0] {}, int64[0] {}`},
		{Node: `TopK([1], [2])`, Err: "k is 2"},
		{Node: `TopK([1], [-1])`, Err: "negative"},
	})
}

func TestCumSum(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `CumSum(` + matrix + `, int32[] {0})`, Want: `float32[2,3] {1, -2, 3, 5, 3, -3}`},
		{Node: `CumSum([1, 2, 3], [-1]) {exclusive: 1}`, Want: `[0, 1, 3]`},
		{Node: `CumSum([1, 2, 3], [0]) {exclusive: 1, reverse: 1}`, Want: `[5, 3, 0]`},
		{Node: `CumSum([1], [1])`, Err: "out of range"},
		{Node: `CumSum([1], [0, 0])`, Err: "want a scalar"},
	})
}

func TestNormalizations(t *testing.T) {
	const rows, planes = `float32[2,2] {1, 3, 4, 0}`, `float32[1,2,2] {1, 3, 4, 0}`
	const scale, bias = `float32[2] {1, 2}`, `float32[2] {10, 20}`
	const affine = `, ` + scale + `, ` + bias
	opstest.Check(t, []opstest.Case{
		{Node: `Softmax(float32[2,2] {1000, 1000, -Inf, 0})`, Want: `float32[2,2] {0.5, 0.5, 0, 1}`},
		{Node: `LogSoftmax(float32[2,1] {0, -1000}) {axis: 0}`, Want: `float32[2,1] {0, -1000}`},
		{Node: `Softmax(` + empty + `)`, Want: empty},
		{Node: `Softmax(` + rows + `) {axis: 2}`, Err: "out of range"},

		{Node: `LayerNormalization(` + rows + affine + `) {epsilon: 0}`, Want: `float32[2,2] {9, 22, 11, 18}`},
		{
			Node: `LayerNormalization(` + rows + `, float32[2,1] {1, 2}) {axis: 1, epsilon: 0}`,
			Want: `float32[2,2] {-1, 1, 2, -2}, float32[2,1] {2, 2}, float32[2,1] {1, 0.5}`,
		},
		{
			Node: `LayerNormalization(` + rows + `, float32[2,1] {1, 2}) {epsilon: 0}`,
			Want: `float32[2,2] {-1, 1, 2, -2}`,
		},
		{Node: `LayerNormalization(` + rows + `, float32[3] {1, 2, 3})`, Err: "the scale"},
		{Node: `LayerNormalization(` + rows + `, 1) {stash_type: 16}`, Err: "stash_type"},
		{Node: `RMSNormalization(float32[2] {1, 7}, ` + scale + `) {epsilon: 0}`, Want: `float32[2] {0.2, 2.8}`},
		{Node: `RMSNormalization(float64[2] {1, 7}, float64[] {5}) {epsilon: 0}`, Want: `float64[2] {1, 7}`},
		{Node: `LpNormalization(float32[2,2] {3, 4, 0, 0})`, Want: `float32[2,2] {0.6, 0.8, 0, 0}`},
		{Node: `LpNormalization(float32[2] {-1, 3}) {p: 1}`, Want: `float32[2] {-0.25, 0.75}`},
		{Node: `LpNormalization(` + rows + `) {p: 3}`, Err: "p is 3"},

		{
			Node: `BatchNormalization(` + planes + affine + `, float32[2] {1, 2}, float32[2] {3, 15}) {epsilon: 1}`,
			Want: `float32[1,2,2] {10, 11, 21, 19}`,
		},
		{Node: `BatchNormalization(` + planes + affine + affine + `) {training_mode: 1}`, Err: "only inference"},
		{Node: `BatchNormalization(` + matrix + affine + affine + `)`, Err: "3 channels"},
		{Node: `InstanceNormalization(` + planes + affine + `) {epsilon: 0}`, Want: `float32[1,2,2] {9, 11, 22, 18}`},
		{Node: `InstanceNormalization(` + scale + affine + `)`, Err: "out of range"},
		{
			Node: `GroupNormalization(float32[1,2,2] {0, 0, 4, 4}` + affine + `) {num_groups: 1, epsilon: 0}`,
			Want: `float32[1,2,2] {9, 9, 22, 22}`,
		},
		{Node: `GroupNormalization(` + planes + affine + `) {num_groups: 3}`, Err: "3 groups"},
		{Node: `GroupNormalization(` + planes + affine + `) {num_groups: 0}`, Err: "0 groups"},
		{
			Node: `LRN(float32[1,3,1] {1, 2, 3}) {size: 2, alpha: 2, beta: 1, bias: 1}`,
			Want: `float32[1,3,1] {0.16666667, 0.14285714, 0.3}`,
		},
		{Node: `LRN(` + planes + `) {size: 0}`, Err: "size is 0"},
	})
}
