package models_test

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

// spelling lists the operators of nodes, each with its number of inputs and its attributes' names.
func spelling(nodes []*onnxpb.Node) string {
	var words []string
	for _, n := range nodes {
		word := n.GetOpType() + "/" + string(rune('0'+len(n.Inputs)))
		for _, a := range n.Attributes {
			word += ":" + a.GetName()
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func onImage(statements string) string {
	return "graph(x: float32[n,2,3,5]) { " + statements + " return y }"
}

// newer pairs graphs that opset 13 can't say as they are with the spelling that it has for them.
var newer = []struct{ graph, want string }{
	{onImage(`y = ReduceMean(x, [1, -1])`), "ReduceMean/1:axes"},
	{onImage(`y = ReduceSum(x, [1])`), "ReduceSum/2"},
	{onImage(`y = ReduceMax(x) {noop_with_empty_axes: 1}`), "Unsqueeze/2 ReduceMax/1:axes:keepdims"},
	{onImage(`a = Identity([2])  y = ReduceMin(x, a)`), "ReduceMin/1:axes"},
	{onImage(`a, y = Split(x) {axis: 1, num_outputs: 2}`), "Split/1:axis"},
	{onImage(`a, y = Split(x) {axis: 3, num_outputs: 2}`), "Split/2:axis"},
	{onImage(`y = Pad(x, [1, 0, 2, 3], _, [-1, 1])`), "Pad/2"},
	{onImage(`y = Resize(x, _, float32[1] {2}) {axes: [2]}`), "Resize/3"},
	{onImage(`y = Resize(x, _, _, [4, 6]) {axes: [3, 2], antialias: 0}`), "Shape/1 ScatterElements/3 Resize/4"},
	{onImage(`y = Shape(x) {start: 1, end: -1}`), "Shape/1 Slice/3"},
	{onImage(`y = Reshape(x, [-1, 5]) {allowzero: 1}`), "Reshape/2"},
	{`graph(x: float32[0,3]) { y = Reshape(x, [3, 0]) {allowzero: 1}  return y }`, "Reshape/2"},
	{onImage(`y = Cast(x) {to: 6, saturate: 0}`), "Cast/1:to"},
	{onImage(`y = AveragePool(x) {kernel_shape: [2, 2], dilations: [1, 1]}`), "AveragePool/1:kernel_shape"},
	{
		onImage(`y = MaxPool(x) {kernel_shape: [1, 1], strides: [3, 2], ceil_mode: 1}`),
		"MaxPool/1:kernel_shape:strides",
	},
	{
		onImage(`y = MaxPool(x) {kernel_shape: [2, 2], strides: [2, 2], ceil_mode: 1}`),
		"MaxPool/1:ceil_mode:kernel_shape:strides",
	},
	{onImage(`y = QuantizeLinear(x, 0.25) {output_dtype: 3, block_size: 0}`), "QuantizeLinear/3"},
	{onImage(`y = DequantizeLinear(int8[2] {1, -3}, 0.25) {output_dtype: 1}`), "DequantizeLinear/2"},
	{
		`graph(x: float32[2,3,4], h: float32[2,1,5]) { w = float32[1,15,4] {...}  r = float32[1,15,5] {...}
			y, last = GRU(x, w, r, _, _, h) {hidden_size: 5, layout: 1}  return y, last }`,
		"Transpose/1:perm Transpose/1:perm GRU/6:hidden_size Transpose/1:perm Transpose/1:perm",
	},
}

// wantSameResults runs both graphs on one sample.
func wantSameResults(t *testing.T, got, want *graph.Graph) {
	t.Helper()
	expected, err := run(t.Context(), want, sample(want))
	must(t, err)
	results, err := run(t.Context(), got, sample(want))
	must(t, err)
	for name, e := range expected {
		r := results[name]
		if r == nil || r.String() != e.String() || !slices.EqualFunc(
			tensor.Data[float64](r.Cast(tensor.Float64)), tensor.Data[float64](e.Cast(tensor.Float64)),
			func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
			t.Errorf("output %q differs in\n%vfrom\n%v", name, got, want)
		}
	}
}

func TestOlderOpsets(t *testing.T) {
	for _, c := range newer {
		t.Run(c.want, func(t *testing.T) {
			m := &models.Model{Graph: parse(t, c.graph)}
			before := m.Graph.String()
			for opset := 13; opset <= models.NewestOpset; opset++ {
				data, file := encode(t, m, opset)
				if got := spelling(file.Graph.Nodes); opset == 13 && got != c.want {
					t.Errorf("written as %s", got)
				}
				wantSameResults(t, decode(t, data).Graph, m.Graph)
			}
			if after := m.Graph.String(); after != before {
				t.Errorf("writing changed the graph to\n%s", after)
			}
		})
	}
}

func TestFeaturesThatAnOpsetLacks(t *testing.T) {
	for text, want := range map[string]string{
		onImage(`y = Pad(x, [1, 1], _, [3]) {mode: "wrap"}`):                     `mode="wrap" needs opset 19`,
		onImage(`y = AveragePool(x) {kernel_shape: [2, 2], dilations: [1, 2]}`):  "needs opset 19",
		`graph(x: int8[2]) { y = Add(x, x)  return y }`:                          "int8 for input 0 needs opset 14",
		`graph(x: float32[2,2], a: int64[1]) { y = ReduceMean(x, a)  return y }`: "axes are not constant",
	} {
		m := &models.Model{Graph: parse(t, text)}
		_, err := m.Encode(models.WriteOptions{Opset: 13})
		wantError(t, err, `node "y"`, "opset 13", want)
		encode(t, m, 19)
	}
}

func TestDefaultOpsetIsOneThatONNXRuntimeLoads(t *testing.T) {
	data, _ := encode(t, &models.Model{Graph: parse(t, onImage(`y = GeGLU(x, x)`)), Opset: 29}, 0)
	if got := decode(t, data).Opset; got != 27 {
		t.Errorf("written at opset %d, want 27", got)
	}
}

func TestDefaultOpsetRisesToWhatTheGraphNeeds(t *testing.T) {
	for text, want := range map[string]int{
		`graph(x: float32[2]) { y = Neg(x)  return y }`:            17,
		`graph(x: float32[2]) { y = Cast(x) {to: 22}  return y }`:  21,
		`graph(x: bfloat16[2]) { y = Sin(x)  return y }`:           22,
		`graph(x: float32[2]) { y = Mod(x, 3)  return y }`:         28,
		`graph(x: float32[2]) { y = Log1p(x)  return y }`:          29,
		`graph(i: int32[1]) { y = GatherND([5, 6], i)  return y }`: 17,
	} {
		data, _ := encode(t, &models.Model{Graph: parse(t, text), Opset: 17}, 0)
		if got := decode(t, data).Opset; got != want {
			t.Errorf("%s is written at opset %d, want %d", text, got, want)
		}
	}
}

func TestInterfaceSurvives(t *testing.T) {
	const ports = `name: "g" doc: "a graph" metadata {key: "k" value: "v"}
		inputs {name: "x" doc: "pixels" type {denotation: "IMAGE" tensor {dtype: 1
			shape {dims [{symbol: "n" denotation: "DATA_BATCH"}, {symbol: "?"}, {size: -1}, {}, {size: 4}]}}}}
		outputs {name: "y" type {tensor {dtype: 1 shape {dims [{symbol: "m"}, {symbol: "?"}, {}, {size: 2}, {}]}}}}`
	source := message(t, `ir_version: 8 producer_name: "p" producer_version: "1" domain: "d" model_version: 7
		doc: "a model" metadata [{key: "a" value: "1"}, {key: "b" value: "\xff"}] imports {domain: "" version: 17}
		graph {nodes {op_type: "Neg" name: "flip" inputs: "x" outputs: "y"} `+ports+`}`)
	_, got := encode(t, decode(t, marshal(t, source)), 0)
	if diff := cmp.Diff(source, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestAwkwardOutputs(t *testing.T) {
	g := parse(t, `graph(x: float32[2], c: bool[]) {
		k = float32[2] {1, 2}
		a = Neg(x)  b = Abs(a)
		y, z = If(c) {then_branch: graph() { return a, k }, else_branch: graph() { d = Neg(b)  return d, d }}
		return x, copy: x, k, b: a, a: b, again: a, y, y, z }`)
	data, file := encode(t, &models.Model{Graph: g}, 0)
	var names []string
	for _, p := range file.Graph.Outputs {
		names = append(names, p.GetName())
	}
	if got, want := strings.Join(names, " "), "x copy k b a again y y z"; got != want {
		t.Errorf("the outputs are %s, want %s", got, want)
	}
	back := decode(t, data)
	wantSameResults(t, back.Graph, g)
	if again, _ := encode(t, back, 0); !bytes.Equal(again, data) {
		t.Error("a second round trip changed the file")
	}

	clash := &models.Model{Graph: parse(t, `graph(x: float32[2]) { y = Neg(x)  return x: y }`)}
	_, err := clash.Encode(models.WriteOptions{})
	wantError(t, err, `output "x"`)
}

func TestNamesAndConstants(t *testing.T) {
	g := parse(t, `graph(x: float32[2]) {
		t0 = Mul(x, 0.5) @scale
		q = QuantizeLinear(t0, 0.5) @layer  d = DequantizeLinear(q, 0.5) @layer  y = Add(d, 2) @layer
		return y }`)
	_, file := encode(t, &models.Model{Graph: g}, 0)
	var got []string
	for _, n := range file.Graph.Nodes {
		got = append(got, n.GetName()+"("+strings.Join(n.Inputs, ",")+")")
	}
	want := []string{"scale(x,t1)", "(t0,t1)", "(q,t1)", "layer(d,t2)"}
	if !slices.Equal(got, want) || len(file.Graph.Initializers) != 2 {
		t.Errorf("wrote %v and %d initializers, want %v and 2", got, len(file.Graph.Initializers), want)
	}
}

func TestWeightsHaveTheirOwnZeroPoints(t *testing.T) {
	g := parse(t, `graph(x: float32[2]) {
		a = DequantizeLinear(int8[2] {1, 2}, 0.5, int8[] {0})  b = DequantizeLinear(int8[2] {3, 4}, 0.5, int8[] {0})
		s = Add(a, b)  y = Add(x, s)
		return y }`)
	_, file := encode(t, &models.Model{Graph: g}, 0)
	if a, b := file.Graph.Nodes[0].Inputs, file.Graph.Nodes[1].Inputs; a[1] != b[1] || a[2] == b[2] {
		t.Errorf("the weights are made from %v and %v, want one scale and two zero points", a, b)
	}
}

// custom returns an operator that expands to another, or to nothing.
func custom(name string, since int, into string) *graph.Op {
	op := *ops.Standard().Lookup("Neg")
	op.Name, op.Since, op.Attrs, op.Expand = name, since, graph.Attrs{"times": 1}, nil
	if into != "" {
		op.Expand = func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
			return []*graph.Value{b.Op("Mul", b.Op(into, n.Input(0)), b.Float(float32(n.Int("times"))))}, nil
		}
	}
	return &op
}

var extended = ops.Standard().With(
	custom("Late", 20, "Neg"), custom("qcompile.Outer", 0, "Late"), custom("qcompile.Bare", 0, ""),
	custom("qcompile.Endless", 0, "qcompile.Endless"), custom("vendor.Own", 0, ""), custom("qcompile.LSTMP", 0, "Late"),
)

func withCustom(t *testing.T, statements string) *models.Model {
	g, err := graph.Parse(extended, onImage(statements))
	must(t, err)
	return &models.Model{Graph: g}
}

func TestExpansion(t *testing.T) {
	m := withCustom(t, `a = qcompile.Outer(x)  y = vendor.Own(a)`)
	for opset, want := range map[int]string{19: "Neg/1 Mul/2 Mul/2 Own/1", 20: "Late/1 Mul/2 Own/1"} {
		_, file := encode(t, m, opset)
		if got := spelling(file.Graph.Nodes); got != want || onnxpb.Version(file.Imports, "vendor") != 1 {
			t.Errorf("opset %d has %s and imports %v, want %s", opset, got, file.Imports, want)
		}
	}
	for op, want := range map[string]string{"qcompile.Bare": "no expansion", "qcompile.Endless": "never ends"} {
		_, err := withCustom(t, "y = "+op+"(x)").Encode(models.WriteOptions{})
		wantError(t, err, op, want)
	}
}

func TestWrittenAsFunction(t *testing.T) {
	m := withCustom(t, `a = qcompile.LSTMP(x) {times: 2}  b = qcompile.LSTMP(a) {times: 3}
		y = qcompile.LSTMP(b) {times: 2}`)
	data, file := encode(t, m, 0)
	if len(file.Functions) != 2 || file.GetIrVersion() != 8 {
		t.Errorf("wrote %d functions at IR version %d, want 2 at 8", len(file.Functions), file.GetIrVersion())
	}
	if got, want := spelling(file.Graph.Nodes), "LSTMP/1:times LSTMP_1/1:times LSTMP/1:times"; got != want {
		t.Errorf("the calls are %s, want %s", got, want)
	}
	back, err := models.Decode(data, models.ReadOptions{Ops: extended})
	must(t, err)
	if back.Graph.String() != m.Graph.String() {
		t.Errorf("read back\n%v", back.Graph)
	}

	plain := new(graph.OpSet).With(extended.Lookup("Neg"), extended.Lookup("Mul"))
	inlined, err := models.Decode(data, models.ReadOptions{Ops: plain})
	must(t, err)
	wantSameResults(t, inlined.Graph, parse(t, onImage(`y = Mul(x, -12)`)))
}
