package models_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"testing"
	"testing/fstest"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

const weighted = `graph(x: float32[1]) {
	v = float32[1501] {...}  w = float32[2,1501] {...}
	a = Add(x, v)  b = Mul(a, w)  y = Sub(b, 1)
	return y }`

var external = models.WriteOptions{ExternalData: true}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) *models.Model {
	t.Helper()
	m, err := models.Read(path, models.ReadOptions{})
	must(t, err)
	return m
}

// contents returns the files in dir.
func contents(t *testing.T, dir string) fstest.MapFS {
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := fstest.MapFS{}
	for _, e := range entries {
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		must(t, err)
		files[e.Name()] = &fstest.MapFile{Data: data}
	}
	return files
}

func TestExternalRoundTrip(t *testing.T) {
	dir, m := t.TempDir(), &models.Model{Graph: parse(t, weighted)}
	must(t, m.Write(t.Context(), filepath.Join(dir, "m.onnx"), external))
	files := contents(t, dir)
	if len(files) != 2 || len(files["m.onnx"].Data) > 1000 {
		t.Fatalf("wrote %d files, and %d bytes to the model's", len(files), len(files["m.onnx"].Data))
	}
	fromFS, err := models.ReadFS(files, "m.onnx", models.ReadOptions{})
	must(t, err)
	want, _ := encode(t, m, 0)
	fromDisk := read(t, filepath.Join(dir, "m.onnx"))
	for _, back := range []*models.Model{fromDisk, fromFS} {
		if got, _ := encode(t, back, 0); !bytes.Equal(got, want) {
			t.Error("the model changed")
		}
	}

	files[filepath.Base(fromDisk.Files()[1])].Data[0]++
	changed, err := models.ReadFS(files, "m.onnx", models.ReadOptions{})
	must(t, err)
	if fromDisk.Hash() != fromFS.Hash() || fromFS.Hash() == changed.Hash() {
		t.Errorf("the hashes are %s, %s and, with another weight, %s", fromDisk.Hash(), fromFS.Hash(), changed.Hash())
	}
}

func TestHashIsTheFiles(t *testing.T) {
	data, _ := encode(t, &models.Model{Graph: parse(t, weighted)}, 0)
	if got, want := decode(t, data).Hash(), fmt.Sprintf("%x", sha256.Sum256(data)); got != want {
		t.Errorf("the hash is %s, want %s", got, want)
	}
}

func TestExternalDataIsConfined(t *testing.T) {
	parent := t.TempDir()
	dir, outside := filepath.Join(parent, "model"), filepath.Join(parent, "outside")
	must(t, os.Mkdir(dir, 0o755))
	must(t, os.WriteFile(outside, make([]byte, 12), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "w"), make([]byte, 12), 0o644))
	must(t, os.Symlink(outside, filepath.Join(dir, "link")))
	must(t, os.Symlink(parent, filepath.Join(dir, "up")))
	pointer := func(name, location, offset, length string) string {
		return fmt.Sprintf(`initializers {name: %q dtype: 1 dims: 2 location: EXTERNAL external [
			{key: "location" value: %q}, {key: "offset" value: %q}, {key: "length" value: %q}]}`,
			name, location, offset, length)
	}
	for weights, want := range map[string]string{
		pointer("y", "./w", "4", ""):                            "",
		pointer("y", "w", "", "8") + pointer("z", "w", "", "8"): "",
		pointer("y", "w", "", "") + pointer("z", "w", "4", ""):  "overlap",
		pointer("y", "../outside", "", ""):                      "inside the model's folder",
		pointer("y", outside, "", ""):                           "inside the model's folder",
		pointer("y", "", "", ""):                                "inside the model's folder",
		pointer("y", "link", "", ""):                            `external data "link"`,
		pointer("y", "up/outside", "", ""):                      `external data "up/outside"`,
		pointer("y", "absent", "", ""):                          `initializer "y": external data "absent"`,
		pointer("y", "w", "5", ""):                              "pass the end",
		pointer("y", "w", "9223372036854775807", ""):            "pass the end",
		pointer("y", "w", "-4", ""):                             "want a number",
		pointer("y", "w", "", "4"):                              "needs 8 bytes",
	} {
		must(t, os.WriteFile(filepath.Join(dir, "m.onnx"), marshal(t, message(t, xToY(weights))), 0o644))
		_, byPath := models.Read(filepath.Join(dir, "m.onnx"), models.ReadOptions{})
		_, byFS := models.ReadFS(os.DirFS(parent), "model/m.onnx", models.ReadOptions{})
		if want == "" {
			must(t, errors.Join(byPath, byFS))
			continue
		}
		wantError(t, byPath, "m.onnx", want)
		wantError(t, byFS, "m.onnx", want)
	}
}

func TestFailedWriteChangesNothing(t *testing.T) {
	dir := t.TempDir()
	source, out := filepath.Join(dir, "source.onnx"), filepath.Join(dir, "out.onnx")
	must(t, (&models.Model{Graph: parse(t, weighted)}).Write(t.Context(), out, external))
	must(t, os.Rename(out, source)) // its weights keep their name
	must(t, os.WriteFile(out, []byte("earlier"), 0o644))
	before, m := contents(t, dir), read(t, source)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()

	wantError(t, m.Write(t.Context(), m.Files()[1], external), ".data", "was read from")
	wantError(t, m.Write(t.Context(), source, external), "was read from")
	wantError(t, m.Write(t.Context(), out, models.WriteOptions{Opset: 12}), "want 13 to 29")
	wantError(t, m.Write(cancelled, out, models.WriteOptions{}), "canceled")
	for name, file := range contents(t, dir) {
		if before[name] == nil || !bytes.Equal(file.Data, before[name].Data) {
			t.Errorf("%s changed", name)
		}
	}
}

// A kill can come between the two renames, so the first must not touch what the earlier model reads.
func TestEachModelKeepsItsOwnWeights(t *testing.T) {
	dir := t.TempDir()
	out, kept := filepath.Join(dir, "out.onnx"), filepath.Join(dir, "kept.onnx")
	write := func(first float32, o models.WriteOptions, files int) []string {
		t.Helper()
		g := parse(t, weighted)
		tensor.Data[float32](g.Constants()[0].Const())[0] = first
		must(t, (&models.Model{Graph: g}).Write(t.Context(), out, o))
		if got := len(contents(t, dir)); got != files {
			t.Errorf("after model %v there are %d files, want %d", first, got, files)
		}
		return read(t, out).Files()
	}
	if a, b := write(1, external, 2), write(2, external, 3); a[1] == b[1] {
		t.Errorf("different weights are both in %s", a[1])
	}
	write(2, external, 3)
	must(t, os.Rename(out, kept))
	write(3, external, 5)
	write(4, models.WriteOptions{}, 5)
	read(t, kept)
}

func TestReadTensor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input_0.pb")
	data := marshal(t, &onnxpb.Tensor{
		Name: new("x"), Dtype: new(int32(tensor.Int64)), Dims: []int64{1, 2}, Int64S: []int64{4, -5},
	})
	must(t, os.WriteFile(path, data, 0o644))
	name, got, err := models.ReadTensor(path)
	must(t, err)
	if name != "x" || !got.Equal(tensor.Of([]int64{4, -5}, 1, 2)) {
		t.Errorf("read %q, %v", name, got)
	}
	must(t, os.WriteFile(path, data[:len(data)-1], 0o644))
	_, _, err = models.ReadTensor(path)
	wantError(t, err, path, "cut short")
}

// heavy returns a model with the given number of weights, each of 1 MiB.
func heavy(weights int) *models.Model {
	g := graph.New(ops.Standard())
	b, v := g.Append(), g.AddInput("x", graph.Type{DType: tensor.Float32})
	for range weights {
		v = b.Op("Add", v, b.Const(tensor.New(tensor.Float32, 1<<18)))
	}
	g.Return(v)
	return &models.Model{Graph: g}
}

func allocated(f func()) uint64 {
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	f()
	goruntime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWeightsAreNotCopied(t *testing.T) {
	m := heavy(8)
	for _, options := range []models.WriteOptions{{}, external} {
		path := filepath.Join(t.TempDir(), "m.onnx")
		writing := allocated(func() { must(t, m.Write(t.Context(), path, options)) })
		reading := allocated(func() { read(t, path).Hash() })
		if writing > 1<<20 || reading < 8<<20 || reading > 9<<20 {
			t.Errorf("%+v: 8 MiB of weights took %d bytes to write and %d to read", options, writing, reading)
		}
	}
}

func BenchmarkRead25MB(b *testing.B) {
	path := filepath.Join(b.TempDir(), "m.onnx")
	must(b, heavy(25).Write(b.Context(), path, models.WriteOptions{}))
	for b.Loop() {
		read(b, path)
	}
}

func TestReadingBackCopiesNoWeights(t *testing.T) {
	m := heavy(4)
	var back *models.Model
	var err error
	used := allocated(func() { back, err = m.ReadBack(models.WriteOptions{}, models.ReadOptions{}) })
	must(t, err)
	file, _ := encode(t, m, 0)
	if got, want := back.Graph.String(), decode(t, file).Graph.String(); got != want || used > uint64(len(file))/4 {
		t.Errorf("for a file of %d bytes it allocated %d, and gave\n%s\nwant\n%s", len(file), used, got, want)
	}
}
