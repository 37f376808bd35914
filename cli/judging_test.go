package cli_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/cli"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/lower"
)

func TestMetricFlag(t *testing.T) {
	enter(t, classifier)
	const quantize = "quantize model.onnx --data samples -o int8.onnx --metric "
	do(t, quantize+"y=cosine", `Output +y: cosine 0\.99`, `Worst sample +samples.\d+\.npz`, `One run .* ms \(from `)
	do(t, "compare model.onnx int8.onnx --data samples --metric y=kl", `KL divergence`, `Size .* kB \(from `, `Clipped`)
	for flag, want := range map[string]string{
		"y": "OUTPUT=METRIC", "y=cosin": "cosine", "z=kl": `"z".*"y"`, "y=none": "nothing to judge",
	} {
		status, _, stderr := try(t.Context(), quantize+flag)
		matches(t, stderr, want)
		if status == 0 {
			t.Errorf("--metric %s was accepted", flag)
		}
	}
}

func TestCompareFailsAScript(t *testing.T) {
	enter(t, classifier)
	do(t, "quantize model.onnx --data samples -o int8.onnx")
	const compare = "compare model.onnx int8.onnx --data samples --layers none --min-sqnr "
	do(t, compare+"15")
	status, stdout, stderr := try(t.Context(), compare+"90")
	matches(t, stdout, "Worst sample")
	matches(t, stderr, `"y" reaches .* under --min-sqnr 90`)
	if status != 1 {
		t.Errorf("the status is %d", status)
	}
}

func TestSearchThatIsCutShortStillWritesAModel(t *testing.T) {
	enter(t, classifier)
	const quantize = "quantize model.onnx --data samples --min-sqnr 70 -o "
	do(t, quantize+"timed.onnx --time-limit 1ns", "cut short")

	// The first trial graph is that of the first check, and the second a probe of the search.
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	trials := 0
	counter := passes.Pass{Name: "count", Run: func(context.Context, *graph.Graph, *passes.Env) error {
		trials++
		if trials == 2 {
			interrupt()
		}
		return nil
	}}
	var text strings.Builder
	extensions := cli.Extensions{Lower: append(lower.Pipeline(), counter)}
	if status := cli.Run(ctx, extensions, strings.Fields(quantize+"interrupted.onnx"), &text, &text); status != 0 {
		t.Fatalf("status %d: %s", status, &text)
	}
	matches(t, text.String(), "Interrupted: finishing", "cut short")
	for _, file := range []string{"timed.onnx", "interrupted.onnx"} {
		do(t, "compare model.onnx "+file+" --data samples --layers none --min-sqnr 70")
	}
}

func TestLongListOfLayersIsGrouped(t *testing.T) {
	text := "graph(h0: float32[2,8]) {\n"
	for i := range 20 {
		text += fmt.Sprintf("h%d = MatMul(h%d, float32[8,8] {...}) @block%d\n", i+1, i, i)
	}
	enter(t, text+"return h20\n}")
	do(t, "quantize model.onnx --data samples -o int8.onnx --keep-float block", `block\* +float +20 nodes`)
}
