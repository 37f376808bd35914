package passtest

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qcompile/qcompile/passes"
)

// The lines that divide a golden file.
const (
	caseMark     = "== "
	resultMark   = "-- result\n"
	declinedMark = "-- declined\n"
)

// RunFile runs each case of a golden file as a subtest. A case has its input beside what the passes make of it, and the
// reasons that they gave for declining:
//
//	== double negation
//	graph(x: float32[2]) { a = Neg(x)  y = Neg(a)  return y }
//	-- result
//	graph(x: float32[2]) {
//	  ...
//	}
//
// To add a case, write its name and its input, and run the test with PASSTEST_UPDATE=1 in the environment. Every case
// takes its other fields from base, and has its numbers compared as in [Run].
func RunFile(t *testing.T, path string, base Case, pipeline ...passes.Pass) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	sections := strings.Split("\n"+string(text), "\n"+caseMark)[1:]
	if len(sections) == 0 {
		t.Fatalf("%s has no line that starts with %q", path, caseMark)
	}
	for i, section := range sections {
		name, body, _ := strings.Cut(section, "\n")
		input, want, _ := strings.Cut(body, resultMark)
		t.Run(name, func(t *testing.T) {
			c := base
			c.Graph = input
			got := c.run(t, pipeline).String()
			if updating() {
				sections[i] = name + "\n" + strings.TrimSpace(input) + "\n" + resultMark + got
			} else if diff := cmp.Diff(lines(want), lines(got)); diff != "" {
				t.Errorf("the result differs from %s (-want +got):\n%s", path, diff)
			}
		})
	}
	if updating() {
		heading, _, _ := strings.Cut(string(text), caseMark)
		must(t, os.WriteFile(path, []byte(heading+caseMark+strings.Join(sections, "\n"+caseMark)), 0o666))
	}
}

func updating() bool { return os.Getenv("PASSTEST_UPDATE") != "" }

// String returns the part of a golden file that describes o.
func (o outcome) String() string {
	text := strings.TrimSpace(o.text) + "\n"
	if o.unchanged {
		text = "unchanged\n"
	}
	if len(o.reasons) > 0 {
		text += declinedMark + strings.Join(o.reasons, "\n") + "\n"
	}
	return text
}
