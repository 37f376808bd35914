package spatial_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func TestNormsAndInversePools(t *testing.T) {
	const pooled = `float32[1,1,2] {7, 8}, int64[1,1,2] {1, 3}`
	opstest.Check(t, []opstest.Case{
		{
			Node: `LpPool(float32[1,1,3] {3, -4, -2}) {kernel_shape: [2], strides: [2], ceil_mode: 1}`,
			Want: `float32[1,1,2] {5, 2}`,
		},
		{Node: `GlobalLpPool(float32[1,2,2] {3, -4, 1, 1}) {p: 1}`, Want: `float32[1,2,1] {7, 2}`},
		{Node: `GlobalLpPool(float32[1,1,2] {...}) {p: 0}`, Err: "p is 0"},

		{Node: `MaxUnpool(` + pooled + `) {kernel_shape: [2], strides: [2]}`, Want: `float32[1,1,4] {0, 7, 0, 8}`},
		{ // Indices count the elements of the output, whatever its shape.
			Node: `MaxUnpool(float32[1,1,1,1] {7}, int64[1,1,1,1] {3}, [1, 1, 2, 3]) {kernel_shape: [2, 2]}`,
			Want: `float32[1,1,2,3] {0, 0, 0, 7, 0, 0}`,
		},
		{Node: `MaxUnpool(` + pooled + `) {kernel_shape: [2]}`, Err: "index 3 is out of range"},

		{
			Node: `Col2Im(float32[1,2,4] {1, 2, 3, 4, 10, 20, 30, 40}, [2, 3], [1, 2])`,
			Want: `float32[1,1,2,3] {1, 12, 20, 3, 34, 40}`,
		},
		{
			Node: `Col2Im(float32[1,2,2] {1, 2, 10, 20}, [3], [2]) {pads: [1, 0], dilations: [2]}`,
			Want: `float32[1,1,3] {2, 10, 20}`,
		},
		{Node: `Col2Im(float32[1,2,3] {...}, [2, 3], [1, 2])`, Err: "want float32[1,2,4]"},
		{Node: `Col2Im(float32[1,3,4] {...}, [2, 3], [1, 2])`, Err: "don't make blocks"},
	})
}
