package cli_test

import (
	"strconv"
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	enter(t, classifier)
	for flags, patterns := range map[string][]string{
		"--data samples": {
			"Within the accuracy budget", "few samples", "Error by layer", "Time by layer", `<tr id="l2">`, "seen -",
			`<rect x="[\d.]+" width="[\d.]+" height="30"`,
		},
		"--data samples --min-sqnr 80": {"Stepped down", "quantizing only this layer"},
		"--data samples --min-sqnr 0":  {"held to no budget"},
		"":                             {"Accuracy was not checked", "precision dynamic", "Quantize with"},
	} {
		doJSON(t, "quantize model.onnx -o int8.onnx --report report.html "+flags)
		page := read(t, "report.html")
		matches(t, page, patterns...)
		for _, unwanted := range []string{"://", "<script", "NaN", "ZgotmplZ", "%!"} {
			if strings.Contains(page, unwanted) {
				t.Errorf("with %q, the page has %q", flags, unwanted)
			}
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "\x1b[2J\t\u202e<script>alert(1)</script>\"];\n1 -> 1 [label=\"&lt;\\"
	quoted := strconv.Quote(name)
	rename := strings.NewReplacer("@stem", "@"+quoted, "y =", quoted+" =", "return y", "return "+quoted)
	enter(t, rename.Replace(classifier))
	for _, line := range []string{
		"quantize model.onnx --data samples -o int8.onnx --keep-float script --report report.html",
		"compare model.onnx int8.onnx --data samples",
		"bench model.onnx --time 1ms --profile",
		"inspect model.onnx --lowered",
		"inspect model.onnx --text",
		"inspect model.onnx --dot",
	} {
		text := do(t, line, "alert")
		if strings.ContainsAny(text, "\x1b\t\u202e") || strings.Contains(text, "\n1 -> 1") {
			t.Errorf("%s prints a name as it is:\n%q", line, text)
		}
	}
	do(t, "inspect model.onnx --dot", `</script>\\"\];\\\\n1 -> 1 \[label=\\"&amp;lt;\\\\"\];\n`)
	if page := read(t, "report.html"); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;") {
		t.Error("the report has a name as markup")
	}
}
