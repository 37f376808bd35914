package transposes_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/transposes"
	"github.com/qcompile/qcompile/passes/passtest"
)

var all = passes.Pipeline{transposes.Merge, transposes.Propagate, transposes.ToViews}

// lowered writes out the usual permutations. Fixed stands for an operator that has no variant, such as a convolution.
var lowered = strings.NewReplacer(
	"toLast", "{perm: [0, 2, 3, 1]}", "toFirst", "{perm: [0, 3, 1, 2]}", "swap", "{perm: [0, 2, 1]}",
	"Fixed(", "Trilu(",
)

func run(t *testing.T, text, wantOps string) *graph.Graph {
	t.Helper()
	return passtest.Run(t, passtest.Case{Graph: lowered.Replace(text), WantOps: wantOps}, all...)
}

// cancelsAcross checks that of a node between two opposite transposes, only the wanted operator is left.
func cancelsAcross(t *testing.T, dtype, node, want string) {
	t.Run(want, func(t *testing.T) {
		run(t, `graph(x: `+dtype+`[2,4,5,6]) {
			a = Transpose(x) toFirst
			b = `+node+`
			y = Transpose(b) toLast
			return y
		}`, want)
	})
}

func TestTransposesCancelAcross(t *testing.T) {
	for _, c := range []struct{ node, want string }{
		{`Relu(a)`, "Relu"},
		{`Add(a, a)`, "Add"},
		{`Mul(a, float32[6,1,1] {...})`, "Mul"},
		{`Sub(float32[5] {...}, a)`, "Sub"},
		{`Clip(a, _, 0.5)`, "Clip"},
		{`Concat(a, float32[2,3,4,5] {...}, a) {axis: 1}`, "Concat"},
		{`Slice(a, [0, 1], [2, 4])`, "Slice"},
		{`Slice(a, [-1], [0], [-1], [-2])`, "Slice"},
		{`Pad(a, [0, 1, 2, 0, 0, 0, 1, 2]) {mode: "reflect"}`, "Pad"},
		{`CenterCropPad(a, [2, 8]) {axes: [-1, 1]}`, "CenterCropPad"},
		{`Resize(a, _, float32[4] {1, 1, 2, 3})`, "Resize"},
		{`Resize(a, _, _, [7, 3]) {mode: "linear", axes: [-1, 2]}`, "Resize"},
		{`ReduceMean(a, [2])`, "ReduceMean"},
		{`Softmax(a) {axis: 1}`, "Softmax"},
		{`MaxPool(a) {kernel_shape: [3, 2], pads: [1, 0, 1, 1]}`, "qcompile.MaxPoolNHWC"},
		{`AveragePool(a) {kernel_shape: [2, 2], strides: [2, 2]}`, "qcompile.AveragePoolNHWC"},
		{`GlobalAveragePool(a)`, "qcompile.GlobalAveragePoolNHWC"},
	} {
		cancelsAcross(t, "float32", c.node, c.want)
	}
}

func TestTransposesCancelAcrossIntegerOperators(t *testing.T) {
	const in, out = `0.1, uint8[] {7}`, `0.15, uint8[] {20}`
	for _, c := range []struct{ node, want string }{
		{`qcompile.IntConcat(a, ` + in + `, a, ` + out + `, ` + out + `) {axis: 1}`, "qcompile.IntConcat"},
		{`qcompile.IntResize(a, ` + in + `, ` + out + `, _, _, [2, 6, 4, 9]) {mode: "linear"}`, "qcompile.IntResize"},
		{`qcompile.IntAveragePool(a, ` + in + `, ` + out + `) {kernel_shape: [2, 2]}`, "qcompile.IntAveragePoolNHWC"},
		{`qcompile.IntGlobalAveragePool(a, ` + in + `, ` + out + `)`, "qcompile.IntGlobalAveragePoolNHWC"},
		{`GlobalMaxPool(a)`, "qcompile.GlobalMaxPoolNHWC"},
		{`DequantizeLinear(a, ` + in + `)`, "DequantizeLinear"},
		{`DequantizeLinear(a, float32[6] {1, 2, 3, 4, 5, 6}, uint8[6] {...})`, "DequantizeLinear"},
	} {
		cancelsAcross(t, "uint8", c.node, c.want)
	}
}

func TestPlacement(t *testing.T) {
	passtest.RunFile(t, "testdata/placement.txt", passtest.Case{}, all...)
}

// randomGraph returns a graph of tensors whose sizes are all alike, so that any of them can be combined.
func randomGraph(r *rand.Rand) string {
	var text strings.Builder
	text.WriteString("graph(v0: float32[3,3,3], v1: float32[3,3,3]) {\n")
	const count = 24
	for i := 2; i < count; i++ {
		pick := func() string { return fmt.Sprint("v", max(0, i-1-r.IntN(4))) }
		p := r.Perm(3)
		transpose := fmt.Sprintf("Transpose(%s) {perm: [%d, %d, %d]}", pick(), p[0], p[1], p[2])
		nodes := []string{
			transpose, transpose, "Transpose(" + pick() + ") swap", "Tanh(" + pick() + ")", "Fixed(" + pick() + ")",
			"Add(" + pick() + ", " + pick() + ")", "Mul(" + pick() + ", float32[3,1] {1, 2, -1})",
			fmt.Sprintf("Slice(%s, [-1], [-9], [%d], [-1])", pick(), r.IntN(3)),
			"MaxPool(" + pick() + ") {kernel_shape: [3], pads: [1, 1]}",
		}
		fmt.Fprintf(&text, "v%d = %s\n", i, nodes[r.IntN(len(nodes))])
	}
	fmt.Fprintf(&text, "return v%d, v%d, v%d\n}", count-1, count-2, 2+r.IntN(count-4))
	return text.String()
}

func TestRandomGraphsNeverGetWorse(t *testing.T) {
	count := func(g *graph.Graph) int { return strings.Count(g.String(), "Transpose(") }
	r, gained := rand.New(rand.NewPCG(1, 2)), 0
	for range 100 {
		c := passtest.Case{Graph: lowered.Replace(randomGraph(r))}
		merged, after := passtest.Run(t, c, transposes.Merge), passtest.Run(t, c, all...)
		if count(after) > count(merged) {
			t.Fatalf("%v\nbecame\n%v", merged, after)
		}
		gained += count(merged) - count(after)
	}
	if gained < 30 {
		t.Errorf("only %d transposes were removed", gained)
	}
}

// BenchmarkResidualChain has one region that spans the whole graph.
func BenchmarkResidualChain(b *testing.B) {
	for _, blocks := range []int{1000, 10000} {
		var text strings.Builder
		text.WriteString("graph(v0: float32[2,4,5,6]) {\n")
		for i := range blocks {
			fmt.Fprintf(&text, "a%[1]d = Transpose(v%[1]d) toLast\nb%[1]d = Fixed(a%[1]d)\n", i)
			fmt.Fprintf(&text, "c%[1]d = Transpose(b%[1]d) toFirst\nd%[1]d = Add(c%[1]d, v%[1]d)\n", i)
			fmt.Fprintf(&text, "v%d = Relu(d%d)\n", i+1, i)
		}
		fmt.Fprintf(&text, "return v%d\n}", blocks)
		b.Run(fmt.Sprint(5*blocks, " nodes"), func(b *testing.B) {
			g := opstest.Parse(b, lowered.Replace(text.String()))
			for b.Loop() {
				if err := all.Run(b.Context(), g.Clone(), nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
