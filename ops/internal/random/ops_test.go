package random_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func TestDistributions(t *testing.T) {
	for _, c := range []struct {
		node                        string
		mean, variance, least, most float64
	}{
		{`RandomNormal() {shape: [40000], mean: 3.0, scale: 2.0}`, 3, 4, -9, 15},
		{`RandomNormalLike(int8[200,200] {...}) {dtype: 11}`, 0, 1, -6, 6},
		{`RandomUniform() {shape: [40000], low: -1.0, high: 5.0}`, 2, 3, -1, 5},
		{`RandomUniformLike(float32[40000] {...})`, 0.5, 1.0 / 12, 0, 1},
		{`Multinomial(float32[1,4] {-Inf, 100, 101.0986123, -Inf}) {sample_size: 40000}`, 1.75, 0.1875, 1, 2},
		{`Bernoulli(float32[40000] {0.2` + strings.Repeat(", 0.2", 39999) + `}) {dtype: 9}`, 0.2, 0.16, 0, 1},
	} {
		got, err := opstest.Node(c.node, 1, false, false)
		if err != nil {
			t.Fatal(err)
		}
		x := tensor.Data[float64](got[0].Cast(tensor.Float64))
		mean, variance := stat.MeanVariance(x, nil)
		if math.Abs(mean-c.mean) > 0.02*math.Sqrt(c.variance) || math.Abs(variance/c.variance-1) > 0.04 {
			t.Errorf("%.40s has mean %v and variance %v, want %v and %v", c.node, mean, variance, c.mean, c.variance)
		}
		if slices.Min(x) < c.least || slices.Max(x) > c.most {
			t.Errorf("%.40s ranges from %v to %v", c.node, slices.Min(x), slices.Max(x))
		}
		for _, lag := range []int{1, 4096} { // neighbours, and the same place in the next block
			if r := stat.Correlation(x[lag:], x[:len(x)-lag], nil); math.Abs(r) > 0.02 {
				t.Errorf("%.40s has a correlation of %v at a lag of %d", c.node, r, lag)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	opstest.Check(t, []opstest.Case{
		{Node: `RandomNormalLike([1])`, Err: "want floats"},
		{Node: `RandomUniform() {shape: [-1]}`, Err: "negative size"},
		{Node: `RandomUniform() {shape: [1099511627776]}`, Err: "limit"},
		{Node: `Multinomial(float32[1,2] {NaN, 0})`, Err: "no finite maximum"},
		{Node: `Multinomial(float32[1,0] {})`, Err: "no finite maximum"},
	})
}

// noisy has draws that would be folded, merged, resolved with the plan or repeated by the loop, if they were pure.
const noisy = `graph() {
	large = RandomNormal() {shape: [50000]}
	a = RandomUniformLike(float32[4] {0, 0, 0, 0})
	b = RandomUniformLike(float32[4] {0, 0, 0, 0})
	rows = Loop(int64[] {2}) {body: graph(i: int64[], c: bool[]) { row = RandomNormal() {shape: [4]}  return c, row }}
	return large, a, b, rows }`

type results = map[string]*tensor.Tensor

// twoRuns returns the first results of a new session.
func twoRuns(ctx context.Context, t *testing.T, options qcompile.Options) (runs [2]results) {
	session, err := qcompile.Compile(ctx, &models.Model{Graph: opstest.Parse(t, noisy)}, options)
	for i := 0; i < len(runs) && err == nil; i++ {
		runs[i], err = session.Run(ctx, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func TestDrawsFollowFromTheSeed(t *testing.T) {
	base := twoRuns(t.Context(), t, qcompile.Options{Seed: 7, Threads: 1})
	threaded := twoRuns(t.Context(), t, qcompile.Options{Seed: 7, Threads: 4})
	other := twoRuns(t.Context(), t, qcompile.Options{Seed: 8})
	pinned := twoRuns(runtime.WithSeed(t.Context(), 1), t, qcompile.Options{Seed: 7})
	repinned := twoRuns(runtime.WithSeed(t.Context(), 2), t, qcompile.Options{Seed: 7})
	for name, first := range base[0] {
		for claim, holds := range map[string]bool{
			"threads change nothing":         first.Equal(threaded[0][name]) && base[1][name].Equal(threaded[1][name]),
			"a second run draws anew":        !first.Equal(base[1][name]),
			"another seed draws others":      !first.Equal(other[0][name]) && !base[1][name].Equal(other[0][name]),
			"a run's own seed repeats it":    pinned[0][name].Equal(pinned[1][name]),
			"a run's own seed has an effect": !pinned[0][name].Equal(repinned[0][name]),
		} {
			if !holds {
				t.Errorf("for %q, it is not so that %s", name, claim)
			}
		}
	}
	if y := base[0]; y["a"].Equal(y["b"]) || y["rows"].Rows(0, 1).Equal(y["rows"].Rows(1, 2)) {
		t.Error("two draws of one run are the same")
	}
}

func TestAllocations(t *testing.T) {
	opstest.CheckAllocations(t, []opstest.Workload{
		{Name: "Normal", Node: `RandomNormalLike(float32[10000] {...})`},
		{Name: "Multinomial", Node: `Multinomial(float32[4,100] {...}) {sample_size: 3}`},
	})
}
