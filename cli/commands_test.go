package cli_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

func TestDemo(t *testing.T) {
	if testing.Short() {
		t.Skip("it quantizes and times a model")
	}
	t.Run("text", func(t *testing.T) {
		t.Parallel()
		do(t, "demo", `(?m)^FP32 .* MB +9\d\.\d% .* ms$`, `(?m)^INT8 .* kB +9\d\.\d% .* ms$`, "qcompile quantize")
	})
	t.Run("json", func(t *testing.T) {
		t.Parallel()
		r := doJSON(t, "demo")
		fp32, int8 := object(r["fp32"].(map[string]any)), object(r["int8"].(map[string]any))
		if int8.number("bytes") > fp32.number("bytes")/3 ||
			int8.number("top1_percent") < fp32.number("top1_percent")-1 {
			t.Errorf("FP32 is %v, and INT8 %v", fp32, int8)
		}
	})
}

func TestMissedBudgetIsAFailure(t *testing.T) {
	enter(t, classifier)
	const quantize = "quantize model.onnx -o int8.onnx --data samples "
	do(t, quantize+"--save-plan plan.json")
	before := tree(t)
	status, _, stderr := try(t.Context(), quantize+"--plan plan.json --min-sqnr 80 --report report.html")
	if status != 1 || !maps.Equal(tree(t), before) {
		t.Errorf("the status is %d, want 1 and no file changed", status)
	}
	matches(t, stderr, `output "y" reaches \d+\.\d dB, want 80`, "plan.json")
}

func TestQuantizeAndCompare(t *testing.T) {
	enter(t, classifier)
	do(t, "quantize model.onnx --data samples -o int8.onnx", `Wrote +int8.onnx`, `SQNR +\d\d\.\d dB on output y`,
		"100.0% of multiply-adds", "Warning: few samples")
	r := doJSON(t, "quantize model.onnx --data samples -o again.onnx --threads 1")
	if r.number("sqnr_db") < r.number("min_sqnr_db") || r.number("bytes") != float64(len(read(t, "again.onnx"))) {
		t.Errorf("got %v", r)
	}
	if read(t, "int8.onnx") != read(t, "again.onnx") {
		t.Error("two runs wrote different files")
	}

	const compare = "compare model.onnx int8.onnx --data samples"
	do(t, compare, `(?m)^\d\d\.\d dB +\d\d\.\d dB +static .* stem$`, `(?m)^y +\d\d\.\d dB`, `Samples +12`)
	if text := do(t, compare+" --layers none"); strings.Contains(text, "stem") {
		t.Errorf("layers are shown:\n%s", text)
	}
	do(t, "compare model.onnx model.onnx --data samples", `exact +exact +float`, `y +exact`)
	c := doJSON(t, compare)
	if last := c.list("layers")[1]; last["node"] != "head" ||
		math.Abs(last.number("accumulated_db")-c.number("sqnr_db")) > 0.5 {
		t.Errorf("the last layer is %v, and the output at %v dB", last, c["sqnr_db"])
	}
}

func TestCompareBoundsItsLayers(t *testing.T) {
	text := "graph(v0: float32[1,4]) {\n"
	for i := range 13 {
		text += fmt.Sprintf("w%[1]d = float32[4,4] {...}\nv%[2]d = MatMul(v%[1]d, w%[1]d) @layer%[1]d\n", i, i+1)
	}
	enter(t, text+"return v13\n}")
	do(t, "quantize model.onnx -o int8.onnx --keep-float layer[012]$", "accuracy was not checked", `layer0 +float`)
	const compare = "compare model.onnx int8.onnx --data samples"
	if worst := do(t, compare, "and 3 more"); strings.Count(worst, " dynamic ") != 10 {
		t.Errorf("want the ten quantized layers:\n%s", worst)
	}
	do(t, compare+" --layers all", `(?s)layer0\n.*layer1\n.*layer12\n`)
	if layers := doJSON(t, compare).list("layers"); len(layers) != 13 {
		t.Errorf("the JSON has %d layers", len(layers))
	}
}

func TestTablesAndPlans(t *testing.T) {
	enter(t, classifier)
	for i := range 12 {
		write(t, fmt.Sprintf("shard%d/%d.npz", i%2, i), read(t, fmt.Sprintf("samples/%02d.npz", i)))
	}
	do(t, "calibrate model.onnx --data samples -o whole.json", "over 12 samples")
	do(t, "calibrate model.onnx --data shard0 -o 0.json")
	if r := doJSON(t, "calibrate model.onnx --data shard1 -o 1.json"); r.number("samples") != 6 {
		t.Errorf("got %v", r)
	}
	do(t, "merge 0.json 1.json -o merged.json", "over 12 samples")
	doJSON(t, "merge 1.json 0.json -o merged.json")
	if read(t, "merged.json") != read(t, "whole.json") {
		t.Error("the shards don't merge into the table of the whole")
	}

	const quantize = "quantize model.onnx --table merged.json "
	do(t, quantize+"-o a.onnx --keep-float head --save-plan plan.json", "accuracy was not checked")
	do(t, quantize+"-o b.onnx --plan plan.json")
	if read(t, "a.onnx") != read(t, "b.onnx") {
		t.Error("a saved plan gives another model")
	}
	write(t, "plan.json", strings.Replace(read(t, "plan.json"), `"float"`, `"weights"`, 1))
	doJSON(t, quantize+"-o c.onnx --plan plan.json")
	do(t, "compare model.onnx c.onnx --data samples", `static .* stem`, `weights .* head`)

	refuse(t, 1, "quantize a.onnx -o out.onnx --table whole.json", "^qcompile: whole.json: .*another model")
	refuse(t, 1, "quantize a.onnx -o out.onnx --plan plan.json", "^qcompile: plan.json: .*another model")
}

func TestImagesWithLabels(t *testing.T) {
	enter(t, `graph(x: float32[n,3,8,8]) {
	  c = Conv(x, float32[3,3,1,1] {1, 0, 0, 0, 1, 0, 0, 0, 1})
	  p = GlobalAveragePool(c)
	  y = Flatten(p)
	  return y
	}`)
	encoders := []func(io.Writer, image.Image) error{
		png.Encode, bmp.Encode, func(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) },
	}
	for i := range 18 {
		picture, shade := image.NewRGBA(image.Rect(0, 0, 20, 14)), []byte{20, 30, 40, 255}
		shade[i%3] = byte(150 + 5*i)
		copy(picture.Pix, bytes.Repeat(shade, 20*14))
		var file bytes.Buffer
		check(t, encoders[i%3](&file, picture))
		write(t, fmt.Sprintf("photos/class%d/%d.%s", i%3, i, []string{"PNG", "bmp", "tif"}[i%3]), file.String())
	}
	const data = " --data photos --resize 10 --crop 8 --mean 0.5 --std 0.2,0.3,0.4 --labels folders"
	do(t, "quantize model.onnx -o int8.onnx --max-drop 25"+data, `Top-1 .* on 9 held-out predictions \(budget 25\)`,
		`Images +short side to 10 .*mean \[0.5\]`)
	doJSON(t, "quantize model.onnx -o int8.onnx"+data)
	do(t, "compare model.onnx int8.onnx"+data, "Top-1 accuracy +100.00% to 100.00%")
	do(t, "compare model.onnx int8.onnx --data photos", "recorded in the quantized model")
	if c := doJSON(t, "compare model.onnx int8.onnx"+data); c.number("samples") != 18 || c.number("sqnr_db") < 20 {
		t.Errorf("got %v", c)
	}

	refuse(t, 1, "quantize model.onnx -o int8.onnx --data photos", "--white.*--preset.*preprocessor_config.json")
	refuse(t, 1, "calibrate model.onnx -o table.json --data photos --resize 8", "--white")
	do(t, "run model.onnx -o results --data photos", "0 to 1 .assumed")
	write(t, "preprocessor_config.json",
		`{"image_processor_type": "ViTImageProcessor", "size": 8, "image_mean": 0.25, "image_std": [1, 2, 2]}`)
	do(t, "quantize model.onnx -o int8.onnx --data photos", `mean \[0.25\], std \[1 2 2\] .from preprocessor_config`)

	check(t, os.Mkdir("photos/class00", 0o777))
	refuse(t, 1, "compare model.onnx int8.onnx"+data, "class00 has no samples")
}

func TestState(t *testing.T) {
	enter(t, `graph(x: float32[1,2], sum: float32[1,2]) {
	  w = float32[2,2] {1, 0, 0, 1}
	  next = Add(x, sum)
	  y = MatMul(next, w) @readout
	  return y, next
	}`)
	writeArrays(t, "frames.npz", map[string]*tensor.Tensor{"x": tensor.Of(slices.Repeat([]float32{1, -1}, 40), 40, 2)})
	const data = " --data frames.npz --state next=sum"
	do(t, "run model.onnx -o results"+data, "Wrote 40 files")
	if last := readFloats(t, "results/039.npz", "y"); !slices.Equal(last, []float32{40, -40}) {
		t.Errorf("the last frame gives %v", last)
	}
	do(t, "calibrate model.onnx -o table.json"+data)
	matches(t, read(t, "table.json"), `"max": ?40\b`)
	do(t, "quantize model.onnx -o int8.onnx --report report.html"+data, "100.0% of multiply-adds")
	do(t, "compare model.onnx int8.onnx"+data, "along the stream")
	if l := doJSON(t, "compare model.onnx int8.onnx"+data).list("layers")[0]; l.number("alone_db") < 35 {
		t.Errorf("the layer was not measured on the state of the stream: %v", l)
	}
	refuse(t, 1, "run model.onnx -o more --data frames.npz --state last=sum", `no output "last"`)
	refuse(t, 1, "run model.onnx -o more --data frames.npz", `frames.npz.*"sum"`)
}

func TestRunWarnsOfEarlierResults(t *testing.T) {
	enter(t, classifier)
	do(t, "run model.onnx --data samples -o out/results", "Wrote 12 files")
	fourth := read(t, "out/results/003.npz")
	do(t, "run model.onnx --data samples/03.npz -o out/results", "Warning: .*11 numbered files")
	if left, _ := filepath.Glob("out/results/*"); len(left) != 12 || read(t, "out/results/000.npz") != fourth {
		t.Errorf("the folder has %v", left)
	}
}

func TestBench(t *testing.T) {
	enter(t, classifier)
	do(t, "bench model.onnx --time 1ms --threads 1", `ms median .* threads 1, tier \w+`)
	do(t, "bench model.onnx --time 1ms --profile", `Of peak`, `\d+% .*Conv .* stem`, `Share`)
	r := doJSON(t, "bench model.onnx --data samples --time 1ms --profile")
	layers := r.list("layers")
	stem := layers[slices.IndexFunc(layers, func(l object) bool { return l["kernel"] != nil })]
	if stem.number("macs") != 8*27*36 || stem.number("peak_gmac_per_s") <= 0 || len(r.list("operators")) < 2 {
		t.Errorf("got %v", r)
	}
}

func TestInspect(t *testing.T) {
	enter(t, classifier)
	do(t, "inspect model.onnx", `Input +x: float32\[1,3,8,8\]`, `1 +Conv`)
	_, err := graph.Parse(ops.Standard(), doJSON(t, "inspect model.onnx --text")["text"].(string))
	check(t, err)
	do(t, "quantize model.onnx --data samples -o int8.onnx")
	if r := doJSON(t, "inspect int8.onnx --lowered --data samples"); r.number("int8_mac_percent") != 100 {
		t.Errorf("got %v", r)
	}
	do(t, "inspect int8.onnx --lowered --dot", `^digraph`, `IntConv\\nstem`, `color=blue, label="uint8`, "}\n$")

	enter(t, `graph(x: float32[1,4]) {
	  codes = int8[4,4] {...}
	  w = DequantizeLinear(codes, 0.1)
	  y = MatMul(x, w) @dense
	  return y
	}`)
	do(t, "inspect model.onnx --lowered", "Rule layer declined at dense: the input is not in 8 bits")
	if declined := doJSON(t, "inspect model.onnx --lowered").list("declined"); len(declined) != 1 {
		t.Errorf("got %v", declined)
	}
}

// Bisecting needs every prefix of the rewrites to leave a model that runs and is right.
func TestAnyNumberOfRewritesRuns(t *testing.T) {
	enter(t, classifier)
	do(t, "quantize model.onnx --data samples -o static.onnx")
	do(t, "quantize model.onnx -o dynamic.onnx")
	for _, model := range []string{"model.onnx", "static.onnx", "dynamic.onnx"} {
		run := "run " + model + " --data samples/00.npz -o results"
		do(t, run)
		want := readFloats(t, "results/000.npz", "y")
		for n, stderr := 0, ""; !strings.Contains(stderr, "all of them"); n++ {
			var status int
			if status, _, stderr = try(t.Context(), fmt.Sprint(run, " --max-rewrites ", n)); status != 0 {
				t.Fatalf("%s after %d rewrites: %s", model, n, stderr)
			}
			matches(t, stderr, fmt.Sprintf("^Made %d rewrite", n))
			var e measure.Error
			measure.AddSlices(&e, want, readFloats(t, "results/000.npz", "y"))
			if e.SQNR() < 40 {
				t.Errorf("%s is at %.1f dB: %s", model, e.SQNR(), stderr)
			}
		}
	}
}
