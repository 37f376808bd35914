//go:build shared

package lower

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/tensor"
)

func readTensor(t *testing.T, path string) *tensor.Tensor {
	t.Helper()
	_, x, err := models.ReadTensor(path)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

// TestResNetOfONNXRuntime checks that a network which ONNX Runtime has quantized stays in 8 bits from its input to its
// output, with no transpose and no separate sum, and gives that runtime's answers.
func TestResNetOfONNXRuntime(t *testing.T) {
	folder := t.TempDir()
	script := exec.CommandContext(t.Context(), "python", "testdata/resnet.py", folder)
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	want := strings.Fields("QuantizePlanes IntConv MaxPoolNHWC IntConv IntConv IntConv IntConv IntConv " +
		"IntGlobalAveragePoolNHWC IntLinear DequantizeLinear")
	for _, form := range []string{"QDQ-QUInt8", "QDQ-QInt8", "QOperator-QUInt8", "QOperator-QInt8"} {
		t.Run(form, func(t *testing.T) {
			model, err := models.Read(filepath.Join(folder, form+".onnx"), models.ReadOptions{})
			if err != nil {
				t.Fatal(err)
			}
			g := model.Graph
			if err := slices.Concat(canonical.Pipeline(), Pipeline()).Run(t.Context(), g, &passes.Env{}); err != nil {
				t.Fatal(err)
			}
			var got []string
			for n := range g.Walk() {
				if !n.Op().View {
					got = append(got, strings.TrimPrefix(n.Op().Name, "qcompile."))
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("the operators are %v, want %v", got, want)
			}
			y, err := opstest.Run(g, readTensor(t, filepath.Join(folder, "input.pb")))
			if err == nil {
				step := float64(tensor.Data[float32](g.Outputs()[0].Value.Producer().Input(1).Const())[0])
				peer := []*tensor.Tensor{readTensor(t, filepath.Join(folder, form+".pb"))}
				err = opstest.Compare(y, peer, opstest.Tolerance{Abs: 1.5 * step})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}
