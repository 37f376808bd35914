// Package passtest tests a pass on a graph in text form, for structure and for numbers.
package passtest

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// A Case is a graph, and what passes should make of it. Each expectation that is set is checked; the results before
// and after are always compared.
type Case struct {
	// Graph is the input, as [graph.Parse] reads it.
	Graph string

	// Want is the whole result, as [graph.Graph.String] prints it. Indentation is ignored.
	Want string
	// Golden is a file that holds Want. With PASSTEST_UPDATE=1 in the environment, it is written.
	Golden string
	// HideFloats leaves the elements of float tensors out of the result's text, where their last digits may vary.
	HideFloats bool
	// WantOps is the operators of the result, in order and between spaces, nested ones before their owner.
	WantOps string
	// Unchanged says that the result is the input.
	Unchanged bool
	// Declined is part of a reason that some rule gives for declining.
	Declined string
	// MinSQNR is how closely the results must agree, in dB. The default is 100, which allows for float32 rounding.
	MinSQNR float64

	// Inputs are those to compare on. Any other is seeded noise: floats in [-1, 1], bytes over their whole range, other
	// integers 0 or 1, with 3 for each size that isn't fixed.
	Inputs map[string]*tensor.Tensor
	// Ops is the operator set. The default is the standard one.
	Ops *graph.OpSet
	// Table is the statistics that the passes see.
	Table *calib.Table
	// ForFile is as in [passes.Env].
	ForFile bool
}

// Run applies the passes to c's graph, verifying it after each, checks the result, and returns it.
func Run(t testing.TB, c Case, pipeline ...passes.Pass) *graph.Graph {
	t.Helper()
	return c.run(t, pipeline).graph
}

// An outcome is what passes made of a case.
type outcome struct {
	graph     *graph.Graph
	text      string
	unchanged bool
	reasons   []string // for declining, each after its rule and its node
}

func (c Case) run(t testing.TB, pipeline passes.Pipeline) outcome {
	t.Helper()
	if c.Ops == nil {
		c.Ops = ops.Standard()
	}
	before, err := graph.Parse(c.Ops, c.Graph)
	must(t, err)
	o := outcome{graph: before.Clone()}
	env := &passes.Env{Table: c.Table, ForFile: c.ForFile, Watch: passes.Watch{Verify: true}}
	env.Watch.Declined = func(rule string, root *graph.Node, reason error) {
		o.reasons = append(o.reasons, fmt.Sprintf("%s at %v: %v", rule, root, reason))
	}
	must(t, pipeline.Run(t.Context(), o.graph, env))
	o.text = c.print(o.graph)
	o.unchanged = o.graph.String() == before.String()

	if c.Declined != "" && !strings.Contains(strings.Join(o.reasons, "\n"), c.Declined) {
		t.Errorf("no rule declined with %q; the reasons were %q", c.Declined, o.reasons)
	}
	c.checkStructure(t, before, o.graph)
	c.checkNumbers(t, before, o.graph)
	return o
}

var floatElements = regexp.MustCompile(`(float\d+\[[\d,]*\]) \{[^}]*\}`)

func (c Case) print(g *graph.Graph) string {
	if c.HideFloats {
		return floatElements.ReplaceAllString(g.String(), "$1 {...}")
	}
	return g.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c Case) checkStructure(t testing.TB, before, after *graph.Graph) {
	t.Helper()
	got := c.print(after)
	switch {
	case c.Unchanged:
		c.Want = c.print(before)
	case c.Golden != "":
		if updating() {
			must(t, os.MkdirAll(filepath.Dir(c.Golden), 0o777))
			must(t, os.WriteFile(c.Golden, []byte(got), 0o666))
		}
		golden, err := os.ReadFile(c.Golden)
		must(t, err)
		c.Want = string(golden)
	}
	if diff := cmp.Diff(lines(c.Want), lines(got)); diff != "" && (c.Want != "" || c.Golden != "") {
		t.Errorf("the graph is\n%s\nwhich differs (-want +got):\n%s", got, diff)
	}
	var names []string
	for n := range after.Walk() {
		names = append(names, n.Op().Name)
	}
	if c.WantOps != "" && !slices.Equal(names, strings.Fields(c.WantOps)) {
		t.Errorf("the operators are %q, want %q, in\n%s", strings.Join(names, " "), c.WantOps, got)
	}
}

func lines(text string) []string {
	var trimmed []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		trimmed = append(trimmed, strings.TrimSpace(line))
	}
	return trimmed
}

func (c Case) checkNumbers(t testing.TB, before, after *graph.Graph) {
	t.Helper()
	inputs := measure.Noise(before.Inputs(), 3, 1)
	for name, given := range c.Inputs {
		inputs[name] = given
	}
	if c.MinSQNR == 0 {
		c.MinSQNR = 100
	}
	want, got := evaluate(t, before, inputs), evaluate(t, after, inputs)
	for name := range want {
		var e measure.Error
		if err := e.Add(want[name], got[name]); err != nil {
			t.Errorf("output %q: %v", name, err)
		} else if db := e.SQNR(); db < c.MinSQNR || math.IsNaN(db) {
			t.Errorf("output %q agrees to %.1f dB, want %g, in\n%v", name, db, c.MinSQNR, after)
		}
	}
}

func evaluate(t testing.TB, g *graph.Graph, inputs map[string]*tensor.Tensor) map[string]*tensor.Tensor {
	t.Helper()
	g = g.Clone()
	must(t, passes.Pipeline{fold.Widen, fold.Expand}.Run(t.Context(), g, nil))
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{})
	must(t, err)
	outputs, err := session.Run(t.Context(), inputs)
	must(t, err)
	return outputs
}
