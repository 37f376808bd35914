package cli_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

// enterText moves to a new folder that has lines.txt, and a model in hub/ as a repository keeps one. Each word's
// vector is its id, sixteen times.
func enterText(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "hub/tokenizer.json", `{"pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "one": 1, "two": 2, "three": 3}}}`)
	write(t, "hub/tokenizer_config.json", `{"model_max_length": 3}`)
	write(t, "hub/1_Pooling/config.json", `{"pooling_mode_mean_tokens": true}`)
	write(t, "hub/notes.json", "{}")
	check(t, os.Mkdir("hub/onnx", 0o777))
	write(t, "hub/onnx/model_O3.onnx", "another export")
	writeModel(t, "hub/onnx/model.onnx", `graph(input_ids: int64[b,s], attention_mask: int64[b,s]) {
		words = Gather(float32[4,1] {0, 1, 2, 3}, input_ids)
		tokens = MatMul(words, float32[1,16] {`+strings.Repeat("1, ", 15)+`1})
		return tokens
	}`, models.WriteOptions{})
	write(t, "lines.txt", "one three\n\nthree three three one\ntwo\none\n")
}

func TestTextFromFolderToVectors(t *testing.T) {
	enterText(t)
	const summary = `Text +4 lines, 1 truncated to 3 tokens`
	do(t, "tokenize hub --data lines.txt", `^1 3\n3 3 3 1\n2\n1\n$`)
	do(t, "quantize hub --data lines.txt -o int8", summary)
	for _, name := range []string{"tokenizer.json", "1_Pooling/config.json"} {
		if read(t, "int8/"+name) != read(t, "hub/"+name) {
			t.Errorf("%s was not copied", name)
		}
	}
	if _, err := os.Stat("int8/notes.json"); err == nil {
		t.Error("a file that is no part of the model was copied")
	}
	do(t, "embed int8 --data lines.txt -o v.npy", "4 vectors of 16", summary)
	file := strings.NewReader(read(t, "v.npy"))
	array, err := npy.NewReader(file, file.Size())
	check(t, err)
	vectors, err := array.Elements(0, 4*16)
	check(t, err)
	for i, want := range []float32{2, 3, 2, 1} {
		if got := tensor.Data[float32](vectors)[16*i]; got < want-0.05 || got > want+0.05 {
			t.Errorf("vector %d has %v, want %v", i, got, want)
		}
	}
	do(t, "calibrate hub --data lines.txt -o table.json", summary)
	do(t, "compare hub int8 --data lines.txt", summary)
	do(t, "run hub --data lines.txt --batch-size 3 -o results", "2 files", summary)
	if got := readFloats(t, "results/000.npz", "tokens"); len(got) != 3*3*16 || got[16] != 3 {
		t.Errorf("the first batch gives %v", got)
	}
	do(t, "bench int8 --data lines.txt --time 1ms")
	doJSON(t, "embed int8/model.onnx --data lines.txt -o v.npy")
	write(t, "pairs.csv", "query,passage\none,two three\n")
	ids := doJSON(t, "tokenize hub/onnx/model.onnx --data pairs.csv")["ids"].([]any)
	if !slices.Equal(ids[0].([]any), []any{1., 2., 3.}) {
		t.Errorf("the pair's ids are %v", ids)
	}
	doJSON(t, "run hub --data pairs.csv -o results")
}

func TestFolderReplacesOnlyItsOwnFiles(t *testing.T) {
	enterText(t)
	do(t, "quantize hub -o int8")
	write(t, "hub/tokenizer_config.json", "{}")
	write(t, "int8/mine.txt", "kept")
	do(t, "quantize hub/onnx/model.onnx --data lines.txt -o int8/")
	if read(t, "int8/tokenizer_config.json") != "{}" || read(t, "int8/mine.txt") != "kept" {
		t.Error("quantizing again must bring the folder's own files up to date, and leave others")
	}
	refuse(t, 1, "quantize hub -o hub", "the folder that the model was read from")
	refuse(t, 1, "quantize hub -o hub/onnx", "the folder that the model was read from")
	refuse(t, 1, "quantize hub -o lines.txt", "is a file")
	refuse(t, 2, "quantize hub -o int8 --report int8/model.onnx", "two outputs")
	refuse(t, 1, "quantize hub -o new --data absent.txt", "absent.txt")
	for _, name := range []string{"model.onnx", "tokenizer.json", "qcompile.json"} {
		own := read(t, "int8/"+name)
		write(t, "int8/"+name, "the user's")
		refuse(t, 1, "quantize hub -o int8", name+" would be replaced")
		write(t, "int8/"+name, own)
	}
	write(t, "other/chat_template.jinja", "another model's")
	refuse(t, 1, "quantize hub -o other", "chat_template.jinja is not from this model")
	check(t, os.RemoveAll("hub/1_Pooling"))
	refuse(t, 1, "quantize hub -o int8", "config.json is not from this model")
}

func TestBadText(t *testing.T) {
	enterText(t)
	write(t, "latin.txt", "one\ncaf\xe9\n")
	write(t, "wide.csv", "one two,two one,one one\n")
	write(t, "checkpoint/model.safetensors", "")
	refuse(t, 1, "quantize hub --data latin.txt -o int8", "latin.txt: line 2 is not UTF-8")
	refuse(t, 1, "embed hub --data wide.csv -o v.npy", "wide.csv: .*--column")
	refuse(t, 1, "embed hub --data wide.csv --column 1,2 -o v.npy", "give one with --column")
	refuse(t, 1, "embed hub --data lines.txt -o hub/tokenizer.json", "is an input")
	refuse(t, 2, "embed hub --data lines.txt --pooling sum -o v.npy", "--pooling")
	refuse(t, 1, "inspect checkpoint", "no ONNX file.*optimum-cli export onnx")
	do(t, "quantize hub -o alone.onnx")
	do(t, "compare alone.onnx hub --data lines.txt")
	refuse(t, 1, "embed alone.onnx --data lines.txt -o v.npy", "needs a tokenizer.json beside the model")
	check(t, os.RemoveAll("hub/1_Pooling"))
	refuse(t, 1, "embed hub --data lines.txt -o v.npy", "give --pooling")
	check(t, os.Rename("hub/onnx/model.onnx", "hub/onnx/encoder.onnx"))
	refuse(t, 1, "inspect hub", "encoder.onnx.*give the path of one")
}
