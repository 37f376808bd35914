package reduce_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

var loose = opstest.Tolerance{Rel: 1e-4, Abs: 1e-4}

// Every set of axes is checked against a loop over single elements.
func TestEverySetOfAxes(t *testing.T) {
	for _, x := range opstest.Tensors(t, "float32[3,2,1,4,17] {...}, float32[300,3] {...}") {
		checkEverySetOfAxes(t, x)
	}
}

func checkEverySetOfAxes(t *testing.T, x *tensor.Tensor) {
	shape, strides := x.Shape(), x.Shape().Strides()
	for set := 1; set < 1<<len(shape); set++ {
		var axes []int64
		kept := slices.Clone(shape)
		for axis := range shape {
			if set>>axis&1 != 0 {
				axes, kept[axis] = append(axes, int64(axis)), 1
			}
		}
		mean, peak := make([]float32, kept.Len()), slices.Repeat([]float32{float32(math.Inf(-1))}, kept.Len())
		for i, v := range tensor.Data[float32](x) {
			at := 0
			for axis, size := range kept {
				at = at*size + i/strides[axis]%shape[axis]%size
			}
			mean[at] += v / float32(x.Len()/kept.Len())
			peak[at] = max(peak[at], v)
		}
		for op, want := range map[string][]float32{"ReduceMean": mean, "ReduceMax": peak} {
			for _, d := range []tensor.DType{tensor.Float32, tensor.Float64} {
				got, err := opstest.Op(op, nil, 1, x.Cast(d), tensor.Of(axes))
				if err == nil {
					err = opstest.Rounding.Compare(got[0], tensor.Of(want, kept...).Cast(d))
				}
				if err != nil {
					t.Errorf("%s of %v over %v: %v", op, d, axes, err)
				}
			}
		}
	}
}

// On tensors large enough to be split, float32's kernel, and the expansion at a known and an unknown rank, must agree
// with float64's plain loops.
func TestFormsAgree(t *testing.T) {
	const constants = "u = T[33] {...} v = T[33] {...} p = T[4] {...} q = T[4] {1, 2, 3, 4}"
	for _, c := range []struct{ shape, node string }{
		{"[9000,2]", "Softmax(x)"},
		{"[9000,5]", "LogSoftmax(x)"},
		{"[600,33]", "Softmax(x)"},
		{"[600,33]", "LogSoftmax(x)"},
		{"[9,60,33]", "Softmax(x) {axis: 1}"},
		{"[9,60,33]", "LogSoftmax(x) {axis: 0}"},
		{"[9,160,33]", "ReduceLogSumExp(x, [1])"},
		{"[9,160,33]", "ReduceL2(x, [0, 2])"},
		{"[9000,5]", "ReduceMean(x, [1])"},
		{"[600,99]", "ArgMax(x) {axis: 1}"},
		{"[600,99]", "ArgMin(x) {axis: 1}"},
		{"[9,160,33]", "CumSum(x, [1]) {reverse: 1}"},
		{"[9,160,33]", "TopK(x, [40]) {axis: 1}"},
		{"[600,33]", "LayerNormalization(x, u, v)"},
		{"[9,60,33]", "LayerNormalization(x, u, v) {axis: -2}"},
		{"[600,33]", "RMSNormalization(x, u)"},
		{"[3,4,30,33]", "InstanceNormalization(x, p, q)"},
		{"[3,4,30,33]", "GroupNormalization(x, p, q) {num_groups: 2}"},
		{"[3,4,30,33]", "BatchNormalization(x, p, q, p, q)"},
		{"[3,9,30,33]", "LRN(x) {size: 5, alpha: 0.5}"},
	} {
		x := opstest.Tensors(t, "float32"+c.shape+" {...}")[0]
		run := func(d tensor.DType, shape string, expanded bool) *tensor.Tensor {
			text := "graph(x: T" + shape + ") { " + constants + " y = " + c.node + " return y }"
			g := opstest.Parse(t, strings.ReplaceAll(text, "T[", d.String()+"["))
			if err := opstest.Expand(g, func(*graph.Op) bool { return expanded }); err != nil {
				t.Fatal(err)
			}
			out, err := opstest.Run(g, x.Cast(d))
			if err != nil {
				t.Fatal(err)
			}
			return out[0].Cast(tensor.Float32)
		}
		want := run(tensor.Float64, c.shape, false)
		for form, got := range map[string]*tensor.Tensor{
			"kernel":    run(tensor.Float32, c.shape, false),
			"expansion": run(tensor.Float32, c.shape, true),
			"unranked":  run(tensor.Float32, "[*]", true),
		} {
			if err := loose.Compare(got, want); err != nil {
				t.Errorf("%s of %s, %s: %v", c.node, c.shape, form, err)
			}
		}
	}
}
