package attention

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// Short names for the inputs of attention.
const (
	Q           = dialect.AttentionQ
	K           = dialect.AttentionK
	V           = dialect.AttentionV
	Mask        = dialect.AttentionMask
	Keep        = dialect.AttentionKeep
	QueryStarts = dialect.AttentionQueryStarts
	KeyStarts   = dialect.AttentionKeyStarts
	Scale       = dialect.AttentionScale
	ZeroPoint   = dialect.AttentionZeroPoint
)

var canonicalOp = &graph.Op{
	Name: dialect.Attention, Inputs: rule.Between(3, Keep+1), Outputs: rule.Exactly(1), Attrs: attrs(nil),
	Infer: infer, Prepare: prepare, Expand: expand,
}

var fusedOp = &graph.Op{
	Name: dialect.FusedAttention, Inputs: rule.Between(3, ZeroPoint+1), Outputs: rule.Exactly(1),
	Attrs: attrs(graph.Attrs{"columns": []int(nil)}), Infer: infer, Prepare: prepare,
}

func attrs(own graph.Attrs) graph.Attrs {
	all := graph.Attrs{"heads": 1, "scale": float32(1), "zero_empty": 0}
	maps.Copy(all, own)
	return all
}

// columnsOf returns where operand i starts in its input, whose rows have the given width, and how wide it is.
func columnsOf(n *graph.Node, i int, width graph.Dim) (first int, count graph.Dim) {
	if n.Has("columns") {
		columns := n.Ints("columns")
		return columns[2*i], graph.Fixed(columns[2*i+1] - columns[2*i])
	}
	return 0, width
}

func infer(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	in = append(in, make([]graph.Operand, ZeroPoint+1-len(in))...)
	heads := n.Int("heads")
	var widths [3]graph.Dim
	for i, what := range []string{"the queries", "the keys", "the values"} {
		first, width := columnsOf(n, i, in[i].Dim(2))
		count, _ := width.Size()
		room, fixed := in[i].Dim(2).Size()
		if in[i].DType != tensor.Float32 || !in[i].Unranked && in[i].Rank() != 3 ||
			heads <= 0 || count%heads != 0 || first < 0 || fixed && first+count > room {
			return nil, fmt.Errorf("%s are %v, want float32[batch,length,%d*size]", what, in[i].Type, heads)
		}
		widths[i] = width
	}
	queries, keys := broadcastLength(in[Q].Dim(1), in, 2), broadcastLength(in[K].Dim(1), in, 3)
	keys, sameLength := graph.Unify(keys, in[V].Dim(1))
	if _, sameWidth := graph.Unify(widths[Q], widths[K]); !sameLength || !sameWidth {
		return nil, fmt.Errorf("queries of %v, keys of %v and values of %v don't go together",
			in[Q].Type, in[K].Type, in[V].Type)
	}
	batch, err := inferBatch(in)
	y := graph.Type{DType: tensor.Float32, Dims: []graph.Dim{batch, queries, widths[V]}}
	if in[Scale].Present() {
		y.DType, err = tensor.Uint8, cmp.Or(err, checkGrid(in[Scale], in[ZeroPoint], widths[V]))
	}
	dims := []graph.Dim{graph.Fixed(heads), queries, keys}
	return []graph.Type{y}, cmp.Or(err, checkMask(in[Mask], dims...), checkMask(in[Keep], dims...))
}

// broadcastLength returns the number of queries or of keys. A single one is repeated along that axis of the masks.
func broadcastLength(length graph.Dim, in []graph.Operand, axis int) graph.Dim {
	for _, mask := range in[Mask : Keep+1] {
		if mask.Present() && length == graph.Fixed(1) {
			length = mask.Dim(axis)
		}
	}
	return length
}

// inferBatch returns the size of the result's first axis.
func inferBatch(in []graph.Operand) (graph.Dim, error) {
	operands := in[:Keep+1]
	if starts := in[KeyStarts]; starts.Present() || in[QueryStarts].Present() {
		err := cmp.Or(rule.DType("a start", starts, tensor.Int64), rule.SameDType(starts, in[QueryStarts]))
		if err != nil || in[QueryStarts].Present() {
			return in[Q].Dim(0), err
		}
		operands = []graph.Operand{in[Q], starts}
	}
	var batches []graph.Type
	for _, o := range operands {
		if o.Present() {
			batches = append(batches, graph.Type{DType: o.DType, Dims: []graph.Dim{o.Dim(0)}})
		}
	}
	t, err := rule.Broadcast(batches...)
	if err != nil {
		return graph.Dim{}, fmt.Errorf("the batches of its operands differ: %w", err)
	}
	return t.Dim(0), nil
}

// checkMask checks that a mask broadcasts to the given last dimensions.
func checkMask(mask graph.Operand, dims ...graph.Dim) error {
	if !mask.Present() || mask.Unranked {
		return nil
	}
	fits := mask.DType == tensor.Float32 && mask.Rank() == 4
	for i, d := range dims {
		own := mask.Dim(i - len(dims))
		_, equal := graph.Unify(own, d)
		fits = fits && (equal || own == graph.Fixed(1))
	}
	if !fits {
		return fmt.Errorf("the mask is %v, want float32 of rank 4 that broadcasts to end in %v", mask.Type, dims)
	}
	return nil
}

// checkGrid checks the scales and the zero point by which rows of the given width are quantized.
func checkGrid(scales, zero graph.Operand, width graph.Dim) error {
	count := graph.Product(scales.Dims...)
	if _, ok := graph.Unify(count, width); !ok && count != graph.Fixed(1) {
		return fmt.Errorf("the scales are %v, want one or %v", scales.Type, width)
	}
	if zero.DType != tensor.Uint8 || graph.Product(zero.Dims...) != graph.Fixed(1) {
		return fmt.Errorf("the zero point is %v, want one uint8", zero.Type)
	}
	return rule.DType("the scale", scales, tensor.Float32)
}

// expand writes the form that PyTorch exports. Its shapes are constants, so that nothing reads an inner value's.
func expand(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	heads := n.Int("heads")
	keys := b.Transpose(dialect.DivideHeads(b, n.Input(K), heads), 0, 2, 3, 1)
	scores := b.Op("Mul", b.Op("MatMul", dialect.SplitHeads(b, n.Input(Q), heads), keys), b.Float(n.Float("scale")))
	if keep := n.Input(Keep); keep != nil {
		scores = b.Op("Where", b.With(graph.Attrs{"to": int(tensor.Bool)}).Op("Cast", keep), scores, b.Float(0))
	}
	mask := n.Input(Mask)
	if mask != nil {
		scores = b.Op("Add", scores, mask)
	}
	weights := b.Op("Softmax", scores)
	switch empty := n.Int("zero_empty"); {
	case empty == dialect.NaNIsZero:
		weights = b.Op("Where", b.Op("IsNaN", weights), b.Float(0), weights)
	case empty == dialect.EmptyIsZero && mask != nil:
		weights = zeroEmptyRows(b, weights, mask)
	}
	return []*graph.Value{mergeHeads(b, b.Op("MatMul", weights, dialect.SplitHeads(b, n.Input(V), heads)))}, nil
}

// zeroEmptyRows returns weights with zeros in each row whose mask is -Inf throughout.
func zeroEmptyRows(b graph.Builder, weights, mask *graph.Value) *graph.Value {
	if mask.Type().Rank() != 0 {
		mask = b.Op("ReduceMax", mask, b.Ints(-1))
	}
	empty := b.With(graph.Attrs{"detect_positive": 0}).Op("IsInf", mask)
	return b.Op("Where", empty, broadcast.Scalar(weights.Type().DType, 0), weights)
}

// mergeHeads undoes [dialect.SplitHeads].
func mergeHeads(b graph.Builder, x *graph.Value) *graph.Value {
	return dialect.JoinHeads(b, b.Transpose(x, 0, 2, 1, 3))
}
