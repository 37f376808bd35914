//go:build shared

package endtoend

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/plan"
)

// convolution returns a graph in which a second layer follows the one under test, so that ONNX Runtime fuses that.
func convolution(in, out, groups int) string {
	return fmt.Sprintf(`graph(x: float32[1,%d,8,8]) {
		w = float32[%d,%d,3,3] {...}
		c = Conv(x, w) {group: %d}
		y = Conv(c, float32[1,%[2]d,1,1] {...})
		return y
	}`, in, out, in/groups, groups)
}

// On x86 without VNNI, ONNX Runtime clips the sum of each two neighbouring products to 16 bits. Each model has large
// weights of one sign and large inputs. Its file for the CPU target must give the same results there with integer
// kernels as without; its full-range file shows that the model does spring the trap.
func TestCPUFilesDoNotSaturateInONNXRuntime(t *testing.T) {
	cases := map[string]struct {
		graph, kernel string
		exempt        bool
	}{
		"even":       {convolution(16, 16, 1), "QLinearConv", false},
		"odd":        {convolution(3, 16, 1), "QLinearConv", false},
		"single":     {convolution(1, 16, 1), "QLinearConv", false},
		"grouped":    {convolution(10, 8, 2), "QLinearConv", false},
		"multiplier": {convolution(8, 16, 8), "QLinearConv", false},
		"depthwise":  {convolution(16, 16, 16), "QLinearConv", true},
		"matrix": {`graph(x: float32[64,33]) {
			w = float32[33,16] {...}
			c = MatMul(x, w)
			r = Relu(c)
			y = MatMul(r, float32[16,1] {...})
			return y
		}`, "QGemm", false},
	}
	folder := t.TempDir()
	for name, c := range cases {
		// A third of the weights are small, so that which are neighbours matters.
		f := newFixture(t, c.graph, map[string]func(int, float32) float32{"w": func(_ int, v float32) float32 {
			if v < -0.33 {
				return 0.01
			}
			return 1 + v/10
		}})
		f.shape = func(_ int, in tensors) { apply(in["x"], func(_ int, v float32) float32 { return 1 - v*v }) }
		inputs := measure.Noise(f.model.Graph.Inputs(), 1, 100)
		f.shape(0, inputs)
		f.must(os.WriteFile(filepath.Join(folder, name+".bin"), inputs["x"].Bytes(), 0o666))
		for _, target := range []plan.Target{plan.CPU(), plan.VNNI()} {
			result := f.quantize(qcompile.QuantizeOptions{Target: &target, MinSQNR: qcompile.NoSearch})
			path := filepath.Join(folder, name+"."+target.Name+".onnx")
			f.must(result.Model.Write(t.Context(), path, models.WriteOptions{}))
		}
	}

	python := exec.CommandContext(t.Context(), "python", "testdata/saturation.py", folder)
	python.Stderr = os.Stderr
	printed, err := python.Output()
	var found map[string]struct {
		SQNR      float64
		Operators []string
	}
	if err != nil || json.Unmarshal(printed, &found) != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	clips := cpu.X86.HasAVX2 && !cpu.X86.HasAVX512VNNI && !cpu.X86.HasAVXVNNI
	for name, c := range cases {
		safe, full := found[name+".cpu"], found[name+".vnni"]
		t.Logf("%s: %.0f dB, and %.0f dB at full range, in %v", name, safe.SQNR, full.SQNR, safe.Operators)
		if safe.SQNR < 40 || !slices.Contains(safe.Operators, c.kernel) {
			t.Errorf("%s: want 40 dB or more, from %s", name, c.kernel)
		}
		if saturated := full.SQNR < 30; clips && saturated == c.exempt {
			t.Errorf("%s: saturation at full range is %t, want %t", name, saturated, !c.exempt)
		}
	}
}
