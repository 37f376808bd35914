package attention

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// The operators that attend.
const (
	// Canonical(q, k, v, mask?, keep?) is Softmax(q·kᵀ * scale * keep + mask)·v for each of so many heads. The attribute
	// zero_empty says what a query gets when all its keys are hidden: see [EmptyIsNaN].
	Canonical = "qcompile.Attention"
	// Fused is what lowering makes of it. It has further inputs and, if q, k and v are only some of the columns of
	// their inputs, the attribute columns: the first and the end of each.
	Fused = "qcompile.FusedAttention"
)

// The inputs of [Fused], of which [Canonical] has the first five. All but the starts broadcast along the batch.
const (
	Q           = iota // [batch, queries, heads*size]
	K                  // [batch, keys, heads*size]
	V                  // [batch, keys, heads*valueSize]
	Mask               // added to the scores; of rank 4, and broadcasts to [batch, heads, queries, keys]
	Keep               // broadcasts like Mask: 0 where the mask takes the place of a score, and otherwise 1
	QueryStarts        // says that Q and the result are packed: see [Pack]
	KeyStarts          // says that K, V and Mask are
	Scale              // with ZeroPoint, quantizes the result to uint8: one scale, or one for each column
	ZeroPoint
)

// The values of the attribute zero_empty.
const (
	EmptyIsNaN  = iota // as Softmax gives
	NaNIsZero          // any weight that would be NaN is 0, as PyTorch exports it
	EmptyIsZero        // a query whose mask is -Inf for every key gets zeros, as in ONNX's Attention
)

// How far a key's mask is below the greatest of its row.
const (
	// Absorbing is where the key's weight is 0 whatever the scores are. Scores stay far below this, as do all sums that
	// a rewrite reorders.
	Absorbing = -0x1p100
	// Padding is where the model's author means the key to be padding. The mildest mask that exporters use is -10000.
	// Large enough scores still give such a key weight, so this alone never justifies leaving it out.
	Padding = -5000
)

var canonicalOp = &graph.Op{
	Name: Canonical, Inputs: rule.Between(3, Keep+1), Outputs: rule.Exactly(1), Attrs: attrs(nil),
	Infer: infer, Prepare: prepare, Expand: expand,
}

var fusedOp = &graph.Op{
	Name: Fused, Inputs: rule.Between(3, ZeroPoint+1), Outputs: rule.Exactly(1),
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
	keys := b.Transpose(divide(b, n.Input(K), heads), 0, 2, 3, 1)
	scores := b.Op("Mul", b.Op("MatMul", SplitHeads(b, n.Input(Q), heads), keys), b.Float(n.Float("scale")))
	if keep := n.Input(Keep); keep != nil {
		scores = b.Op("Where", b.With(graph.Attrs{"to": int(tensor.Bool)}).Op("Cast", keep), scores, b.Float(0))
	}
	mask := n.Input(Mask)
	if mask != nil {
		scores = b.Op("Add", scores, mask)
	}
	weights := b.Op("Softmax", scores)
	switch empty := n.Int("zero_empty"); {
	case empty == NaNIsZero:
		weights = b.Op("Where", b.Op("IsNaN", weights), b.Float(0), weights)
	case empty == EmptyIsZero && mask != nil:
		weights = zeroEmptyRows(b, weights, mask)
	}
	return []*graph.Value{mergeHeads(b, b.Op("MatMul", weights, SplitHeads(b, n.Input(V), heads)))}, nil
}

// zeroEmptyRows returns weights with zeros in each row whose mask is -Inf throughout.
func zeroEmptyRows(b graph.Builder, weights, mask *graph.Value) *graph.Value {
	if mask.Type().Rank() != 0 {
		mask = b.Op("ReduceMax", mask, b.Ints(-1))
	}
	empty := b.With(graph.Attrs{"detect_positive": 0}).Op("IsInf", mask)
	return b.Op("Where", empty, broadcast.Scalar(weights.Type().DType, 0), weights)
}

// SplitHeads turns [batch, length, heads*size] into [batch, heads, length, size].
func SplitHeads(b graph.Builder, x *graph.Value, heads int) *graph.Value {
	return b.Transpose(divide(b, x, heads), 0, 2, 1, 3)
}

// mergeHeads undoes [SplitHeads].
func mergeHeads(b graph.Builder, x *graph.Value) *graph.Value {
	return Join(b, b.Transpose(x, 0, 2, 1, 3))
}

func divide(b graph.Builder, x *graph.Value, heads int) *graph.Value {
	size := -1
	if width, ok := x.Type().Dim(2).Size(); ok {
		size = width / heads
	}
	return b.Op("Reshape", x, b.Ints(0, 0, heads, size))
}

// Join turns [batch, length, heads, size] into [batch, length, heads*size].
func Join(b graph.Builder, x *graph.Value) *graph.Value {
	width, ok := graph.Product(x.Type().Dim(2), x.Type().Dim(3)).Size()
	if !ok {
		width = -1
	}
	return b.Op("Reshape", x, b.Ints(0, 0, width))
}
