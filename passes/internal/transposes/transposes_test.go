package transposes_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes/internal/transposes"
	"github.com/qcompile/qcompile/passes/passtest"
)

// lowered writes out the usual permutations. Fixed stands for an operator that has no variant, such as a convolution.
var lowered = strings.NewReplacer(
	"toLast", "{perm: [0, 2, 3, 1]}", "toFirst", "{perm: [0, 3, 1, 2]}", "swap", "{perm: [0, 2, 1]}",
	"Fixed(", "Trilu(",
)

func run(t *testing.T, text, wantOps string) *graph.Graph {
	t.Helper()
	return passtest.Run(t, passtest.Case{Graph: lowered.Replace(text), WantOps: wantOps}, transposes.Pipeline...)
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

func TestTransposesCancelAcrossTwins(t *testing.T) {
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
	for _, c := range []struct{ name, graph, want string }{
		{"residual block", `graph(x: float32[n,4,5,6]) {
			a = Transpose(x) toFirst
			b = Relu(a)
			c = Transpose(b) toLast
			d = Fixed(c)
			e = Transpose(d) toFirst
			f = Add(e, b)
			g = GlobalAveragePool(f)
			y = Flatten(g)
			return y
		}`, "Relu Trilu Add qcompile.GlobalAveragePoolNHWC Squeeze Unsqueeze Flatten"},
		{"one spatial axis", `graph(x: float32[2,5,6]) {
			a = Transpose(x) swap
			b, c = Split(a) {axis: 1, num_outputs: 2}
			d = Mul(b, c)
			e = MaxPool(d) {kernel_shape: [2]}
			y = Transpose(e) swap
			return y
		}`, "Split Mul qcompile.MaxPoolNHWC"},
		{"bytes after quantizing", `graph(x: float32[1,3,4,5]) {
			a = Transpose(x) toLast
			y = QuantizeLinear(a, 0.01, uint8[] {128})
			return y
		}`, "QuantizeLinear Transpose"},
		{"bytes before dequantizing", `graph(x: uint8[1,3,4,5]) {
			a = DequantizeLinear(x, 0.01, uint8[] {128})
			y = Transpose(a) toFirst
			return y
		}`, "Transpose DequantizeLinear"},
		{"one transpose is not traded for two", `graph(x: float32[2,4,5,6]) {
			a = Transpose(x) toFirst
			b = Relu(a)
			c = Neg(a)
			return b, c
		}`, "Transpose Relu Neg"},
		{"two transposes are traded for one", `graph(x: float32[2,4,5,6], z: float32[2,4,5,6]) {
			a = Transpose(x) toFirst
			b = Transpose(z) toFirst
			y = Add(a, b)
			return y
		}`, "Add Transpose"},
		{"a value that is wanted both ways", `graph(x: float32[2,4,5,6]) {
			a = Transpose(x) toFirst
			b = Relu(a)
			c = Transpose(b) toLast
			return b, c
		}`, "Relu Transpose"},
		{"another transpose takes it on", `graph(x: float32[2,4,5,6]) {
			a = Transpose(x) toFirst
			b = Relu(a)
			y = Transpose(b) {perm: [3, 0, 1, 2]}
			return y
		}`, "Relu Transpose"},
		{"an operand of lower rank", `graph(x: float32[2,4,5,6], z: float32[6,1,1]) {
			a = Transpose(x) toFirst
			b = Add(a, z)
			y = Transpose(b) toLast
			return y
		}`, "Unsqueeze Reshape Add"},
		{"shapes and dropped axes", `graph(x: float32[n,h,5,6]) {
			a = Transpose(x) toFirst
			s = Shape(a) {start: -3}
			y = ReduceSum(a, [2, 3]) {keepdims: 0}
			z = ArgMax(a) {axis: 1, keepdims: 0}
			return s, y, z
		}`, "Shape Gather ReduceSum ArgMax"},
		{"softmax stays on the last axis", `graph(x: float32[2,5,6]) {
			a = Transpose(x) swap
			b = Softmax(a)
			y = Transpose(b) swap
			return y
		}`, "Transpose Softmax Transpose"},
		{"past a squeeze", `graph(x: float32[2,4,1,6]) {
			a = Transpose(x) toFirst
			b = Squeeze(a, [3])
			y = GlobalMaxPool(b)
			return y
		}`, "Squeeze qcompile.GlobalMaxPoolNHWC Reshape"},
		{"merging", `graph(x: float32[2,4,5,6]) {
			a = Transpose(x) toFirst
			b = Transpose(a)
			y = Transpose(b) {perm: [0, 1, 2, 3]}
			return y
		}`, "Transpose"},
		{"in a branch", `graph(x: float32[2,5,6], c: bool[]) {
			y = If(c) {then_branch: graph() {
				a = Transpose(x) swap
				b = Relu(a)
				d = Transpose(b) swap
				return d
			}, else_branch: graph() {
				e = Cast(x) {to: 6}
				f = Transpose(e) swap
				g = Neg(f)
				h = Transpose(g) swap
				i = Cast(h) {to: 1}
				return i
			}}
			return y
		}`, "Cast Neg Cast Relu If"},
	} {
		t.Run(c.name, func(t *testing.T) { run(t, c.graph, c.want) })
	}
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
		merged, after := passtest.Run(t, c, transposes.Merge), passtest.Run(t, c, transposes.Pipeline...)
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
				if err := transposes.Pipeline.Run(b.Context(), g.Clone(), nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
