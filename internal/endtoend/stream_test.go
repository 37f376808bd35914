package endtoend

import (
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/tensor"
)

const accumulator = `graph(x: float32[batch,1], total: float32[batch,1]) {
	sum = Add(x, total)
	y = MatMul(total, float32[1,2] {1, -1})
	return sum, y
}`

func TestStreamCarriesState(t *testing.T) {
	f := newFixture(t, accumulator, nil)
	session, err := qcompile.Compile(t.Context(), f.model, qcompile.Options{})
	f.must(err)
	stream, err := qcompile.NewStream(session, qcompile.State{"sum": "total"})
	f.must(err)
	x := tensor.Of([]float32{1, 10}, 2, 1)
	next := func(frame tensors, want ...float32) {
		t.Helper()
		outputs, err := stream.Run(t.Context(), frame)
		f.must(err)
		if !slices.Equal(tensor.Data[float32](outputs["sum"]), want) {
			t.Errorf("the sum is %v, want %v", tensor.Data[float32](outputs["sum"]), want)
		}
	}
	next(tensors{"x": x}, 1, 10) // zeros, with the frame's batch size
	next(tensors{"x": x}, 2, 20)
	next(tensors{"x": x, "total": x}, 3, 30) // only a first frame sets the state
	stream.Reset()
	next(tensors{"x": x, "total": x}, 2, 20)

	for want, state := range map[string]qcompile.State{
		`no output "s"`: {"s": "total"}, `no input "t"`: {"sum": "t"}, "another output": {"sum": "total", "y": "total"},
	} {
		if _, err := qcompile.NewStream(session, state); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCalibrationSeesTheStateThatTheStreamReaches(t *testing.T) {
	f := newFixture(t, accumulator, nil)
	f.shape = func(_ int, in tensors) {
		in["x"] = tensor.Of([]float32{1}, 1, 1)
		delete(in, "total")
	}
	options := qcompile.QuantizeOptions{State: qcompile.State{"sum": "total"}}
	table, err := qcompile.Calibrate(t.Context(), f.model, f.samples(0, 20), options)
	f.must(err)
	if table.Values["total"].Range().Max != 19 {
		t.Errorf("the state's range is %v, want up to 19", table.Values["total"].Range())
	}
	c, err := qcompile.Compare(t.Context(), f.model, f.quantize(options).Model, f.samples(0, 30),
		qcompile.CompareOptions{State: options.State})
	f.must(err)
	if len(c.Outputs[1].Drift) < 6 || slices.Min(c.Outputs[1].Drift) < 35 {
		t.Errorf("the drift is %v", c.Outputs[1].Drift)
	}
}
