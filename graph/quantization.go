package graph

import "github.com/qcompile/qcompile/tensor"

// A Quantization says what a node needs in order to run in 8 bits. It is data: the planner decides whether the node
// does, one pass inserts the quantize and dequantize nodes, and lowering swaps in the integer operator.
type Quantization struct {
	Role Role
	// Inputs lists the inputs that arrive in 8 bits, each with one scale and zero point.
	Inputs []int
	// Twin names the integer operator that lowering swaps in for an [Arithmetic] node. It gets the node's attributes;
	// as inputs the uint8 data, scale and zero point of each of Inputs; then the output's scale and zero point; then
	// the node's other inputs. It returns uint8. A [Op.Pointwise] operator with one input that isn't constant needs
	// none: it becomes a table.
	Twin string

	// The rest is for a [Layer].

	Weights []Weight
	// ChannelAxis is the axis of Inputs[0] that the weights mix, counted from the end if negative. When ranges are
	// found at run time, each index of the axes before it gets its own.
	ChannelAxis int
	// Carried maps an input to the output that the node feeds back to it from step to step. The input's range must
	// cover both.
	Carried map[int]int
}

// A Role is a kind of node, to the planner.
type Role uint8

// The roles.
const (
	// A Layer has weights, and is worth quantizing for its own sake. Its result can be had in float at no cost.
	Layer Role = iota + 1
	// Arithmetic is cheap and has a range of its own. It is quantized only where that connects layers.
	Arithmetic
	// Movement only selects or rearranges elements of its one 8-bit input. Its evaluation takes uint8 as it is, and
	// its outputs keep that input's scale.
	Movement
	// A Clamp limits its input to a constant interval, which quantizing its producer's result does for nothing.
	Clamp
)

// A Weight describes a constant input of a [Layer] as a matrix, with a row and a scale for each output channel.
type Weight struct {
	Input int
	// Order transposes the tensor into that matrix: its first Lead axes count the rows, and the others are in the order
	// in which kernels sum them. Lead is at least 1; if it is more, those must be the tensor's own first axes.
	Order []int
	Lead  int
	// Operand is the input that the matrix multiplies, or -1 for a table that is only looked up.
	Operand int
	// Bias is the input that is added to each row's sum and is stored as int32, or 0 if there is none such.
	Bias int
	// Groups, if more than 1, splits the rows evenly into blocks that each multiply their own part of the operand.
	Groups int
	// Unpaired says that no kernel adds two of these products in 16 bits, so weights can take their full range.
	Unpaired bool
	// Vectors, if set, gives the vectors that the matrix multiplied in one float run of the node, so that rounding can
	// be fitted to them: how many there were, and a function that copies one, with all its groups in turn, into dst.
	Vectors func(in, out []*tensor.Tensor) (count int, vector func(i int, dst []float32))
}
