//go:build shared

package export_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Each form has one layer. In ONNX Runtime's optimized graph that must be an integer kernel or, where the runtime has
// none, a float one with constant weights.
func TestONNXRuntimeFusesTheForms(t *testing.T) {
	inFloat := []string{
		"a dense layer with float activations", "a last convolution", "a convolution with ranges by sample",
		"a last transposed convolution", "a recurrent layer",
		"a padded convolution with unsigned ranges by sample",
	}
	graphs, folder := inputs(t), t.TempDir()
	delete(graphs, "weights with a zero point") // no target has them
	for name, g := range graphs {
		write(t, g, filepath.Join(folder, name+".onnx"))
	}
	python := exec.CommandContext(t.Context(), "python", "testdata/fused.py", folder)
	python.Stderr = os.Stderr
	printed, err := python.Output()
	must(t, err)

	type layers struct{ Integer, Float, Unfolded int }
	var found map[string]struct {
		layers
		Operators []string
	}
	must(t, json.Unmarshal(printed, &found))
	for name := range graphs {
		want := layers{Integer: 1}
		if slices.Contains(inFloat, name) {
			want = layers{Float: 1}
		} else if name == "scales of blocks" { // it has a layer of each width
			want = layers{Integer: 2}
		}
		if got := found[name]; got.layers != want {
			t.Errorf("%s runs as %v: %+v, want %+v", name, got.Operators, got.layers, want)
		}
	}
}
