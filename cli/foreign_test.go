package cli_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/models"
)

func TestInspectDescribesAModelThatCannotRun(t *testing.T) {
	t.Chdir(t.TempDir())
	writeModel(t, "model.onnx", `graph(x: float32[n,2]) { a = Softsign(x)  y = Add(a, 1)  return y }`,
		models.WriteOptions{})
	write(t, "model.onnx", strings.Replace(read(t, "model.onnx"), "Softsign", "Hardsign", 1))

	status, description, complaint := try(t.Context(), "inspect model.onnx")
	matches(t, description, `Input +x: float32\[n,2\]`, `1 +Hardsign`)
	matches(t, complaint, `operator "Hardsign": node "a"`, `docs/extending.md`)
	var r object
	_, description, _ = try(t.Context(), "inspect model.onnx --json")
	check(t, json.Unmarshal([]byte(description), &r))
	if status != 1 || len(r.list("missing")) != 1 || r.number("constant_bytes") != 4 {
		t.Errorf("got %v", r)
	}
	refuse(t, 1, "inspect model.onnx --lowered", `docs/extending.md`)
}

func TestWeightsThatAnotherToolQuantizedAreCounted(t *testing.T) {
	t.Chdir(t.TempDir())
	writeModel(t, "model.onnx", `graph(x: float32[n,8]) {
		y = com.microsoft.DynamicQuantizeMatMul(x, int8[8,4] {...}, 0.01)
		return y }`, models.WriteOptions{})
	do(t, "quantize model.onnx -o int8.onnx", `100.0% of (the )?weights`)
}
