package cli_test

import (
	"strings"
	"testing"

	"github.com/qcompile/qcompile/internal/decodertest"
)

func TestGenerate(t *testing.T) {
	t.Chdir(decodertest.Folder(t, decodertest.Spelled))
	greedy := doJSON(t, "generate . --prompt w3 --max-tokens 8")
	status, stdout, stderr := try(t.Context(), "generate model.onnx --prompt w3 --max-tokens 8")
	if status != 0 || stdout != greedy["text"].(string)+"\n" || len(greedy["tokens"].([]any)) != 8 {
		t.Errorf("status %d and %q, but the JSON is %v", status, stdout, greedy)
	}
	matches(t, stderr, `^Read 1 token at \d+/s, and wrote 8 at [\d.]+/s; stopped at --max-tokens\n$`)

	drawn := func(seed string) any {
		return doJSON(t, "generate . --prompt w3 --max-tokens 20 --temperature 5 --top-k 9 --top-p 0.9 --seed "+seed)["text"]
	}
	if first := drawn("1"); first != drawn("1") || first == drawn("2") {
		t.Error("the seed does not choose the text")
	}

	write(t, "config.json", `{"n_positions": 5}`)
	_, _, stderr = try(t.Context(), "generate . --prompt w3")
	matches(t, stderr, `wrote 4 .*stopped at the end of the model's context of 5 tokens`)
	refuse(t, 1, "generate . --prompt w1,w2,w3", "the prompt has 5 tokens")
	refuse(t, 2, "generate . --prompt=", "--prompt is empty")
	refuse(t, 2, "generate . --prompt w3 --temperature -1", "the temperature is -1")
	refuse(t, 2, "generate . --prompt w3 --system w1", "needs --chat")
	refuse(t, 2, "generate . --prompt w3 --top-k 5", "need a --temperature")
	refuse(t, 2, "generate . --prompt w3 --top-p 0.9", "need a --temperature")
	refuse(t, 1, "generate . --prompt w3 --chat", "no chat template.*leave out --chat")
	write(t, "chat_template.jinja", "{% for m in messages %}{{ m.content }} {% endfor %}w9")
	if got := doJSON(t, "generate . --prompt w3 --chat --system w1").number("prompt_tokens"); got != 3 {
		t.Errorf("the chat has %v tokens", got)
	}
}

func TestGeneratedTextCannotDriveATerminal(t *testing.T) {
	t.Chdir(decodertest.Folder(t, decodertest.Spelled))
	write(t, "tokenizer.json", strings.ReplaceAll(read(t, "tokenizer.json"), `"w`, `"\u001b[2J\u009b\r\tw`))
	for _, flag := range []string{"", " --json"} {
		status, stdout, _ := try(t.Context(), "generate . --prompt x --max-tokens 3"+flag)
		if status != 0 || strings.ContainsAny(stdout, "\x1b\u009b\r") || strings.Contains(stdout, "\t") != (flag == "") {
			t.Errorf("status %d, and %q", status, stdout)
		}
	}
}

func TestGenerateRefusesAnEncoder(t *testing.T) {
	enterText(t)
	refuse(t, 1, "generate hub --prompt one", "model.onnx: the model is not a decoder")
}

func TestGenerateFromSpeech(t *testing.T) {
	t.Chdir(decodertest.PartsFolder(t, decodertest.Whisper))
	clip := string(decodertest.WAV(decodertest.Noise(16000*15, 1)))
	write(t, "clip.wav", clip)
	write(t, "cut.wav", clip[:1000])
	result := doJSON(t, "generate . --audio clip.wav --language de --ignore-eos")
	if len(result["tokens"].([]any)) <= 256 || result["language"] != "de" {
		t.Errorf("a long clip gives %v", result)
	}
	status, stdout, stderr := try(t.Context(), "generate . --audio clip.wav --language de --ignore-eos")
	if status != 0 || stdout != result["text"].(string)+"\n" {
		t.Errorf("status %d and %q, but the JSON is %v", status, stdout, result)
	}
	matches(t, stderr, `^Wrote \d+ tokens in [\d.]+ s, in the language "de"; a window filled the model's context of 24`)
	refuse(t, 1, "generate . --audio cut.wav", "cut.wav: .*truncated")
	refuse(t, 1, "generate . --audio absent.wav", "absent.wav")
	refuse(t, 1, "generate . --prompt w3", "takes speech")
	refuse(t, 2, "generate . --audio clip.wav --prompt w3", "one or the other")
	refuse(t, 2, "generate . --prompt w3 --language en", "needs --audio")
	refuse(t, 2, "generate .", "--prompt is empty or missing")
}
