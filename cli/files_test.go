package cli_test

import (
	"context"
	"maps"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/cli"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

func TestBadInputIsNamedOnce(t *testing.T) {
	enter(t, classifier)
	write(t, "short.onnx", read(t, "model.onnx")[:300])
	write(t, "lfs.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
	write(t, "broken.json", "{")
	write(t, "few.txt", "1\n2\n")
	write(t, "many.txt", strings.Repeat("1\n", 13))
	write(t, "late/0.npz", read(t, "samples/00.npz"))
	write(t, "late/1.npz", strings.Replace(read(t, "samples/01.npz"), "<f4", "<f8", 1))
	check(t, os.Mkdir("empty", 0o777))
	nan := tensor.New(tensor.Float32, 1, 3, 8, 8)
	tensor.Data[float32](nan)[5] = float32(math.NaN())
	writeArrays(t, "nan.npz", map[string]*tensor.Tensor{"x": nan})
	writeArrays(t, "nhwc.npz", map[string]*tensor.Tensor{"x": tensor.New(tensor.Float32, 1, 8, 8, 3)})
	writeArrays(t, "other.npz", map[string]*tensor.Tensor{"image": nan, "label": nan})

	const quantize = "quantize model.onnx -o out.onnx --report out.html --save-plan out.json "
	for _, c := range []struct{ line, file, cause string }{
		{"inspect absent.onnx", "absent.onnx", "no such file|cannot find"},
		{"bench short.onnx", "short.onnx", "damaged|truncated|cut"},
		{"quantize lfs.onnx -o out.onnx", "lfs.onnx", "Git LFS"},
		{"compare model.onnx short.onnx --data samples", "short.onnx", "."},
		{quantize + "--data empty", "empty", "no samples|no .*files"},
		{quantize + "--data nan.npz", "nan.npz", `"x".*NaN`},
		{quantize + "--data nhwc.npz", "nhwc.npz", `"x".*channels`},
		{quantize + "--data other.npz", "other.npz", `"x"`},
		{quantize + "--table broken.json", "broken.json", "table"},
		{quantize + "--plan broken.json", "broken.json", "plan"},
		{quantize + "--plan absent.json", "absent.json", "no such file|cannot find"},
		{quantize + "--data samples --labels few.txt", "few.txt", "2 labels"},
		{"compare model.onnx model.onnx --data samples --labels few.txt", "few.txt", "2 labels"},
		{quantize + "--data samples --labels many.txt", "many.txt", "13 labels"},
		{"compare model.onnx model.onnx --data samples --labels many.txt", "many.txt", "13 labels"},
		{"calibrate model.onnx --data nan.npz -o out.json", "nan.npz", "NaN"},
		{"merge broken.json -o out.json", "broken.json", "table"},
		{"run model.onnx --data late -o results", "1.npz", "."},
	} {
		if message := refuse(t, 1, c.line, c.cause); strings.Count(message, c.file) != 1 {
			t.Errorf("%s: want %s named once in: %s", c.line, c.file, message)
		}
	}
	do(t, "run model.onnx --data nan.npz -o results")
}

func TestInputsAreNeverOverwritten(t *testing.T) {
	enter(t, classifier)
	writeModel(t, "split.onnx", classifier, models.WriteOptions{ExternalData: true})
	weights := files.WeightsBeside("split.onnx")[0]
	write(t, "labels.txt", strings.Repeat("1\n", 12))
	write(t, "results/000.npz", read(t, "samples/00.npz"))
	do(t, "calibrate model.onnx --data samples -o table.json")
	do(t, "quantize model.onnx -o out.onnx --save-plan plan.json")
	for _, line := range []string{
		"quantize model.onnx -o ./model.onnx",
		"quantize split.onnx -o " + weights,
		"quantize split.onnx -o out.onnx --report " + weights,
		"quantize model.onnx --data samples -o samples/03.npz",
		"quantize model.onnx --data samples --labels labels.txt -o out.onnx --save-plan labels.txt",
		"quantize model.onnx --table table.json -o table.json",
		"quantize model.onnx --plan plan.json -o out.onnx --report plan.json",
		"calibrate split.onnx --data samples -o " + weights,
		"merge table.json -o table.json",
		"run model.onnx --data results/000.npz -o results",
	} {
		refuse(t, 1, line, "is an input")
	}
	refuse(t, 1, "run model.onnx --data samples -o samples", "holds the samples")
}

// watched runs a command with an observer that calls f, which shows that calibration is over.
func watched(ctx context.Context, line string, f func()) (status int, stderr string) {
	observer := calib.Observer{Name: "watch", Range: func(_ string, s *calib.Stats) calib.Range {
		f()
		return s.Range()
	}}
	var text strings.Builder
	extensions := cli.Extensions{Observers: []calib.Observer{observer}}
	status = cli.Run(ctx, extensions, strings.Fields(line+" --observer watch"), &text, &text)
	return status, text.String()
}

func TestOutputsAreCheckedFirst(t *testing.T) {
	enter(t, classifier)
	for _, outputs := range []string{"-o absent/out.onnx", "-o samples", "-o out.onnx --report absent/out.html"} {
		status, stderr := watched(t.Context(), "quantize model.onnx --data samples "+outputs, func() {
			t.Errorf("with %s, work began", outputs)
		})
		matches(t, stderr, "^qcompile: writing (absent|samples)")
		if status != 1 {
			t.Errorf("with %s, the status is %d", outputs, status)
		}
	}
}

func TestInterruptChangesNothing(t *testing.T) {
	enter(t, classifier)
	do(t, "run model.onnx --data samples/05.npz -o results")
	for _, name := range []string{"out.onnx", "out.html"} {
		write(t, name, "earlier")
	}
	before := tree(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	status, stderr := watched(ctx, "quantize model.onnx --data samples -o out.onnx --report out.html", cancel)
	later, _, _ := try(ctx, "run model.onnx --data samples -o results")
	matches(t, stderr, "interrupted")
	if status != 1 || later != 1 || !maps.Equal(before, tree(t)) {
		t.Errorf("the statuses are %d and %d, or the folder changed", status, later)
	}
}
