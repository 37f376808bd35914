package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/internal/decodertest"
)

// enterParts moves to a new folder that has an encoder-decoder in float/, and samples for it in data.
func enterParts(t *testing.T, family decodertest.Family) (data string) {
	t.Chdir(t.TempDir())
	check(t, os.CopyFS("float", os.DirFS(decodertest.PartsFolder(t, family))))
	var lines strings.Builder
	for i := range 12 {
		write(t, fmt.Sprintf("clips/%d.WAV", i), string(decodertest.WAV(decodertest.Noise(9000+500*i, uint64(i)))))
		fmt.Fprintf(&lines, "w%d w%d w3 w%d\n", i, 2*i%21, 20-i)
	}
	write(t, "lines.txt", lines.String())
	if family == decodertest.Whisper {
		return "clips"
	}
	return "lines.txt"
}

func TestQuantizeAnEncoderDecoder(t *testing.T) {
	for family, input := range map[decodertest.Family]string{
		decodertest.Whisper: "--audio clips/0.WAV", decodertest.T5: "--prompt w3 --max-tokens 5",
	} {
		data := enterParts(t, family)
		do(t, "quantize float -o int8 --save-plan plan.json --data "+data,
			`on output logits \(budget 20 dB; 12 samples, 3 held out\)`, `KL`,
			`Words +\d+ of [1-9]\d+ changed \([\d.]+%\), in \d+ of 12 texts`)
		sources, _ := filepath.Glob("float/*")
		for _, source := range sources {
			read(t, filepath.Join("int8", filepath.Base(source)))
		}
		generate := func(folder string) {
			if status, _, stderr := try(t.Context(), "generate "+folder+" "+input); status != 0 {
				t.Error(stderr)
			}
		}
		generate("int8")
		doJSON(t, "quantize float -o int8 --plan plan.json --data "+data)
		do(t, "compare float int8 --min-sqnr 20 --data "+data, `Words +\d+ of`, `blocks8`)
		do(t, "compare float float --layers none --data "+data, `Words +0 of [1-9]\d+ changed \(0.0%\), in 0 of 12 texts`)
		do(t, "quantize float -o unchecked", "accuracy was not checked")
		generate("unchecked")
	}
}

func TestClipsAreSamplesForEveryCommand(t *testing.T) {
	enterParts(t, decodertest.Whisper)
	for _, line := range []string{
		"quantize %s -o int8.onnx", "compare %s int8.onnx", "calibrate %s -o table.json", "run %s -o results",
		"bench %s --time 1ms",
	} {
		do(t, fmt.Sprintf(line, "float/encoder_model.onnx")+" --data clips")
	}
	refuse(t, 1, "run int8.onnx --data clips -o more", "sound needs the model's preprocessor_config.json")
}

func TestEncoderDecoderRefusals(t *testing.T) {
	enterParts(t, decodertest.Whisper)
	refuse(t, 2, "quantize float --data clips -o int8.onnx", "-o must name a folder")
	refuse(t, 2, "quantize float --data clips -o int8 --report r.html", "--report can't be used")
	refuse(t, 1, "quantize float --data clips -o float", "the folder that the model was read from")
	refuse(t, 1, "quantize float --data lines.txt -o int8", "lines.txt")
	refuse(t, 1, "compare float float/encoder_model.onnx --data clips", "only one of")

	do(t, "quantize float -o int8")
	check(t, os.Remove("float/decoder_model_merged.onnx"))
	refuse(t, 1, "quantize float -o int8", "decoder_model_merged.onnx is not from this model")
	write(t, "clips/5.WAV", read(t, "clips/5.WAV")[:1000])
	refuse(t, 1, "quantize float --data clips -o other", "5.WAV: the file is truncated")
	check(t, os.Remove("float/decoder_with_past_model.onnx"))
	refuse(t, 1, "quantize float --data clips -o other", "decoder_with_past_model.onnx is missing")
}
