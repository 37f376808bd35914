package spatial_test

import (
	"fmt"
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

const (
	line  = `float32[1,1,4] {1, 5, 2, 4}`
	image = `uint8[1,1,2,3] {1, 9, 3, 4, 5, 6}`
)

func TestPools(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `MaxPool(` + line + `) {kernel_shape: [2], dilations: [2], pads: [1, 0]}`,
			Want: `float32[1,1,3] {5, 2, 5}`},
		{Node: `MaxPool(` + image + `) {kernel_shape: [2, 2], strides: [2, 2], ceil_mode: 1}`,
			Want: `uint8[1,1,1,2] {9, 6}`},
		{Node: `MaxPool(` + image + `) {kernel_shape: [2, 1]}`,
			Want: `uint8[1,1,1,3] {4, 9, 6}, int64[1,1,1,3] {3, 1, 5}`},
		{Node: `MaxPool(` + image + `) {kernel_shape: [2, 1], storage_order: 1}`,
			Want: `uint8[1,1,1,3] {4, 9, 6}, int64[1,1,1,3] {1, 2, 5}`},
		{Node: `MaxPool(float32[0,1,4] {}) {kernel_shape: [2]}`, Want: `float32[0,1,3] {}`},
		{Node: `AveragePool(` + line + `) {kernel_shape: [2], strides: [2], auto_pad: "SAME_UPPER"}`,
			Want: `float32[1,1,2] {3, 3}`},
		{Node: `AveragePool(` + line + `) {kernel_shape: [3], strides: [3], pads: [1, 0], ceil_mode: 1, ` +
			`count_include_pad: 1}`, Want: `float32[1,1,2] {2, 3}`},
		{Node: `AveragePool(float64[1,1,2,1,2] {1, 2, 3, 8}) {kernel_shape: [2, 1, 1]}`,
			Want: `float64[1,1,1,1,2] {2, 5}`},
		{Node: `GlobalAveragePool(float32[1,2,2] {1, 2, 3, 8})`, Want: `float32[1,2,1] {1.5, 5.5}`},
		{Node: `GlobalMaxPool(int8[1,2,1,2] {-1, -2, 3, 8})`, Want: `int8[1,2,1,1] {-1, 8}`},
		{Node: `qcompile.GlobalMaxPoolNHWC(float32[1,2,2] {1, 9, 3, 8})`, Want: `float32[1,1,2] {3, 9}`},
		{Node: `GlobalMaxPool(float32[1,1,0] {})`, Err: "covers no element"},
		{Node: `GlobalMaxPool(float32[1,1] {1})`, Err: "at least one spatial axis"},
		{Node: `MaxPool(` + line + `) {kernel_shape: [1], pads: [1, 0]}`, Err: "covers no element"},
		{Node: `MaxPool(` + line + `) {kernel_shape: [5]}`, Err: "does not fit"},
		{Node: `MaxPool(` + line + `) {kernel_shape: [2, 2]}`, Err: "spatial axes"},
		{Node: `AveragePool(` + image + `) {kernel_shape: [1, 1]}`, Err: "the input is uint8"},
	})
}

func TestResize(t *testing.T) {
	const ramp, mode = `float32[3] {0, 4, 8}`, `coordinate_transformation_mode: `
	opstest.Check(t, []opstest.Case{
		{Node: `Resize(bool[1,2] {1, 0}, _, float32[2] {2, 1.5})`, Want: `bool[2,3] {1, 1, 0, 1, 1, 0}`},
		{Node: `Resize(` + ramp + `, _, float32[0] {}, [3])`, Want: ramp},
		{Node: `Resize(` + ramp + `, _, _, [0])`, Want: `float32[0] {}`},
		{Node: `Resize(` + ramp + `, _, _, [4]) {nearest_mode: "ceil", ` + mode + `"asymmetric"}`,
			Want: `float32[4] {0, 4, 8, 8}`},
		{Node: `Resize(` + ramp + `, _, _, [6]) {mode: "linear"}`, Want: `float32[6] {0, 1, 3, 5, 7, 8}`},
		{Node: `Resize(uint8[2] {0, 255}, _, _, [4]) {mode: "cubic"}`, Want: `uint8[4] {0, 58, 197, 255}`},
		{Node: `Resize(` + ramp + `, _, float32[1] {0.8}) {mode: "linear", ` + mode + `"align_corners"}`,
			Want: `float32[2] {0, 8}`},
		{Node: `Resize(float64[4] {0, 8, 16, 32}, _, _, [2]) {mode: "linear", antialias: 1}`,
			Want: `float64[2] {5, 23}`},
		{Node: `Resize(` + ramp + `, float32[2] {0.25, 1.25}, _, [3]) {mode: "linear", extrapolation_value: -1, ` +
			mode + `"tf_crop_and_resize"}`, Want: `float32[3] {2, 6, -1}`},
		{Node: `Resize(int8[1,2] {1, 2}, _, _, [9, 2]) {axes: [1, 0], keep_aspect_ratio_policy: "not_larger"}`,
			Want: `int8[2,4] {1, 1, 2, 2, 1, 1, 2, 2}`},
		{Node: `Resize(` + ramp + `)`, Err: "either scales or sizes"},
		{Node: `Resize(` + ramp + `, _, float32[1] {0})`, Err: "can't scale"},
		{Node: `Resize(` + ramp + `, _, float32[1] {1e30})`, Err: "can't scale"},
		{Node: `Resize(` + ramp + `, _, _, [1, 1])`, Err: "want 1 elements"},
		{Node: `Resize(` + ramp + `, _, _, int64[1,1] {2})`, Err: "in a vector"},
		{Node: `Resize(float32[0] {}, _, _, [1])`, Err: "can't resize"},
		{Node: `Resize(` + ramp + `, _, _, [1]) {mode: "area"}`, Err: `mode "area"`},
	})
}

// The vector kernels take float32, and float64 takes the plain loops.
func TestFloat32AgreesWithFloat64(t *testing.T) {
	x := opstest.Tensors(t, `float32[2,7,23,101] {...}`)[0]
	for _, node := range []string{
		`MaxPool(x) {kernel_shape: [3, 3], strides: [2, 2], pads: [1, 1, 1, 1]}`,
		`AveragePool(x) {kernel_shape: [3, 4], dilations: [2, 3], pads: [2, 3, 1, 2], strides: [1, 2], ceil_mode: 1}`,
		`GlobalAveragePool(x)`, `GlobalMaxPool(x)`,
		`Resize(x, _, _, [2, 7, 11, 120]) {mode: "cubic", antialias: 1}`,
		`Resize(x, _, _, [2, 7, 31, 120]) {mode: "linear"}`,
	} {
		run := func(d tensor.DType) []*tensor.Tensor {
			g := opstest.Parse(t, fmt.Sprintf("graph(x: %v[*]) {\ny = %s\nz = Cast(y) {to: 1}\nreturn z\n}", d, node))
			y, err := opstest.Run(g, x.Cast(d))
			if err != nil {
				t.Fatal(err)
			}
			return y
		}
		if err := opstest.Compare(run(tensor.Float32), run(tensor.Float64), opstest.Rounding); err != nil {
			t.Errorf("%s: %v", node, err)
		}
	}
}

func TestIntegerOperatorsAreWithinOneStep(t *testing.T) {
	for _, c := range []struct{ op, rest, attrs string }{
		{"AveragePool", "", `{kernel_shape: [3, 2], pads: [1, 1, 1, 0]}`},
		{"AveragePool", "", `{kernel_shape: [3, 3], pads: [1, 1, 1, 1], count_include_pad: 1}`},
		{"GlobalAveragePool", "", ""},
		{"Resize", ", _, float32[4] {1, 1, 2, 0.6}", `{mode: "linear"}`},
	} {
		g := opstest.Parse(t, fmt.Sprintf(`graph(x: uint8[2,19,7,33]) {
			real = DequantizeLinear(x, 0.1, uint8[] {90})
			y = %[1]s(real%[2]s) %[3]s
			want = QuantizeLinear(y, 0.06, uint8[] {30})
			got = qcompile.Int%[1]s(x, 0.1, uint8[] {90}, 0.06, uint8[] {30}%[2]s) %[3]s
			return got, want
		}`, c.op, c.rest, c.attrs))
		float := g.Outputs()[1].Value.Producer().Input(0).Producer()
		if q, err := float.Op().Quantize(float); err != nil || q.Twin != "qcompile.Int"+c.op {
			t.Errorf("%s has the integer operator %q (error %v)", c.op, q.Twin, err)
		}
		y, err := opstest.Run(g, opstest.Tensors(t, `uint8[2,19,7,33] {...}`)...)
		if err == nil {
			got, want := []*tensor.Tensor{y[0].Cast(tensor.Float32)}, []*tensor.Tensor{y[1].Cast(tensor.Float32)}
			err = opstest.Compare(got, want, opstest.Tolerance{Abs: 1})
		}
		if err != nil {
			t.Errorf("%s %s: %v", c.op, c.attrs, err)
		}
	}
}

func BenchmarkOperators(b *testing.B) {
	const stem = `{kernel_shape: [3, 3], strides: [2, 2], pads: [1, 1, 1, 1]}`
	for _, c := range []struct{ name, input, node string }{
		{"max/first", "float32[1,64,112,112]", `MaxPool(x) ` + stem},
		{"max/last", "uint8[1,112,112,64]", `qcompile.MaxPoolNHWC(x) ` + stem},
		{"global", "uint8[1,7,7,2048]", `qcompile.IntGlobalAveragePoolNHWC(x, 1, uint8[] {0}, 1, uint8[] {0})`},
		{"nearest/first", "float32[1,24,40,40]", `Resize(x, _, float32[4] {1, 1, 4, 4})`},
		{"nearest/last", "uint8[1,40,40,24]", `Resize(x, _, float32[4] {1, 4, 4, 1})`},
		{"linear/first", "float32[1,24,40,40]", `Resize(x, _, float32[4] {1, 1, 4, 4}) {mode: "linear"}`},
		{"linear/last", "float32[1,40,40,24]", `Resize(x, _, float32[4] {1, 4, 4, 1}) {mode: "linear"}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			g := opstest.Parse(b, "graph(x: "+c.input+") {\ny = "+c.node+"\nreturn y\n}")
			opstest.Bench(b, g, opstest.Tensors(b, c.input+" {...}")...)
		})
	}
}
