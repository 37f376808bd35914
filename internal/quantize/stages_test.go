package quantize

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

const twoLayers = `graph(x: float32[4,16]) {
	first = qcompile.Linear(x, float32[16,16] {...})
	sum = Add(first, x)
	second = qcompile.Linear(sum, float32[16,8] {...})
	return second
}`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// noiseData returns samples of seeded noise. Each is multiplied by its gain.
func noiseData(t *testing.T, g *graph.Graph, gains ...float32) *Data {
	return must(Count(t.Context(), func(yield func(calib.Sample, error) bool) {
		for i, gain := range gains {
			inputs := measure.Noise(g.Inputs(), 1, uint64(i))
			for j := range tensor.Data[float32](inputs["x"]) {
				tensor.Data[float32](inputs["x"])[j] *= gain
			}
			if !yield(calib.Sample{Name: fmt.Sprint(i), Inputs: inputs}, nil) {
				return
			}
		}
	}))
}

// calibrated takes a graph through the stages before the search.
func calibrated(t *testing.T, text string, target plan.Target) *Builder {
	net := Survey(opstest.Parse(t, text), target)
	data := noiseData(t, net.graph, 1, 1, 1, 1)
	ranges := NewRanges(must(Calibrate(t.Context(), net, data, Engine{})), calib.Auto(), target)
	profile, err := Fit(t.Context(), net, data, Engine{})
	if err != nil {
		t.Fatal(err)
	}
	return NewBuilder(Planner{net, ranges}, profile, 1)
}

func precisions(c Choice) string {
	var names []string
	for _, d := range c {
		names = append(names, d.Precision.String())
	}
	return strings.Join(names, " ")
}

func TestSurveyOffersWhatOperatorAndTargetAllow(t *testing.T) {
	for _, c := range []struct {
		target plan.Target
		want   []string
	}{
		{plan.CPU(), []string{"static dynamic weights float", "static float"}},
		{plan.TensorRT(), []string{"static weights float", "static float"}},
		{plan.Target{Layers: []string{"Conv"}}, []string{"float", "static float"}},
	} {
		for i, s := range Survey(opstest.Parse(t, twoLayers), c.target).sites[:2] {
			var offered Choice
			for _, candidate := range s.candidates {
				offered = append(offered, decision{Candidate: candidate})
			}
			if got := precisions(offered); got != c.want[i] {
				t.Errorf("target %q offers %v %q, want %q", c.target.Name, s.node, got, c.want[i])
			}
		}
	}
}

func TestCalibrateLeavesOutHeldOutSamples(t *testing.T) {
	net := Survey(opstest.Parse(t, twoLayers), plan.CPU())
	data := noiseData(t, net.graph, 1, 1, 1, 100)
	data.HoldOut()
	table := must(Calibrate(t.Context(), net, data, Engine{}))
	if r := table.Values["x"].Range(); table.Samples != 3 || r.Max > 1 || r.Max < 0.9 {
		t.Errorf("%d samples gave x the range %v", table.Samples, r)
	}
}

func TestBalanceKeepsTheCallersTable(t *testing.T) {
	b := calibrated(t, twoLayers, plan.CPU())
	override := passes.Pass{Name: "override", Run: func(_ context.Context, _ *graph.Graph, env *passes.Env) error {
		env.Table.Overrides["x"] = calib.Range{Max: 255}
		return nil
	}}
	net, ranges, err := Balance(t.Context(), b.Network, b.table, calib.Auto(), nil, passes.Pipeline{override}, Engine{})
	if err != nil {
		t.Fatal(err)
	}
	if p := must(ranges.ownParams(net.sites[0], 0)); p.Scale != 1 || len(b.table.Overrides) > 0 {
		t.Errorf("x has %+v, and the caller's table the overrides %v", p, b.table.Overrides)
	}
}

func TestFitCountsEachLayersWork(t *testing.T) {
	b := calibrated(t, twoLayers, plan.CPU())
	if first, second := b.profile.macs[b.sites[0]], b.profile.macs[b.sites[2]]; first != 4*4*16*16 || second != first/2 {
		t.Errorf("the layers did %d and %d multiply-adds", first, second)
	}
}

func TestStartTakesTheCheapestCandidateThatIsPossible(t *testing.T) {
	b := calibrated(t, twoLayers, plan.CPU())
	uncalibrated := Planner{b.Network, NewRanges(nil, calib.Auto(), plan.CPU())}
	given := &plan.Plan{Nodes: []plan.Decision{{Node: "sum", Precision: plan.Dynamic}}}
	for want, got := range map[string]Choice{
		"static static static":  must(b.Start(nil, nil)),
		"static float static":   must(b.Start(given, nil)),
		"static static float":   must(b.Start(nil, regexp.MustCompile("second"))),
		"dynamic float dynamic": must(uncalibrated.Start(nil, nil)),
	} {
		if precisions(got) != want {
			t.Errorf("got %q, want %q", precisions(got), want)
		}
	}
}

func TestBuildQuantizesACheapNodeOnlyBetweenStaticLayers(t *testing.T) {
	b := calibrated(t, twoLayers, plan.CPU())
	for keepFloat, want := range map[string][]string{"none": {"x", "first", "sum"}, "second": {"x"}} {
		var got []string
		for n := range must(b.Build(t.Context(), must(b.Start(nil, regexp.MustCompile(keepFloat))), passes.Env{})).Nodes() {
			if quant.Quantizes(n) {
				got = append(got, n.Input(0).Name())
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %s in float, %v are quantized, want %v", keepFloat, got, want)
		}
	}
}

func TestOnlyLayersThatCanHaveOneRangeNeedCalibration(t *testing.T) {
	const text = `graph(x: float32[1,1,32]) {
		h = Conv(x, float32[4,1,1] {...})
		y = qcompile.Linear(h, float32[32,8] {...})
		return y }`
	target := plan.CPU()
	target.BlockBits = 8
	if !Survey(opstest.Parse(t, text), target).NeedsRanges() {
		t.Error("a convolution needs none")
	}
	target.Layers = []string{"MatMul"}
	if Survey(opstest.Parse(t, text), target).NeedsRanges() {
		t.Error("blocks and a convolution in float need it")
	}
}
