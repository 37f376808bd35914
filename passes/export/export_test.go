package export_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/export"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

const forms = "testdata/forms.txt"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inputs returns the input of each case in the file of forms, by name.
func inputs(t *testing.T) map[string]*graph.Graph {
	text, err := os.ReadFile(forms)
	must(t, err)
	graphs := map[string]*graph.Graph{}
	for _, c := range regexp.MustCompile(`(?s)== ([^\n]*)\n(.*?)-- result`).FindAllStringSubmatch(string(text), -1) {
		graphs[c[1]], err = graph.Parse(ops.Standard(), c[2])
		must(t, err)
	}
	if len(graphs) == 0 {
		t.Fatalf("%s has no cases", forms)
	}
	return graphs
}

// write exports a copy of g for the default target, to a file.
func write(t *testing.T, g *graph.Graph, path string) {
	g = g.Clone()
	must(t, export.Pipeline(plan.CPU()).Run(t.Context(), g, &passes.Env{}))
	must(t, (&models.Model{Graph: g}).Write(t.Context(), path, models.WriteOptions{}))
}

// lowered returns the operators that run g, and its output.
func lowered(t *testing.T, g *graph.Graph) ([]string, *tensor.Tensor) {
	must(t, slices.Concat(canonical.Pipeline(), lower.Pipeline()).Run(t.Context(), g, &passes.Env{}))
	var names []string
	for n := range g.Walk() {
		names = append(names, n.Op().Name)
	}
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{})
	must(t, err)
	outputs, err := session.Run(t.Context(), measure.Noise(g.Inputs(), 3, 1))
	must(t, err)
	return names, outputs["y"]
}

func TestForms(t *testing.T) {
	passtest.RunFile(t, forms, passtest.Case{HideFloats: true}, export.Pipeline(plan.CPU())...)
}

func TestRestoreWeights(t *testing.T) {
	passtest.RunFile(t, "testdata/restore_weights.txt", passtest.Case{}, export.RestoreWeights)
}

func TestFilesRunWithTheSameKernelsAndResults(t *testing.T) {
	for name, g := range inputs(t) {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "model.onnx")
			write(t, g, path)
			model, err := models.Read(path, models.ReadOptions{})
			must(t, err)
			wantOps, want := lowered(t, g)
			gotOps, got := lowered(t, model.Graph)
			if !slices.Equal(gotOps, wantOps) || !got.Equal(want) {
				t.Errorf("the file runs as\n%v\nand its source as\n%v", model.Graph, g)
			}
		})
	}
}

func TestTensorRTKeepsEveryDequantizeNode(t *testing.T) {
	for name, g := range inputs(t) {
		before := g.String()
		must(t, export.Pipeline(plan.TensorRT()).Run(t.Context(), g, &passes.Env{}))
		if g.String() != before {
			t.Errorf("%s became\n%v", name, g)
		}
	}
}
