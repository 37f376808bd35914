package cli_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

// dense has weights that are large enough to go into external data.
const dense = `graph(x: float32[1,64]) {
  h = MatMul(x, float32[64,64] {...})
  y = MatMul(h, float32[64,10] {...})
  return y
}`

func TestResultsReplaceOnlyResults(t *testing.T) {
	enter(t, dense)
	do(t, "run model.onnx --data samples -o results")
	do(t, "run model.onnx --data samples -o results")
	writeArrays(t, "mine/000.npz", map[string]*tensor.Tensor{"x": tensor.New(tensor.Float32, 1, 64)})
	writeArrays(t, "mine/005.npz", map[string]*tensor.Tensor{"x": tensor.New(tensor.Float32, 1, 64)})
	write(t, "model.tuning.json", "notes")
	write(t, "dumps/001-widen.txt", "notes")
	before := tree(t)
	refuse(t, 1, "run model.onnx --data mine/005.npz -o mine", "000.npz would be replaced")
	refuse(t, 1, "tune model.onnx", "model.tuning.json would be replaced")
	refuse(t, 1, "inspect model.onnx --lowered --dump-passes dumps", "001-widen.txt would be replaced")
	if !maps.Equal(before, tree(t)) {
		t.Error("a file was changed")
	}
}

func TestEarlierWeightsStay(t *testing.T) {
	enter(t, dense)
	const quantize = "quantize model.onnx --data samples --external-data -o int8.onnx"
	do(t, quantize, `Weights +int8.onnx.\w{8}.data`)
	write(t, "copy.onnx", read(t, "int8.onnx"))
	do(t, quantize+" --target vnni", `Kept +int8.onnx.\w{8}.data`)
	do(t, "run copy.onnx --data samples -o results")
}

func TestALinkedModelOpensByEitherName(t *testing.T) {
	enter(t, dense)
	write(t, "store/v1.onnx", "")
	check(t, os.Symlink("store/v1.onnx", "int8.onnx"))
	do(t, "quantize model.onnx --data samples --external-data -o int8.onnx")
	do(t, "inspect int8.onnx")
	do(t, "inspect store/v1.onnx")
}

func TestJSONHasNoRawControls(t *testing.T) {
	enter(t, `graph(x: float32[1]) { y = Neg(x)  return "a\u009b31m\u202eb": y }`)
	text := do(t, "inspect model.onnx --json", `a\\u009b31m\\u202eb`)
	if strings.ContainsAny(text, "\u009b\u202e") {
		t.Errorf("got %q", text)
	}
}

func TestAValueForAFixedInputIsRefused(t *testing.T) {
	enter(t, dense)
	model, err := models.Read("model.onnx", models.ReadOptions{})
	check(t, err)
	model.Graph.SetFixedInputs([]string{"gain"})
	check(t, model.Write(t.Context(), "fixed.onnx", models.WriteOptions{}))
	do(t, "quantize fixed.onnx -o int8.onnx")
	writeArrays(t, "gain.npz", map[string]*tensor.Tensor{
		"x": tensor.New(tensor.Float32, 1, 64), "gain": tensor.Scalar[float32](3),
	})
	refuse(t, 1, "run int8.onnx --data gain.npz -o results", `input "gain" has a default`)
}

func TestATargetRefusesASourceThatBreaksItsRules(t *testing.T) {
	for zero, fault := range map[string]string{"uint8[] {120}": "has uint8", "int8[] {3}": "has a zero point"} {
		enter(t, strings.ReplaceAll(`graph(x: float32[1,64]) {
		  q = QuantizeLinear(x, 0.01, ZERO)  d = DequantizeLinear(q, 0.01, ZERO)
		  y = MatMul(d, float32[64,10] {...})
		  return y }`, "ZERO", zero))
		refuse(t, 1, "quantize model.onnx --data samples --target tensorrt -o int8.onnx", fault+".*tensorrt")
		do(t, "quantize model.onnx --data samples -o int8.onnx")
	}
}

func TestLabelsAreReadRightOrRefused(t *testing.T) {
	enter(t, `graph(x: float32[1,4]) { y = MatMul(x, float32[4,4] {1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,0,1})  return y }`)
	byID, fromOne, shuffled := "id,label\n", "", ""
	for i := range 40 {
		x := tensor.New(tensor.Float32, 1, 4)
		tensor.Data[float32](x)[i%4] = 1
		writeArrays(t, fmt.Sprintf("hot/%03d.npz", i), map[string]*tensor.Tensor{"x": x})
		id := i * 7 % 40
		byID += fmt.Sprintf("%d,%d\n", id, id%4)
		fromOne += fmt.Sprintln(i%4 + 1)
		shuffled += fmt.Sprintln(i / 10)
	}
	const compare = "compare model.onnx model.onnx --data hot --labels labels.csv"
	write(t, "labels.csv", byID)
	do(t, compare, "Top-1 accuracy +100.00%")
	for labels, reason := range map[string]string{fromOne: "100% if -1 is added", shuffled: "no better than chance"} {
		write(t, "labels.csv", labels)
		refuse(t, 1, compare, "labels.csv: .*"+reason)
		refuse(t, 1, "quantize model.onnx -o int8.onnx --data hot --labels labels.csv", "labels.csv: .*"+reason)
	}
}
