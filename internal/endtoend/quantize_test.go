package endtoend

import (
	"bytes"
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

func TestPairsStandWhereRuntimesFuseThem(t *testing.T) {
	f := newFixture(t, residualNet, nil)
	target := plan.CPU()
	target.NoDynamic = true // or the head would find its range at run time
	r := f.quantize(qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch, Target: &target})
	var quantized []string
	scales := map[string]*tensor.Tensor{}
	for _, n := range nodes(r.Model.Graph, "QuantizeLinear") {
		quantized = append(quantized, n.Input(0).Name())
		scales[n.Input(0).Name()] = n.Input(1).Const()
	}
	// None before a Relu or on the output; one between the convolution and the residual Add.
	if want := []string{"x", "a", "pool", "body", "b", "mean", "flat"}; !slices.Equal(quantized, want) {
		t.Errorf("the quantized values are %v, want %v", quantized, want)
	}
	if !scales["a"].Equal(scales["pool"]) || !scales["mean"].Equal(scales["flat"]) {
		t.Errorf("a scale changes across MaxPool or Flatten in\n%v", r.Model.Graph)
	}
	lowered, err := qcompile.Lower(t.Context(), f.reread(r.Model), qcompile.Options{})
	f.must(err)
	for n := range lowered.Nodes() {
		if v := n.Output(0); v.Type().DType != tensor.Uint8 && v != lowered.Outputs()[0].Value {
			t.Errorf("%v gives %v in\n%v", n, v.Type(), lowered)
		}
	}
	f.wantAllInteger(r)
	f.wantSQNR(r, 28)
}

func TestCheapNodesThatConnectNoLayersStayFloat(t *testing.T) {
	f := newFixture(t, `graph(x: float32[2,32], z: float32[2,16]) {
		w = float32[32,16] {...}
		y = MatMul(x, w)
		sum = Add(y, z)
		p = Sigmoid(sum)
		return p
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	if pairs := nodes(r.Model.Graph, "QuantizeLinear"); len(pairs) != 1 || len(r.Plan.Nodes) != 1 {
		t.Errorf("want only x quantized in\n%v", r.Model.Graph)
	}
	f.wantSQNR(r, 33)
}

// uneven returns a model whose first layer sees rows of very different sizes, of which later nodes make much.
func uneven(t *testing.T) *fixture {
	f := newFixture(t, `graph(x: float32[8,32]) {
		w = float32[32,32] {...}
		first = MatMul(x, w)
		unit = LpNormalization(first)
		v = float32[32,32] {...}
		second = MatMul(unit, v)
		return second
	}`, nil)
	f.shape = func(_ int, in tensors) {
		apply(in["x"], func(i int, v float32) float32 { return v * float32(math.Pow(3, float64(i/32))) })
	}
	return f
}

func TestOnlyTheSensitiveLayerStepsDown(t *testing.T) {
	f := uneven(t)
	r := f.quantize(qcompile.QuantizeOptions{MinSQNR: 28})
	f.wantPrecision(r, "first", plan.Dynamic, "quantizing only this layer")
	f.wantPrecision(r, "second", plan.Static, "")
	if s := r.Summary; *s.SQNR < 28 || len(s.SteppedDown) != 1 || s.HeldOut != 8 {
		t.Errorf("the summary is %+v", s)
	}
	f.wantAllInteger(r)
	f.wantSQNR(r, 27)

	off := f.quantize(qcompile.QuantizeOptions{MinSQNR: qcompile.NoSearch}).Summary
	if *off.SQNR > 15 || len(off.SteppedDown) != 0 {
		t.Errorf("with the search off, %.1f dB and steps %v", *off.SQNR, off.SteppedDown)
	}
	strict := f.quantize(qcompile.QuantizeOptions{MinSQNR: 90})
	f.wantPrecision(strict, "second", plan.Float, "")
	f.wantWarning(strict, "gain in speed will be small")
	f.wantSQNR(strict, 90)
}

func TestLabelsSetTheBudget(t *testing.T) {
	f := uneven(t)
	session, err := qcompile.Compile(t.Context(), f.model, qcompile.Options{})
	f.must(err)
	var labels []int
	for sample := range f.samples(0, 32) {
		outputs, err := session.Run(t.Context(), sample.Inputs)
		f.must(err)
		labels = append(labels, measure.Classes(outputs["second"])...)
	}
	r := f.quantize(qcompile.QuantizeOptions{Labels: labels, MaxDrop: 8})
	if a := r.Summary.Accuracy; a.Drop > 8 || a.Predictions != 16*8 {
		t.Errorf("the accuracy is %+v", a)
	}
	f.wantPrecision(r, "first", plan.Dynamic, "")
	f.wantPrecision(f.quantize(qcompile.QuantizeOptions{Labels: labels, MaxDrop: 100}), "first", plan.Static, "")

	_, err = qcompile.Quantize(t.Context(), f.model, f.samples(0, 32), qcompile.QuantizeOptions{Labels: labels[1:]})
	if err == nil || !strings.Contains(err.Error(), "255 labels") {
		t.Errorf("got %v, want an error that counts the labels", err)
	}
}

func TestPlanCanBePassedBack(t *testing.T) {
	f := uneven(t)
	r := f.quantize(qcompile.QuantizeOptions{MinSQNR: 28})
	var file bytes.Buffer
	f.must(r.Plan.Write(&file))
	saved, err := plan.Read(&file)
	f.must(err)
	again := f.quantize(qcompile.QuantizeOptions{Plan: saved})
	if !bytes.Equal(f.encode(r.Model), f.encode(again.Model)) {
		t.Error("the saved plan gives another file")
	}

	saved.Nodes[0].Precision = plan.Static
	wrecking := qcompile.QuantizeOptions{Plan: saved, KeepFloat: regexp.MustCompile("^sec")}
	_, err = qcompile.Quantize(t.Context(), f.model, f.samples(0, 32), wrecking)
	if !errors.Is(err, qcompile.ErrBudget) {
		t.Errorf("a plan that wrecks the model gives the error %v", err)
	}
	wrecking.MinSQNR = qcompile.NoSearch
	edited := f.quantize(wrecking)
	f.wantPrecision(edited, "first", plan.Static, "")
	f.wantPrecision(edited, "second", plan.Float, "on request")

	saved.Nodes[0].Node = "frist"
	_, err = qcompile.Quantize(t.Context(), f.model, nil, qcompile.QuantizeOptions{Plan: saved})
	if err == nil || !strings.Contains(err.Error(), `"frist"`) {
		t.Errorf("got %v, want an error that names the node", err)
	}
}

func TestEditedPlanIsExplainedAndHeldToTheTarget(t *testing.T) {
	f := uneven(t)
	given := &plan.Plan{Model: f.model.Hash(), Nodes: []plan.Decision{
		{Node: "first", Precision: plan.Static, Group: 8, Reason: "of a step that was undone"},
		{Node: "second", Precision: plan.Dynamic},
	}}
	r := f.quantize(qcompile.QuantizeOptions{Plan: given, MinSQNR: qcompile.NoSearch})
	f.wantPrecision(r, "second", plan.Dynamic, "the plan says so")
	if down := r.Summary.SteppedDown; len(down) != 1 || r.Plan.Nodes[0].Group != 8 {
		t.Errorf("the plan is %+v, and these stepped down: %+v", r.Plan.Nodes, down)
	}
	r = f.quantize(qcompile.QuantizeOptions{Plan: given, MinSQNR: qcompile.NoSearch, Target: new(plan.TensorRT())})
	f.wantPrecision(r, "second", plan.Weights, "does not allow")
	if group := r.Plan.Nodes[0].Group; group != 0 {
		t.Errorf("a target with full-range weights got group %d", group)
	}
}

func TestWishesThatDoNothingAreWarnedOf(t *testing.T) {
	f := uneven(t)
	f.wantWarning(f.quantize(qcompile.QuantizeOptions{KeepFloat: regexp.MustCompile("frist")}), `"frist" matches no`)
	r, err := qcompile.Quantize(t.Context(), f.model, nil, qcompile.QuantizeOptions{KeepFloat: regexp.MustCompile(".")})
	f.must(err)
	f.wantWarning(r, "only 0% of the weights")
}

func TestQuantizedModelIsNotCalledFloat(t *testing.T) {
	f := newFixture(t, residualNet, nil)
	f.model = f.reread(f.quantize(qcompile.QuantizeOptions{}).Model)
	r := f.quantize(qcompile.QuantizeOptions{})
	f.wantAllInteger(r)
	if len(r.Summary.SteppedDown) > 0 {
		t.Errorf("these stepped down: %+v", r.Summary.SteppedDown)
	}
	f.wantSQNR(r, 100)
}

func TestShardsMergeAndTheTableNeedsNoSamples(t *testing.T) {
	f := newFixture(t, residualNet, nil)
	calibrate := func(from, to int) *calib.Table {
		table, err := qcompile.Calibrate(t.Context(), f.model, f.samples(from, to), qcompile.QuantizeOptions{})
		f.must(err)
		return table
	}
	merged := calibrate(10, 32)
	f.must(merged.Merge(calibrate(0, 10)))
	var whole, shards bytes.Buffer
	f.must(errors.Join(calibrate(0, 32).Write(&whole), merged.Write(&shards)))
	if whole.String() != shards.String() {
		t.Error("the merged table is not that of the whole")
	}

	r, err := qcompile.Quantize(t.Context(), f.model, nil, qcompile.QuantizeOptions{Table: merged})
	f.must(err)
	f.wantPrecision(r, "body", plan.Static, "")
	f.wantWarning(r, "not checked")
	f.wantSQNR(r, 22)

	_, err = qcompile.Quantize(t.Context(), uneven(t).model, nil, qcompile.QuantizeOptions{Table: merged})
	if !errors.Is(err, qcompile.ErrOtherModel) {
		t.Errorf("got %v for another model's table", err)
	}
}

func TestWithoutSamplesRangesAreFoundPerRow(t *testing.T) {
	f := uneven(t)
	r, err := qcompile.Quantize(t.Context(), f.model, nil, qcompile.QuantizeOptions{})
	f.must(err)
	f.wantPrecision(r, "first", plan.Dynamic, "")
	f.wantWarning(r, "not checked")
	if r.Summary.SQNR != nil || len(r.Summary.SteppedDown) > 0 {
		t.Errorf("the summary is %+v", r.Summary)
	}
	f.wantSQNR(r, 33)
}

func TestBytesDoNotDependOnThreads(t *testing.T) {
	f := newFixture(t, strings.ReplaceAll(residualNet, "12,12", "48,48"), nil)
	source := f.encode(f.model)
	one := f.quantize(qcompile.QuantizeOptions{Options: qcompile.Options{Threads: 1}})
	if all := f.quantize(qcompile.QuantizeOptions{}); !bytes.Equal(f.encode(one.Model), f.encode(all.Model)) {
		t.Error("the files differ")
	}
	if !bytes.Equal(source, f.encode(f.model)) {
		t.Error("the source model was changed")
	}
}

func TestSamplesMustBeThereEachTime(t *testing.T) {
	f := newFixture(t, residualNet, nil)
	left := 4
	once := func(yield func(calib.Sample, error) bool) {
		f.samples(0, left)(yield)
		left = 0
	}
	for want, samples := range map[string]calib.Samples{"no samples": f.samples(0, 0), "same each time": once} {
		if _, err := qcompile.Quantize(t.Context(), f.model, samples, qcompile.QuantizeOptions{}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r, err := qcompile.Quantize(t.Context(), f.model, f.samples(0, 2), qcompile.QuantizeOptions{})
	f.must(err)
	f.wantWarning(r, "too few samples")
}

func TestQuantizeStopsWhenCancelled(t *testing.T) {
	f := uneven(t)
	for _, at := range []string{"calibrating", "fitting", "ranking layers"} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := qcompile.Quantize(ctx, f.model, f.samples(0, 32), qcompile.QuantizeOptions{
			Progress: func(stage string, _, _ int) {
				if stage == at {
					cancel()
				}
			},
		})
		cancel()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled while %s, and got %v", at, err)
		}
	}
}

func TestTableMadeInTheGraphDoesNotGrowTheFile(t *testing.T) {
	f := newFixture(t, `graph(x: float32[2,128]) {
		angles = Mul(float32[128,1] {...}, float32[1,128] {...})
		basis = Cos(angles)
		spectrum = MatMul(x, basis)
		y = MatMul(spectrum, float32[128,16] {...})
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{})
	if size, source := len(f.encode(r.Model)), len(f.encode(f.model)); size >= source {
		t.Errorf("%d bytes became %d, in\n%v", source, size, r.Model.Graph)
	}
	f.wantSQNR(r, 25)
}
