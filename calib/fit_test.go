package calib

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

type tensors = map[string]*tensor.Tensor

// typed returns a type in which -1 is a dynamic axis.
func typed(d tensor.DType, sizes ...int) graph.Type {
	t := graph.Type{DType: d, Dims: graph.Dims(sizes...)}
	for axis, size := range sizes {
		if size < 0 {
			t.Dims[axis] = graph.Dim{}
		}
	}
	return t
}

func floats(sizes ...int) graph.Type { return typed(tensor.Float32, sizes...) }

// inputsOf returns inputs named x, y and z.
func inputsOf(types ...graph.Type) []*graph.Value {
	g := graph.New(nil)
	for i, t := range types {
		g.AddInput("xyz"[i:i+1], t)
	}
	return g.Inputs()
}

// counting returns a float32 tensor of 0, 1, 2 and so on.
func counting(shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	for i := range t.Len() {
		tensor.Data[float32](t)[i] = float32(i)
	}
	return t
}

func collect(samples Samples) (all []Sample, err error) {
	for s, err := range samples {
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func fit(given tensors, o Options, types ...graph.Type) ([]Sample, error) {
	one := func(yield func(Sample, error) bool) { yield(Sample{Inputs: given}, nil) }
	return collect(Fit(one, inputsOf(types...), o))
}

func TestFitShapes(t *testing.T) {
	for _, c := range []struct {
		input graph.Type
		given tensor.Shape
		batch int
		want  string
	}{
		{floats(-1, 3), tensor.Shape{5, 3}, 0, "[5,3]"},
		{floats(-1, 3), tensor.Shape{5, 3}, 2, "[2,3][2,3][1,3]"},
		{floats(-1, 3), tensor.Shape{0, 3}, 2, "[0,3]"},
		{floats(-1, 3), tensor.Shape{3}, 0, "[1,3]"},
		{floats(-1, 3), tensor.Shape{2, 5, 3}, 1, "[5,3][5,3]"},
		{floats(1, 3), tensor.Shape{2, 3}, 0, "[1,3][1,3]"},
		{floats(2, 3), tensor.Shape{4, 3}, 1, "[2,3][2,3]"},
		{floats(2, -1, 4), tensor.Shape{2, 4}, 0, "[2,1,4]"},
		{floats(1, 1, 4, 4), tensor.Shape{4, 4}, 0, "[1,1,4,4]"},
		{floats(1, 1, 4, 4), tensor.Shape{2, 4, 4}, 0, "[1,1,4,4][1,1,4,4]"},
		{floats(), tensor.Shape{}, 1, "[]"},
		{floats(), tensor.Shape{1}, 0, "[]"},
		{floats(1), tensor.Shape{}, 0, "[1]"},
		{graph.Type{DType: tensor.Float32, Unranked: true}, tensor.Shape{2, 3}, 0, "[2,3]"},
	} {
		x := counting(c.given...)
		samples, err := fit(tensors{"x": x, "labels": nil}, Options{BatchSize: c.batch}, c.input)
		var shapes, elements strings.Builder
		for _, s := range samples {
			fmt.Fprint(&shapes, s.Inputs["x"].Shape())
			elements.Write(s.Inputs["x"].Bytes())
		}
		if err != nil || shapes.String() != c.want || elements.String() != string(x.Bytes()) {
			t.Errorf("%v for %v: got %s, %v; want %s", x, c.input, &shapes, err, c.want)
		}
	}
}

func TestStackedSamplesShareTheRest(t *testing.T) {
	given := tensors{"x": counting(3, 1, 2), "y": tensor.Scalar[int32](16000)}
	samples, err := fit(given, Options{Optional: []string{"z"}}, floats(-1, -1), typed(tensor.Int64), floats(2))
	must(t, err)
	last := samples[len(samples)-1]
	if last.Name != "sample 0[2]" || len(last.Inputs) != 2 || !last.Inputs["y"].Equal(tensor.Scalar[int64](16000)) {
		t.Errorf("the last sample is %v", last)
	}
}

func TestFitErrors(t *testing.T) {
	for _, c := range []struct {
		given tensors
		types []graph.Type
		want  string
	}{
		{tensors{"x": counting(1, 8, 8, 3)}, []graph.Type{floats(-1, 3, -1, -1)},
			`input "x": expected float32[?,3,?,?], found float32[1,8,8,3]: the array has its channels last`},
		{tensors{"x": counting(8, 8, 1)}, []graph.Type{floats(1, 1, -1, -1)}, "channels last"},
		{tensors{"x": counting(3, 8, 8)}, []graph.Type{floats(1, 8, 8, 3)}, "channels first"},
		{tensors{"x": counting(5, 3)}, []graph.Type{floats(2, 3)}, "5 rows don't divide into batches of 2"},
		{tensors{"x": counting(0, 3)}, []graph.Type{floats(3)}, "found float32[0,3]"},
		{tensors{"X": counting(3)}, []graph.Type{floats(3)}, `input "x" (float32[3]) is missing: found ["X"]`},
		{tensors{"arr_0": counting(3)}, []graph.Type{floats(3), floats(3)}, "the model has 2 inputs"},
		{tensors{"x": counting(2), "y": counting(3)}, []graph.Type{floats(), floats()}, `input "y" has 3`},
		{tensors{"x": nil}, []graph.Type{floats()}, "nil"},
	} {
		_, err := fit(c.given, Options{}, c.types...)
		wantError(t, err, "sample 0: ", c.want)
	}
}

func TestCastsKeepValues(t *testing.T) {
	for _, c := range []struct {
		from *tensor.Tensor
		to   tensor.DType
		ok   bool
	}{
		{tensor.Of([]float64{0.1, math.NaN(), math.Inf(-1)}), tensor.Float32, true},
		{tensor.Scalar(1e300), tensor.Float32, false},
		{tensor.Scalar(true), tensor.Int64, true},
		{tensor.Scalar(3.0), tensor.Int64, true},
		{tensor.Scalar(3.5), tensor.Int64, false},
		{tensor.Scalar(nan), tensor.Int32, false},
		{tensor.Scalar[int64](2), tensor.Bool, false},
		{tensor.Scalar[int64](1 << 40), tensor.Int32, false},
		{tensor.Scalar[int64](-1), tensor.Uint64, false},
		{tensor.Scalar[int64](1<<53 + 1), tensor.Float64, false},
	} {
		if got, err := castExactly(c.from, c.to); (err == nil) != c.ok || c.ok && got.DType() != c.to {
			t.Errorf("%v to %v: got %v, %v", c.from, c.to, got, err)
		}
	}
}

func TestCheckFinite(t *testing.T) {
	must(t, Sample{Name: "a.npz", Inputs: tensors{"x": counting(3)}}.CheckFinite())
	err := Sample{Name: "a.npz", Inputs: tensors{"x": tensor.Of([]float32{0, -inf}).Cast(tensor.Float16)}}.CheckFinite()
	wantError(t, err, `a.npz: input "x"`, "-Inf at element 1")
}
