// Package decodertest makes a tiny language model and tiny encoder-decoders with seeded weights, in the forms that
// exporters write.
package decodertest

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
)

// A Form is a way to write attention. Each has 2 layers, in which 4 heads of 8 share 2 heads of keys and values.
type Form string

// The forms.
const (
	Spelled  Form = "spelled"  // in plain operators, as optimum exports it
	Windowed Form = "windowed" // the same, with a mask that shows only the last 5 tokens
	Standard Form = "standard" // with ONNX's Attention and RotaryEmbedding, and no input of positions
	Capped   Form = "capped"   // the same, with a soft cap on the scores
	Contrib  Form = "contrib"  // with ONNX Runtime's GroupQueryAttention
)

// Vocabulary is the number of tokens, and Context the number of positions.
const Vocabulary, Context = 32, 600

//go:embed decoder.txt
var source string

// Text returns the model as [graph.Parse] reads it.
func Text(form Form) string {
	var text strings.Builder
	data := map[string]any{string(form): true, "layers": []int{0, 1}, "vocabulary": Vocabulary, "context": Context}
	if err := template.Must(template.New("").Parse(source)).Execute(&text, data); err != nil {
		panic(err)
	}
	return text.String()
}

// Parse returns the graph of a [Text], which the test may have edited.
func Parse(t testing.TB, text string) *graph.Graph {
	t.Helper()
	g, err := graph.Parse(ops.Standard(), text)
	must(t, err)
	return g
}

// Folder writes the model into a new folder, with its configuration and a tokenizer. Token i is the word "w<i>".
func Folder(t testing.TB, form Form) string {
	t.Helper()
	folder := t.TempDir()
	model := &models.Model{Graph: Parse(t, Text(form))}
	must(t, model.Write(t.Context(), filepath.Join(folder, models.FolderModel), models.WriteOptions{}))
	writeTokenizer(t, folder)
	Write(t, folder, "config.json", fmt.Sprintf(`{"max_position_embeddings": %d}`, Context))
	return folder
}

func writeTokenizer(t testing.TB, folder string) {
	t.Helper()
	words := make([]string, Vocabulary)
	for id := range words {
		words[id] = fmt.Sprintf(`"w%d": %[1]d`, id)
	}
	Write(t, folder, "tokenizer.json", `{"pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordLevel", "unk_token": "w0", "vocab": {`+strings.Join(words, ", ")+`}}}`)
}

// Write adds a file to a folder, or replaces one.
func Write(t testing.TB, folder, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
