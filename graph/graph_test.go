package graph_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

const branching = `graph(x: float32[n,2], c: bool[]) {
	w = float32[2] {1, 2}
	a = Add(x, w)
	b = Mul(a, a)
	y = If(c) {then_branch: graph() { t = Sub(a, w)  return t }, else_branch: graph() { return b }}
	return y, a
}`

func parse(t testing.TB, text string) *graph.Graph {
	t.Helper()
	g, err := graph.Parse(ops.Standard(), text)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func node(g *graph.Graph, name string) *graph.Node {
	nodes := slices.Collect(g.Walk())
	return nodes[slices.IndexFunc(nodes, func(n *graph.Node) bool { return n.Name() == name })]
}

func wantNames[T interface{ Name() string }](t *testing.T, items []T, want string) {
	t.Helper()
	var names []string
	for _, item := range items {
		names = append(names, item.Name())
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if (err == nil) != (part == "") || err != nil && !strings.Contains(err.Error(), part) {
		t.Errorf("the error is %v, want %q", err, part)
	}
}

func TestUseLists(t *testing.T) {
	g := parse(t, branching)
	x, a, b := g.Inputs()[0], node(g, "a").Output(0), node(g, "b").Output(0)
	if len(a.Uses()) != 4 || a.Consumer() != nil || x.Consumer() != a.Producer() || b.Consumer() != nil {
		t.Errorf("a has the uses %v, and b %v", a.Uses(), b.Uses())
	}
	wantNames(t, node(g, "y").Captures(), "b a")
	wantNames(t, g.Constants(), "w")

	a.ReplaceWith(x)
	wantError(t, g.Verify(), "")
	if out := g.Outputs()[1]; len(a.Uses()) != 0 || len(x.Uses()) != 5 || out.Name != "a" || out.Value != x {
		t.Errorf("after replacing a by x, they have the uses %v and %v", a.Uses(), x.Uses())
	}
	graph.Use{Graph: g, Index: 0}.Set(x)
	g.Prune()
	if len(x.Uses()) != 2 || len(slices.Collect(g.Walk())) != 0 {
		t.Errorf("pruning left x the uses %v, in\n%v", x.Uses(), g)
	}
}

func TestEditingWhileWalking(t *testing.T) {
	g := parse(t, `graph(x: float32[2], c: bool[]) {
		a = Neg(x)  b = Abs(x)  d = Relu(x)
		y = If(c) {then_branch: graph() { t = Exp(x)  return t }, else_branch: graph() { return x }}
		return d }`)
	var seen []*graph.Node
	for n := range g.Walk() {
		seen = append(seen, n)
		switch n.Name() {
		case "a":
			n.Remove()
			node(g, "b").Remove()
		case "d":
			graph.After(n.Output(0)).Named("later").Op("Neg", n.Output(0))
			graph.Before(n).Named("earlier").Op("Neg", n.Input(0))
		case "t":
			n.Graph().Owner().Remove()
		}
	}
	wantNames(t, seen, "a d later t")
	wantNames(t, slices.Collect(g.Nodes()), "earlier d later")
}

func TestBuilderErrors(t *testing.T) {
	type values = []*graph.Value
	g := parse(t, `graph(x: float32[2], y: float32[3]) { return x }`)
	x, y := g.Inputs()[0], g.Inputs()[1]
	for want, c := range map[string]struct {
		op     string
		attrs  graph.Attrs
		inputs values
	}{
		`Nope node "bad": unknown operator`: {"Nope", nil, values{x}},
		"has 1 inputs, want at least 2":     {"Add", nil, values{x}},
		"has 2 inputs, want at most 1":      {"Neg", nil, values{x, x}},
		"input 0 is required":               {"Add", nil, values{nil, x}},
		`"size" is not supported`:           {"Neg", graph.Attrs{"size": 1}, values{x}},
		`"axis" is []int, want int`:         {"Concat", graph.Attrs{"axis": []int{0}}, values{x}},
		`"axis" is required`:                {"Concat", nil, values{x}},
		"nil graph":                         {"If", graph.Attrs{"then_branch": (*graph.Graph)(nil)}, values{x}},
		"do not broadcast":                  {"Add", nil, values{x, y}},
	} {
		b := g.Append()
		b.Op("Relu", b.Named("bad").With(c.attrs).Op(c.op, c.inputs...))
		wantError(t, b.Err(), want)
		if e, ok := errors.AsType[*graph.NodeError](b.Err()); !ok || e.Node.Name() != "bad" || len(x.Uses()) != 1 {
			t.Errorf("%s: the error is %#v, and x has the uses %v", want, b.Err(), x.Uses())
		}
	}
	wantNames(t, slices.Collect(g.Nodes()), "")
}

func TestPanickingShapeRule(t *testing.T) {
	one := graph.Arity{Min: 1, Max: 1}
	set := ops.Standard().With(&graph.Op{Name: "Neg", Inputs: one, Outputs: one,
		Infer: func(*graph.Node, []graph.Operand) ([]graph.Type, error) { panic("oops") }})
	_, err := graph.Parse(set, `graph(x: float32[2]) { y = Neg(x)  return y }`)
	wantError(t, err, `Neg node "y": shape rule failed: oops`)
	parse(t, `graph(x: float32[2]) { y = Neg(x)  return y }`) // With left the standard set alone
}

func TestVerify(t *testing.T) {
	for want, damage := range map[string]func(g *graph.Graph){
		`"b" is not defined before`: func(g *graph.Graph) { node(g, "a").SetInput(0, node(g, "b").Output(0)) },
		`"t" is not defined before`: func(g *graph.Graph) { g.Return(node(g, "t").Output(0)) },
		`"a" is not defined before`: func(g *graph.Graph) { node(g, "a").Remove() },
		"input 1 is required":       func(g *graph.Graph) { node(g, "t").SetInput(1, nil) },
		"has no value":              func(g *graph.Graph) { g.AddOutput(graph.Output{Name: "z"}) },
		"do not broadcast": func(g *graph.Graph) {
			node(g, "a").SetInput(1, graph.Constant("", tensor.New(tensor.Float32, 3)))
		},
		"declared as int8": func(g *graph.Graph) {
			g.AddOutput(graph.Output{Name: "z", Value: g.Inputs()[0], Type: graph.Type{DType: tensor.Int8}})
		},
	} {
		g := parse(t, branching)
		damage(g)
		wantError(t, g.Verify(), want)
	}
}

func TestCloneSharesOnlyTensors(t *testing.T) {
	g := parse(t, branching)
	text, clone := g.String(), g.Clone()
	w := clone.Constants()[0]
	if clone.String() != text || w == g.Constants()[0] || w.Const() != g.Constants()[0].Const() {
		t.Errorf("the clone is\n%v", clone)
	}
	node(clone, "a").Output(0).ReplaceWith(clone.Inputs()[0])
	clone.Prune()
	wantError(t, errors.Join(g.Verify(), clone.Verify()), "")
	if g.String() != text {
		t.Errorf("editing the clone made the original\n%v", g)
	}
}

func TestInline(t *testing.T) {
	g, inner := parse(t, `graph(p: float32[5,2], q: bool[]) { return }`), parse(t, branching)
	b := g.Append()
	g.Return(b.Inline(inner, g.Inputs()...)...)
	wantError(t, errors.Join(b.Err(), g.Verify()), "")
	if got := g.Outputs()[0].Value.Type().String(); got != "float32[5,2]" {
		t.Errorf("the result is %s", got)
	}
	b.Inline(inner, g.Inputs()[0])
	wantError(t, b.Err(), "each of its 2 inputs")
}

func TestSortSeesCaptures(t *testing.T) {
	g := parse(t, branching)
	late := g.Append().Named("late").Op("Neg", g.Inputs()[0])
	node(g, "t").SetInput(0, late)
	wantError(t, g.Verify(), "not defined before")
	g.Sort()
	wantError(t, g.Verify(), "")
	wantNames(t, slices.Collect(g.Nodes()), "a b late y")
}

func TestUniqueNames(t *testing.T) {
	g := parse(t, `graph(x: float32[2]) { a = Neg(x)  b = Neg(a)  c = Neg(b)  d = Neg(c)  e = Neg(d)  return out: e }`)
	var values []*graph.Value
	for i, n := range slices.Collect(g.Nodes()) {
		n.SetName("n")
		n.Output(0).SetName([]string{"x", "out", "x_1", "", ""}[i])
		values = append(values, n.Output(0))
	}
	for range 2 {
		g.UniqueNames()
		wantNames(t, values, "x_2 out_1 x_1 n/Neg out")
		wantNames(t, slices.Collect(g.Nodes()), "n n_1 n_2 n_3 n_4")
	}
}

func TestInferSeesAChangeInABody(t *testing.T) {
	g := parse(t, branching)
	wantError(t, g.Infer(), "")
	node(g, "t").SetInput(1, graph.Constant("", tensor.New(tensor.Float32, 1, 1, 1)))
	wantError(t, g.Infer(), "")
	if !node(g, "y").Output(0).Type().Unranked {
		t.Errorf("the branches differ in rank, in\n%v", g)
	}
}

func TestShapeArithmetic(t *testing.T) {
	g := parse(t, `graph(x: float32[n,2,3]) {
		s = Shape(x)  n = Gather(s, [0])  to = Concat(n, [6]) {axis: 0}  y = Reshape(x, to)
		return y }`)
	if got := node(g, "y").Output(0).Type().String(); got != "float32[n,6]" {
		t.Errorf("y is %s", got)
	}
	shape := node(g, "s")
	shape.SetInput(0, graph.Constant("", tensor.New(tensor.Float32, 4, 2, 3)))
	for _, want := range []bool{true, false} {
		if changed, err := shape.Retype(); changed != want || err != nil {
			t.Errorf("Retype gave %v and %v, want %v", changed, err, want)
		}
	}
	if ints, _ := shape.Output(0).Operand().Ints(); !slices.Equal(ints, []int{4, 2, 3}) {
		t.Errorf("the shape is %v", ints)
	}
}

func TestFaultyOperatorsAreNamed(t *testing.T) {
	neg := *ops.Standard().Lookup("Neg")
	blind, wide := neg, neg
	blind.Infer, wide.Attrs = nil, graph.Attrs{"alpha": 1.0}
	for want, op := range map[string]*graph.Op{"no shape rule": &blind, `"alpha" as float64`: &wide} {
		_, err := graph.Parse(ops.Standard().With(op), "graph(x: float32[2]) { y = Neg(x)  return y }")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}
