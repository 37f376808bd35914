package graph_test

import (
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
)

// printed is exactly what MarshalText gives.
var printed = []string{`graph(x: float32["a b",?,2], "_": int8[*], "return": bool[]) {
  "0" = Clip(x, _, +NaN) : float32["a b",?,2] @"the\nclip"
  "w:0" = float16[2] {0.5, -Inf}
  as = Cast("w:0") {to: 1} : float32[2]
  p, q = Split(as, [1, 1]) : float32[1], float32[1]
  return out: "0" as float32[3,4,2], q, "_"
}
`, `graph(x: float32[1,1,2,2], c: bool[]) {
  y = If(c) {else_branch: graph() {
    "_" = ConstantOfShape([1]) {value: float32[1] {1e-45}} : float32[1]
    return "_"
  }, then_branch: graph() {
    r = Resize(x, _, float32[4] {1, 1, 2, 2}) {cubic_coeff_a: -0.5, mode: "linear"} : float32[1,1,4,4]
    return r
  }} : float32[*]
  big = uint64[1] {18446744073709551615}
  return y, big, none: bool[0,2] {}, tenth: float64[] {0.1}
}
`}

func TestPrintingWhatWasParsed(t *testing.T) {
	for _, want := range printed {
		if got, _ := parse(t, want).MarshalText(); string(got) != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestStringLeavesOutLargeConstants(t *testing.T) {
	const text = "graph() {\n  w = int8[4,5] {...}\n  return w\n}\n"
	a, b := parse(t, text), parse(t, "# the same noise\n"+text)
	if a.String() != text || !a.Constants()[0].Const().Equal(b.Constants()[0].Const()) {
		t.Errorf("got\n%v", a)
	}
}

var malformed = map[string]string{
	`graph(x: float32[2]) { y = Neg(z)  return y }`:          `line 1: "z" is not defined`,
	"graph(x: float32[2]) {\n x = Neg(x)  return x }":        `line 2: "x" is defined twice`,
	`graph(x: float32[2]) { y = Nope(x)  return y }`:         `unknown operator "Nope"`,
	`graph(x: float32[2]) { y = Neg(x) {a: 1}  return y }`:   `no attribute "a"`,
	`graph(x: float32[2]) { _ = Neg(x)  return _ }`:          `"_" is not defined`,
	`graph(x: float32[-2]) { return x }`:                     "negative",
	`graph(x: real[2]) { return x }`:                         "not an element type",
	`graph() { return int8[1] {200} }`:                       "out of range",
	`graph() { return int8[2] {1} }`:                         "has 1 elements",
	`graph() { return int8[n] {1} }`:                         "a constant can't be",
	`graph() { return int8[99999,99999] {...} }`:             "over a limit",
	`graph() { return int8[4294967296,4294967296] {...} }`:   "too large",
	`graph() { return "`:                                     "not terminated",
	`graph() { return } }`:                                   "after the graph",
	`graph() {`:                                              "want a name",
	strings.Repeat(`graph() { y = If(1) {then_branch: `, 99): "over a limit",
}

func TestImpossibleShapesAreRefused(t *testing.T) {
	for body, want := range map[string]string{
		`y = Expand(x, [4611686018427387904, 1, 1, 1, 1, 1, 1, 1, 1, 1])`:     "too large",
		`y = Reshape(float32[0] {}, [4611686018427387904, 0]) {allowzero: 1}`: "too large",
		`a = Gather(x, x)  b = Gather(a, a)  y = Gather(b, b)`:                "65 axes",
	} {
		g, err := graph.Parse(ops.Standard(), "graph(x: int64[1,1,1,1,1,1,1,1,1]) {"+body+" return y }")
		if err == nil {
			err = g.Infer()
		}
		wantError(t, err, want)
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range malformed {
		_, err := graph.Parse(ops.Standard(), text)
		wantError(t, err, want)
	}
}

func FuzzText(f *testing.F) {
	for text := range malformed {
		f.Add(text)
	}
	for _, text := range append(printed, branching) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g, err := graph.Parse(ops.Standard(), text)
		if err != nil || g.Verify() != nil {
			return
		}
		for _, v := range g.Constants() {
			if v.Const().Len() > 1<<12 {
				return // printing it would only slow the search
			}
		}
		once, _ := g.MarshalText()
		if twice, _ := parse(t, string(once)).MarshalText(); string(once) != string(twice) {
			t.Errorf("%s\nbecame\n%s", once, twice)
		}
	})
}
