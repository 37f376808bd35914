package elementwise_test

import (
	"fmt"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
)

func TestTrack(t *testing.T) {
	for statements, want := range map[string]string{
		"y = Add(s, [0, 1])":                         "[n 7]",
		"y = Add(s, [1])":                            "[? 7]",
		"y = Sub(s, [0, 2])":                         "[n 4]",
		"y = Mul([1, 2], s)":                         "[n 12]",
		"y = Div(s, [1, 4])":                         "[n 1]",
		"y = Div(s, [0])":                            "[? ?]",
		"y = Mod(s, [4])":                            "[? 2]",
		"y = Max(s, [7], [8])":                       "[? 8]",
		"y = Identity(s)":                            "[n 6]",
		"y = Cast(s) {to: 6}":                        "[n 6]",
		"y = Cast(s) {to: 9}":                        "[? 1]",
		"m = Mul(s, [50]) y = Cast(m) {to: 2}":       "[? 44]",
		"y = Equal(s, [1, 6])":                       "[? 1]",
		"g = Greater(s, [5]) y = Not(g)":             "[? 0]",
		"e = Equal(s, [-1]) y = Where(e, [1, 1], s)": "[n 6]",
		"f = Cast(s) {to: 1} y = Cast(f) {to: 7}":    "[? ?]",
		"y = Add(int8[1] {127}, int8[2] {1, -1})":    "[-128 126]",
		"y = Xor(bool[2] {1, 0}, bool[] {1})":        "[0 1]",
	} {
		g := opstest.Parse(t, "graph(x: float32[n,6]) { s = Shape(x) "+statements+" return y }")
		if elems, _ := g.Outputs()[0].Value.Operand().Elems(); fmt.Sprint(elems) != want {
			t.Errorf("%s: got %v, want %s", statements, elems, want)
		}
	}
}

func TestQuantize(t *testing.T) {
	const declined = graph.Role(0)
	for _, c := range []struct {
		node string
		role graph.Role
		twin string
	}{
		{"Add(x, x)", graph.Arithmetic, "qcompile.IntAdd"},
		{"Sub(x, x)", graph.Arithmetic, "qcompile.IntSub"},
		{"Mul(x, x)", graph.Arithmetic, "qcompile.IntMul"},
		{"Add(x, 1)", declined, ""},
		{"Add(i, i)", declined, ""},
		{"Relu(x)", graph.Clamp, ""},
		{"Clip(x, _, 6)", graph.Clamp, ""},
		{"Clip(x, x)", declined, ""},
		{"Sigmoid(x)", graph.Arithmetic, ""},
		{"PRelu(x, 0.1)", graph.Arithmetic, ""},
		{"PRelu(x, x)", declined, ""},
		{"Gelu(x)", declined, ""},
	} {
		g := opstest.Parse(t, "graph(x: float32[1], i: int64[1]) { y = "+c.node+" return y }")
		n := g.Outputs()[0].Value.Producer()
		var q graph.Quantization
		if rule := n.Op().Quantize; rule != nil {
			q, _ = rule(n)
		}
		if q.Role != c.role || q.Twin != c.twin {
			t.Errorf("%s: got %+v, want role %d and twin %q", c.node, q, c.role, c.twin)
		}
	}
}
