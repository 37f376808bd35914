package fold_test

import (
	"fmt"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/passtest"
)

func TestGolden(t *testing.T) {
	for file, pass := range map[string]passes.Pass{
		"constants": fold.Constants, "all_constants": fold.AllConstants, "common": fold.Common, "expand": fold.Expand,
		"widen": fold.Widen,
	} {
		t.Run(file, func(t *testing.T) {
			passtest.RunFile(t, "testdata/"+file+".txt", passtest.Case{HideFloats: true}, pass)
		})
	}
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

func TestTablesStayOutOfFiles(t *testing.T) {
	passtest.RunFile(t, "testdata/tables.txt", passtest.Case{HideFloats: true, ForFile: true}, fold.Constants)
}
