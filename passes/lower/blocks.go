package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/blocks"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// swapBlocks rewrites the layers whose weights have 4 bits, or scales by block:
//
//	Linear(x, DQ(codes, scales), b)  to  BlockLinear(x, codes, b, scales)
//
// It is the one pass that rounds what the file leaves in float: x gets 8 bits, with a scale for each block. That is how
// such files are meant to run, and ONNX Runtime does the same. It adds noise of about -45 dB to the product. If x is
// marked as [dialect.Precise], what is rounded away is multiplied too, until as many bits are kept as it asks for.
// A [pooledHead] is multiplied in that way too, as precisely as in float.
var swapBlocks = passes.Rewrite("swap-blocks", "Multiply by weights in blocks without dequantizing them.", passes.Rule{
	Name:  "blocks",
	Match: dialect.Linear + "(x, w, bias?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		w, ok := quant.Stored(m.Value("w"))
		if !ok || !inBlocks(w) && !pooledHead(m.Value("x"), w) {
			return nil, nil
		}
		inputs, outputs := w.Data().Shape()[0], w.Data().Shape()[1]
		switch {
		case w.Along(1):
			w.Block, w.Scale, w.ZeroPoint = inputs, asRow(w.Scale, outputs), asRow(w.ZeroPoint, outputs)
		case w.Granularity != quant.PerBlock || w.Axis != 0 || w.Block%blocks.Size != 0 && w.Block < inputs:
			return nil, passes.Decline("each scale does not serve a multiple of %d inputs of one output", blocks.Size)
		case w.ZeroPoint != nil && !slices.Equal(w.ZeroPoint.Const().Shape(), w.Scale.Const().Shape()):
			return nil, passes.Decline("the zero points have another shape than the scales")
		}
		product := func(x, bias *graph.Value) *graph.Value {
			attrs := graph.Attrs{"block_sizes": []int{w.Block}}
			return m.With(attrs).Op(dialect.BlockLinear, x, w.Codes, bias, w.Scale, w.ZeroPoint)
		}
		x, bias := m.Value("x"), m.Value("bias")
		var y *graph.Value
		switch bits := bitsToKeep(x, w); {
		case bits > 8:
			terms := m.With(graph.Attrs{"terms": (bits + 7) / 8}).Op(dialect.BlockTerms, x)
			y = m.With(graph.Attrs{"keepdims": 0}).Op("ReduceSum", product(terms, nil), m.Ints(0))
		case bias.Const() != nil && bias.Const().Len() == outputs:
			return product(x, bias), nil
		default:
			y = product(x, nil)
		}
		if bias != nil {
			y = m.Op("Add", y, bias)
		}
		return y, nil
	},
})

// pooledHead reports whether w is large, in 8 bits by channel, and multiplies only one row for each image. Such a layer
// does next to none of a network's arithmetic, and in float its weights could be a quarter of the memory.
func pooledHead(x *graph.Value, w quant.Weights) bool {
	const leastWeights = 1 << 18
	n := x.Producer()
	for n != nil && (n.Op().View || n.Op().Pointwise) {
		n = n.Input(0).Producer()
	}
	return n.Is("GlobalAveragePool", "GlobalMaxPool") && w.Bits() == 8 && w.Along(1) && w.Data().Len() >= leastWeights
}

// bitsToKeep returns how many bits of x must reach its product with w.
func bitsToKeep(x *graph.Value, w quant.Weights) int {
	const floatBits = 24
	if !inBlocks(w) {
		return floatBits
	}
	if mark := preciseMark(x); mark != nil {
		return mark.Int("bits")
	}
	return 8
}

// preciseMark returns the [dialect.Precise] node that x has its elements from, or nil. Other passes may have put nodes
// that select tokens between the two.
func preciseMark(x *graph.Value) *graph.Node {
	for n := x.Producer(); n != nil; n = n.Input(0).Producer() {
		if n.Is(dialect.Precise) {
			return n
		}
		if !n.Op().View && n.Op().Moves == 0 && !n.Is(dialect.Pack) {
			break
		}
	}
	return nil
}

// inBlocks reports whether w is beyond the kernels for 8 bits by channel, and no wider than those.
func inBlocks(w quant.Weights) bool {
	return w.Bits() == 4 || w.Bits() == 8 && w.Granularity == quant.PerBlock
}

// asRow returns a constant, which has that many elements or one for all, as a matrix of one row. v may be nil.
func asRow(v *graph.Value, columns int) *graph.Value {
	t := v.Const()
	switch {
	case t == nil:
		return nil
	case t.Len() != columns:
		t = tensor.Of(slices.Repeat(tensor.Data[float32](t.Cast(tensor.Float32)), columns)).Cast(t.DType())
	}
	return graph.Constant(v.Name(), t.Reshape(1, columns))
}

// gatherBlocks rewrites
//
//	Gather(DQ(table, scales), indices)  to  DQ(Gather(table, indices), Gather(scales, indices))
//
// for a matrix of 4 bits or in blocks, whose rows each have their own scales.
func gatherBlocks(m *passes.Match, table quant.Weights) (*graph.Value, error) {
	shape, indices := table.Data().Shape(), m.Value("indices")
	byRow := table.Granularity == quant.PerChannel && table.Axis == 0
	switch {
	case len(shape) != 2 || m.Root.Int("axis") != 0 || indices.Type().Unranked:
		return nil, passes.Decline("it does not take rows of a matrix, by indices of a known rank")
	case !byRow && (table.Granularity != quant.PerBlock || table.Axis != 1):
		return nil, passes.Decline("the rows of the table do not each have their own scales")
	case table.Type.IsPacked() && shape[1]%2 != 0:
		return nil, passes.Decline("the rows of the table are not whole bytes")
	}
	rowsOf := func(v *graph.Value, t *tensor.Tensor) *graph.Value {
		return m.Op("Gather", graph.Constant(v.Name(), t.Reshape(shape[0], t.Len()/shape[0])), indices)
	}
	rows := quant.Scheme{Granularity: quant.PerBlock, Axis: -1, Block: table.Block}
	if byRow {
		rows.Block = shape[1]
	}
	rows.Scale = rowsOf(table.Scale, table.Scale.Const())
	if zeros := table.ZeroPoint.Const(); zeros != nil {
		rows.ZeroPoint = rowsOf(table.ZeroPoint, zeros.Cast(zeros.DType().Widened()))
	}
	if !table.Type.IsPacked() {
		return rows.Dequantize(m.Builder, m.Op("Gather", table.Codes, indices)), nil
	}
	pairs := unpackPairs(m.Builder, rowsOf(table.Codes, tensor.Of(table.Data().Bytes())), table.Type)
	keepLeading := make([]int, indices.Type().Rank())
	return rows.Dequantize(m.Builder, m.Op("Reshape", pairs, m.Ints(append(keepLeading, shape[1])...))), nil
}

// unpackPairs returns the two codes of a 4-bit type that each byte holds, in 8 bits, along a new last axis.
func unpackPairs(b graph.Builder, bytes *graph.Value, d tensor.DType) *graph.Value {
	const values = 256
	all := tensor.New(d, values, 2)
	for i := range values {
		all.Bytes()[i] = byte(i)
	}
	indices := b.With(graph.Attrs{"to": int(tensor.Int32)}).Op("Cast", bytes)
	return b.Op("Gather", b.Const(all.Cast(d.Widened())), indices)
}
