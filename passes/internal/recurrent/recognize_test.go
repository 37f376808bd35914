package recurrent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/internal/fuse"
	"github.com/qcompile/qcompile/passes/internal/recurrent"
	"github.com/qcompile/qcompile/passes/internal/simplify"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

var recognize = passes.Pipeline{
	simplify.Identities, fuse.Linear, fold.Constants, recurrent.RecognizeCells, recurrent.ExplicitStates,
}

// scanned is an LSTM with projection as PyTorch orders it. The cases below edit its text.
const scanned = `graph(xs: float32[steps,batch,5], h0: float32[batch,2], c0: float32[batch,4]) {
	hn, cn, y = Scan(h0, c0, xs) {num_scan_inputs: 1, body: graph(h: float32[?,2], c: float32[?,4], x: float32[?,5]) {
		a = MatMul(x, float32[5,16] {...})
		b = MatMul(h, float32[2,16] {...})
		s = Add(a, b)
		gates = Add(s, float32[16] {...})
		i, f, g, o = Split(gates) {axis: 1, num_outputs: 4}
		si = Sigmoid(i)  sf = Sigmoid(f)  tg = Tanh(g)  so = Sigmoid(o)
		kept = Mul(sf, c)
		taken = Mul(si, tg)
		c1 = Add(kept, taken)
		tc = Tanh(c1)
		m = Mul(so, tc)
		h1 = MatMul(m, float32[4,2] {...})
		item = Identity(h1)
		return h1, c1, item
	}}
	return y, hn, cn
}`

func edited(t *testing.T, text string, edits ...string) string {
	t.Helper()
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("the graph has no %q", edits[i])
		}
		text = strings.ReplaceAll(text, edits[i], edits[i+1])
	}
	return text
}

var asLoop = []string{
	"Scan(h0, c0, xs) {num_scan_inputs: 1, body: graph(",
	"Loop(int64[] {2}, bool[] {1}, h0, c0) {body: graph(trip: int64[], going: bool[], ",
	", x: float32[?,5]) {", ") {\nx = Gather(xs, trip)",
	"return h1,", "return going, h1,",
}

func TestCellsAreRecognizedHoweverSpelled(t *testing.T) {
	const plain = "Unsqueeze Unsqueeze qcompile.LSTMP Squeeze Squeeze Squeeze"
	const split = "i, f, g, o = Split(gates) {axis: 1, num_outputs: 4}"
	for name, c := range map[string]struct {
		want  string
		edits []string
	}{
		"as exported":   {plain, nil},
		"another order": {plain, []string{"i, f, g, o =", "g, o, i, f ="}},
		"operands swapped": {plain, []string{
			"Mul(sf, c)", "Mul(c, sf)", "Add(kept, taken)", "Add(taken, kept)", "Mul(so, tc)", "Mul(tc, so)",
		}},
		"states swapped": {plain, []string{
			"hn, cn, y = Scan(h0, c0,", "cn, hn, y = Scan(c0, h0,", "return h1, c1", "return c1, h1",
			"h: float32[?,2], c: float32[?,4]", "c: float32[?,4], h: float32[?,2]",
		}},
		"slices, and a bias on the forget gate": {plain, []string{split, `
			i = Slice(gates, [0], [4], [1])       g = Slice(gates, [0, 4], [9223372036854775807, 8])
			f0 = Slice(gates, [-8], [-4], [-1])   o = Slice(gates, [12], [99], [1], [1])
			f = Add(f0, 1)`,
		}},
		"one product": {plain, []string{"s = Add(a, b)", `
			both = Concat(h, x) {axis: -1}
			s = Gemm(both, float32[16,7] {...}, float32[16] {...}) {transB: 1}`,
		}},
		"a gate with its own products": {plain, []string{
			"i, f, g, o =", "ox = MatMul(x, float32[5,4] {...})\no = Add(ox, oh)\ni, f, g, rest =",
			"b = MatMul", "oh = MatMul(h, float32[2,4] {...})\nb = MatMul",
		}},
		"no projection": {"Unsqueeze Unsqueeze LSTM Squeeze Squeeze Squeeze", []string{
			",2]", ",4]", "[2,16]", "[4,16]", "MatMul(m, float32[4,4] {...})", "Identity(m)",
		}},
		"backward": {plain, []string{
			"{num", "{scan_input_directions: [1], scan_output_directions: [1], num",
		}},
		"backward, stacked as computed": {plain + " Slice", []string{"{num", "{scan_input_directions: [1], num"}},
		"batch first": {"Transpose " + plain + " Transpose", []string{
			"[steps,batch,5]", "[batch,6,5]", "{num", "{scan_input_axes: [1], scan_output_axes: [-1], num",
		}},
		"a loop": {"Reshape Range Gather Shape Gather Concat Expand Concat Expand " + plain, asLoop},
	} {
		t.Run(name, func(t *testing.T) {
			passtest.Run(t, passtest.Case{Graph: edited(t, scanned, c.edits...), WantOps: c.want}, recognize...)
		})
	}
}

func TestOtherLoopsAreLeftAlone(t *testing.T) {
	for name, edits := range map[string][]string{
		"another activation":   {"tg = Tanh(g)", "tg = Relu(g)"},
		"the old cell state":   {"Tanh(c1)", "Tanh(c)"},
		"a peephole":           {"sf = Sigmoid(f)", "fc = Add(f, c)  sf = Sigmoid(fc)"},
		"a biased projection":  {"MatMul(m, float32[4,2] {...})", "Gemm(m, float32[4,2] {...}, float32[2] {...})"},
		"stacked cell states":  {"Identity(h1)", "Identity(c1)"},
		"a broadcast product":  {"float32[2,16]", "float32[2,1]"},
		"a bias for each row":  {"float32[16] {...}", "float32[3,16] {...}"},
		"every other column":   {"so = Sigmoid(o)", "odd = Slice(gates, [1], [9], [1], [2])  so = Sigmoid(odd)"},
		"a loop that may stop": append(asLoop[:6:6], "return going,", "stop = Not(going)\nreturn stop,"),
	} {
		t.Run(name, func(t *testing.T) {
			g := passtest.Run(t, passtest.Case{Graph: edited(t, scanned, edits...)}, recognize...)
			if strings.Contains(g.String(), "LSTM") {
				t.Errorf("it became\n%v", g)
			}
		})
	}
}

func TestCellsKeepTheirResultsAtSizesOfOneAndZero(t *testing.T) {
	sequence := func(steps, batch int) map[string]*tensor.Tensor {
		xs := tensor.New(tensor.Float32, steps, batch, 5)
		for i := range xs.Len() {
			tensor.Data[float32](xs)[i] = float32(i%7) / 7
		}
		return map[string]*tensor.Tensor{"xs": xs}
	}
	for name, c := range map[string]struct {
		inputs map[string]*tensor.Tensor
		edits  []string
	}{
		"one sequence":             {sequence(3, 1), []string{"[steps,batch,5]", "[steps,1,5]"}},
		"one sequence in this run": {sequence(3, 1), []string{"[steps,batch,5]", "[steps,n,5]"}},
		"one sequence in a loop":   {sequence(3, 1), append(asLoop[:6:6], "[steps,batch,5]", "[steps,?,5]")},
		"no steps":                 {sequence(0, 3), nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := passtest.Run(t, passtest.Case{Graph: edited(t, scanned, c.edits...), Inputs: c.inputs}, recognize...)
			if !strings.Contains(g.String(), "LSTM") {
				t.Errorf("it became\n%v", g)
			}
		})
	}
}

func TestGateAfterAPartOfUnknownWidthIsLeftAlone(t *testing.T) {
	text := edited(t, scanned, "c0: float32[batch,4]", "c0: float32[batch,4], skip: int64[1]", "16]", "18]",
		"i, f, g, o = Split(gates) {axis: 1, num_outputs: 4}",
		"parts = Concat(skip, [4, 4, 4, 4]) {axis: 0}  unused, i, f, g, o = Split(gates, parts) {axis: 1}")
	inputs := map[string]*tensor.Tensor{"skip": tensor.Of([]int64{2})}
	passtest.Run(t, passtest.Case{Graph: text, Inputs: inputs}, recognize...)
}

// unrolled is three steps of an LSTM with projection, from a state of zeros, as PyTorch decomposes it.
func unrolled() string {
	text := `graph(x: float32[3,2,5], h0: float32[1,2,2], c0: float32[1,2,4]) {
		r = float32[2,16] {...}  p = float32[4,2] {...}  bias = float32[16] {...}
		rows = Reshape(x, [6, 5])
		flat = Gemm(rows, float32[5,16] {...}, float32[16] {...})
		products = Reshape(flat, [3, 2, 16])
		zeros = ConstantOfShape([1, 2, 2])
	`
	for t := range 3 {
		text += strings.NewReplacer("<", fmt.Sprint(t), ">", fmt.Sprint(t+1)).Replace(`
			slice> = Slice(products, [<], [>], [0])  item> = Squeeze(slice>, [0])
			state> = Reshape(h<, [2, 2])  linear> = Gemm(state>, r, bias)  view> = Reshape(linear>, [1, 2, 16])
			sum> = Add(view>, item>)
			i>, f>, g>, o> = Split(sum>) {axis: 2, num_outputs: 4}
			si> = Sigmoid(i>)  sf> = Sigmoid(f>)  tg> = Tanh(g>)  so> = Sigmoid(o>)
			kept> = Mul(sf>, c<)  taken> = Mul(si>, tg>)  c> = Add(kept>, taken>)
			tc> = Tanh(c>)  m> = Mul(so>, tc>)  h> = MatMul(m>, p)
		`)
	}
	return strings.Replace(text, "Reshape(h0", "Reshape(zeros", 1) + `last = Add(c3, c0)
		y = Concat(h1, h2, h3) {axis: 0}
		return y, h3, last
	}`
}

func TestUnrolledStepsAreRolledUp(t *testing.T) {
	flip := []string{"products = Reshape(flat, [3, 2, 16])", `forward = Reshape(flat, [3, 2, 16])
		products = Slice(forward, [-1], [-9], [0], [-1])`, "(h1, h2, h3)", "(h3, h2, h1)"}
	for name, c := range map[string]struct {
		rolled bool
		edits  []string
	}{
		"from zeros":              {true, nil},
		"from a given state":      {true, []string{"Reshape(zeros", "Reshape(h0"}},
		"backward":                {true, flip},
		"from another constant":   {false, []string{"ConstantOfShape([1, 2, 2])", "float32[1,2,2] {...}"}},
		"joined in another order": {false, flip[2:]},
		"with an item repeated":   {false, []string{"[1], [2], [0]", "[0], [1], [0]"}},
		"with other weights":      {false, []string{"Gemm(state2, r,", "Gemm(state2, float32[2,16] {...},"}},
		"with a state skipped":    {false, []string{"Mul(sf3, c2)", "Mul(sf3, c1)"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := passtest.Run(t, passtest.Case{Graph: edited(t, unrolled(), c.edits...)}, recognize...).String()
			if strings.Contains(got, "= qcompile.LSTMP") != c.rolled || strings.Contains(got, "Sigmoid") == c.rolled {
				t.Errorf("it became\n%v", got)
			}
		})
	}
}

func TestEveryLayerGetsAnInitialState(t *testing.T) {
	passtest.RunFile(t, "testdata/states.txt", passtest.Case{}, recurrent.ExplicitStates)
}
