package models_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes/canonical"
)

var call = regexp.MustCompile(`([\w,]+) = (\w+)\(([^)]*)\)`)

// spell turns each `a,b = Op(c,d) FIELDS;` into a node in protobuf's text format.
func spell(nodes string) string {
	names := func(field, list string) (text string) {
		for name := range strings.SplitSeq(list, ",") {
			if name != "" {
				text += fmt.Sprintf("%s: %q ", field, strings.Trim(name, "_"))
			}
		}
		return text
	}
	return strings.ReplaceAll(call.ReplaceAllStringFunc(nodes, func(match string) string {
		parts := call.FindStringSubmatch(match)
		return fmt.Sprintf("nodes {op_type: %q %s%s", parts[2], names("outputs", parts[1]), names("inputs", parts[3]))
	}), ";", "}")
}

func intAttr(name string, value int) string {
	return fmt.Sprintf(" attributes {name: %q kind: INT int: %d} ", name, value)
}

// nested returns a graph attribute whose inputs and outputs declare no types.
func nested(name, inputs, nodes, outputs string) string {
	text := fmt.Sprintf(" attributes {name: %q kind: GRAPH graph {", name)
	for _, input := range strings.Fields(inputs) {
		text += fmt.Sprintf("inputs {name: %q} ", input)
	}
	for _, output := range strings.Fields(outputs) {
		text += fmt.Sprintf("outputs {name: %q} ", output)
	}
	return text + nodes + "}} "
}

// sequenceModel has the inputs x, of the given rows and 2 columns, and p, an integer.
func sequenceModel(t *testing.T, rows, nodes string) (*models.Model, error) {
	t.Helper()
	return models.Decode(marshal(t, message(t, `OPSET graph {
		inputs {name: "x" type {tensor {dtype: 1 shape {dims {`+rows+`} dims {size: 2}}}}}
		inputs {name: "p" type {tensor {dtype: 7 shape {}}}}
		initializers {name: "zero" dtype: 7 int64s: 0}
		initializers {name: "one" dtype: 7 int64s: 1}
		initializers {name: "two" dtype: 7 int64s: 2}
		initializers {name: "last" dtype: 7 int64s: -1}
		initializers {name: "sizes" dtype: 7 dims: 3 int64s: [1, 0, 2]}
		initializers {name: "row" dtype: 1 dims: [1, 2] floats: [8, 9]}
		outputs {name: "y"} `+spell(nodes)+"}")), models.ReadOptions{})
}

func TestSequences(t *testing.T) {
	const (
		x       = "float32[3,2] {1, 2, 3, 4, 5, 6}"
		rows    = "s = SplitToSequence(x);"
		noFloat = ` attributes {name: "type" kind: TYPE type {tensor {dtype: 1 shape {dims {} dims {}}}}}`
	)
	join := "y = ConcatFromSequence(r)" + intAttr("axis", 0) + ";"
	collect := rows + "e = SequenceEmpty(); r = Loop(p,_,e)" + nested("body", "i go so_far",
		"v = SequenceAt(s,i); n = Neg(v); more = SequenceInsert(so_far,n,zero);", "go more") + ";"
	maybe := "c = Greater(p,zero); o = If(c)" + nested("then_branch", "", "a = Optional(x);", "a") +
		nested("else_branch", "", "b = Optional()"+noFloat+";", "b") + ";"
	orRow := "h = OptionalHasElement(o); y = If(h)" + nested("then_branch", "", "g = OptionalGetElement(o);", "g") +
		nested("else_branch", "", "", "row") + ";"
	for _, c := range []struct {
		name, nodes string
		want        map[int]string // by p: y, or a part of the error
	}{
		{"chunks", "s = SplitToSequence(x,two); y = SequenceAt(s,p);", map[int]string{
			0: "float32[2,2] {1, 2, 3, 4}", -1: "float32[1,2] {5, 6}", 2: "out of range", -3: "out of range",
		}},
		{"listed sizes", "s = SplitToSequence(x,sizes); y = SequenceAt(s,p);", map[int]string{
			1: "float32[0,2] {}", 2: "float32[2,2] {3, 4, 5, 6}",
		}},
		{
			"unbind and stack",
			"s = SplitToSequence(x)" + intAttr("keepdims", 0) + "; y = ConcatFromSequence(s)" + intAttr("axis", -1) +
				intAttr("new_axis", 1) + ";",
			map[int]string{0: "float32[2,3] {1, 3, 5, 2, 4, 6}"},
		},
		{
			"unbind as PyTorch writes it",
			"s = SplitToSequence(x,one)" + intAttr("keepdims", 0) + "; y = SequenceAt(s,p);",
			map[int]string{-1: "float32[2] {5, 6}"},
		},
		{"length", rows + "r = SequenceErase(s); y = SequenceLength(r);", map[int]string{0: "int64[] {2}"}},
		{"insert", rows + "r = SequenceInsert(s,row,p);" + join, map[int]string{
			0: "float32[4,2] {8, 9, 1, 2, 3, 4, 5, 6}", -1: "float32[4,2] {1, 2, 3, 4, 8, 9, 5, 6}",
			3: "float32[4,2] {1, 2, 3, 4, 5, 6, 8, 9}", 4: "out of range", -4: "out of range",
		}},
		{"erase", rows + "r = SequenceErase(s,p);" + join, map[int]string{
			1: "float32[2,2] {1, 2, 5, 6}", -3: "float32[2,2] {3, 4, 5, 6}", 3: "out of range", -4: "out of range",
		}},
		{"items of several ranks", "m = ReduceMax(x)" + intAttr("keepdims", 0) +
			"; s = SequenceConstruct(x,m); y = SequenceAt(s,p);", map[int]string{0: x, 1: "6"}},
		{"a loop that collects", collect + join, map[int]string{
			1: "float32[1,2] {-1, -2}", 3: "float32[3,2] {-5, -6, -3, -4, -1, -2}", 0: "out of range",
		}},
		{
			"branches",
			"c = Greater(p,zero); r = If(c)" + nested("then_branch", "", "a = SequenceConstruct(row,x);", "a") +
				nested("else_branch", "", "b = SequenceConstruct(row);", "b") + ";" + join,
			map[int]string{1: "float32[4,2] {8, 9, 1, 2, 3, 4, 5, 6}", 0: "float32[1,2] {8, 9}"},
		},
		{
			"map", rows + "r = SequenceMap(s,row)" + nested("body", "a b", "sum = Add(a,b);", "sum") + ";" + join,
			map[int]string{0: "float32[3,2] {9, 11, 11, 13, 13, 15}"},
		},
		{"optional", maybe + orRow, map[int]string{1: x, 0: "float32[1,2] {8, 9}"}},
		{"empty optional", maybe + "y = OptionalGetElement(o);", map[int]string{1: x, 0: "out of range"}},
		{
			"a loop that carries an optional",
			"none = Optional()" + noFloat + "; o = Loop(p,_,none)" +
				nested("body", "i go old", "new = Optional(x);", "go new") + ";" + orRow,
			map[int]string{0: "float32[1,2] {8, 9}", 2: x},
		},
	} {
		for _, size := range []string{"size: 3", `symbol: "n"`} {
			t.Run(c.name+" with "+size, func(t *testing.T) {
				m, err := sequenceModel(t, size, c.nodes)
				if err != nil {
					t.Fatal(err)
				}
				written, _ := encode(t, m, 17)
				for _, g := range []*graph.Graph{m.Graph, canonicalized(t, decode(t, written).Graph)} {
					for p, want := range c.want {
						checkRun(t, g, fmt.Sprintf("%s, int64[] {%d}", x, p), want)
					}
				}
			})
		}
	}
}

func canonicalized(t *testing.T, g *graph.Graph) *graph.Graph {
	t.Helper()
	if err := canonical.Pipeline().Run(t.Context(), g, nil); err != nil {
		t.Fatal(err)
	}
	return g
}

func checkRun(t *testing.T, g *graph.Graph, inputs, want string) {
	t.Helper()
	got, err := opstest.Run(g, opstest.Tensors(t, inputs)...)
	if want == "out of range" {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("on %s the error is %v, want %q", inputs, err, want)
		}
		return
	}
	if err == nil {
		err = opstest.Compare(got, opstest.Tensors(t, want), opstest.Rounding)
	}
	if err != nil {
		t.Errorf("on %s: %v", inputs, err)
	}
}

func TestKnownSequenceLeavesOnlyASplit(t *testing.T) {
	m, err := sequenceModel(t, "size: 3", "s = SplitToSequence(x); r = SequenceInsert(s,row,zero);"+
		"a = SequenceAt(r,last); b = SequenceAt(r,zero); y = Add(a,b);")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for n := range canonicalized(t, m.Graph).Walk() {
		got = append(got, n.Op().Name)
	}
	if !slices.Equal(got, []string{"Split", "Add"}) {
		t.Errorf("the graph is\n%v", m.Graph)
	}
}

func TestMisusedSequences(t *testing.T) {
	const rows = "s = SplitToSequence(x);"
	for nodes, want := range map[string]string{
		"y = SplitToSequence(x);":                                 `output "y": it is a sequence, want a tensor`,
		rows + "y = Neg(s);":                                      `Neg node "y": input 0: it is a sequence`,
		"y = SequenceLength(x);":                                  "input 0 is a tensor, want a sequence",
		rows + "y = SequenceAt(s);":                               "input 1 is required",
		rows + "y = SequenceAt(s,sizes);":                         "want one integer",
		rows + "r = SequenceInsert(s,p); y = SequenceLength(r);":  "a sequence of float32 can't hold int64",
		"s = SplitToSequence(x,zero); y = SequenceLength(s);":     "want at least 1",
		"o = Optional(); y = OptionalHasElement(o);":              "neither an input nor an element type",
		rows + "y = ConcatFromSequence(s);":                       `attribute "axis" is required`,
		"s = SplitToSequence(x)" + intAttr("axis", 2) + ";":       "out of range",
		rows + "r = SequenceConstruct(s); y = SequenceLength(r);": "want a tensor",
	} {
		if _, err := sequenceModel(t, "size: 3", nodes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q", nodes, err, want)
		}
	}
}

// Nodes that are wired at random mostly make no sense, and must get an error for it.
func TestRandomSequenceNodesNeverPanic(t *testing.T) {
	operators := strings.Fields(`SplitToSequence SplitToSequence SequenceConstruct SequenceEmpty SequenceInsert
		SequenceErase SequenceAt SequenceLength ConcatFromSequence Optional OptionalHasElement OptionalGetElement
		Identity If Loop SequenceMap`)
	r, ran := rand.New(rand.NewPCG(1, 2)), 0
	data := opstest.Tensors(t, "float32[3,2] {...}, int64[] {1}")
	for range 40 {
		names, nodes := strings.Fields("x p zero last sizes row _"), ""
		pick := func() string { return names[len(names)-1-r.IntN(1+r.IntN(len(names)))] }
		for i := range 40 {
			op, name := operators[r.IntN(len(operators))], fmt.Sprint("v", i)
			inputs := strings.Join([]string{pick(), pick(), pick()}[:r.IntN(4)], ",")
			fields := map[string]string{
				"ConcatFromSequence": intAttr("axis", r.IntN(4)-2) + intAttr("new_axis", r.IntN(2)),
				"If":                 nested("then_branch", "", "", pick()) + nested("else_branch", "", "", pick()),
				"Loop":               nested("body", "i go old", "", "go "+pick()),
				"SequenceMap":        nested("body", "item", "", pick()),
			}[op]
			inputs = cmp.Or(map[string]string{"If": "flag", "Loop": "p,_," + pick()}[op], inputs)
			node := fmt.Sprintf("%s = %s(%s)%s;", name, op, inputs, fields)
			const flag = "flag = Greater(p,zero);"
			if _, err := sequenceModel(t, "size: 3", flag+nodes+node+"y = Identity(x);"); err != nil {
				checkNoPanic(t, node, err)
				continue
			}
			names, nodes = append(names, name), nodes+node
			if m, err := sequenceModel(t, "size: 3", flag+nodes+"y = Identity("+name+");"); err == nil {
				_, err = opstest.Run(canonicalized(t, m.Graph), data...)
				checkNoPanic(t, nodes, err)
				ran++
			}
		}
	}
	if ran < 100 {
		t.Errorf("only %d graphs could be run", ran)
	}
}

func checkNoPanic(t *testing.T, nodes string, err error) {
	t.Helper()
	if err != nil && panicked.MatchString(err.Error()) {
		t.Errorf("%s: %v", nodes, err)
	}
}
