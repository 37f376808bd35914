package endtoend

import (
	"bytes"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// denseNet has a layer whose last block is cut short, and one that is too narrow for a block.
const denseNet = `graph(x: float32[batch,16,8]) {
	narrow = MatMul(x, float32[8,128] {...})
	a = Relu(narrow)
	wide = MatMul(a, float32[128,200] {...})
	b = Relu(wide)
	last = MatMul(b, float32[200,40] {...})
	y = Add(last, float32[40] {...})
	return y
}`

func TestFourBitWeights(t *testing.T) {
	f := newFixture(t, denseNet, nil)
	r := f.quantize(qcompile.QuantizeOptions{WeightBits: 4})
	f.wantPrecision(r, "narrow", plan.Static, "")
	f.wantPrecision(r, "wide", plan.Blocks4, "")
	f.wantPrecision(r, "last", plan.Blocks4, "")
	f.wantAllInteger(r)
	f.wantSQNR(r, 20)
	if s := r.Summary; s.MinSQNR != qcompile.DefaultMinSQNR4Bits || s.Int4WeightPercent < 95 {
		t.Errorf("the budget is %g dB, and %g%% of the weights have 4 bits", s.MinSQNR, s.Int4WeightPercent)
	}
	four, eight := len(f.encode(r.Model)), len(f.encode(f.quantize(qcompile.QuantizeOptions{}).Model))
	if four > eight*2/3 || f.reread(r.Model).Opset != 21 {
		t.Errorf("the file has %d bytes at opset %d, and %d at 8 bits", four, f.reread(r.Model).Opset, eight)
	}

	unfitted, err := qcompile.Quantize(t.Context(), f.model, nil, qcompile.QuantizeOptions{WeightBits: 4})
	f.must(err)
	f.wantSQNR(unfitted, 15)
}

func TestFourBitLayersTakeEightWhereTheBudgetNeedsThem(t *testing.T) {
	f := newFixture(t, `graph(x: float32[batch,16,64]) {
		loud = MatMul(x, float32[64,64] {...})
		quiet = MatMul(x, float32[64,64] {...})
		a = Relu(quiet)
		b = Mul(a, 0.01)
		y = Add(loud, b)
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{WeightBits: 4, MinSQNR: 35})
	f.wantPrecision(r, "loud", plan.Blocks8, "dB")
	f.wantPrecision(r, "quiet", plan.Blocks4, "")
	f.wantSQNR(r, 35)

	var file bytes.Buffer
	f.must(r.Plan.Write(&file))
	saved, err := plan.Read(&file)
	f.must(err)
	again := f.quantize(qcompile.QuantizeOptions{Plan: saved})
	if !bytes.Equal(f.encode(again.Model), f.encode(r.Model)) {
		t.Errorf("the plan alone gives another file: %+v", again.Plan.Nodes)
	}
}

func TestSmallLayersKeepEightBits(t *testing.T) {
	f := newFixture(t, `graph(x: float32[batch,16,64]) {
		query = MatMul(x, float32[64,64] {...})
		key = MatMul(x, float32[64,16] {...})
		gate = MatMul(x, float32[64,128] {...})
		return query, key, gate
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{WeightBits: 4})
	f.wantPrecision(r, "query", plan.Blocks4, "")
	f.wantPrecision(r, "key", plan.Blocks8, "so small")
	if len(r.Summary.SteppedDown) > 0 {
		t.Errorf("stepped down: %v", r.Summary.SteppedDown)
	}
	given := &plan.Plan{Model: f.model.Hash(), Nodes: []plan.Decision{{Node: "key", Precision: plan.Blocks4}}}
	f.wantPrecision(f.quantize(qcompile.QuantizeOptions{Plan: given}), "key", plan.Blocks4, "")
}

func TestFourBitsAreRefusedWhereTheyCannotBeWritten(t *testing.T) {
	f := newFixture(t, denseNet, nil)
	for want, o := range map[string]qcompile.QuantizeOptions{
		"4 or 8 bits, not 3":    {WeightBits: 3},
		"opset 21":              {WeightBits: 4, Opset: 17},
		`"tensorrt" takes only`: {WeightBits: 4, Target: new(plan.TensorRT())},
	} {
		_, err := qcompile.Quantize(t.Context(), f.model, nil, o)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFourBitsWarnIfFewLayersAreDense(t *testing.T) {
	f := newFixture(t, residualNet, nil)
	f.wantWarning(f.quantize(qcompile.QuantizeOptions{WeightBits: 4}), "of the weights have 4 bits")
}

func TestATiedTableIsStoredOnce(t *testing.T) {
	f := newFixture(t, `graph(ids: int64[batch,6]) {
		table = float32[2048,64] {...}
		rows = Gather(table, ids)
		inner = MatMul(rows, float32[64,64] {...})
		hidden = Tanh(inner)
		transposed = Transpose(table)
		head = MatMul(hidden, transposed)
		return rows, head
	}`, nil)
	f.shape = func(i int, inputs tensors) {
		for k := range inputs["ids"].Len() {
			tensor.Data[int64](inputs["ids"])[k] = int64(i*131+k*17)%4096 - 2048
		}
	}
	r := f.quantize(qcompile.QuantizeOptions{WeightBits: 4})
	f.wantPrecision(r, "inner", plan.Blocks4, "")
	f.wantPrecision(r, "head", plan.Blocks8, "")
	f.wantSQNR(r, 15)
	if size, limit := len(f.encode(r.Model)), 2048*64*12/10; size > limit {
		t.Errorf("the file has %d bytes, want at most %d", size, limit)
	}
	if rows := r.Summary.Outputs[0]; rows.SQNR < 35 {
		t.Errorf("the rows have %.1f dB", rows.SQNR)
	}
}

func TestALastLayerKeepsWhatVariesBesideAHugeConstant(t *testing.T) {
	f := newFixture(t, `graph(x: float32[batch,16,64]) {
		offset = Mul(float32[64] {...}, 300)
		shifted = Add(x, offset)
		product = MatMul(shifted, float32[64,48] {...})
		y = Add(product, float32[48] {...})
		return y
	}`, nil)
	r := f.quantize(qcompile.QuantizeOptions{WeightBits: 4})
	f.wantAllInteger(r)
	f.wantSQNR(r, 55) // against the constant's power; 4 bits alone give about 20 dB
}
