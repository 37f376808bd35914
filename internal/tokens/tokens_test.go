package tokens_test

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func TestRealRows(t *testing.T) {
	g := opstest.Parse(t, `graph(x: float32[b,s,1], mask: float32[b,1,queries,s]) {
		y = qcompile.Attention(x, x, x, mask)
		return y
	}`)
	finder, err := tokens.NewFinder(t.Context(), g, runtime.Options{})
	if err != nil {
		t.Fatal(err)
	}
	x := tensor.Of([]float32{1, 2, 3, 4}, 2, 2, 1)
	for mask, want := range map[string][]float32{
		"float32[2,1,1,2] {0, 0, 0, 0}":                      {1, 2, 3, 4},
		"float32[2,1,1,2] {0, -10000, -Inf, 0}":              {1, 4},
		"float32[2,1,1,2] {0, 0, -3.4e38, -3.4e38}":          {1, 2},
		"float32[2,1,2,2] {0, -Inf, 0, 0, 0, -Inf, 0, -Inf}": {1, 2, 3}, // causal, and padded
	} {
		found, err := finder.Find(t.Context(), map[string]*tensor.Tensor{"x": x, "mask": opstest.Tensors(t, mask)[0]})
		if err != nil {
			t.Fatal(err)
		}
		if got := tensor.Data[float32](found.Real(x)); !slices.Equal(got, want) {
			t.Errorf("under %s the real rows are %v, want %v", mask, got, want)
		}
	}
}
