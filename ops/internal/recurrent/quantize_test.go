package recurrent_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/recurrent"
	"github.com/qcompile/qcompile/tensor"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func uniform(r *rand.Rand, bound float32, shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	for i := range t.Len() {
		tensor.Data[float32](t)[i] = bound * (2*r.Float32() - 1)
	}
	return t
}

// stacked builds layers like l on top of one another, with weights within a quarter. A projection halves the width.
func stacked(t *testing.T, r *rand.Rand, l layer, layers int) *models.Model {
	g, d, columns, state := graph.New(ops.Standard()), l.directions(), l.gates()*l.cell, l.cell
	x, b := g.AddInput("x", graph.Type{DType: tensor.Float32, Dims: graph.Dims(l.steps, l.batch, l.input)}), g.Append()
	weights := func(shape ...int) *graph.Value { return b.Const(uniform(r, 0.25, shape...)) }
	attrs := graph.Attrs{"hidden_size": l.cell}
	maps.Copy(attrs, l.attrs)
	for i, width := 0, l.input; i < layers; i, width = i+1, d*state {
		in := make([]*graph.Value, recurrent.Projection+1)
		if l.op == dialect.LSTMP {
			state = l.cell / 2
			in[recurrent.Projection] = weights(d, state, l.cell)
		}
		copy(in, []*graph.Value{x, weights(d, columns, width), weights(d, columns, state), weights(d, 2*columns)})
		y := b.Named(fmt.Sprint("layer", i)).With(attrs).Op(l.op, in...)
		x = b.Op("Reshape", b.With(graph.Attrs{"perm": []int{0, 2, 1, 3}}).Op("Transpose", y), b.Ints(0, 0, -1))
	}
	g.AddOutput(graph.Output{Name: "y", Value: x})
	return must(&models.Model{Graph: g, Opset: 17}, b.Err())(t)
}

// quantized quantizes a stack, takes it through a file, and returns its lowered graph and its error on new samples.
func quantized(t *testing.T, l layer, layers int, calibrated bool) (lowered string, e measure.Error, mse float64) {
	r, ctx := rand.New(rand.NewPCG(8, 8)), t.Context()
	model, all := stacked(t, r, l, layers), make([]map[string]*tensor.Tensor, 40)
	for i := range all {
		all[i] = map[string]*tensor.Tensor{"x": uniform(r, 1, l.steps, l.batch, l.input)}
	}
	var samples calib.Samples
	if calibrated {
		samples = func(yield func(calib.Sample, error) bool) {
			for i := 0; i < 32 && yield(calib.Sample{Name: fmt.Sprint(i), Inputs: all[i]}, nil); i++ {
			}
		}
	}
	result := must(qcompile.Quantize(ctx, model, samples, qcompile.QuantizeOptions{MinSQNR: 30}))(t)
	file := must(models.Decode(must(result.Model.Encode(models.WriteOptions{}))(t), models.ReadOptions{}))(t)
	float := must(qcompile.Compile(ctx, model, qcompile.Options{}))(t)
	integer := must(qcompile.Compile(ctx, file, qcompile.Options{}))(t)
	for _, in := range all[32:] {
		want, got := must(float.Run(ctx, in))(t)["y"], must(integer.Run(ctx, in))(t)["y"]
		measure.AddSlices(&e, tensor.Data[float32](want), tensor.Data[float32](got))
		for i, v := range tensor.Data[float32](want) {
			difference := float64(v - tensor.Data[float32](got)[i])
			mse += difference * difference
		}
	}
	return must(qcompile.Lower(ctx, file, qcompile.Options{}))(t).String(), e, mse / float64(e.Count())
}

func TestQuantizedStacksAreAccurate(t *testing.T) {
	for _, op := range cells {
		for _, layers := range []int{1, 3} {
			for _, direction := range []string{"forward", "bidirectional"} {
				l := layer{op: op, attrs: graph.Attrs{"direction": direction}, steps: 5, batch: 2, input: 16, cell: 16}
				for _, calibrated := range []bool{true, false} {
					t.Run(fmt.Sprintf("%s/%d/%s/calibrated=%v", op, layers, direction, calibrated), func(t *testing.T) {
						lowered, e, mse := quantized(t, l, layers, calibrated)
						t.Logf("%.1f dB, mean squared error %.1e", e.SQNR(), mse)
						if !(e.SQNR() >= 30 && mse < 0.001) {
							t.Error("want at least 30 dB, and under 0.001")
						}
						// Once calibrated, layers hand over codes, and only the model's input has to be quantized.
						if strings.Count(lowered, "qcompile.Int") != layers ||
							calibrated && strings.Count(lowered, "Quantize") != 1 {
							t.Errorf("the layers are not all in 8 bits:\n%s", lowered)
						}
					})
				}
			}
		}
	}
}
