package simplify_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/simplify"
	"github.com/qcompile/qcompile/passes/passtest"
)

// check takes statements, and the operators that they become before a final Neg, or "same".
func check(t *testing.T, pass passes.Pass, cases map[string]string) {
	t.Helper()
	for statements, want := range cases {
		c := passtest.Case{
			Graph: "graph(x: float32[n,2,3,3], f: float32[2,2]) {" + statements + " z = Neg(y)  return z }",
		}
		if c.Unchanged = want == "same"; !c.Unchanged {
			c.WantOps = want + " Neg"
		}
		passtest.Run(t, c, pass)
	}
}

func TestIdentities(t *testing.T) {
	check(t, simplify.Identities, map[string]string{
		"a = Identity(x)  b = Concat(a) {axis: 0}  y = Cast(b) {to: 1}":     "",
		"a = Add(0, x)  b = Sub(a, 0)  c = Mul(1, b)  y = Pow(c, 1)":        "",
		"a = Reshape(f, [0, -1])  b = Expand(a, [2])  y = Tile(b, [1, 1])":  "",
		"a = Slice(x, [0, 0], [9223372036854775807, 2])  y = Identity(a)":   "",
		"a = Pad(f, [0, 0, 0, 0], 1)  y = Transpose(a) {perm: [0, 1]}":      "",
		"a = Unsqueeze(f, [0])  b = Flatten(a)  y = Reshape(b, [-1, 1, 1])": "Reshape",

		"y = Cast(x) {to: 11}":                    "same",
		"y = Sub(0, x)":                           "same",
		"y = Add(f, float32[1,1,1] {0})":          "same",
		"y = Slice(x, [0], [2])":                  "same",
		"y = Slice(f, [-1], [-9], [0], [-1])":     "same",
		"y = Pad(f, [1, 0, -1, 0])":               "same",
		"y = Transpose(f) {perm: [-1, 0]}":        "same",
		"y = Transpose(f)":                        "same",
		"a = Flatten(x)  y = Reshape(a, [-1, 9])": "same",
	})
}

func TestSpellings(t *testing.T) {
	const clipped = "a = Add(x, 3)  c = Clip(a, 0, 6) "
	check(t, simplify.Spellings, map[string]string{
		"s = Sigmoid(x)  y = Mul(s, x)":                         "Swish",
		clipped + "p = Mul(x, c)  y = Div(p, 6)":                "HardSwish",
		clipped + "p = Mul(c, x)  y = Mul(p, 0.16666667)":       "HardSwish",
		clipped + "g = Div(c, 6)  y = Mul(x, g)":                "HardSwish",
		"g = HardSigmoid(x) {alpha: 0.16666667}  y = Mul(x, g)": "HardSwish",
		"y = ReduceMean(x, [-1, 2])":                            "GlobalAveragePool",
		"y = ReduceMean(x, [2, 3]) {keepdims: 0}":               "GlobalAveragePool Flatten",

		clipped + "p = Mul(x, c)  y = Div(p, 5)": "same",
		"g = HardSigmoid(x)  y = Mul(x, g)":      "same",
		"y = ReduceMean(x, [1, 2])":              "same",
	})
}
