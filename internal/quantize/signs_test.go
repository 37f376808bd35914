package quantize

import (
	"testing"

	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
)

func TestRowsAreUnsignedOnlyWhereTheGraphProvesIt(t *testing.T) {
	for source, want := range map[string]bool{
		"Identity(r)":                    true,
		"Sigmoid(x)":                     true,
		"Clip(x, 0.0, 6.0)":              true,
		"Add(r, r)":                      true,
		"Mul(r, 2.0)":                    true,
		"Concat(r, r) {axis: 0}":         true,
		"Pad(r, [1, 0, 0, 0], -1.0)":     false,
		"Clip(x, _, 6.0)":                false,
		"Clip(x, 0.0, -1.0)":             false,
		"Add(r, x)":                      false,
		"Mul(r, -2.0)":                   false,
		"Concat(r, x) {axis: 0}":         false,
		"LeakyRelu(x)":                   false,
		"Transpose(x) {perm: [0, 1]}":    false,
		"Slice(r, [0], [2], [0], [1])":   true,
		"Gather(r, [1, 0, 1]) {axis: 0}": true,
	} {
		text := "graph(x: float32[4,8]) {\nr = Relu(x)\nh = " + source + "\ny = qcompile.Linear(h, float32[8,8] {...})\nreturn y }"
		b := calibrated(t, text, plan.CPU())
		start := must(b.Start(&plan.Plan{Nodes: []plan.Decision{{Node: "y", Precision: plan.Dynamic}}}, nil))
		g := must(b.Build(t.Context(), start, passes.Env{}))
		rows, ok := quant.Source(g.Outputs()[0].Value.Producer().Input(0))
		if !ok || rows.Granularity != quant.PerRow || rows.Symmetric() != want {
			t.Errorf("after %s, unsigned should be %v in\n%v", source, want, g)
		}
	}
}
