package calib

import (
	"archive/zip"
	"bytes"
	"image"
	"image/color/palette"
	"image/jpeg"
	"image/png"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// FuzzOpen reads the same bytes as each kind of sample. Whatever is accepted must fit the model.
func FuzzOpen(f *testing.F) {
	f.Add(npzFile(f, tensors{"x": counting(2, 1, 3), "y": tensor.Scalar(true)}))
	for _, d := range []tensor.DType{tensor.Float64, tensor.Float16, tensor.Int32, tensor.Bool} {
		file := npyFile(f, counting(4, 2, 3).Cast(d))
		f.Add(file)
		f.Add(bytes.Replace(bytes.Replace(file, []byte("False"), []byte("True "), 1), []byte("'<"), []byte("'>"), 1))
	}
	area := image.Rect(0, 0, 5, 3)
	for _, m := range []image.Image{
		image.NewGray(area), image.NewNRGBA64(area), image.NewPaletted(area, palette.Plan9[:4]),
	} {
		var a, b bytes.Buffer
		must(f, png.Encode(&a, m))
		must(f, jpeg.Encode(&b, m, nil))
		f.Add(a.Bytes())
		f.Add(b.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		o := Options{BatchSize: 3, Optional: []string{"y"}, MaxSampleBytes: 1 << 16, MaxPixels: 1 << 12}
		try := func(name string, file []byte, x graph.Type) {
			samples, _ := load(fileSet{name: file}, o, x, typed(tensor.Int64))
			for _, s := range samples {
				if !x.Admits(s.Inputs["x"]) {
					t.Errorf("%s is %v, want %v", s.Name, s.Inputs["x"], x)
				}
			}
		}
		try("a.npz", data, floats(-1, 3))
		try("b.npz", zipped(t, "x.npy", data), typed(tensor.Int64, 2, -1, 3))
		try("c.png", data, floats(-1, 3, 4, 4))
	})
}

// zipped returns an archive whose checksum is right, which that of a mutated one seldom is.
func zipped(t *testing.T, name string, data []byte) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
	must(t, err)
	_, err = w.Write(data)
	must(t, err)
	must(t, archive.Close())
	return file.Bytes()
}
