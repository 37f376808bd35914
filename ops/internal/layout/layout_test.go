package layout_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

const (
	matrix = `int16[2,3] {1, 2, 3, 4, 5, 6}`
	row    = `uint8[3] {1, 2, 3}`
	empty  = `float32[0,3] {}`
	huge   = `4611686018427387904`
)

func TestShapesAndViews(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Shape(` + matrix + `)`, Want: `[2, 3]`},
		{Node: `Shape(` + matrix + `) {start: -1, end: 9}`, Want: `[3]`},
		{Node: `Shape(1)`, Want: `int64[0] {}`},
		{Node: `Size(` + empty + `)`, Want: `int64[] {0}`},
		{Node: `Reshape(` + matrix + `, [0, 1, -1])`, Want: `int16[2,1,3] {1, 2, 3, 4, 5, 6}`},
		{Node: `Reshape(` + empty + `, [3, 0]) {allowzero: 1}`, Want: `float32[3,0] {}`},
		{Node: `Reshape(` + empty + `, [-1, 3, 2])`, Want: `float32[0,3,2] {}`},
		{Node: `Reshape([7], int64[0] {})`, Want: `int64[] {7}`},
		{Node: `Reshape(` + matrix + `, [4, -1])`, Err: "can't reshape int16[2,3] to [4 -1]"},
		{Node: `Reshape(` + matrix + `, int64[65] {...})`, Err: "too long"},
		{Node: `Expand(` + matrix + `, int64[65] {...})`, Err: "too long"},
		{Node: `Tile(` + matrix + `, int64[65] {...})`, Err: "too long"},
		{Node: `Pad(` + matrix + `, int64[65] {...})`, Err: "too long"},
		{Node: `Slice(` + matrix + `, int64[65] {...}, [1])`, Err: "too long"},
		{Node: `Reshape(` + matrix + `, [-1, -1])`, Err: "can't reshape"},
		{Node: `Reshape(` + matrix + `, [6, 1, 0])`, Err: "can't reshape"},
		{Node: `Reshape(` + empty + `, [` + huge + `, 4])`, Err: "can't reshape"},
		{Node: `Flatten(` + matrix + `) {axis: 2}`, Want: `int16[6,1] {1, 2, 3, 4, 5, 6}`},
		{Node: `Flatten(` + matrix + `) {axis: 3}`, Err: "out of range"},
		{Node: `Squeeze(int8[1,2,1] {1, 2})`, Want: `int8[2] {1, 2}`},
		{Node: `Squeeze(` + matrix + `, [0])`, Err: "has size 2, want 1"},
		{Node: `Unsqueeze(5, [-1, 0])`, Want: `float32[1,1] {5}`},
		{Node: `Unsqueeze(5, [0, 0])`, Err: "repeated"},
	})
}

func TestCopies(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Transpose(` + matrix + `)`, Want: `int16[3,2] {1, 4, 2, 5, 3, 6}`},
		{Node: `Transpose(5)`, Want: `5`},
		{Node: `Transpose(` + matrix + `) {perm: [0]}`, Err: "has 1 axes, want 2"},
		{Node: `Transpose(` + matrix + `) {perm: [1, 1]}`, Err: "repeated"},
		{Node: `Concat(int16[2,1] {8, 9}, int16[2,0] {}, ` + matrix + `) {axis: -1}`,
			Want: `int16[2,4] {8, 1, 2, 3, 9, 4, 5, 6}`},
		{Node: `Concat(int16[1,1] {8}, ` + matrix + `) {axis: 1}`, Err: "can't join"},
		{Node: `Concat(1, 2) {axis: 0}`, Err: "out of range"},
		{Node: `Split(` + matrix + `) {axis: 1, num_outputs: 2}`, Want: `int16[2,2] {1, 2, 4, 5}, int16[2,1] {3, 6}`},
		{Node: `Split(` + row + `, [0, 3])`, Want: `uint8[0] {}, ` + row},
		{Node: `Split(` + row + `, [2])`, Err: "add up to 3"},
		{Node: `Slice(` + matrix + `, [-1], [-` + huge + `], [1], [-2])`, Want: `int16[2,2] {3, 1, 6, 4}`},
		{Node: `Slice(` + row + `, [1], [9], _, [` + huge + `])`, Want: `uint8[1] {2}`},
		{Node: `Slice(` + row + `, [2], [1])`, Want: `uint8[0] {}`},
		{Node: `Slice(` + row + `, [0], [1], [0], [0])`, Err: "has a zero"},
		{Node: `Slice(` + row + `, [0], [1, 2])`, Err: "differ in length"},
		{Node: `Expand(int8[2,1] {1, 2}, [2, 1, 2])`, Want: `int8[2,2,2] {1, 1, 2, 2, 1, 1, 2, 2}`},
		{Node: `Expand(` + row + `, [2])`, Err: "do not broadcast"},
		{Node: `Tile(int8[2,1] {1, 2}, [2, 2])`, Want: `int8[4,2] {1, 1, 2, 2, 1, 1, 2, 2}`},
		{Node: `Tile(` + empty + `, [-1, 1])`, Err: "want a count for each axis"},
		{Node: `Tile(` + row + `, [` + huge + `])`, Err: "over a limit"},
		{Node: `DepthToSpace(int8[1,8,1,1] {0, 1, 2, 3, 4, 5, 6, 7}) {blocksize: 2}`,
			Want: `int8[1,2,2,2] {0, 2, 4, 6, 1, 3, 5, 7}`},
		{Node: `DepthToSpace(int8[1,4,1,2] {0, 1, 2, 3, 4, 5, 6, 7}) {blocksize: 2, mode: "CRD"}`,
			Want: `int8[1,1,2,4] {0, 2, 1, 3, 4, 6, 5, 7}`},
		{Node: `SpaceToDepth(int8[1,2,2,2] {0, 2, 4, 6, 1, 3, 5, 7}) {blocksize: 2}`,
			Want: `int8[1,8,1,1] {0, 1, 2, 3, 4, 5, 6, 7}`},
		{Node: `SpaceToDepth(int8[1,1,3,2] {...}) {blocksize: 2}`, Err: "not a multiple of 2"},
		{Node: `DepthToSpace(int8[1,4,1,1] {...}) {blocksize: 0}`, Err: "blocksize is 0"},
	})
}

func TestPad(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Pad(` + matrix + `, [1, -1, 0, 1], int16[] {9})`, Want: `int16[3,3] {9, 9, 9, 2, 3, 9, 5, 6, 9}`},
		{Node: `Pad(` + empty + `, [1, 0], _, [0])`, Want: `float32[1,3] {0, 0, 0}`},
		{Node: `Pad(` + matrix + `, [1, 1, 0, -2]) {mode: "edge"}`, Want: `int16[3,2] {1, 1, 1, 1, 4, 4}`},
		{Node: `Pad(` + row + `, [5, 1]) {mode: "reflect"}`, Want: `uint8[9] {2, 1, 2, 3, 2, 1, 2, 3, 2}`},
		{Node: `Pad(` + row + `, [4, 1]) {mode: "wrap"}`, Want: `uint8[8] {3, 1, 2, 3, 1, 2, 3, 1}`},
		{Node: `Pad(5, int64[0] {})`, Want: `5`},
		{Node: `Pad(` + empty + `, [1, 0, 0, 0]) {mode: "edge"}`, Err: "nothing to repeat"},
		{Node: `Pad(` + row + `, [-4, 5])`, Err: "remove more"},
		{Node: `Pad(` + row + `, [1])`, Err: "want 2"},
		{Node: `Pad(` + row + `, [1, 1]) {mode: "mirror"}`, Err: `mode "mirror"`},
	})
}

func TestIndexing(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `Gather(` + matrix + `, int32[] {-1}) {axis: 1}`, Want: `int16[2] {3, 6}`},
		{Node: `Gather(` + row + `, int64[2,2] {2, 0, 0, 1})`, Want: `uint8[2,2] {3, 1, 1, 2}`},
		{Node: `Gather(` + row + `, int64[0] {})`, Want: `uint8[0] {}`},
		{Node: `Gather(` + row + `, [-4])`, Err: "index -4 is out of range for an axis of size 3"},
		{Node: `Gather(` + empty + `, [0])`, Err: "out of range"},
		{Node: `Gather(` + row + `, 1)`, Err: "the index type is float32"},
		{Node: `GatherElements(` + matrix + `, int64[1,2] {1, 0})`, Want: `int16[1,2] {4, 2}`},
		{Node: `GatherElements(` + matrix + `, int64[1,4] {0, 0, 0, 0})`, Err: "don't fit"},
		{Node: `GatherND(` + matrix + `, int64[2,2] {1, 2, 0, -2})`, Want: `int16[2] {6, 2}`},
		{Node: `GatherND(` + matrix + `, int64[2,1] {2, 0}) {batch_dims: 1}`, Want: `int16[2] {3, 4}`},
		{Node: `GatherND(` + matrix + `, [0, 0, 0])`, Err: "don't fit"},
		{Node: `ScatterND(` + matrix + `, [1], int16[3] {7, 8, 9})`, Want: `int16[2,3] {1, 2, 3, 7, 8, 9}`},
		{Node: `ScatterND(` + row + `, int64[0,1] {}, uint8[0] {})`, Want: row},
		{Node: `ScatterND(` + row + `, int64[2,1] {1, 1}, uint8[2] {3, 4}) {reduction: "mul"}`,
			Want: `uint8[3] {1, 24, 3}`},
		{Node: `ScatterND(` + row + `, [3], uint8[] {0})`, Err: "index 3 is out of range"},
		{Node: `ScatterND(` + matrix + `, [1], int16[2] {7, 8})`, Err: "want the shape [3]"},
		{Node: `ScatterElements(` + row + `, [0, 0], uint8[2] {8, 9})`, Want: `uint8[3] {9, 2, 3}`},
		{Node: `ScatterElements(float16[2] {1, 2}, [1], float16[1] {3}) {reduction: "add"}`, Want: `float16[2] {1, 5}`},
		{Node: `ScatterElements(int8[0] {}, int64[0] {}, int8[0] {}) {reduction: "max"}`, Want: `int8[0] {}`},
		{Node: `ScatterElements(` + row + `, [0], uint8[1] {8}) {reduction: "mean"}`, Err: `reduction "mean"`},
	})
}

func TestGenerators(t *testing.T) {
	const boxes = `float32[1,3,4] {0, 0, 2, 2, 2, 2.1, 0, 0, 5, 5, 6, 6}, float32[1,1,3] {0.5, 0.9, 0.2}`
	opstest.Check(t, []opstest.Case{
		{Node: `ConstantOfShape([1, 2]) {value: int8[1] {7}}`, Want: `int8[1,2] {7, 7}`},
		{Node: `ConstantOfShape(int64[0] {})`, Want: `0`},
		{Node: `ConstantOfShape([-2])`, Err: "negative"},
		{Node: `Range(1, 0, -0.4)`, Want: `float32[3] {1, 0.6, 0.2}`},
		{Node: `Range(int32[] {4}, int32[] {1}, int32[] {1})`, Want: `int32[0] {}`},
		{Node: `Range(0, 1, 0)`, Err: "can't count"},
		{Node: `OneHot([1, -1, 5], 3, int8[2] {4, 9}) {axis: 0}`, Want: `int8[3,3] {4, 4, 4, 9, 4, 4, 4, 9, 4}`},
		{Node: `OneHot([1], 3, int8[1] {4})`, Err: "want two elements"},
		{Node: `Trilu(` + matrix + `)`, Want: `int16[2,3] {1, 2, 3, 0, 5, 6}`},
		{Node: `Trilu(` + matrix + `, int64[] {-1}) {upper: 0}`, Want: `int16[2,3] {0, 0, 0, 4, 0, 0}`},
		{Node: `Trilu(` + row + `)`, Err: "at least 2 axes"},
		{Node: `ReverseSequence(` + matrix + `, [2, 0]) {batch_axis: 0, time_axis: 1}`,
			Want: `int16[2,3] {2, 1, 3, 4, 5, 6}`},
		{Node: `ReverseSequence(` + matrix + `, [1, 3, 1])`, Err: "length 3 is out of range"},
		{Node: `NonZero(float32[2,2] {0, 1, -2, 0})`, Want: `int64[2,2] {0, 1, 1, 0}`},
		{Node: `NonZero(` + empty + `)`, Want: `int64[2,0] {}`},
		{Node: `NonMaxSuppression(` + boxes + `, [5], 0.5)`, Want: `int64[2,3] {0, 0, 1, 0, 0, 2}`},
		{Node: `NonMaxSuppression(` + boxes + `, [5], 1, 0.3)`, Want: `int64[2,3] {0, 0, 1, 0, 0, 0}`},
		{Node: `NonMaxSuppression(` + boxes + `)`, Want: `int64[0,3] {}`},
		{Node: `NonMaxSuppression(float32[1,2,4] {...}, float32[1,1,3] {...})`, Err: "want [batch,boxes,4]"},
	})
}

func TestBadIndexNamesItsInput(t *testing.T) {
	g := opstest.Parse(t, `graph(ids: int32[1,2]) {
		wide = Cast(ids) {to: 7}
		flat = Reshape(wide, [-1])
		y = Gather(float32[10,4] {...}, flat)
		return y
	}`)
	_, err := opstest.Run(g, tensor.Of([]int32{3, 10}, 1, 2))
	const want = `input "ids" (int32[1,2]) does not suit the model: Gather node "y": index 10 is out of range`
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}
