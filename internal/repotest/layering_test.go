package repotest

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers lists folders from the bottom up. A package belongs to the longest one that holds it, and imports only from
// its own line and from earlier ones.
var layers = [][]string{
	{
		"kernels", "tokenizer", "internal/textfile", "internal/files", "internal/printable", "internal/seeds",
		"internal/demo",
	},
	{"tensor", "internal/imaging", "internal/parallel"},
	{"graph", "internal/audio", "internal/npy", "internal/rounding"},
	{"quant"},
	{"plan"},
	{"internal/window"},
	{"ops/internal", "ops/dialect", "internal/labels", "internal/layer"},
	{"ops"},
	{"models", "internal/randomgraph"},
	{"runtime", "internal/decoding", "internal/decodertest"},
	{"calib", "internal/textmodel", "internal/measure", "ops/opstest", "internal/tokens"},
	{"metric", "passes"},
	{"internal/evaluate", "internal/seq2seq"},
	{"internal/quantize", "internal/diagnose", "tune"},
	{"."},
	{"generate", "internal/report", "onnxgo"},
	{"cli"},
	{"cmd", "bench", "internal/repotest", "internal/endtoend"},
}

// layerOf returns the line of a package's folder, or -1.
func layerOf(folder string) int {
	for {
		line := slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, folder) })
		if folder = path.Dir(folder); line >= 0 || folder == "." {
			return line
		}
	}
}

func TestLayering(t *testing.T) {
	err := filepath.WalkDir(".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		nested, _ := filepath.Glob(filepath.Join(file, "go.mod"))
		switch {
		case entry.IsDir() && file != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata" || nested != nil):
			return fs.SkipDir
		case strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go"):
			checkImports(t, file)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func checkImports(t *testing.T, file string) {
	own := layerOf(filepath.ToSlash(filepath.Dir(file)))
	if own < 0 {
		t.Errorf("%s is in no layer: add its folder to the list", file)
		return
	}
	source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range source.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		folder, ours := strings.CutPrefix(imported, "github.com/qcompile/qcompile")
		if imported == "C" || ours && layerOf(path.Clean("."+folder)) > own {
			t.Errorf("%s imports %s, which its layer may not", file, imported)
		}
	}
}
