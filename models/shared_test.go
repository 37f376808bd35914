//go:build shared

package models_test

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/models"
)

func command(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatalf("%v: %v", args, err)
	}
}

// TestPeer rewrites models at their own opset and at 13, and has ONNX's checker and ONNX Runtime judge the copies.
func TestPeer(t *testing.T) {
	const shared = "../../shared"
	forms, nodeTests := t.TempDir(), t.TempDir()
	command(t, "", "python", "testdata/forms.py", forms)
	command(t, "", "tar", "xzf", filepath.Join(shared, "data/onnx-node-tests.tar.gz"), "-C", nodeTests)

	for name, folder := range map[string]string{
		"forms": forms, "nodes": nodeTests,
		"wild": filepath.Join(shared, "data/wild"), "cases": filepath.Join(shared, "cases"),
	} {
		t.Run(name, func(t *testing.T) {
			sources, _ := filepath.Glob(filepath.Join(folder, "*/model.onnx"))
			var pairs strings.Builder
			out := t.TempDir()
			for _, source := range sources {
				for _, copied := range rewrite(t, source, out, name == "nodes") {
					fmt.Fprintf(&pairs, "%s\t%s\n", source, copied)
				}
			}
			command(t, pairs.String(), "python", "testdata/peer.py")
		})
	}
}

// rewrite returns the paths of source's copies. If it is exotic, it may be refused: ONNX's node tests cover operators
// that aren't implemented, and features that opset 13 lacks.
func rewrite(t *testing.T, source, out string, exotic bool) (copies []string) {
	name := filepath.Base(filepath.Dir(source))
	m, err := models.Read(source, models.ReadOptions{})
	if err != nil {
		if !exotic && (name != "unknown_operators" || !errors.Is(err, errors.ErrUnsupported)) {
			t.Error(err)
		}
		return nil
	}
	for _, opset := range []int{0, 13} {
		path := filepath.Join(out, fmt.Sprintf("%s@%d.onnx", name, opset))
		if err := m.Write(t.Context(), path, models.WriteOptions{Opset: opset}); err != nil {
			if !exotic || opset == 0 {
				t.Error(err)
			}
			continue
		}
		if _, err := models.Read(path, models.ReadOptions{}); err != nil {
			t.Error(err)
		}
		copies = append(copies, path)
	}
	return copies
}
