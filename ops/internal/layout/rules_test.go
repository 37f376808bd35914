package layout_test

import (
	"cmp"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/opstest"
)

// last returns the node that ends a graph which has x's symbolic sizes at hand.
func last(t *testing.T, nodes string) *graph.Node {
	t.Helper()
	return opstest.Parse(t, `graph(x: float32[batch,seq,768], vague: float32[?,?,6], any: float32[*]) {
		shape = Shape(x)
		length = Gather(shape, int64[] {1})
		batch = Slice(shape, [0], [1])
		seq = Unsqueeze(length, [0])
		`+nodes+`
		return y
	}`).Outputs()[0].Value.Producer()
}

func TestSymbolicShapes(t *testing.T) {
	for _, c := range []struct{ nodes, want string }{
		{"to = Concat(batch, seq, [12, -1]) {axis: 0}\ny = Reshape(x, to)", "float32[batch,seq,12,64]"},
		{"y = Reshape(x, [-1, 64])", `float32["12*batch*seq",64]`},
		{"rows = Flatten(x) {axis: 2}\nto = Concat(batch, [-1, 768]) {axis: 0}\ny = Reshape(rows, to)",
			"float32[batch,seq,768]"},
		{"y = Reshape(vague, [0, 0, 2, -1])", "float32[?,?,2,3]"},
		{"y = Reshape(any, [0, 2, -1])", "float32[?,2,?]"},
		{"y = Slice(int64[1,512] {...}, [0], seq, [1])", "int64[1,seq]"},
		{"y = Slice(x, [0, 1], [9223372036854775807, 3], [1, 0])", "float32[?,seq,768]"},
		{"y = Slice(x, [0], [-1], [1])", "float32[batch,?,768]"},
		{"y = Range(int64[] {0}, length, int64[] {1})", "int64[seq]"},
		{"ones = ConstantOfShape([2]) {value: int64[1] {1}}\nto = Concat(batch, ones) {axis: 0}\ny = Expand(1, to)",
			"float32[batch,1,1]"},
		{"to = Expand(seq, [2])\ny = ConstantOfShape(to)", "float32[seq,seq]"},
		{"size = Size(x)\nto = Reshape(size, [1])\ny = Reshape(x, to)", `float32["768*batch*seq"]`},
		{"y = Concat(x, any, x) {axis: 2}", "float32[batch,seq,?]"},
		{"y = Pad(x, [1, 1], _, [-1])", "float32[batch,seq,770]"},
		{"y = Tile(x, [1, 2, 2])", `float32[batch,"2*seq",1536]`},
		{"y = Transpose(any) {perm: [1, 0]}", "float32[?,?]"},
		{"y = Squeeze(x)", "float32[*]"},
	} {
		if got := last(t, c.nodes).Output(0).Type().String(); got != c.want {
			t.Errorf("%s\ngives %s, want %s", c.nodes, got, c.want)
		}
	}
}

func TestQuantizationRules(t *testing.T) {
	for node, want := range map[string]graph.Role{
		`Transpose(x)`:                                graph.Movement,
		`Transpose(shape)`:                            0,
		`Pad(x, [1, 1], 0, [1])`:                      graph.Movement,
		`Pad(x, [1, 1], 2, [1])`:                      0,
		`Pad(x, [1, 1], 2, [1]) {mode: "edge"}`:       graph.Movement,
		`Concat(x, x) {axis: 0}`:                      graph.Arithmetic,
		`Concat(any, float32[1] {1}) {axis: 0}`:       0,
		`Gather(float32[64,16] {...}, seq)`:           graph.Layer,
		`Gather(float32[8,16] {...}, seq)`:            0,
		`Gather(float32[64,16] {...}, seq) {axis: 1}`: 0,
	} {
		n := last(t, "y = "+node)
		if q, err := n.Op().Quantize(n); (err != nil) != (want == 0) || err == nil && q.Role != want {
			t.Errorf("%s has role %d and error %v, want role %d", node, q.Role, err, want)
		}
	}
}

func TestIntConcat(t *testing.T) {
	const same = `uint8[2,1] {0, 255}, 0.5, uint8[] {10}`
	opstest.Check(t, []opstest.Case{
		{Node: `qcompile.IntConcat(` + same + `, 0.5) {axis: 1}`, Err: "want at least 5"},
		{Node: `qcompile.IntConcat(` + same + `, 0.5, 0) {axis: 1}`, Err: "uint8 zero point"},
	})
	got, err := opstest.Node(
		`qcompile.IntConcat(`+same+`, uint8[2,2] {0, 99, 101, 255}, 1, uint8[] {100}, 0.5, uint8[] {10}) {axis: 1}`,
		1, false, false)
	want := opstest.Tensors(t, `uint8[2,3] {0, 0, 8, 255, 12, 255}`)
	if err := cmp.Or(err, opstest.Compare(got, want, opstest.Rounding)); err != nil {
		t.Error(err)
	}
}

func BenchmarkOperators(b *testing.B) {
	for _, c := range []struct{ name, input, node string }{
		{"heads", "float32[1,128,12,64]", `Transpose(x) {perm: [0, 2, 1, 3]}`},
		{"image", "uint8[1,3,224,224]", `Transpose(x) {perm: [0, 2, 3, 1]}`},
		{"frame", "float32[1,16,1,33]", `Transpose(x) {perm: [0, 2, 3, 1]}`},
		{"channels", "uint8[1,60,80,8]", `Concat(x, x, x) {axis: 3}`},
		{"border", "float32[1,32,56,56]", `Pad(x, [0, 0, 1, 1, 0, 0, 1, 1])`},
		{"broadcast", "float32[2048,1]", `Expand(x, [1, 64])`},
	} {
		b.Run(c.name, func(b *testing.B) {
			g := opstest.Parse(b, "graph(x: "+c.input+") {\ny = "+c.node+"\nreturn y\n}")
			opstest.Bench(b, g, opstest.Tensors(b, c.input+" {...}")...)
		})
	}
}
