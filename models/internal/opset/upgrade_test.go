package opset_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/opset"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

type attrs = graph.Attrs

const coordinates = "coordinate_transformation_mode"

func vector(elements ...float32) *tensor.Tensor { return tensor.Of(elements) }

// ramp returns 0, 1, 2 and so on.
func ramp(shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	for i := range t.Len() {
		tensor.Data[float32](t)[i] = float32(i)
	}
	return t
}

// An old is a node of an old opset, with constant inputs.
type old struct {
	version int
	op      string
	attrs   attrs
	outputs int
	inputs  []*tensor.Tensor
}

func at(version int, op string, a attrs, outputs int, inputs ...*tensor.Tensor) old {
	return old{version, op, a, outputs, inputs}
}

// upgrade returns a graph whose output y is the node's last.
func (o old) upgrade() (*graph.Graph, error) {
	g, f := graph.New(ops.Standard()), opset.Form{Op: o.op, Attrs: o.attrs, Outputs: o.outputs}
	for _, t := range o.inputs {
		f.Inputs = append(f.Inputs, nil)
		if t != nil {
			f.Inputs[len(f.Inputs)-1] = graph.Constant("", t)
		}
	}
	outputs, err := opset.Upgrade(g.Append(), f, o.version)
	if err == nil {
		g.AddOutput(graph.Output{Name: "y", Value: outputs[o.outputs-1]})
	}
	return g, err
}

func runningSum(t *testing.T) *graph.Graph {
	body, err := graph.Parse(ops.Standard(), `graph(sum: float32[], x: float32[]) { y = Add(sum, x)  return y, y }`)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func TestUpgrade(t *testing.T) {
	zeros, ones, none := tensor.New(tensor.Float32, 1, 2, 2), vector(1, 1, 1, 1).Reshape(2, 2), vector()
	for _, c := range []struct {
		old
		nodes string
		want  []float32
	}{
		{
			at(9, "Slice", attrs{"starts": []int{1}, "ends": []int{9}, "axes": []int{1}}, 1, ramp(2, 2)),
			"Slice", []float32{1, 3},
		},
		{
			at(10, "Pad", attrs{"pads": []int{1, 0}, "value": float32(7)}, 1, ramp(1).Cast(tensor.Float64)),
			"Pad", []float32{7, 0},
		},
		{at(10, "Clip", attrs{"max": float32(1)}, 1, ramp(3)), "Clip", []float32{0, 1, 1}},
		{at(9, "TopK", attrs{"k": 2}, 2, ramp(3)), "TopK", []float32{2, 1}},
		{at(11, "Split", attrs{"split": []int{1, 2}}, 2, ramp(3)), "Split", []float32{1, 2}},
		{at(13, "Split", attrs{}, 2, ramp(4)), "Split", []float32{2, 3}},
		{at(11, "ReduceSum", attrs{"axes": []int{0}}, 1, ramp(2, 2)), "ReduceSum", []float32{2, 4}},
		{at(17, "ReduceMax", attrs{"axes": []int{}}, 1, ramp(2, 2)), "ReduceMax", []float32{3}},
		{at(7, "Dropout", attrs{"ratio": float32(0.5)}, 2, ramp(2)), "Dropout Cast", []float32{1, 1}},
		{at(9, "Scatter", attrs{}, 1, ramp(2), tensor.Of([]int64{1}), vector(5)), "ScatterElements", []float32{0, 5}},

		{
			at(29, "Gemm", attrs{"transA": 1, "alpha": float32(2)}, 1, ramp(1, 2, 1), ones, vector(1, 2)),
			"Transpose MatMul Mul Add", []float32{3, 4},
		},
		{at(29, "Gemm", attrs{"beta": float32(0)}, 1, ramp(2), ramp(2, 2), vector(9)), "MatMul", []float32{2, 3}},
		{
			at(21, "Pad", attrs{}, 1, ramp(2).Cast(tensor.Int4), tensor.Of([]int64{1, 0})),
			"Cast Pad Cast", []float32{0, 0, 1},
		},

		{at(11, "Softmax", attrs{}, 1, zeros), "Flatten Softmax Shape Reshape", []float32{.25, .25, .25, .25}},
		{at(11, "Softmax", attrs{"axis": 2}, 1, zeros), "Softmax", []float32{.5, .5, .5, .5}},
		{at(11, "Softmax", attrs{}, 1, zeros.Reshape(2, 2, 1)), "Softmax", []float32{.5, .5, .5, .5}},

		{at(17, "STFT", attrs{}, 1, ramp(1, 2), tensor.Scalar(int64(1))), "Reshape STFT", []float32{1, 0, -1, 0}},
		{at(19, "DFT", attrs{}, 1, ramp(1, 2, 1, 1)), "DFT", []float32{1, 0, -1, 0}},
		{
			at(16, "GridSample", attrs{"mode": "bilinear"}, 1, ramp(1, 1, 2, 2), zeros.Reshape(1, 1, 2, 2)),
			"GridSample", []float32{1.5, 1.5},
		},
		{
			at(10, "RoiAlign", attrs{}, 1, ramp(1, 1, 2, 2), tensor.Of([]float32{0, 0, 1, 1}, 1, 4), tensor.Of([]int64{0})),
			"RoiAlign", []float32{1.5},
		},

		{at(7, "Upsample", attrs{"scales": []float32{2.5}}, 1, ramp(2)), "Resize", []float32{0, 0, 0, 1, 1}},
		{at(9, "Upsample", attrs{"mode": "linear"}, 1, ramp(2), vector(2)), "Resize", []float32{0, .5, 1, 1}},
		{at(10, "Resize", attrs{}, 1, ramp(4), vector(.6)), "Resize", []float32{0, 2}},
		{
			at(10, "Resize", attrs{}, 1, ramp(2, 4), vector(1.5, .6)),
			"Max Resize Min Resize", []float32{0, 2, 0, 2, 4, 6},
		},
		{
			at(11, "Resize", attrs{coordinates: "tf_half_pixel_for_nn", "nearest_mode": "floor"}, 1,
				ramp(4), none, none, tensor.Of([]int64{2})),
			"Resize", []float32{1, 3},
		},

		{
			at(7, "BatchNormalization", attrs{"spatial": 0}, 1, zeros, ones, ramp(2, 2), ones, ones),
			"Flatten Reshape Reshape Reshape Reshape BatchNormalization Shape Reshape", []float32{-1, 0, 1, 2},
		},
		{
			at(18, "GroupNormalization", attrs{"num_groups": 2}, 1, zeros.Reshape(1, 4, 1), vector(1, 1), vector(3, 4)),
			"Reshape Expand Reshape Reshape Expand Reshape GroupNormalization", []float32{3, 3, 4, 4},
		},
		{
			at(8, "Scan", attrs{"body": runningSum(t), "num_scan_inputs": 1, "directions": []int{1}}, 2,
				nil, vector(0, 10), ramp(2, 2)),
			"Scan", []float32{1, 1, 13, 15},
		},
	} {
		t.Run(c.op, func(t *testing.T) {
			g, err := c.upgrade()
			if err != nil {
				t.Fatal(err)
			}
			var nodes []string
			for n := range g.Nodes() {
				nodes = append(nodes, n.Op().Name)
			}
			near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }
			if got := evaluate(t, g); strings.Join(nodes, " ") != c.nodes || !slices.EqualFunc(got, c.want, near) {
				t.Errorf("%v gives %v, want %s and %v", nodes, got, c.nodes, c.want)
			}
		})
	}
}

func evaluate(t *testing.T, g *graph.Graph) []float32 {
	for n := range g.Nodes() {
		if op := n.Op(); op.Prepare == nil && !op.View {
			results, err := op.Expand(graph.After(n.Output(0)), n)
			if err != nil {
				t.Fatal(err)
			}
			for i, v := range n.Outputs() {
				v.ReplaceWith(results[i])
			}
			n.Remove()
		}
	}
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{})
	if err != nil {
		t.Fatal(err)
	}
	outputs, err := session.Run(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return tensor.Data[float32](outputs["y"].Cast(tensor.Float32))
}

func TestUpgradeRefuses(t *testing.T) {
	x := ramp(1, 1)
	for _, o := range []old{
		at(9, "BatchNormalization", attrs{}, 3, x, ramp(1), ramp(1), ramp(1), ramp(1)),
		at(8, "Scan", attrs{"body": runningSum(t), "num_scan_inputs": 1}, 2, tensor.Of([]int64{1}), ramp(1), x),
		at(11, "Resize", attrs{coordinates: "tf_half_pixel_for_nn", "mode": "linear"}, 1, x, nil, x),
	} {
		if _, err := o.upgrade(); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: the error is %v", o.op, err)
		}
	}
}
