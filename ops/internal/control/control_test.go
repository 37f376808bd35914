package control_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/runtime"
)

const (
	yes, no = "bool[] {1}", "bool[] {0}"
	// doubling doubles v while it is under 5, and gathers what it was.
	doubling = `{body: graph(i: int64[], c: bool[], v: float32[]) { u = Add(v, v)  more = Less(u, 5)  return more, u, v }}`
	// summing adds each item to the state, and gathers the sums.
	summing = `body: graph(s: float32[2], item: float32[2]) { u = Add(s, item)  return u, u }, num_scan_inputs: 1`
	matrix  = "float32[2] {0, 0}, float32[2,2] {1, 2, 3, 4}"
)

func evaluate(t *testing.T, statements string, limits graph.Limits) ([]string, error) {
	g, err := graph.Parse(ops.Standard(), "graph() {"+statements+"}")
	if err != nil {
		return nil, err
	}
	results, err := runtime.Evaluate(t.Context(), g, runtime.Options{Limits: limits})
	var texts []string
	for _, result := range results {
		shown := graph.New(nil)
		shown.Return(graph.Constant("r", result))
		texts = append(texts, strings.TrimPrefix(strings.Split(shown.String(), "\n")[1], "  r = "))
	}
	return texts, err
}

func TestResults(t *testing.T) {
	for _, c := range [][2]string{
		{`y = If(bool[1,1] {0}) {then_branch: graph() { return 1 }, else_branch: graph() { return float32[2] {2, 3} }}
			return y`, "float32[2] {2, 3}"},
		{`x = Neg(float32[2] {1, 2})
			y = If(` + yes + `) {
				then_branch: graph() {
					z = If(` + no + `) {then_branch: graph() { return 0 }, else_branch: graph() { return x }}
					return z, x },
				else_branch: graph() { bad = Reshape(x, [3])  return bad, x }}
			return y`, "float32[2] {-1, -2}"},

		{`v, all = Loop(_, ` + yes + `, 1) ` + doubling + ` return v, all`, "float32[] {8}, float32[3] {1, 2, 4}"},
		{`v, all = Loop(int64[] {2}, ` + yes + `, 1) ` + doubling + ` return v, all`, "float32[] {4}, float32[2] {1, 2}"},
		{`v = Loop(int64[1] {5}, _, 1) ` + doubling + ` return v`, "float32[] {32}"},
		{`v, all = Loop(int64[] {5}, ` + no + `, 1) ` + doubling + ` return v, all`, "float32[] {1}, float32[0] {}"},
		{`v = Loop(int64[] {-1}, _, 1) ` + doubling + ` return v`, "float32[] {1}"},
		{`a, b = Loop(int64[] {3}, _, 1, 2) {body: graph(i: int64[], c: bool[], p: float32[], q: float32[]) {
				return c, q, p }}
			return a, b`, "float32[] {2}, float32[] {1}"},
		{`v = Loop(int64[] {3}, _, []) {body: graph(i: int64[1], c: bool[], s: int64[0]) {
				longer = Concat(s, i) {axis: 0}  return c, longer }}
			return v`, "int64[3] {0, 1, 2}"},
		{`all = Loop(int64[] {2}) {body: graph(i: int64[], c: bool[]) {
				v = Loop(int64[] {3}, _, i) {body: graph(j: int64[], d: bool[], s: int64[]) { u = Add(s, i)  return d, u }}
				return c, v }}
			return all`, "int64[2] {0, 4}"},

		{`s, all = Scan(` + matrix + `) {` + summing + `} return s, all`, "float32[2] {4, 6}, float32[2,2] {1, 2, 4, 6}"},
		{`s, all = Scan(` + matrix + `) {` + summing + `, scan_input_axes: [-1], scan_input_directions: [1]} return all`,
			"float32[2,2] {2, 4, 3, 7}"},
		{`s, all = Scan(` + matrix + `) {` + summing + `, scan_output_axes: [1], scan_output_directions: [1]} return all`,
			"float32[2,2] {4, 1, 6, 2}"},
		{`s, all = Scan(float32[2] {1, 2}, float32[0,2] {}) {` + summing + `} return s, all`,
			"float32[2] {1, 2}, float32[0,2] {}"},
		{`all = Scan([1, 2], [3, 4]) {num_scan_inputs: 2, body: graph(a: int64[], b: int64[]) { p = Mul(a, b)  return p }}
			return all`, "int64[2] {3, 8}"},
	} {
		if got, err := evaluate(t, c[0], graph.Limits{}); err != nil || strings.Join(got, ", ") != c[1] {
			t.Errorf("%s\ngives %v, want %s: %v", c[0], got, c[1], err)
		}
	}
}

func TestErrors(t *testing.T) {
	const branches = `{then_branch: graph() { return 1 }, else_branch: graph() { return `
	for want, statement := range map[string]string{
		"want one bool":              `y = If(bool[2] {0, 1}) ` + branches + `2 }}`,
		"one branch has 1 outputs":   `y = If(` + yes + `) ` + branches + `2, 3 }}`,
		"either float32[] or int64":  `y = If(` + yes + `) ` + branches + `[2] }}`,
		"has 2 outputs, but gives 1": `y, z = If(` + yes + `) ` + branches + `2 }}`,
		"the trip count is float32":  `y = Loop(3, _, 1) ` + doubling,
		"its body has 3 inputs":      `y = Loop([3], _, 1, 2) ` + doubling,
		"its body has 1 outputs":     `y = Loop([3], _, 1) {body: graph(i: int64[], c: bool[], v: float32[]) { return c }}`,
		"a scan output changed": `y = Loop([3]) {body: graph(i: int64[1], c: bool[]) {
			z = Expand(1, i)  return c, z }}`,
		"num_scan_inputs is 3": `y = Scan([1]) {num_scan_inputs: 3, body: graph(a: int64[]) { return a }}`,
		"length differs": `y = Scan([1], [1, 2]) {num_scan_inputs: 2,
			body: graph(a: int64[], b: int64[]) { return a }}`,
		"axis 2 is out of range": `y = Scan(` + matrix + `) {` + summing + `, scan_input_axes: [2]}`,
		"state 0 changed":        `y = Scan(float32[1] {0}, float32[2,2] {1, 2, 3, 4}) {` + summing + `}`,
	} {
		_, err := evaluate(t, statement+" return y", graph.Limits{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\nfails with %v, want %q", statement, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for statement, limits := range map[string]graph.Limits{
		`y = Loop(_, ` + yes + `, 0) ` + doubling:    {LoopTrips: 100},
		`y, z = Loop(_, ` + yes + `, 0) ` + doubling: {TensorBytes: 100},
		`y = Scan(` + matrix + `) {` + summing + `}`: {LoopTrips: 1},
	} {
		if _, err := evaluate(t, statement+" return y", limits); !errors.Is(err, graph.ErrLimit) {
			t.Errorf("%s\nfails with %v under %+v", statement, err, limits)
		}
	}
}

func TestAScanFollowsItsInputsShape(t *testing.T) {
	g := opstest.Parse(t, `graph(x: float32[n,m]) {
		y = Scan(x) {num_scan_inputs: 1, body: graph(row: float32[m]) { z = Neg(row)  return z }}
		return y }`)
	if got := g.Outputs()[0].Value.Type().String(); got != "float32[n,m]" {
		t.Errorf("the result is %s", got)
	}
	for _, pair := range []string{"float32[2,1] {1, 2}, float32[2,1] {-1, -2}", "float32[0,3] {}, float32[0,3] {}"} {
		tensors := opstest.Tensors(t, pair)
		if got, err := opstest.Run(g, tensors[0]); err != nil || !got[0].Equal(tensors[1]) {
			t.Errorf("%s: got %v, %v", pair, got, err)
		}
	}
}
