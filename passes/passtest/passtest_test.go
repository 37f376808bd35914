package passtest_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

// dropAbs is right only for inputs that aren't negative.
var dropAbs = passes.Rewrite("drop-abs", "", passes.Rule{
	Match: "Abs(x)", Rewrite: func(m *passes.Match) (*graph.Value, error) { return m.Value("x"), nil },
})

type recorder struct {
	testing.TB
	failures string
}

func (r *recorder) Errorf(format string, args ...any) { r.failures += fmt.Sprintf(format, args...) }

func TestEachExpectationCanFail(t *testing.T) {
	positive := map[string]*tensor.Tensor{"x": tensor.Of([]float32{1, 2})}
	golden := filepath.Join(t.TempDir(), "new", "golden.txt")
	check := func(c passtest.Case, want string, pipeline ...passes.Pass) {
		t.Helper()
		c.Graph = "graph(x: float32[n]) { a = Abs(x)  y = Neg(a)  return y }"
		r := &recorder{TB: t}
		passtest.Run(r, c, pipeline...)
		if (want == "") != (r.failures == "") || !strings.Contains(r.failures, want) {
			t.Errorf("%+v fails with %q, want %q", c, r.failures, want)
		}
	}
	check(passtest.Case{Inputs: positive, WantOps: "Neg"}, "", dropAbs)
	check(passtest.Case{}, `output "y" agrees to`, dropAbs)
	check(passtest.Case{Inputs: positive, WantOps: "Abs Neg"}, "the operators are", dropAbs)
	check(passtest.Case{Inputs: positive, Unchanged: true}, "differs", dropAbs)
	check(passtest.Case{Want: "graph() {}"}, "differs")
	check(passtest.Case{Declined: "why"}, "no rule declined")

	t.Setenv("PASSTEST_UPDATE", "1")
	check(passtest.Case{Golden: golden}, "")
	t.Setenv("PASSTEST_UPDATE", "")
	check(passtest.Case{Golden: golden}, "")
	check(passtest.Case{Golden: golden, Inputs: positive}, "differs", dropAbs)
}
