package cli_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/cli"
	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

// saved returns the .npy file of x.
func saved(t *testing.T, x *tensor.Tensor) string {
	var file strings.Builder
	check(t, npy.Write(&file, x))
	return file.String()
}

// compressed returns an archive as from np.savez_compressed, of keys and .npy files in turn.
func compressed(t *testing.T, entries ...string) string {
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for entry := range slices.Chunk(entries, 2) {
		w, err := archive.Create(entry[0] + ".npy")
		check(t, err)
		_, err = w.Write([]byte(entry[1]))
		check(t, err)
	}
	check(t, archive.Close())
	return file.String()
}

func TestSamplesAsPeopleSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	const rows = 12
	all := tensor.New(tensor.Float32, rows, 3, 8, 8)
	for i := range all.Len() {
		tensor.Data[float32](all)[i] = float32(i*i%251)/64 - 2 // exact in float16
	}
	each := func(pattern string, file func(x *tensor.Tensor) string) string {
		for i := range rows {
			write(t, fmt.Sprintf(pattern, i), file(all.Rows(i, i+1)))
		}
		folder, _, _ := strings.Cut(pattern, "/")
		write(t, folder+"/.DS_Store", "stray")
		write(t, folder+"/notes.txt", "stray")
		return folder
	}
	archived := func(file func(x *tensor.Tensor) string) func(*tensor.Tensor) string {
		return func(x *tensor.Tensor) string { return compressed(t, "x", file(x)) }
	}
	write(t, "stack.npz", compressed(t, "x", saved(t, all), "labels", saved(t, tensor.New(tensor.Int64, rows))))
	write(t, "stack.npy", saved(t, all))
	write(t, "batches.npy", saved(t, all.Reshape(rows, 1, 3, 8, 8)))
	forms := []string{
		each("clean/%02d.npz", archived(func(x *tensor.Tensor) string { return saved(t, x) })),
		each("float64/%d.npz", archived(func(x *tensor.Tensor) string { return saved(t, x.Cast(tensor.Float64)) })),
		each("float16/%d.npz", archived(func(x *tensor.Tensor) string { return saved(t, x.Cast(tensor.Float16)) })),
		each("no batch/%d.npy", func(x *tensor.Tensor) string { return saved(t, x.Reshape(3, 8, 8)) }),
		each("déjà vu/Été %d.NPZ", func(x *tensor.Tensor) string { return compressed(t, "arr_0", saved(t, x)) }),
		each("fortran/%d.npy", func(x *tensor.Tensor) string {
			return strings.Replace(saved(t, x.Transpose(3, 2, 1, 0).Reshape(1, 3, 8, 8)), "False", "True ", 1)
		}),
		each("big-endian/%d.npy", func(x *tensor.Tensor) string {
			x = x.Clone()
			for element := range slices.Chunk(x.Bytes(), 4) {
				slices.Reverse(element)
			}
			return strings.Replace(saved(t, x), "<f4", ">f4", 1)
		}),
		"stack.npz", "stack.npy", "batches.npy",
	}
	for _, batch := range []string{"1", "batch"} {
		writeModel(t, "model.onnx", strings.Replace(classifier, "[1,", "["+batch+",", 1), models.WriteOptions{})
		for _, command := range []string{"calibrate", "quantize"} {
			var want string
			for _, data := range forms {
				var said bytes.Buffer
				line := []string{command, "model.onnx", "--data", data, "-o", "out"}
				if cli.Run(t.Context(), cli.Extensions{}, line, &said, &said) != 0 {
					t.Fatalf("%q: %s", line, &said)
				}
				if want = cmp.Or(want, read(t, "out")); read(t, "out") != want {
					t.Errorf("with a batch of %s, %q differs from the clean files", batch, line)
				}
			}
		}
	}
	do(t, "calibrate model.onnx --data stack.npy -o out --max-sample-bytes 2000", "12 samples")
	do(t, "run model.onnx --data stack.npy -o results", "Wrote 1 file")
}

func TestEmptyArraysProveNoBudget(t *testing.T) {
	enter(t, strings.Replace(classifier, "[1,", "[batch,", 1))
	write(t, "none.npy", saved(t, tensor.New(tensor.Float32, 0, 3, 8, 8)))
	refuse(t, 1, "quantize model.onnx --data none.npy -o out.onnx", "none.npy: .*only empty arrays")
}

func TestAnAxisOfTimeIsNotSplit(t *testing.T) {
	enter(t, `graph(x: float32[time,1,4]) {
		y = RNN(x, float32[1,3,4] {...}, float32[1,3,3] {...}) {hidden_size: 3}
		return y }`)
	write(t, "one.npy", saved(t, tensor.Of(slices.Repeat([]float32{1, -2, 3, 1}, 6), 6, 1, 4)))
	do(t, "calibrate model.onnx --data one.npy -o table.json", `1 sample\b`)
}
