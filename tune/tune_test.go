package tune_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
	"github.com/qcompile/qcompile/tune"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTuningChangesKernelsAndNotResults(t *testing.T) {
	g, err := graph.Parse(ops.Standard(), `graph(x: float32[1,32,12,12]) {
		q = QuantizeLinear(x, 0.01, uint8[] {128})
		d = DequantizeLinear(q, 0.01, uint8[] {128})
		w = DequantizeLinear(int8[32,32,3,3] {...}, 0.01)
		y = Conv(d, w) {pads: [1, 1, 1, 1]}
		return y
	}`)
	must(t, err)
	model, inputs := &models.Model{Graph: g}, measure.Noise(g.Inputs(), 1, 0)
	run := func(tuning *tune.Tuning) (y *tensor.Tensor, kernel string) {
		options := qcompile.Options{Tuning: tuning, Trace: func(e runtime.Event) { kernel += e.Work.Kernel }}
		session, err := qcompile.Compile(t.Context(), model, options)
		must(t, err)
		outputs, err := session.Run(t.Context(), inputs)
		must(t, err)
		return outputs["y"], kernel
	}

	lowered, err := qcompile.Lower(t.Context(), model, qcompile.Options{})
	must(t, err)
	measured, err := tune.Measure(t.Context(), lowered, inputs, runtime.Options{}, 0)
	must(t, err)
	var file bytes.Buffer
	must(t, measured.Write(&file))
	saved, err := tune.Read(&file)
	must(t, err)
	if diff := cmp.Diff(measured, saved); diff != "" {
		t.Errorf("the file changed the tuning:\n%s", diff)
	}

	want, usual := run(nil)
	narrow := tune.Choice{Algorithm: "patches", Loop: "word", Tile: slices.Min(gemm.Best().Tiles(gemm.Word))}
	force := func(tier string, c tune.Choice) *tune.Tuning {
		return &tune.Tuning{Tier: tier, Layers: map[string]tune.Choice{"y": c}}
	}
	for _, c := range []struct {
		tuning *tune.Tuning
		kernel string
	}{
		{saved, ""},
		{force(saved.Tier, tune.Choice{Algorithm: "winograd"}), "winograd"},
		{force(saved.Tier, tune.Choice{Algorithm: "patches", Loop: "word"}), "patches"},
		{force(saved.Tier, tune.Choice{Algorithm: "patches", Loop: "eight"}), "patches"}, // not exact for these weights
		{force(saved.Tier, narrow), fmt.Sprintf("x%d_word", narrow.Tile)},
		{force(saved.Tier, tune.Choice{Algorithm: "future"}), usual},
		{force("another", tune.Choice{Algorithm: "patches", Loop: "word"}), usual},
	} {
		if got, kernel := run(c.tuning); !got.Equal(want) || !strings.Contains(kernel, c.kernel) {
			t.Errorf("%+v ran on %s, want %s; the results are equal: %v", c.tuning, kernel, c.kernel, got.Equal(want))
		}
	}
}
