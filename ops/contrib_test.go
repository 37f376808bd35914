//go:build shared

package ops_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

// TestContribOperators holds each to ONNX Runtime, and has that judge the standard file that is written for it.
func TestContribOperators(t *testing.T) {
	root := t.TempDir()
	python := func(verb string) {
		out, err := exec.CommandContext(t.Context(), "python", "testdata/contrib.py", verb, root).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	python("write")
	folders, _ := filepath.Glob(filepath.Join(root, "*"))
	if len(folders) == 0 {
		t.Fatal("no case was written")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			if err := checkContrib(t, folder); err != nil {
				t.Error(err)
			}
		})
	}
	python("check")
}

func checkContrib(t *testing.T, folder string) error {
	file, err := os.ReadFile(filepath.Join(folder, "model.onnx"))
	if err != nil {
		return err
	}
	got, err := run(t.Context(), file, tensorsIn(t, folder, "input"))
	if err != nil {
		return err
	}
	for i, want := range tensorsIn(t, folder, "output") {
		tolerance := opstest.Tolerance{Rel: 1e-3, Abs: 1e-4}
		switch {
		case want.DType() == tensor.Uint8 && got[i].DType() == tensor.Uint8: // a tie may round either way
			tolerance.Abs = 1
			got[i], want = got[i].Cast(tensor.Float32), want.Cast(tensor.Float32)
		case strings.Contains(filepath.Base(folder), "LSTM"): // ONNX Runtime rounds the input and the state
			tolerance.Abs = 0.02
		}
		if err := tolerance.Compare(got[i], want); err != nil {
			t.Errorf("output %d: %v", i, err)
		}
	}
	model, err := models.Decode(file, models.ReadOptions{})
	if err != nil {
		return err
	}
	return model.Write(t.Context(), filepath.Join(folder, "standard.onnx"), models.WriteOptions{})
}

func tensorsIn(t *testing.T, folder, kind string) (all []*tensor.Tensor) {
	paths, _ := filepath.Glob(filepath.Join(folder, "test_data_set_0", kind+"_*.pb"))
	for i := range paths {
		_, x, err := models.ReadTensor(filepath.Join(folder, "test_data_set_0", fmt.Sprintf("%s_%d.pb", kind, i)))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, x)
	}
	return all
}
