package endtoend

import (
	"math"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/export"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

type tensors = map[string]*tensor.Tensor

// A fixture is a float model, and a way to make its samples.
type fixture struct {
	*testing.T
	model *models.Model
	// shape, if set, changes the seeded noise of sample i.
	shape func(i int, inputs tensors)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// newFixture parses a graph. Each edit changes the elements of the constant that it is named for.
func newFixture(t *testing.T, text string, edits map[string]func(i int, v float32) float32) *fixture {
	t.Helper()
	f := &fixture{T: t}
	g, err := graph.Parse(ops.Standard(), text)
	f.must(err)
	for _, v := range g.Constants() {
		if edit := edits[v.Name()]; edit != nil {
			apply(v.Const(), edit)
		}
	}
	f.model = f.reread(&models.Model{Graph: g, Opset: 19})
	return f
}

func apply(t *tensor.Tensor, edit func(i int, v float32) float32) {
	for i, v := range tensor.Data[float32](t) {
		tensor.Data[float32](t)[i] = edit(i, v)
	}
}

func (f *fixture) encode(m *models.Model) []byte {
	f.Helper()
	file, err := m.Encode(models.WriteOptions{})
	f.must(err)
	return file
}

// reread returns a model as a user would get it from its file.
func (f *fixture) reread(m *models.Model) *models.Model {
	f.Helper()
	m, err := models.Decode(f.encode(m), models.ReadOptions{})
	f.must(err)
	return m
}

// samples returns those numbered from up to to.
func (f *fixture) samples(from, to int) calib.Samples {
	return func(yield func(calib.Sample, error) bool) {
		for i := from; i < to; i++ {
			inputs := measure.Noise(f.model.Graph.Inputs(), 2, uint64(i))
			if f.shape != nil {
				f.shape(i, inputs)
			}
			if !yield(calib.Sample{Inputs: inputs}, nil) {
				return
			}
		}
	}
}

// quantize calibrates on samples 0 to 31, verifying the graph after each pass.
func (f *fixture) quantize(o qcompile.QuantizeOptions) *qcompile.Result {
	f.Helper()
	o.Watch.Verify = true
	result, err := qcompile.Quantize(f.Context(), f.model, f.samples(0, 32), o)
	f.must(err)
	return result
}

// restored returns a copy of the result's graph in which all 8-bit weights are behind DequantizeLinear.
func (f *fixture) restored(r *qcompile.Result) *graph.Graph {
	f.Helper()
	g := r.Model.Graph.Clone()
	f.must(passes.Pipeline{export.RestoreWeights}.Run(f.Context(), g, nil))
	return g
}

// wantSQNR checks the written file on samples 100 to 115, which calibration didn't see.
func (f *fixture) wantSQNR(r *qcompile.Result, least float64) {
	f.Helper()
	c, err := qcompile.Compare(f.Context(), f.model, f.reread(r.Model), f.samples(100, 116), qcompile.CompareOptions{})
	f.must(err)
	if !(c.SQNR >= least) {
		f.Errorf("SQNR is %.1f dB, want %g, in\n%v", c.SQNR, least, r.Model.Graph)
	}
}

func (f *fixture) wantAllInteger(r *qcompile.Result) {
	f.Helper()
	if s := r.Summary; *s.Int8MACPercent != 100 || s.Int8WeightPercent != 100 {
		f.Errorf("%g%% of multiply-adds and %g%% of weights are int8; stepped down: %v",
			*s.Int8MACPercent, s.Int8WeightPercent, s.SteppedDown)
	}
}

func (f *fixture) wantPrecision(r *qcompile.Result, node string, want plan.Precision, reason string) {
	f.Helper()
	for _, d := range r.Plan.Nodes {
		if d.Node == node && d.Precision == want && strings.Contains(d.Reason, reason) {
			return
		}
	}
	f.Errorf("want node %q %v, for %q, in %+v", node, want, reason, r.Plan.Nodes)
}

func (f *fixture) wantWarning(r *qcompile.Result, part string) {
	f.Helper()
	if !strings.Contains(strings.Join(r.Summary.Warnings, "\n"), part) {
		f.Errorf("no warning says %q: %q", part, r.Summary.Warnings)
	}
}

func (f *fixture) wantNormalScales(r *qcompile.Result) {
	f.Helper()
	for _, n := range nodes(f.restored(r), "QuantizeLinear", "DequantizeLinear") {
		for _, scale := range tensor.Data[float32](n.Input(1).Const()) {
			if !(scale >= 0x1p-126 && scale <= math.MaxFloat32) {
				f.Errorf("%v has scale %g", n, scale)
			}
		}
	}
}

func nodes(g *graph.Graph, ops ...string) (found []*graph.Node) {
	for n := range g.Walk() {
		if n.Is(ops...) {
			found = append(found, n)
		}
	}
	return found
}

// residualNet is a small network with what lies between the convolutions of real ones.
const residualNet = `graph(x: float32[batch,3,12,12]) {
	w1 = float32[16,3,3,3] {...}
	b1 = float32[16] {...}
	stem = Conv(x, w1, b1) {pads: [1, 1, 1, 1]}
	a = Relu(stem)
	pool = MaxPool(a) {kernel_shape: [2, 2], strides: [2, 2]}
	w2 = float32[16,16,3,3] {...}
	body = Conv(pool, w2) {pads: [1, 1, 1, 1]}
	sum = Add(body, pool)
	b = Relu(sum)
	mean = GlobalAveragePool(b)
	flat = Flatten(mean)
	w3 = float32[10,16] {...}
	head = Gemm(flat, w3) {transB: 1}
	return head
}`
