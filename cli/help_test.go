package cli_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// reference is read before any test leaves the package's folder.
var reference = func() string {
	text, err := os.ReadFile("../docs/commands.md")
	if err != nil {
		panic(err)
	}
	return string(text)
}()

func TestHelpAndReferenceAreComplete(t *testing.T) {
	_, list, _ := strings.Cut(do(t, "--help"), "Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	commands, flags := []string{""}, map[string]bool{"--help": true}
	for line := range strings.Lines(list) {
		if name := strings.Fields(line)[0]; name != "completion" {
			commands = append(commands, name)
			matches(t, reference, "(?m)^## `"+name+"`$")
		}
	}
	for _, command := range commands {
		help := do(t, command+" --help", "Examples:\n  qcompile "+command, "--json")
		for _, flag := range regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[a-z-]+)`).FindAllStringSubmatch(help, -1) {
			flags[flag[1]] = true
			matches(t, reference, "`"+flag[1]+"[` ]")
		}
		if long := regexp.MustCompile(`.{101,}`).FindString(help); long != "" {
			t.Errorf("a line of help is too long: %s", long)
		}
	}
	for _, flag := range regexp.MustCompile(`--[a-z][a-z-]+`).FindAllString(reference, -1) {
		if !flags[flag] {
			t.Errorf("docs/commands.md has %s, and no command does", flag)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	do(t, "--version", `^qcompile version \S+\n$`)
	do(t, "completion bash", "__start_qcompile")
	_, stdout, _ := try(t.Context(), "__complete quantize model.onnx --target t")
	matches(t, stdout, "(?m)^tensorrt$")
}

func TestWrongUsage(t *testing.T) {
	enter(t, classifier)
	const quantize = "quantize model.onnx -o out.onnx "
	for line, pattern := range map[string]string{
		"":                                      "(?s)Commands:.*no command",
		"--json":                                "no command",
		"quantise":                              `(?s)unknown command "quantise".*quantize`,
		"demo more":                             "more",
		"quantize model.onnx":                   `"output" not set`,
		"quantize model.onnx --output=":         "--output is empty",
		"compare model.onnx --data samples":     "takes a float model and a quantized one",
		"bench model.onnx --time 0s":            "--time",
		"bench model.onnx --threads -1":         "--threads",
		"inspect model.onnx --text --dot":       "dot",
		quantize + "--fast":                     "unknown flag",
		quantize + "--data=":                    "--data can't be empty",
		quantize + "--target gpu":               "want one of cpu, vnni, tensorrt",
		quantize + "--observer best":            "want one of auto",
		quantize + "--percentile 99":            "needs --observer percentile",
		quantize + "--opset 9":                  "13 to 29",
		quantize + "--min-sqnr NaN":             "--min-sqnr",
		quantize + "--keep-float (":             "--keep-float",
		quantize + "--max-drop 2":               "needs --labels",
		quantize + "--state a=b":                "needs --data",
		quantize + "--data samples --crop wide": "--crop",
		quantize + "--report ./out.onnx":        "two outputs",

		"compare model.onnx model.onnx --data samples --layers 3": "want one of worst, all, none",
	} {
		matches(t, refuse(t, 2, line, pattern), "--help' for usage")
	}
}
