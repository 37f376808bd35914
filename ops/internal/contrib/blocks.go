package contrib

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// The operators here take weights whose codes are packed into bytes, low bits first, with a scale for each block.
// Without zero points, a code's zero is the middle of its range.

var floats = []tensor.DType{tensor.Float32, tensor.Float16}

func checkBlocks(n *graph.Node) error {
	if bits := n.Int("bits"); bits != 2 && bits != 4 && bits != 8 {
		return fmt.Errorf("bits is %d, want 2, 4 or 8", bits)
	}
	if block := n.Int("block_size"); block < 16 || block > math.MaxInt32 || block&(block-1) != 0 {
		return fmt.Errorf("block_size is %d, want a power of two from 16 on", block)
	}
	return nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// unpackRows returns the first so many codes of each row of packed bytes, as a matrix of uint8.
func unpackRows(packed []byte, rows, count, bits int) *tensor.Tensor {
	codes, perByte := tensor.New(tensor.Uint8, rows, count), 8/bits
	for row := range rows {
		src, dst := packed[row*(len(packed)/rows):], codes.Bytes()[row*count:][:count]
		for i := range dst {
			dst[i] = src[i/perByte] >> (i % perByte * bits) & (1<<bits - 1)
		}
	}
	return codes
}

// The inputs of MatMulNBits.
const (
	nbitsCodes = iota + 1
	nbitsScales
	nbitsZeroPoints
	nbitsGroups
	nbitsBias
)

// matMulNBits becomes a MatMul with weights of [inputs, outputs], dequantized by blocks of inputs.
var matMulNBits = define(graph.Op{
	Name: microsoft + "MatMulNBits", Inputs: rule.Between(3, nbitsBias+1),
	Attrs:    graph.Attrs{"K": 0, "N": 0, "bits": 4, "block_size": 0, "accuracy_level": 0, "weight_prepacked": 0},
	Required: []string{"K", "N", "block_size"}, Static: []int{nbitsCodes, nbitsZeroPoints}, Infer: inferNBits,
}, func(e *expansion) []*graph.Value {
	inputs, outputs, bits := e.n.Int("K"), e.n.Int("N"), e.n.Int("bits")
	blocks := ceilDiv(inputs, e.n.Int("block_size"))
	byBlock := func(v *graph.Value) *graph.Value {
		return e.Transpose(e.Op("Reshape", v, e.Ints(outputs, blocks)), 1, 0)
	}
	dequantize := func(codes *tensor.Tensor, scales, zeroPoints *graph.Value) *graph.Value {
		attrs := graph.Attrs{"axis": 0, "block_size": e.n.Int("block_size")}
		return e.With(attrs).Op(quant.DequantizeOp, graph.Constant(e.in[nbitsCodes].Name(), codes), scales, zeroPoints)
	}
	unsigned, signed := tensor.Uint4, tensor.Int4
	if bits == 8 {
		unsigned, signed = tensor.Uint8, tensor.Int8
	}
	codes := unpackRows(e.in[nbitsCodes].Const().Bytes(), outputs, inputs, bits).Transpose(1, 0)
	scales := byBlock(e.in[nbitsScales])
	var weights *graph.Value
	switch zeros := e.in[nbitsZeroPoints]; {
	case zeros == nil:
		for i := range codes.Bytes() {
			codes.Bytes()[i] -= 1 << (bits - 1)
		}
		weights = dequantize(codes.Cast(signed), scales, nil)
	case zeros.Type().DType == tensor.Uint8:
		unpacked := unpackRows(zeros.Const().Bytes(), outputs, blocks, bits).Transpose(1, 0)
		weights = dequantize(codes.Cast(unsigned), scales, e.Const(unpacked.Cast(unsigned)))
	default: // zero points that lie between codes
		blockOfInput := e.Op("Div", e.count(integer(inputs)), integer(e.n.Int("block_size")))
		offsets := e.Op("Gather", e.Op("Mul", byBlock(zeros), scales), blockOfInput)
		weights = e.Op("Sub", dequantize(codes.Cast(unsigned), scales, nil), offsets)
	}
	return one(e.plus(e.Op("MatMul", withAccuracy(e, e.in[0]), weights), e.in[nbitsBias]))
})

// withAccuracy marks the input of a MatMulNBits with the precision that accuracy_level asks for, unless that is int8.
func withAccuracy(e *expansion, x *graph.Value) *graph.Value {
	const asFloat16, asBFloat16, asInt8 = 2, 3, 4
	bits := 24
	switch e.n.Int("accuracy_level") {
	case asInt8:
		return x
	case asFloat16, asBFloat16:
		bits = 11
	}
	return e.With(graph.Attrs{"bits": bits}).Op(dialect.Precise, x)
}

func inferNBits(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, inputs, outputs, bits := in[0], n.Int("K"), n.Int("N"), n.Int("bits")
	err := cmp.Or(checkBlocks(n), rule.DType("the input", x, floats...),
		rule.SameDType(x, in[nbitsScales], in[nbitsBias]),
		rule.DType("the type of the weights", in[nbitsCodes], tensor.Uint8),
		rule.DType("the type of the zero points", in[nbitsZeroPoints], tensor.Uint8, x.DType))
	_, fits := graph.Unify(x.Dim(-1), graph.Fixed(inputs))
	switch {
	case err != nil:
		return nil, err
	case in[nbitsGroups].Present() || n.Int("weight_prepacked") != 0:
		return nil, fmt.Errorf("g_idx or weight_prepacked: %w", errors.ErrUnsupported)
	case min(inputs, outputs) < 1 || max(inputs, outputs) > 1<<28 || !fits || x.Rank() == 0:
		return nil, fmt.Errorf("attribute K is %d and N is %d, for an input of %v", inputs, outputs, x.Type)
	}
	blocks := ceilDiv(inputs, n.Int("block_size"))
	err = checkConstant("the weights", n.Input(nbitsCodes), outputs*blocks*n.Int("block_size")*bits/8)
	if in[nbitsZeroPoints].DType == tensor.Uint8 {
		err = cmp.Or(err, checkConstant("the zero points", n.Input(nbitsZeroPoints), outputs*ceilDiv(blocks*bits, 8)))
	}
	if x.Unranked {
		return []graph.Type{x.Type}, err
	}
	return []graph.Type{{DType: x.DType, Dims: append(slices.Clone(x.Dims[:x.Rank()-1]), graph.Fixed(outputs))}}, err
}

func checkConstant(what string, v *graph.Value, count int) error {
	if t := v.Const(); t == nil || t.Len() != count {
		return fmt.Errorf("%s are %v, want a constant of %d elements", what, v.Type(), count)
	}
	return nil
}
