package evaluate

import (
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
)

func TestLinearClassifiersLabelIsADecision(t *testing.T) {
	g := opstest.Parse(t, `graph(x: float32[n,1]) {
		label, scores = ai.onnx.ml.LinearClassifier(x) {classlabels_ints: [5, 9], coefficients: [1.0, -1.0]}
		return label, scores
	}`)
	source, err := Source(t.Context(), g, nil, graph.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	if err := canonical.Pipeline().Run(t.Context(), g, &passes.Env{}); err != nil {
		t.Fatal(err)
	}
	judge, err := NewJudge(source, g, Config{})
	if err != nil {
		t.Fatal(err)
	}
	if got := judge.Decisions(); got != 1 {
		t.Errorf("%d decisions are replayed, want 1", got)
	}
}
