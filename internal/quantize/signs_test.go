package quantize

import (
	"testing"

	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
)

func TestRowsHaveTheSignThatTheGraphShows(t *testing.T) {
	for source, want := range map[string]quant.Sign{
		"Identity(r)":                    quant.Unsigned,
		"Sigmoid(x)":                     quant.Unsigned,
		"Clip(x, 0.0, 6.0)":              quant.Unsigned,
		"Add(r, r)":                      quant.Unsigned,
		"Mul(r, 2.0)":                    quant.Unsigned,
		"Concat(r, r) {axis: 0}":         quant.Unsigned,
		"Pad(r, [1, 0, 0, 0], -1.0)":     quant.Signed,
		"Clip(x, _, 6.0)":                quant.Signed,
		"Clip(x, 0.0, -1.0)":             quant.Signed,
		"Add(r, x)":                      quant.Signed,
		"Mul(r, -2.0)":                   quant.Signed,
		"Concat(r, x) {axis: 0}":         quant.Signed,
		"LeakyRelu(x) {alpha: 0.5}":      quant.Signed,
		"LeakyRelu(x)":                   quant.Skewed,
		"Gelu(x)":                        quant.Skewed,
		"Mul(x, s)":                      quant.Skewed,
		"Mul(g, s)":                      quant.Skewed,
		"Mul(g, g)":                      quant.Signed,
		"Concat(r, g) {axis: 0}":         quant.Skewed,
		"Transpose(x) {perm: [0, 1]}":    quant.Signed,
		"Slice(r, [0], [2], [0], [1])":   quant.Unsigned,
		"Gather(r, [1, 0, 1]) {axis: 0}": quant.Unsigned,
	} {
		text := "graph(x: float32[4,8]) {\nr = Relu(x)\ng = Gelu(x)\ns = Sigmoid(x)\nh = " + source +
			"\ny = qcompile.Linear(h, float32[8,8] {...})\nreturn y }"
		b := calibrated(t, text, plan.CPU())
		start := must(b.Start(&plan.Plan{Nodes: []plan.Decision{{Node: "y", Precision: plan.Dynamic}}}, nil))
		g := must(b.Build(t.Context(), start, passes.Env{}))
		rows, ok := quant.Source(g.Outputs()[0].Value.Producer().Input(0))
		if sign, _ := quant.SignOf(rows.ZeroPoint); !ok || rows.Granularity != quant.PerRow || sign != want {
			t.Errorf("after %s, the sign should be %v in\n%v", source, want, g)
		}
	}
}
