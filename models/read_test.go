package models_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
)

// readable pairs files with the graphs that they hold.
var readable = map[string]struct{ file, want string }{
	"nodes out of order": {
		xToY(`nodes {op_type: "Abs" inputs: "a" outputs: "y"} nodes {op_type: "Neg" inputs: "x" outputs: "a"}`),
		`graph(x: float32[2]) { a = Neg(x)  y = Abs(a)  return y }`,
	},
	"weights among the inputs": {
		xToY(`inputs {name: "w" VECTOR} initializers {name: "w" dtype: 1 dims: 2 floats: [1, 2]}
			nodes {op_type: "Add" inputs: ["x", "w"] outputs: "y"}`),
		`graph(x: float32[2]) { w = float32[2] {1, 2}  y = Add(x, w)  return y }`,
	},
	"constant nodes": {
		`OPSET graph {outputs [{name: "a"}, {name: "b"}, {name: "c"}, {name: "d"}, {name: "e"}]
			nodes {op_type: "Constant" outputs: "a" attributes {name: "value_float" kind: FLOAT float: 1.5}}
			nodes {op_type: "Constant" outputs: "b" attributes {name: "value_floats" kind: FLOATS floats: [1, 2]}}
			nodes {op_type: "Constant" outputs: "c" attributes {name: "value_int" kind: INT int: 3}}
			nodes {op_type: "Constant" outputs: "d" attributes {name: "value_ints" kind: INTS}}
			nodes {op_type: "Constant" outputs: "e"
				attributes {name: "value" kind: TENSOR tensor {dtype: 2 raw: "a"}}}}`,
		`graph() { a = float32[] {1.5}  b = float32[2] {1, 2}  c = int64[] {3}  d = int64[0] {}  e = uint8[] {97}
			return a, b, c, d, e }`,
	},
	"narrow elements in wide lists": {
		`graph {outputs [{name: "a"}, {name: "b"}, {name: "c"}, {name: "d"}]
			initializers [{name: "a" dtype: 3 dims: 2 int32s: [-128, 5]}, {name: "b" dtype: 10 int32s: 0x3c00},
				{name: "c" dtype: 12 uint64s: 4000000000}, {name: "d" dtype: 9 dims: 2 raw: "\0\7"}]}`,
		`graph() { a = int8[2] {-128, 5}  b = float16[] {1}  c = uint32[] {4000000000}  d = bool[2] {0, 1}
			return a, b, c, d }`,
	},
	"spare imports": {
		`imports [{domain: "ai.onnx" version: 7}, {domain: "ai.onnx.ml" version: 2}] ` +
			xToY(`nodes {op_type: "Softmax" domain: "ai.onnx" inputs: "x" outputs: "y"}`),
		`graph(x: float32[2]) { y = Softmax(x)  return y }`,
	},
	"omitted last output": {
		xToY(`nodes {op_type: "Dropout" inputs: "x" outputs: ["y", ""]}`),
		`graph(x: float32[2]) { y = Dropout(x)  return y }`,
	},
	"unknown sizes": {
		`graph {outputs {name: "x"} inputs {name: "x" type {tensor {dtype: 1
			shape {dims [{symbol: "n"}, {symbol: "?"}, {symbol: "-1"}, {size: -1}, {}, {size: 0}]}}}}}`,
		`graph(x: float32[n,?,?,?,?,0]) { return x }`,
	},
	"shadowed and late names in branches": {
		xToY(`inputs {name: "c" FLAG}
			nodes {op_type: "If" name: "if" inputs: "c" outputs: "y"
				attributes {name: "then_branch" kind: GRAPH graph {outputs {name: "x"}
					nodes {op_type: "Add" inputs: ["x", "late"] outputs: "x"}}}
				attributes {name: "else_branch" kind: GRAPH graph {outputs {name: "own"}
					nodes {op_type: "Abs" inputs: "x" outputs: "own"}}}}
			nodes {op_type: "Neg" inputs: "x" outputs: "late"}`),
		`graph(x: float32[2], c: bool[]) {
			late = Neg(x)
			y = If(c) {then_branch: graph() { if/then_branch/x = Add(x, late)  return x: if/then_branch/x },
				else_branch: graph() { own = Abs(x)  return own }}
			return y }`,
	},
	"functions": {
		xToY(`nodes {op_type: "F" domain: "d" name: "one" inputs: "x" outputs: "a"
				attributes {name: "k" kind: FLOAT float: 3}}
			nodes {op_type: "F" domain: "d" name: "two" inputs: "a" outputs: "y"}`) + `
		functions {name: "F" domain: "d" inputs: ["v", "omitted"] outputs: "w" imports {version: 9}
			defaults {name: "k" kind: FLOAT float: 2}
			nodes {op_type: "Clip" inputs: "v" outputs: "u"
				attributes [{name: "max" kind: FLOAT reference: "k"}, {name: "min" kind: FLOAT reference: "absent"}]}
			nodes {op_type: "Neg" inputs: "u" outputs: "w"}}`,
		`graph(x: float32[2]) { one/u = Clip(x, _, 3)  a = Neg(one/u)
			two/u = Clip(a, _, 2)  y = Neg(two/u)  return y }`,
	},
	"an operator before a function": {
		xToY(`nodes {op_type: "Neg" inputs: "x" outputs: "y"}`) +
			`functions {name: "Neg" inputs: "v" outputs: "w" nodes {op_type: "Nothing" inputs: "v" outputs: "w"}}`,
		`graph(x: float32[2]) { y = Neg(x)  return y }`,
	},
}

func TestRead(t *testing.T) {
	for name, c := range readable {
		t.Run(name, func(t *testing.T) { wantGraph(t, decode(t, marshal(t, message(t, c.file))).Graph, c.want) })
	}
}

func weight(fields string) string { return xToY(`initializers {name: "y" ` + fields + `}`) }

func node(op, fields string) string {
	return xToY(`nodes {op_type: "` + op + `" name: "n" outputs: "y" ` + fields + `}`)
}

// damaged maps files to what their errors must say.
var damaged = map[string]string{
	``:                                "it has no graph",
	`OPSET graph {}`:                  "no outputs",
	xToY(``):                          `output "y": "y" is not defined`,
	xToY(`inputs {}`):                 "no element type",
	xToY(`inputs {VECTOR}`):           "has no name",
	xToY(`inputs {name: "x" VECTOR}`): `"x" is defined twice`,

	xToY(`inputs {type {tensor {dtype: 1 shape {dims {size: 0x7fffffffffffffff}}}}}`): "too large",
	xToY(`outputs {name: "x" FLAG} initializers {name: "y" dtype: 1 floats: 1}`):      `"x" is declared as bool`,

	weight(`dtype: 1 dims: -1`):                       "negative size",
	weight(`dtype: 1 dims: [4294967296, 4294967296]`): "too large",
	weight(`dtype: 1 dims: [65536, 65536]`):           "over a limit",
	weight(`dtype: 1 dims: 3 raw: "abcd"`):            `initializer "y": float32[3] needs 3 elements`,
	weight(`dtype: 7 dims: 3 int64s: 1`):              "needs 3 elements",
	weight(`dims: 1`):                                 "element type undefined",
	weight(`dtype: 257`):                              "element type 257",

	weight(`dtype: 1 location: EXTERNAL external {key: "location" value: "w"}`): "has no folder",

	node("Neg", `inputs: "y"`):              `Neg node "n": "y" depends on itself`,
	node("Neg", `inputs: "z"`):              `Neg node "n": "z" is not defined`,
	node("Neg", `inputs: "x" outputs: "x"`): `"x" is defined twice`,
	node("Add", `inputs: "x"`):              `Add node "n": has 1 inputs`,
	node("Split", ``):                       "input 0 is required",
	node("Constant", ``):                    "it has 0 attributes",
	node("Elu", `inputs: "x" attributes {name: "alpha" kind: INT}`):                                "want float32",
	node("Elu", `inputs: "x" attributes {name: "alpha"}`):                                          "UNDEFINED",
	node("Elu", `inputs: "x" attributes [{name: "alpha" kind: FLOAT}, {name: "alpha" kind: INT}]`): "given twice",

	strings.Replace(node("Neg", `inputs: "x"`), "OPSET", "imports {version: 6}", 1):  "opset 6, want 7",
	strings.Replace(node("Neg", `inputs: "x"`), "OPSET", "imports {version: 99}", 1): "opset 99",
	strings.Replace(node("Neg", `inputs: "x"`), "OPSET", "", 1):                      "imports no ONNX opset",

	node("F", ``) + `functions [{name: "F" nodes {op_type: "G"}}, {name: "G" nodes {op_type: "F"}}]`: "calls itself",
	node("F", ``) + `functions [{name: "F"}, {name: "F"}]`:                                           "defined twice",
	node("F", ``) + `functions {name: "F"}`:                                                          "no output 0",
}

func TestDamaged(t *testing.T) {
	for file, want := range damaged {
		_, err := models.Decode(marshal(t, message(t, file)), models.ReadOptions{})
		wantError(t, err, want)
	}
}

func TestImpostors(t *testing.T) {
	for data, want := range map[string]string{
		"version https://git-lfs.github.com/spec/v1\noid sha256:": "git lfs pull",
		"PK\x03\x04\x00\x00":                   "PyTorch checkpoint",
		"\x80\x02\x8a\nl\xfc":                  "PyTorch checkpoint",
		"<!DOCTYPE html>":                      "a web page",
		"\x80\x05\x95":                         "pickle",
		"\xe8\x01\x00\x00\x00\x00\x00\x00{\"w": "safetensors",
		"plain text":                           "not an ONNX model",
		"\x3a\xff\xff\xff\xff\xff\xff\xff\x7f": "cut short",
	} {
		_, err := models.Decode([]byte(data), models.ReadOptions{})
		wantError(t, err, want)
	}
}

func TestTruncated(t *testing.T) {
	data, _ := encode(t, &models.Model{Graph: parse(t, weighted)}, 0)
	for size := 0; size < len(data); size += 1 + size/16 {
		if _, err := models.Decode(data[:size], models.ReadOptions{}); err == nil {
			t.Errorf("the first %d of %d bytes were accepted", size, len(data))
		}
	}
}

func TestUnsupported(t *testing.T) {
	file := xToY(`
		inputs {name: "words" type {tensor {dtype: 8}}} inputs {name: "list" type {sequence {}}}
		sparse_initializers {values {name: "thin"}}
		nodes [{op_type: "Twist" domain: "vendor" name: "a"}, {op_type: "Twist" domain: "vendor" outputs: "b"}]
		nodes {op_type: "If" attributes {name: "then_branch" kind: GRAPH graph {nodes {op_type: "Neg" name: "c"
			attributes {name: "twice" kind: INT}}}}}
		nodes {op_type: "F"}`) +
		`functions {name: "F" nodes {op_type: "Cast" name: "d" attributes {name: "to" kind: INT int: 17}}}`
	_, err := models.Decode(marshal(t, message(t, file)), models.ReadOptions{})
	got, ok := errors.AsType[*models.UnsupportedError](err)
	if !ok || !errors.Is(err, errors.ErrUnsupported) {
		t.Fatalf("the error is %v", err)
	}
	want := map[string][]string{
		`operator "vendor.Twist"`:           {`node "a"`, `node "b"`},
		`attribute "twice" of Neg`:          {`node "c"`},
		"element type float8e4m3fn":         {`node "d"`},
		"element type string":               {`input "words"`},
		"sparse tensors":                    {`initializer "thin"`},
		"values that are not dense tensors": {`input "list"`},
	}
	if diff := cmp.Diff(want, got.Features); diff != "" {
		t.Error(diff)
	}
}

// calls returns a file with a chain of functions, each of which calls the next a number of times.
func calls(depth, times int) string {
	file := node("F0", `inputs: "x"`)
	for i := range depth {
		file += fmt.Sprintf(`functions {name: "F%d" inputs: "v0" outputs: "v%d"`, i, times)
		for j := range times {
			file += fmt.Sprintf(` nodes {op_type: "F%d" inputs: "v%d" outputs: "v%d"}`, i+1, j, j+1)
		}
		file += "}"
	}
	return strings.ReplaceAll(file, fmt.Sprintf(`"F%d"`, depth), `"Neg"`)
}

func TestLimits(t *testing.T) {
	const branch = `nodes {op_type: "If" attributes {name: "then_branch" kind: GRAPH graph {`
	for name, c := range map[string]struct {
		file   string
		limits graph.Limits
		over   bool
	}{
		"calls":         {calls(64, 1), graph.Limits{}, false},
		"deep calls":    {calls(65, 1), graph.Limits{}, true},
		"allowed calls": {calls(65, 1), graph.Limits{Nesting: 65}, false},
		"deep graphs":   {xToY(strings.Repeat(branch, 65) + strings.Repeat("}}}", 65)), graph.Limits{}, true},
		"growth":        {calls(8, 2), graph.Limits{}, false},
		"tight growth":  {calls(8, 2), graph.Limits{FoldBytes: 10_000}, true},
		"blow-up":       {calls(60, 9), graph.Limits{}, true},
		"tensor":        {weight(`dtype: 1 floats: 1`), graph.Limits{TensorBytes: 3}, true},
	} {
		_, err := models.Decode(marshal(t, message(t, c.file)), models.ReadOptions{Limits: c.limits})
		if c.over && !errors.Is(err, graph.ErrLimit) || !c.over && err != nil {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

// chain returns a file of nodes in a row, listed backwards.
func chain(t testing.TB, nodes int) []byte {
	m := message(t, xToY(""))
	last := "x"
	for i := range nodes {
		n := &onnxpb.Node{OpType: new("Neg"), Name: new("same"), Inputs: []string{last}}
		last = fmt.Sprint("v", i)
		if i == nodes-1 {
			last = "y"
		}
		n.Outputs = []string{last}
		m.Graph.Nodes = append(m.Graph.Nodes, n)
	}
	slices.Reverse(m.Graph.Nodes)
	return marshal(t, m)
}

func TestLongChain(t *testing.T) {
	names := map[string]bool{}
	for n := range decode(t, chain(t, 5000)).Graph.Nodes() {
		names[n.Name()] = true
	}
	if len(names) != 5000 {
		t.Errorf("the nodes have %d names, want 5000", len(names))
	}
}

func BenchmarkChain(b *testing.B) {
	for _, nodes := range []int{5_000, 50_000} {
		data := chain(b, nodes)
		m := decode(b, data)
		b.Run(fmt.Sprint("read/", nodes), func(b *testing.B) {
			for b.Loop() {
				_, _ = models.Decode(data, models.ReadOptions{})
			}
		})
		b.Run(fmt.Sprint("write/", nodes), func(b *testing.B) {
			for b.Loop() {
				_, _ = m.Encode(models.WriteOptions{})
			}
		})
	}
}
