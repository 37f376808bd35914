package fold_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/passtest"
)

func check(t *testing.T, pass passes.Pass, cases ...passtest.Case) {
	t.Helper()
	for _, c := range cases {
		c.Graph = "graph(x: float32[n,4], c: bool[]) {" + c.Graph + " return y }"
		passtest.Run(t, c, pass)
	}
}

func TestConstants(t *testing.T) {
	const stored = "w = DequantizeLinear(int8[4] {...}, 0.5)  y = Add(x, w)"
	check(t, fold.Constants, []passtest.Case{
		{Graph: "a, b = Split(float32[8] {...}, [4, 4])  e = Exp(a)  w = Mul(e, b)  y = Add(x, w)", WantOps: "Add"},
		{Graph: "s = Shape(x)  w = Gather(s, [1])  f = Cast(w) {to: 1}  y = Div(x, f)", WantOps: "Div"},
		{Graph: "s = Shape(x)  y = Gather(s, [0])", Unchanged: true},
		{Graph: `k = Less(1, 2)
			y = If(k) {then_branch: graph() { t = Abs(x)  return t }, else_branch: graph() { e = Neg(x)  return e }}`,
			WantOps: "Abs"},
		{Graph: "w = Expand(1, [100000, 1, 4])  y = ReduceMax(w)", Unchanged: true, Declined: "bytes"},
		{Graph: `never = Less(x, -9)  f = Cast(never) {to: 1}  any = ReduceMax(f)  k = Cast(any) {to: 9}
			y = If(k) {then_branch: graph() { t = Gather(float32[1] {1}, [5])  return t },
				else_branch: graph() { return x }}`,
			Unchanged: true, Declined: "Gather"},
		{Graph: stored, Unchanged: true},
	}...)
	check(t, fold.AllConstants, passtest.Case{Graph: stored, WantOps: "Add"})
}

func TestFoldingGrowthIsBounded(t *testing.T) {
	for _, step := range []string{
		"v%d = Concat(v%d, v%[2]d) {axis: 0}\n",
		"a%d = Reshape(v%d, [-1])  b%[1]d = Reshape(v%[2]d, [0])  v%[1]d = Concat(a%[1]d, b%[1]d) {axis: 0}\n",
		"a%d = Add(v0, %d)  b%[1]d = Mul(x, a%[1]d)  v%[1]d = Add(v%[2]d, b%[1]d)\n",
	} {
		text := "graph(x: float32[]) { v0 = float32[1000] {...}\n"
		for i := range 12 {
			text += fmt.Sprintf(step, i+1, i)
		}
		g, err := graph.Parse(ops.Standard(), text+"return v12 }")
		if err == nil {
			env := &passes.Env{Limits: graph.Limits{FoldBytes: 16000}}
			err = passes.Pipeline{fold.Constants}.Run(t.Context(), g, env)
		}
		if err != nil {
			t.Fatal(err)
		}
		storage, size := map[*byte]bool{}, 0
		for _, v := range g.Constants() {
			if data := v.Const().Bytes(); !storage[&data[0]] {
				storage[&data[0]], size = true, size+len(data)
			}
		}
		if size <= 8000 || size > 25000 {
			t.Errorf("4000 bytes became %d, with %s", size, step)
		}
	}
}

func TestCommon(t *testing.T) {
	const branches = "If(c) {then_branch: graph() { t = Neg(x)  return t }, " +
		"else_branch: graph() { e = Neg(x)  return e }}"
	check(t, fold.Common, []passtest.Case{
		{Graph: "a = Add(x, 1)  b = Add(x, 1)  p = Abs(a)  q = Abs(b)  y = Mul(p, q)", WantOps: "Add Abs Mul"},
		{Graph: "a = Add(x, 1)  b = Add(x, 2)  y = Mul(a, b)", Unchanged: true},
		{Graph: "a = Softmax(x) {axis: 0}  b = Softmax(x) {axis: 1}  y = Mul(a, b)", Unchanged: true},
		{Graph: "a = Clip(x, _, 0)  b = Clip(x, 0)  y = Sub(a, b)", Unchanged: true},
		{
			Graph:     "a = MatMul(x, float32[4,99] {...})  b = MatMul(x, float32[4,99] {...})  y = Mul(a, b)",
			Unchanged: true,
		},
		{Graph: "a = Neg(x)  b = " + branches + " y = Mul(a, b)", WantOps: "Neg If Mul"},
		{Graph: "b = " + branches + " a = Neg(x)  y = Mul(a, b)", Unchanged: true},
	}...)
}

func TestExpand(t *testing.T) {
	check(t, fold.Expand, passtest.Case{Graph: "a = Dropout(x)  y = CastLike(a, c)", WantOps: "Identity Cast"})
}

func TestWiden(t *testing.T) {
	check(t, fold.Widen, passtest.Case{Graph: "y = Neg(x)", Unchanged: true})
	g := passtest.Run(t, passtest.Case{Graph: `graph(x: float16[n,2], c: bool[]) {
		w = float16[2] {1, 2}
		s = Shape(x)
		ones = ConstantOfShape(s) {value: float16[1] {1}}
		y = Loop([2], _, ones) {body: graph(i: int64[], d: bool[], v: float16[?,?]) {
			f = Cast(i) {to: 10}  u = Sum(v, w, f, x)
			return d, u }}
		return y }`, WantOps: "Cast Shape ConstantOfShape Cast Sum Loop Cast"}, fold.Widen)
	if text := g.String(); strings.Count(text, "float16") != 2 || !strings.Contains(text, "y = Cast(") {
		t.Errorf("more than the input and the output is float16 in\n%s", text)
	}
}
