package sampling_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

const square = `float32[1,1,2,2] {1, 2, 3, 4}`

func TestGridSample(t *testing.T) {
	const sample = `GridSample(` + square + `, float32[1,1,4,2] {0, 0, 1, -1, 1.5, 0.5, -1e30, 0.5})`
	opstest.Check(t, []opstest.Case{
		{Node: sample, Want: `float32[1,1,1,4] {2.5, 0.5, 0, 0}`},
		{Node: sample + ` {padding_mode: "border"}`, Want: `float32[1,1,1,4] {2.5, 2, 4, 3}`},
		{Node: sample + ` {align_corners: 1}`, Want: `float32[1,1,1,4] {2.5, 2, 2.625, 0}`},
		{Node: sample + ` {mode: "nearest", align_corners: 1}`, Want: `float32[1,1,1,4] {1, 2, 4, 0}`},
		{
			Node: `GridSample(float32[1,1,3] {1, 2, 4}, float32[1,3,1] {1.5, -2, 4})
				{padding_mode: "reflection", align_corners: 1}`,
			Want: `float32[1,1,3] {3, 2, 2}`,
		},
		{
			Node: `GridSample(float32[1,1,4] {0, 0, 32, 32}, float32[1,2,1] {0, 0.5}) {mode: "cubic"}`,
			Want: `float32[1,1,2] {16, 38}`,
		},
		{ // The border is repeated first and interpolated then, as in PyTorch and ONNX Runtime.
			Node: `GridSample(float32[1,1,2] {0, 32}, float32[1,1,1] {2}) {
				mode: "cubic", padding_mode: "border", align_corners: 1}`,
			Want: `float32[1,1,1] {35}`,
		},
		{Node: `GridSample(float32[1,1,1] {Inf}, float32[1,2,1] {9, NaN})`, Want: `float32[1,1,2] {0, NaN}`},
		{Node: sample + ` {mode: "bilinear"}`, Err: `mode is "bilinear"`},
		{Node: `GridSample(` + square + `, float32[1,1,1,3] {...})`, Err: "the grid is"},
		{Node: `GridSample(float32[1,1,0] {}, float32[1,1,1] {0})`, Err: "no pixel"},

		{
			Node: `AffineGrid(float32[1,2,3] {2, 0, 1, 0, 1, 5}, [1, 7, 1, 2])`,
			Want: `float32[1,1,2,2] {0, 5, 2, 5}`,
		},
		{Node: `AffineGrid(float32[1,2,3] {...}, [1, 1, 2, 2, 2])`, Err: "theta is"},
	})
}

// Enough points for several tasks, so that each task's offsets are checked.
func TestTheIdentityGridChangesNothing(t *testing.T) {
	for _, mode := range []string{"nearest", "linear", "cubic"} {
		for aligned := range 2 {
			x := opstest.Tensors(t, "float64[2,3,5,13,17] {...}")[0]
			identity := strings.Repeat(", 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0", 2)[1:]
			got, err := opstest.Run(opstest.Parse(t, fmt.Sprintf(`graph(x: float64[2,3,5,13,17]) {
				grid = AffineGrid(float64[2,3,4] {%s}, [2, 3, 5, 13, 17]) {align_corners: %d}
				y = GridSample(x, grid) {align_corners: %[2]d, mode: %q}
				return y }`, identity, aligned, mode)), x)
			if err == nil {
				err = opstest.Rounding.Compare(got[0], x)
			}
			if err != nil {
				t.Errorf("%s, align_corners %d: %v", mode, aligned, err)
			}
		}
	}
}

func TestRoiAlign(t *testing.T) {
	pool := func(box, attrs string) string {
		return `RoiAlign(float32[2,1,2,2] {9, 9, 9, 9, 1, 2, 3, 4}, float32[1,4] {` + box + `}, [1]) {` + attrs + `}`
	}
	opstest.Check(t, []opstest.Case{
		{Node: pool("0, 0, 2, 2", `output_height: 2, output_width: 2`), Want: square},
		{Node: pool("0, 0, 4, 4", `spatial_scale: 0.5, output_width: 2`), Want: `float32[1,1,1,2] {2, 3}`},
		{Node: pool("0, 0, 2, 2", `mode: "max"`), Want: `float32[1,1,1,1] {4}`},
		{
			Node: pool("0, 0, 0, 0", `coordinate_transformation_mode: "output_half_pixel"`),
			Want: `float32[1,1,1,1] {2.5}`,
		},
		{Node: pool("1, 1, 1, 1", `sampling_ratio: 0`), Want: `float32[1,1,1,1] {0}`},
		// Of 1,000 samples, those at -1, 0, 1 and 2 count.
		{Node: pool("-500, 0, 500, 1", `sampling_ratio: 0`), Want: `float32[1,1,1,1] {0.006}`},
		{Node: pool("-1e30, -1e30, 1e30, 1e30", `sampling_ratio: 0`), Want: `float32[1,1,1,1] {0}`},
		{Node: pool("0, 0, NaN, 1", `mode: "avg"`), Err: "a corner at NaN"},
		{Node: `RoiAlign(` + square + `, float32[1,4] {...}, [1])`, Err: "outside a batch of 1"},
	})
}

func TestDeformConvWithWholeOffsetsIsAConv(t *testing.T) {
	// The first group of offsets is 0. The second moves each tap down a row, which is to move the image up.
	got, err := opstest.Run(opstest.Parse(t, `graph(x: float32[n,4,7,6]) {
		w = float32[6,2,3,2] {...}  b = float32[6] {...}
		moves = Expand(float32[2,1,2,1] {0, 0, 1, 0}, [2, 2, 6, 2, 12])
		offsets = Reshape(moves, [2, 24, 2, 6])
		mask = Expand(0.5, [2, 12, 2, 6])
		y = DeformConv(x, w, offsets, b, mask) {
			group: 2, offset_group: 2, strides: [2, 1], dilations: [2, 1], pads: [0, 1, 0, 0]}

		first, second = Split(x, [2, 2]) {axis: 1}
		raised = Pad(second, [0, 0, -1, 0, 0, 0, 1, 0])
		image = Concat(first, raised) {axis: 1}
		masked = Mul(image, 0.5)
		want = Conv(masked, w, b) {group: 2, strides: [2, 1], dilations: [2, 1], pads: [0, 1, 0, 0]}
		return y, want }`), opstest.Tensors(t, "float32[2,4,7,6] {...}")...)
	if err == nil {
		err = opstest.Tolerance{Abs: 1e-5}.Compare(got[0], got[1])
	}
	if err != nil {
		t.Error(err)
	}
}

var workloads = []opstest.Workload{
	{Name: "GridSample", Node: `GridSample(float32[8,32,40,40] {...}, float32[8,300,4,2] {...})`},
	{
		Name: "RoiAlign",
		Node: `RoiAlign(float32[1,256,50,50] {...}, float32[2,4] {1, 2, 30, 40, 8, 8, 20, 19}, [0, 0])
			{output_height: 7, output_width: 7}`,
	},
}

func TestAllocations(t *testing.T) { opstest.CheckAllocations(t, workloads) }
func BenchmarkOps(b *testing.B)    { opstest.BenchAll(b, workloads) }
