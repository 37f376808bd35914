package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/cli"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

const classifier = `graph(x: float32[1,3,8,8]) {
  w1 = float32[8,3,3,3] {...}
  w2 = float32[288,4] {...}
  a = Conv(x, w1) @stem
  b = Relu(a)
  c = Flatten(b)
  y = MatMul(c, w2) @head
  return y
}`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enter moves to a new folder that has model.onnx, and samples/ with twelve samples for it.
func enter(t *testing.T, text string) {
	t.Helper()
	t.Chdir(t.TempDir())
	g := writeModel(t, "model.onnx", text, models.WriteOptions{})
	check(t, os.Mkdir("samples", 0o777))
	for i := range 12 {
		writeArrays(t, fmt.Sprintf("samples/%02d.npz", i), measure.Noise(g.Inputs(), 1, uint64(i)))
	}
}

func writeModel(t *testing.T, path, text string, o models.WriteOptions) *graph.Graph {
	t.Helper()
	g, err := graph.Parse(ops.Standard(), text)
	check(t, err)
	check(t, (&models.Model{Graph: g}).Write(t.Context(), path, o))
	return g
}

func writeArrays(t *testing.T, path string, arrays map[string]*tensor.Tensor) {
	t.Helper()
	var file bytes.Buffer
	check(t, npy.WriteArchive(&file, arrays))
	write(t, path, file.String())
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(text), 0o666))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

// readFloats returns an array of a .npz file.
func readFloats(t *testing.T, path, key string) []float32 {
	t.Helper()
	file := strings.NewReader(read(t, path))
	archive, err := npy.OpenArchive(file, file.Size())
	check(t, err)
	array, err := archive.Open(key)
	check(t, err)
	elements, err := array.Elements(0, array.Shape.Len())
	check(t, err)
	return tensor.Data[float32](elements)
}

// tree returns all that is in the present folder.
func tree(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		files[path] = ""
		if err == nil && !entry.IsDir() {
			files[path] = read(t, path)
		}
		return err
	}))
	return files
}

// try runs a command line, whose arguments have no spaces.
func try(ctx context.Context, line string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = cli.Run(ctx, cli.Extensions{}, strings.Fields(line), &out, &errs)
	return status, out.String(), errs.String()
}

// do runs a command that must succeed quietly, and print something that matches each pattern.
func do(t *testing.T, line string, patterns ...string) string {
	t.Helper()
	status, stdout, stderr := try(t.Context(), line)
	progress := regexp.MustCompile(`(?m)^.*\.\.\.\n`) // a slow machine gets such lines
	if status != 0 || progress.ReplaceAllString(stderr, "") != "" {
		t.Fatalf("%s: status %d\n%s", line, status, stderr)
	}
	matches(t, stdout, patterns...)
	return stdout
}

func matches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

// An object is decoded JSON.
type object map[string]any

// doJSON runs a command with --json, and checks that the reference has each field that it prints.
func doJSON(t *testing.T, line string) (o object) {
	t.Helper()
	stdout := do(t, line+" --json")
	check(t, json.Unmarshal([]byte(stdout), &o))
	for _, field := range regexp.MustCompile(`"([a-z][a-z0-9_]*)":`).FindAllStringSubmatch(stdout, -1) {
		if !strings.Contains(reference, "`"+field[1]+"`") {
			t.Errorf("docs/commands.md lacks the field %q of %s", field[1], line)
		}
	}
	return o
}

func (o object) number(key string) float64 { return o[key].(float64) }

func (o object) list(key string) (objects []object) {
	for _, item := range o[key].([]any) {
		objects = append(objects, item.(map[string]any))
	}
	return objects
}

// refuse runs a command that must fail with the status, say what matches the pattern, and change no file.
func refuse(t *testing.T, status int, line, pattern string) string {
	t.Helper()
	before := tree(t)
	got, stdout, stderr := try(t.Context(), line)
	if got != status || stdout != "" {
		t.Errorf("%s: status %d, want %d; it printed %q and %q", line, got, status, stdout, stderr)
	}
	if !maps.Equal(before, tree(t)) {
		t.Errorf("%s changed the folder", line)
	}
	matches(t, stderr, pattern)
	return stderr
}
