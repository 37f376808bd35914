// Package docs_test writes the pages that are generated, and checks that they are current.
package docs_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
)

var update = flag.Bool("update", false, "write the generated pages")

const introduction = `# Operators

<!-- Generated from the operator table by: go test ./docs -update -->

These operators run, at opsets 7 to 29. ~Constant~, ~Upsample~ and ~Scatter~ run too: [reading](onnx.md) turns them into
constants, ~Resize~ and ~ScatterElements~. So do the operators on
[sequences and optionals](onnx.md#sequences-and-optionals). Any other operator or attribute is an error when the model is read.

| Column | Entry | Meaning |
| --- | --- | --- |
| Runs as | kernel | It has an evaluation of its own |
| | view | Only the shape changes, and nothing is copied |
| | expansion | Simpler operators take its place |
| Int8 | yes | ~quantize~ can put it in 8 bits. A layer with weights is quantized for its own sake, and a cheap operator where it connects such layers. Some modes stay in float |
| | constant weights | The same, if its second operand is a constant matrix, or for ~Einsum~ any constant |
| | by definition | It reads or writes 8-bit tensors as the file says |

| Operator | Runs as | Int8 | Attributes |
| --- | --- | --- | --- |
`

var integerOp = regexp.MustCompile(`QLinear|QGemm|QAttention|QEmbed|DynamicQuantize|ToFloat$|NBits$|Quantized$|Integer$|(Q|q)uantizeLinear$`)

func row(op *graph.Op) string {
	runs, quantized := "expansion", ""
	if op.View {
		runs = "view"
	} else if op.Prepare != nil {
		runs = "kernel"
	}
	switch {
	case integerOp.MatchString(op.Name):
		quantized = "by definition"
	case op.Name == "Gemm" || op.Name == "MatMul" || op.Name == "Einsum": // the canonical passes make them layers
		quantized = "constant weights"
	case op.Quantize != nil:
		quantized = "yes"
	}
	attrs := strings.Join(slices.Sorted(maps.Keys(op.Attrs)), ", ")
	return fmt.Sprintf("| `%s` | %s | %s | %s |\n", op.Name, runs, quantized, attrs)
}

func TestOperatorsPageIsCurrent(t *testing.T) {
	want := strings.ReplaceAll(introduction, "~", "`")
	for _, op := range ops.Standard().All() {
		if !strings.HasPrefix(op.Name, "qcompile.") {
			want += row(op)
		}
	}
	if *update {
		if err := os.WriteFile("operators.md", []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile("operators.md"); string(got) != want {
		t.Errorf("operators.md is out of date (%v): run go test ./docs -update", err)
	}
}
