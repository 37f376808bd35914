package repotest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestManualQuotesCompiledCode(t *testing.T) {
	words := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	var compiled strings.Builder
	for _, pattern := range []string{"example*_test.go", "*/example_test.go", "examples/*/*.go"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			compiled.WriteString(words(text))
		}
	}
	for _, page := range []string{
		"quickstart", "library", "passes", "extending", "targets", "onnx", "transformers", "recurrent", "text",
	} {
		text, err := os.ReadFile("docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(text, -1) {
			if !strings.Contains(compiled.String(), words(block[1])) {
				t.Errorf("no example has this code from %s.md:\n%s", page, block[1])
			}
		}
	}
}
