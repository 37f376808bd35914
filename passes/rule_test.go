package passes_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

type rewrite = func(m *passes.Match) (*graph.Value, error)

const header = "graph(p: float32[2], q: float32[2], c: bool[]) { k = float32[2] {1, 2}\n"

func parse(t *testing.T, statements string) *graph.Graph {
	t.Helper()
	g, err := graph.Parse(ops.Standard(), header+statements+"}")
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func rule(pattern string, f rewrite) passes.Pass {
	return passes.Rewrite("test", "", passes.Rule{Name: "mine", Match: pattern, Rewrite: f})
}

func apply(t *testing.T, g *graph.Graph, env *passes.Env, pipeline ...passes.Pass) error {
	return passes.Pipeline(pipeline).Run(t.Context(), g, env)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if (err == nil) != (part == "") || err != nil && !strings.Contains(err.Error(), part) {
		t.Errorf("the error is %v, want %q", err, part)
	}
}

var doubleNegation = rule("Neg(Neg(x))", func(m *passes.Match) (*graph.Value, error) { return m.Value("x"), nil })

func TestPatterns(t *testing.T) {
	// Each case lists what x is in each match at the node y, with - for nothing.
	for _, c := range [][3]string{
		{"Sub(x, _)", "y = Sub(p, q)", "p"},
		{"Add(x, _)", "y = Add(p, q)", "p q"},
		{"Add(x, _)", "y = Add(p, p)", "p"},
		{"Sub(x, x)", "y = Sub(p, q)", ""},
		{"Mul(x, Sigmoid(x))", "s = Sigmoid(p)  y = Mul(s, p)", "p"},
		{"Add(_, #x)", "y = Add(k, p)", "k"},
		{"Sub(_, #x)", "y = Sub(k, p)", ""},
		{"Mul(x, -0.333333)", "y = Mul(-0.33333334, p)", "p"},
		{"Mul(x, 0.333333)", "y = Mul(p, 0.33325195)", "p"},
		{"Mul(x, 0.333333)", "y = Mul(p, 0.3334)", ""},
		{"Mul(x, 0.5)", "y = Mul(p, 0.5002)", ""},
		{"Mul(x, 1e-30)", "y = Mul(p, 0)", ""},
		{"Mul(x, 1e-3)", "y = Mul(p, 0.001)", "p"},
		{"Mul(x, 1)", "y = Mul(p, 1.0001)", ""},
		{"Mul(x, 1)", "y = Mul(p, k)", ""},
		{"Clip(_, x?, _?)", "y = Clip(p, _, 1)", "-"},
		{"Clip(_, x, _?)", "y = Clip(p, _, 1)", ""},
		{"Sum(_, #x?)", "y = Sum(p)", "-"},
		{"Sum(_, #x?)", "y = Sum(p, q)", ""},
		{"Clip(x)", "y = Clip(p, _, 1)", ""},
		{"Clip(x, ...)", "y = Clip(p, _, 1)", "p"},
		{"Abs(x:Neg(_))", "n = Neg(p)  y = Abs(n)", "n"},
		{"Div|Sub(x, _)", "y = Sub(p, q)", "p"},
		{"Abs(*(x))", "n = Neg(p)  y = Abs(n)", "p"},
		{"Abs(*(x))", "y = Abs(p)", ""},
		{"Abs(Neg?(x))", "n = Neg(p)  y = Abs(n)", "p n"},
		{"Abs(x:Neg?(_))", "y = Abs(p)", "-"},
		{"(Neg(x) | Mul(x, -1))", "y = Mul(q, -1)", "q"},
		{"Abs(Split[1](x, ...))", "a, b = Split(p, [1, 1])  y = Abs(b)", "p"},
		{"Abs(Split[1](x, ...))", "a, b = Split(p, [1, 1])  y = Abs(a)", ""},
		{"qcompile.Linear(x, ...)", "y = qcompile.Linear(p, float32[2,2] {...})", "p"},
		{"Sub(Neg(x), _)", "n = Neg(p)  y = Sub(n, n)", "p"},
		{"Sub(Neg(x), _)", "n = Neg(p)  a = Abs(n)  y = Sub(n, a)", ""},
		{"Sub(&Neg(Exp(x)), _)", "e = Exp(p)  n = Neg(e)  a = Add(n, e)  y = Sub(n, a)", "p"},
	} {
		var got []string
		wantError(t, apply(t, parse(t, c[1]+" return y"), nil, rule(c[0], func(m *passes.Match) (*graph.Value, error) {
			got = append(got, "-")
			if m.Value("x") != nil {
				got[len(got)-1] = m.Value("x").Name()
			}
			return nil, nil
		})), "")
		if !slices.Equal(got, strings.Fields(c[2])) {
			t.Errorf("%s in %s gives %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestMalformedPatterns(t *testing.T) {
	for _, pattern := range []string{
		"", "x", "Neg", "Neg(x", "Neg(x))", "Neg()", "Neg?(...)", "Split[a](x)", "Split[-1](x)", "Sum(..., x)",
		"Neg(#Abs(x))", "(x | Neg(x))",
	} {
		wantError(t, apply(t, parse(t, "return p"), nil, rule(pattern, nil)), "pass test: pattern")
	}
}

func TestWhereRulesApply(t *testing.T) {
	branch := func(body string) string {
		return "y = If(c) {then_branch: graph() {" + body + " return b }, else_branch: graph() { return q }} return y"
	}
	for _, c := range []passtest.Case{
		{Graph: "a = Neg(p)  b = Neg(a)  d = Neg(b)  e = Neg(d)  y = Abs(e)  return y", WantOps: "Abs"},
		{Graph: "a = Neg(p)  y = Neg(a)  return y, a", Unchanged: true, Declined: `Neg node "a" is also used elsewhere`},
		{Graph: branch("a = Neg(p)  b = Neg(a)"), WantOps: "If"},
		{Graph: "a = Neg(p) " + branch("b = Neg(a)"), Unchanged: true},
		{Graph: "a = Neg(p)  b = Neg(a) " + branch(""), WantOps: "If"},
	} {
		c.Graph = header + c.Graph + "}"
		passtest.Run(t, c, doubleNegation)
	}
}

func TestDeclining(t *testing.T) {
	for want, f := range map[string]rewrite{
		"not today": func(m *passes.Match) (*graph.Value, error) {
			return m.Op("Neg", m.Op("Neg", m.Value("x"))), passes.Decline("not %s", "today")
		},
		"would be float32[2]":             func(m *passes.Match) (*graph.Value, error) { return m.Value("x"), nil },
		"output 1 is also used elsewhere": func(m *passes.Match) (*graph.Value, error) { return m.Op("ReduceMax", m.Value("x")), nil },
	} {
		c := passtest.Case{Graph: header + "a, b = Split(p, [1, 1])  return a, b }", Unchanged: true, Declined: want}
		passtest.Run(t, c, rule("Split(x, _)", f))
	}
}

func TestFailingRules(t *testing.T) {
	for want, f := range map[string]rewrite{
		`pass test: rule mine at Abs node "y": panic: oops`: func(*passes.Match) (*graph.Value, error) { panic("oops") },

		"broken":           func(*passes.Match) (*graph.Value, error) { return nil, errors.New("broken") },
		"unknown operator": func(m *passes.Match) (*graph.Value, error) { return m.Op("Nope"), nil },
		"is int64[2]":      func(m *passes.Match) (*graph.Value, error) { return m.Ints(1, 2), nil },
		"its own result":   func(m *passes.Match) (*graph.Value, error) { return m.Op("Abs", m.Value("x")), nil },
		"should replace":   func(m *passes.Match) (*graph.Value, error) { return m.Root.Output(0), nil },
	} {
		wantError(t, apply(t, parse(t, "y = Abs(p)  return y"), nil, rule("Abs(x)", f)), want)
	}
}

func TestReplacingSeveralOutputs(t *testing.T) {
	passtest.Run(t, passtest.Case{
		Graph: "graph(x: float32[2]) { a, b = Split(x, [1, 1])  return a, b }",
		Want: `graph(x: float32[2]) {
			b = Gather(x, [1]) : float32[1]
			a = Gather(x, [0]) : float32[1]
			return a, b
		}`,
	}, rule("Split(x, _)", func(m *passes.Match) (*graph.Value, error) {
		m.Replace(m.Root.Output(1), m.Op("Gather", m.Value("x"), m.Ints(1)))
		return m.Op("Gather", m.Value("x"), m.Ints(0)), nil
	}))
}

func TestRulesSeeStatistics(t *testing.T) {
	table := &calib.Table{Values: map[string]*calib.Stats{"p": {}}}
	c := passtest.Case{Graph: header + "a = Identity(p)  b = Identity(q)  y = Sub(a, b)  return y }", Table: table}
	g := passtest.Run(t, c, rule("Identity(x)", func(m *passes.Match) (*graph.Value, error) {
		if m.Stats("x") == nil {
			return nil, nil
		}
		return m.Value("x"), nil
	}))
	if !strings.Contains(g.String(), "Sub(p, b)") {
		t.Errorf("got\n%v", g)
	}
}

func TestAllowBisects(t *testing.T) {
	for allowed := range 3 {
		g, left := parse(t, "a = Neg(p)  b = Neg(a)  d = Neg(q)  e = Neg(d)  return b, e"), allowed
		env := &passes.Env{Watch: passes.Watch{Allow: func(string, *graph.Node) bool { left--; return left >= 0 }}}
		wantError(t, apply(t, g, env, doubleNegation), "")
		if got := strings.Count(g.String(), "Neg"); got != 4-2*allowed {
			t.Errorf("%d rewrites leave\n%v", allowed, g)
		}
	}
}

func TestReasonsAreTyped(t *testing.T) {
	own := errors.New("mine")
	refuse := rule("Abs(_)", func(*passes.Match) (*graph.Value, error) { return nil, passes.Decline("it is %w", own) })
	var reasons []error
	env := &passes.Env{}
	env.Watch.Declined = func(_ string, _ *graph.Node, reason error) { reasons = append(reasons, reason) }
	wantError(t, apply(t, parse(t, "a = Neg(p)  b = Neg(a)  y = Abs(a)  return y, b"), env, doubleNegation, refuse), "")
	if !slices.EqualFunc(reasons, []error{passes.ErrShared, own}, errors.Is) {
		t.Errorf("the reasons are %q", reasons)
	}
}

func TestInnerNodeThatCannotRunIsNotMatched(t *testing.T) {
	g := parse(t, `y = If(c) {then_branch: graph() {
		sum = Add(p, float32[3] {1, 2, 3})  b = Neg(sum)  return b
	}, else_branch: graph() { return q }} return y`)
	wantError(t, apply(t, g, nil, rule("Neg(Add(_, _))", func(*passes.Match) (*graph.Value, error) {
		return nil, errors.New("it matched")
	})), "")
}

func TestNumberThatMayAddAxesIsNotMatched(t *testing.T) {
	const text = "graph(x: float32[*]) { a = Mul(x, ONE)  y = Neg(a)  return y }"
	drop := rule("Mul(x, 1)", func(m *passes.Match) (*graph.Value, error) { return m.Value("x"), nil })
	inputs := map[string]*tensor.Tensor{"x": tensor.Of([]float32{1, 2})}
	scalar, matrix := strings.Replace(text, "ONE", "1", 1), strings.Replace(text, "ONE", "float32[1,1] {1}", 1)
	passtest.Run(t, passtest.Case{Graph: scalar, Inputs: inputs, WantOps: "Neg"}, drop)
	passtest.Run(t, passtest.Case{Graph: matrix, Inputs: inputs, Unchanged: true}, drop)
}
