package canonical_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

func TestOnlyProvenSizesAreFolded(t *testing.T) {
	// In each case a run has 2 rows in z and 4 in x, and y is the size that a -1 takes.
	const header = `graph(x: float32[n,6], z: float32[n]) {
		xRows = Shape(x) {end: 1}  zRows = Shape(z)
		byX = Concat(xRows, [-1]) {axis: 0}  byZ = Concat(zRows, [-1]) {axis: 0}
	`
	const width = " size = Shape(a) {start: 1}  y = Cast(size) {to: 1}  return y }"
	inputs := map[string]*tensor.Tensor{"x": tensor.New(tensor.Float32, 4, 6), "z": tensor.New(tensor.Float32, 2)}
	for name, c := range map[string]struct {
		nodes  string
		folded bool
	}{
		"its own rows":               {"a = Reshape(x, byX)", true},
		"rows of another input":      {"a = Reshape(x, byZ)", false},
		"more rows than a table has": {"s = Slice(float32[2,6] {...}, [0], xRows)  a = Reshape(s, byX)", false},
		"a view of fixed shape": {
			"r = Reshape(x, byZ)  m = ReduceMax(r, [0])  f = Flatten(m)  a = Reshape(f, [1, -1])", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := passtest.Run(t, passtest.Case{Graph: header + c.nodes + width, Inputs: inputs}, canonical.Pipeline()...)
			if folded := g.Outputs()[0].Value.Const() != nil; folded != c.folded {
				t.Errorf("it became\n%v", g)
			}
		})
	}
}
