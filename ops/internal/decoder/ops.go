// Package decoder defines the operators that ONNX has for the layers of language models, apart from attention itself:
// rotary positions, gated activations, writes to a cache, and layers that carry a state from call to call.
package decoder

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return []*graph.Op{rotaryOp, swiGLUOp, gateOp, tensorScatterOp, causalConvOp, linearAttentionOp}
}

var swiGLUOp = rule.Composite(
	graph.Op{Name: "SwiGLU", Since: 28, Inputs: rule.Exactly(2), Attrs: graph.Attrs{"alpha": float32(1)}},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		var mismatch error
		if gate := in[0].Type(); !gate.Unranked {
			mismatch = rule.Shaped("the linear input", in[1].Operand(), gate.Dims...)
		}
		return b.Op("Mul", b.With(n.Attrs()).Op("Swish", in[0]), in[1]), mismatch
	})

// sizeOf returns the size of one axis of x, as a vector of one element.
func sizeOf(b graph.Builder, x *graph.Value, axis int) *graph.Value {
	return b.Op("Gather", b.Op("Shape", x), b.Ints(axis))
}

func concat(b graph.Builder, axis int, parts ...*graph.Value) *graph.Value {
	return b.With(graph.Attrs{"axis": axis}).Op("Concat", parts...)
}

// zeros returns a tensor of zeros whose shape is the given vectors in turn.
func zeros(b graph.Builder, d tensor.DType, sizes ...*graph.Value) *graph.Value {
	return b.With(graph.Attrs{"value": tensor.New(d, 1)}).Op("ConstantOfShape", concat(b, 0, sizes...))
}

// splitHeads turns [batch, sequence, heads*size] into [batch, sequence, heads, size]. The size is spelled out, since
// Reshape can't work it out for an empty sequence.
func splitHeads(b graph.Builder, x *graph.Value, heads int) *graph.Value {
	return b.Op("Reshape", x, concat(b, 0, b.Ints(0, 0, heads), b.Op("Div", sizeOf(b, x, 2), b.Ints(heads))))
}

// perHead returns the size of each head in an axis that packs them.
func perHead(what string, packed graph.Dim, heads int) (graph.Dim, error) {
	size, known := packed.Size()
	if !known {
		return graph.Dim{}, nil
	}
	if size == 0 || size%heads != 0 {
		return graph.Dim{}, fmt.Errorf("%s has %d features, which don't make %d heads", what, size, heads)
	}
	return graph.Fixed(size / heads), nil
}
