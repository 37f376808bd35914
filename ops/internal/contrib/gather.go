package contrib

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// gatherBlockQuantized looks rows up in a table of 4-bit codes, or of bytes that hold codes. Standard Gather takes no
// 4-bit type, so it gathers bytes, and only those are unpacked and dequantized.
var gatherBlockQuantized = define(graph.Op{
	Name: microsoft + "GatherBlockQuantized", Inputs: rule.Between(3, 4),
	Attrs:  graph.Attrs{"bits": 4, "block_size": 128, "gather_axis": 0, "quantize_axis": 1},
	Static: []int{0, 3}, Infer: inferGatherBlocks,
}, func(e *expansion) []*graph.Value {
	table, indices, scales, zeros := e.in[0], e.in[1], e.in[2], e.in[3]
	shape := table.Const().Shape()
	last, bits := len(shape)-1, e.n.Int("bits")
	gatherAxis, _ := graph.Axis(e.n.Int("gather_axis"), len(shape)) // the shape rule has checked both
	blockAxis, _ := graph.Axis(e.n.Int("quantize_axis"), len(shape))
	gather := func(v *graph.Value) *graph.Value { return e.along(gatherAxis).Op("Gather", v, indices) }
	dequantize := e.With(graph.Attrs{"axis": blockAxis - len(shape), "block_size": e.n.Int("block_size")})
	fourBit := table.Type().DType.IsPacked()
	if fourBit && (blockAxis <= gatherAxis || shape[last]%2 != 0) {
		return one(gather(dequantize.Op(quant.DequantizeOp, table, scales, zeros)))
	}
	if fourBit {
		table, bits = graph.Constant(table.Name(), unsignedPairs(table.Const())), 4
	}
	codes, rowScales := e.unpack(gather(table), bits, table.Const().Shape()[last]), gather(scales)
	var rowZeros *graph.Value
	if zeros != nil {
		rowZeros = gather(e.Const(unsignedZeroPoints(zeros.Const(), scales.Type(), bits)))
	} else if e.in[0].Type().DType != tensor.Uint4 {
		middle := e.Const(tensor.Scalar(uint8(1) << (bits - 1)))
		rowZeros = e.Op("Expand", middle, e.Op("Shape", rowScales))
	}
	return one(dequantize.Op(quant.DequantizeOp, codes, rowScales, rowZeros))
})

// unsignedPairs returns the bytes of a 4-bit tensor whose last axis is even. Signed codes get 8 added.
func unsignedPairs(t *tensor.Tensor) *tensor.Tensor {
	shape := slices.Clone(t.Shape())
	shape[len(shape)-1] /= 2
	pairs := tensor.Of(t.Bytes(), shape...)
	if t.DType() == tensor.Int4 {
		pairs = pairs.Clone()
		for i := range pairs.Bytes() {
			pairs.Bytes()[i] ^= 0x88
		}
	}
	return pairs
}

// unsignedZeroPoints returns one uint8 for each scale, to go with the codes of [unsignedPairs] or of packed bytes.
func unsignedZeroPoints(zeros *tensor.Tensor, scales graph.Type, bits int) *tensor.Tensor {
	shape, _ := scales.Shape() // the shape rule has checked it
	if !zeros.DType().IsPacked() {
		last := len(shape) - 1
		return unpackRows(zeros.Bytes(), shape[:last].Len(), shape[last], bits).Reshape(shape...)
	}
	wide := zeros.Cast(tensor.Uint8)
	if zeros.DType() == tensor.Int4 {
		for i := range wide.Bytes() {
			wide.Bytes()[i] += 8
		}
	}
	return wide
}

// unpack returns, as uint8, the codes in bytes whose last axis has the given size.
func (e *expansion) unpack(packed *graph.Value, bits, size int) *graph.Value {
	if bits == 8 {
		return packed
	}
	var weights []int32
	for shift := 0; shift < 8; shift += bits {
		weights = append(weights, 1<<shift)
	}
	shifted := e.Op("Div", e.unsqueeze(e.cast(packed, tensor.Int32), -1), e.Const(tensor.Of(weights)))
	codes := e.cast(e.Op("Mod", shifted, e.Const(tensor.Scalar(int32(1)<<bits))), tensor.Uint8)
	return e.Op("Reshape", codes, e.Ints(append(make([]int, packed.Type().Rank()-1), size*len(weights))...))
}

func inferGatherBlocks(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	indices, scales, table := in[1], in[2], n.Input(0).Const()
	if table == nil || in[3].Present() && n.Input(3).Const() == nil {
		return nil, errors.New("the table and its zero points must be constants")
	}
	gatherAxis, gatherErr := graph.Axis(n.Int("gather_axis"), table.Rank())
	blockAxis, blockErr := graph.Axis(n.Int("quantize_axis"), table.Rank())
	err := cmp.Or(gatherErr, blockErr, checkBlocks(n), rule.SameDType(in[0], in[3]),
		rule.DType("the table", in[0], tensor.Int4, tensor.Uint4, tensor.Uint8),
		rule.DType("the index type", indices, tensor.Int32, tensor.Int64), rule.DType("the scale", scales, floats...))
	if err != nil {
		return nil, err
	}
	shape, last, perByte := slices.Clone(table.Shape()), table.Rank()-1, 1
	if table.DType() == tensor.Uint8 {
		perByte = 8 / n.Int("bits")
		if blockAxis <= gatherAxis {
			return nil, fmt.Errorf("uint8 with quantize_axis up to gather_axis: %w", errors.ErrUnsupported)
		}
	}
	shape[last] *= perByte
	blocks := slices.Clone(shape)
	blocks[blockAxis] = ceilDiv(shape[blockAxis], n.Int("block_size"))
	if got, _ := n.Input(2).Type().Shape(); !slices.Equal(got, blocks) {
		return nil, fmt.Errorf("the scales are %v, want the shape %v", scales.Type, blocks)
	}
	blocks[last] = ceilDiv(blocks[last], perByte)
	if zeros := n.Input(3).Const(); zeros != nil && !slices.Equal(zeros.Shape(), blocks) {
		return nil, fmt.Errorf("the zero points are %v, want the shape %v", zeros, blocks)
	}
	if indices.Unranked {
		return nil, rule.ErrUnranked
	}
	dims := graph.Dims(shape...)
	return rule.One(scales.DType, slices.Concat(dims[:gatherAxis], indices.Dims, dims[gatherAxis+1:]))
}
