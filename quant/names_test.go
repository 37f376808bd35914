package quant_test

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/quant"
)

// Code that names the operator would read or write it by itself, and so know only some of the schemes.
func TestOnlyThisPackageAndTheFileFormatNameTheOperator(t *testing.T) {
	allowed := []string{"quant/", "models/internal/opset/", "models/internal/reader/", "models/internal/writer/",
		"ops/internal/integer/qdq.go"}
	root, checked := os.DirFS(".."), 0
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go"):
			return nil
		case slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(file, prefix) }):
			return nil
		}
		text, err := fs.ReadFile(root, file)
		if strings.Contains(string(text), quant.DequantizeOp) {
			t.Errorf("%s names %s: use package quant", file, quant.DequantizeOp)
		}
		checked++
		return err
	})
	if err != nil || checked < 100 {
		t.Errorf("checked %d files: %v", checked, err)
	}
}
