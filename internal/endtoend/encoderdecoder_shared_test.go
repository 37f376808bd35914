//go:build shared

package endtoend

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/internal/decodertest"
)

// ONNX Runtime refuses a product in a branch whose codes or scales are constants of the graph around it.
func TestONNXRuntimeOpensAQuantizedEncoderDecoder(t *testing.T) {
	arguments := []string{"-c", "import onnxruntime, sys; [onnxruntime.InferenceSession(f) for f in sys.argv[1:]]"}
	for _, o := range []qcompile.QuantizeOptions{{}, {WeightBits: 4}, {Opset: 18}} {
		source := decodertest.PartsFolder(t, decodertest.Whisper, tiedHead...)
		files, _ := filepath.Glob(filepath.Join(quantizeParts(t, decodertest.Whisper, source, o).out, "*.onnx"))
		if len(files) != 4 {
			t.Fatalf("got the files %q", files)
		}
		arguments = append(arguments, files...)
	}
	if printed, err := exec.CommandContext(t.Context(), "python", arguments...).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, printed)
	}
}
