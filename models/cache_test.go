package models_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/qcompile/qcompile/models"
)

// In Hugging Face's download cache, each file of a snapshot is a link into the repository's folder of blobs.
func TestDownloadCache(t *testing.T) {
	root := t.TempDir()
	store := func(path string, data []byte) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, path), data, 0o644))
	}
	store("repo/blobs/model", marshal(t, message(t, xToY(
		`initializers {name: "y" dtype: 2 dims: 2 location: EXTERNAL external {key: "location" value: "weights"}}`))))
	for _, path := range []string{"repo/blobs/weights", "other/blobs/weights", "repo/beside", "private"} {
		store(path, []byte{7, 9})
	}
	must(t, os.Symlink(filepath.Join(root, "private"), filepath.Join(root, "repo/blobs/onward")))

	for i, c := range []struct {
		folder, weights string
		opens           bool
	}{
		{"repo/snapshots/%d", "repo/blobs/weights", true},
		{"repo/snapshots/%d/onnx", "repo/blobs/weights", true},
		{"repo/snapshots/%d", "other/blobs/weights", false},
		{"repo/snapshots/%d", "repo/beside", false},
		{"repo/snapshots/%d", "private", false},
		{"repo/snapshots/%d", "repo/blobs/onward", false},
		{"unpacked/%d", "repo/blobs/weights", false},
	} {
		folder := filepath.Join(root, fmt.Sprintf(c.folder, i))
		must(t, os.MkdirAll(folder, 0o755))
		for name, target := range map[string]string{"model.onnx": "repo/blobs/model", "weights": c.weights} {
			relative, err := filepath.Rel(folder, filepath.Join(root, target))
			must(t, err)
			must(t, os.Symlink(relative, filepath.Join(folder, name)))
		}
		m, err := models.Read(filepath.Join(folder, "model.onnx"), models.ReadOptions{})
		if !c.opens {
			wantError(t, err, `external data "weights"`)
			continue
		}
		must(t, err)
		if got := m.Graph.Outputs()[0].Value.Const().Ints(); got[0] != 7 || got[1] != 9 {
			t.Errorf("%s: the weights are %v", c.folder, got)
		}
	}
}
