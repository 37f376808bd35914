package decoding

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	const split = "encoder_model.onnx decoder_model.onnx decoder_with_past_model.onnx"
	const int8 = "onnx/encoder_model_int8.onnx onnx/decoder_model_merged_int8.onnx"
	const q4 = " onnx/encoder_model_q4.onnx onnx/decoder_model_merged_q4.onnx"
	for _, c := range []struct{ files, path, want string }{
		{split, ".", split},
		{split + " decoder_model_merged.onnx", ".", "encoder_model.onnx decoder_model_merged.onnx"},
		{split + " decoder_model_merged.onnx", FirstFile, split},
		{split + " encoder_model_q4.onnx", ".", split},
		{int8, ".", int8},
		{int8 + q4, "onnx/encoder_model_int8.onnx", int8},
		{int8 + q4, ".", `several variants of an encoder-decoder, ["_int8" "_q4"]`},
		{"onnx/decoder_model_merged.onnx", ".", "encoder_model.onnx is missing"},
		{split + " model.onnx", ".", "none"},
		{"model.onnx", "model.onnx", "none"},
		{"", "absent", "none"},
	} {
		t.Chdir(t.TempDir())
		err := errors.Join(os.Mkdir("onnx", 0o777), os.WriteFile(configFile, []byte(`{"is_encoder_decoder": true}`), 0o666))
		for file := range strings.FieldsSeq(c.files) {
			err = errors.Join(err, os.WriteFile(file, nil, 0o666))
		}
		if err != nil {
			t.Fatal(err)
		}
		got := "none"
		if f, err := Locate(c.path); err != nil {
			got = err.Error()
		} else if f != nil {
			got = filepath.ToSlash(f.Encoder + " " + cmp.Or(f.Merged, f.First+" "+f.Step))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s among %s: got %s, want %s", c.path, c.files, got, c.want)
		}
	}
}

func TestTasks(t *testing.T) {
	const whisper = `"decoder_start_token_id": 1, "no_timestamps_token_id": 9`
	for _, c := range []struct{ config, language, want string }{
		{`"decoder_start_token_id": 0`, "", "[0]"},
		{`"decoder_start_token_id": 2, "forced_bos_token_id": 0`, "", "[2 0]"},
		{whisper, "en", "[1 9]"},
		{whisper, "de", "only English"},
		{whisper + `, "lang_to_id": {"<|de|>": 4}, "task_to_id": {"translate": 6, "transcribe": 7}`, "de", "[1 4 7 9]"},
		{whisper + `, "is_multilingual": true`, "de", "no lang_to_id"},
	} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, generationFile), []byte("{"+c.config+"}"), 0o666); err != nil {
			t.Fatal(err)
		}
		var prompt []int
		task, err := ReadTask(folder)
		if err == nil {
			prompt, err = task.Prompt(c.language)
		}
		if got := fmt.Sprint(prompt, err); !strings.Contains(got, c.want) {
			t.Errorf("%s in %q: got %s, want %s", c.config, c.language, got, c.want)
		}
	}
}

func TestAFolderMayNameItsLanguage(t *testing.T) {
	const whisper = `{"decoder_start_token_id": 0, "no_timestamps_token_id": 9, "task_to_id": {"transcribe": 7},
		"lang_to_id": {"<|en|>": 1, "<|de|>": 2, "<|fr|>": 3}, %s}`
	for setting, want := range map[string]string{
		`"forced_decoder_ids": [[1, null], [2, 7]]`: "fr", `"forced_decoder_ids": [[1, 2]]`: "de",
		`"language": "<|de|>"`: "de", `"language": "en", "forced_decoder_ids": [[1, 2]]`: "en", `"language": null`: "fr",
	} {
		t.Chdir(t.TempDir())
		err := errors.Join(os.WriteFile(generationFile, fmt.Appendf(nil, whisper, setting), 0o666),
			os.WriteFile(configFile, []byte(`{"forced_decoder_ids": [[1, 1]]}`), 0o666))
		task, unread := ReadTask(".")
		if err := errors.Join(err, unread); err != nil {
			t.Fatal(err)
		}
		if got := task.Detect([]float32{9, 1, 2, 3}); got != want {
			t.Errorf("%s: got %q, want %q", setting, got, want)
		}
	}
}
