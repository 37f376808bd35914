package calib

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/tensor"
)

type fileSet = map[string][]byte

func npzFile(t testing.TB, arrays tensors) []byte {
	var b bytes.Buffer
	must(t, npy.WriteArchive(&b, arrays))
	return b.Bytes()
}

func npyFile(t testing.TB, x *tensor.Tensor) []byte {
	var b bytes.Buffer
	must(t, npy.Write(&b, x))
	return b.Bytes()
}

// pngFile returns an image whose red is 10 times the column, green 10 times the row, and blue 255.
func pngFile(t testing.TB, width, height int) []byte {
	m := image.NewNRGBA(image.Rect(0, 0, width, height))
	for i := range width * height {
		copy(m.Pix[4*i:], []uint8{uint8(i % width * 10), uint8(i / width * 10), 255, 255})
	}
	var b bytes.Buffer
	must(t, png.Encode(&b, m))
	return b.Bytes()
}

func folder(contents fileSet) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, data := range contents {
		fsys[name] = &fstest.MapFile{Data: data}
	}
	return fsys
}

func load(contents fileSet, o Options, types ...graph.Type) ([]Sample, error) {
	d, err := OpenFS(folder(contents), ".", inputsOf(types...), o)
	if err != nil {
		return nil, err
	}
	return collect(d.All())
}

func names(samples []Sample) (all []string) {
	for _, s := range samples {
		all = append(all, s.Name)
	}
	return all
}

func TestWhichFilesAndInWhatOrder(t *testing.T) {
	x := counting(1, 3, 2, 2)
	byExtension := fileSet{".npz": npzFile(t, tensors{"arr_0": x}), ".npy": npyFile(t, x), ".png": pngFile(t, 2, 2)}
	for listing, want := range map[string]string{
		"10.npz 2.NPZ ._2.npz .DS_Store labels.npy plot.png": "2.NPZ 10.npz",
		"9f.npz 10.npz a1.npz":                               "10.npz 9f.npz a1.npz",
		"b.npy a.npy labels.npy plot.png":                    "a.npy b.npy",
		"dog/1.png cat/10.png cat/9.PNG .git/0.png y.npy":    "cat/9.PNG cat/10.png dog/1.png",
	} {
		contents := fileSet{}
		for name := range strings.FieldsSeq(listing) {
			contents[name] = byExtension[strings.ToLower(filepath.Ext(name))]
		}
		samples, err := load(contents, Options{}, floats(1, 3, 2, 2))
		if got := strings.Join(names(samples), " "); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", listing, got, err, want)
		}
	}
}

func TestSelect(t *testing.T) {
	stack := npzFile(t, tensors{"x": counting(3, 2)})
	fsys := folder(fileSet{"a.npz": stack, "b.npz": stack, "c.npz": stack})
	d, err := OpenFS(fsys, ".", inputsOf(floats(1, 2)), Options{})
	must(t, err)
	delete(fsys, "b.npz") // it must not be opened
	for range 2 {
		samples, err := collect(d.Select(func(i int) bool { return i == 0 || i == 2 || i == 7 }))
		must(t, err)
		if d.Len() != 9 || !slices.Equal(names(samples), []string{"a.npz[0]", "a.npz[2]", "c.npz[1]"}) ||
			!samples[1].Inputs["x"].Equal(tensor.Of([]float32{4, 5}, 1, 2)) {
			t.Errorf("got %v of %d", samples, d.Len())
		}
	}
	for range d.All() {
		break // the stream must stop, or the loop panics
	}
	_, err = collect(d.All())
	wantError(t, err, "b.npz")
}

func TestAStackIsReadARowAtATime(t *testing.T) {
	const rows, width = 1000, 1000
	path := filepath.Join(t.TempDir(), "déjà vu.npy")
	must(t, os.WriteFile(path, npyFile(t, counting(rows, width)), 0o600))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d, err := Open(path, inputsOf(floats(-1, width)), Options{BatchSize: 1, MaxSampleBytes: 4 * width})
	must(t, err)
	samples, err := collect(d.Select(func(i int) bool { return i == rows-1 }))
	must(t, err)
	runtime.ReadMemStats(&after)
	first, used := samples[0].Inputs["x"].Ints()[0], after.TotalAlloc-before.TotalAlloc
	if first != 999_000 || used > 1e6 {
		t.Errorf("the last row starts with %d, and took %d bytes", first, used)
	}
}

func TestONNXTestFolders(t *testing.T) {
	// Scalar int8 tensors: data_type 3, an optional name, and one byte of raw_data.
	const five = "\x10\x03\x4a\x01\x05"
	const sixNamedX, sevenNamedY = "\x10\x03\x42\x01x\x4a\x01\x06", "\x10\x03\x42\x01y\x4a\x01\x07"
	dir := t.TempDir()
	must(t, os.CopyFS(dir, folder(fileSet{
		"test_data_set_2/input_0.pb": []byte(five), "test_data_set_2/input_1.pb": []byte(sevenNamedY),
		"test_data_set_10/input_0.pb": []byte(sevenNamedY), "test_data_set_10/input_1.pb": []byte(sixNamedX),
	})))
	for path, want := range map[string][]int{dir: {5, 7, 6, 7}, filepath.Join(dir, "test_data_set_10"): {6, 7}} {
		d, err := Open(path, inputsOf(typed(tensor.Int8), typed(tensor.Int8)), Options{})
		must(t, err)
		var got []int
		for s, err := range d.All() {
			must(t, err)
			got = slices.Concat(got, s.Inputs["x"].Ints(), s.Inputs["y"].Ints())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}

func TestAModelWithoutInputs(t *testing.T) {
	if samples, err := load(fileSet{"0.npz": npzFile(t, nil)}, Options{}); err != nil || len(samples) != 1 {
		t.Errorf("got %v, %v; want one sample", samples, err)
	}
}

func TestBadFiles(t *testing.T) {
	good := npzFile(t, tensors{"x": counting(100)})
	for want, contents := range map[string]fileSet{
		"the folder has no samples":             {"notes.txt": nil},
		"a.npz: truncated or damaged":           {"a.npz": good[:200]},
		"found an empty one":                    {"a.npz": nil},
		"Git LFS":                               {"a.npz": []byte("version https://git-lfs.github.com/spec/v1\n")},
		`starts with "<html>"`:                  {"a.npy": []byte("<html>")},
		"to 400 bytes, but the limit is 399":    {"a.npz": good},
		`a.png: input "x": expected float32[?]`: {"a.png": pngFile(t, 1, 1)},
	} {
		_, err := load(contents, Options{MaxSampleBytes: 399}, floats(-1))
		wantError(t, err, want)
	}
	_, err := Open(filepath.Join(t.TempDir(), "absent"), nil, Options{})
	wantError(t, err, "absent: ")
}

func TestPreprocessing(t *testing.T) {
	for _, c := range []struct {
		input graph.Type
		p     Preprocessing
		want  *tensor.Tensor
	}{
		{typed(tensor.Uint8, -1, -1, -1, 3), Preprocessing{Crop: image.Pt(2, 1)},
			tensor.Of([]uint8{10, 0, 255, 20, 0, 255}, 1, 1, 2, 3)},
		{floats(3, 1, 2),
			Preprocessing{ShortSide: 2, BGR: true, White: 255, Mean: []float32{5, 0, 10}, Std: []float32{2}},
			tensor.Of([]float32{125, 125, 0, 0, 0, 5}, 3, 1, 2)},
		{floats(1, 3, 1, 1), Preprocessing{}, tensor.Of([]float32{15. / 255, 5. / 255, 1}, 1, 3, 1, 1)},
		{typed(tensor.Uint8, 1, 1, 1, 1), Preprocessing{Interpolation: "nearest"}, tensor.Of([]uint8{41}, 1, 1, 1, 1)},
	} {
		samples, err := load(fileSet{"a.png": pngFile(t, 4, 2)}, Options{Images: c.p}, c.input)
		must(t, err)
		if got := samples[0].Inputs["x"]; !got.Equal(c.want) {
			t.Errorf("%+v: got %v %v", c.p, got, tensor.Data[float32](got.Cast(tensor.Float32)))
		}
	}
	for want, p := range map[string]Preprocessing{
		"unknown interpolation":         {Interpolation: "smooth"},
		"unknown layout":                {Layout: "chwn"},
		"aren't finite":                 {Std: []float32{0}},
		"don't suit 3 channels":         {Mean: []float32{1, 2}, White: 255},
		"don't suit pixels from 0 to 1": {Mean: []float32{128}},
		"the limit is":                  {Crop: image.Pt(1e6, 1e6)},
		"can't resize to -2x-1":         {ShortSide: -1},
		"found float32[1,3,224,224]":    ImageNet(),
	} {
		_, err := load(fileSet{"a.png": pngFile(t, 4, 2)}, Options{Images: p}, floats(1, 3, 8, 8))
		wantError(t, err, "a.png", want)
	}
}
