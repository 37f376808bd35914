package linear

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"weak"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/blocks"
	"github.com/qcompile/qcompile/kernels/pages"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// A blockLayer is one layer of a node with weights in blocks.
type blockLayer struct {
	codes, bias, scales, zeros *graph.Value
	span                       int
}

func blockLayers(n *graph.Node) []blockLayer {
	spans := n.Ints("block_sizes")
	layers := make([]blockLayer, len(spans))
	for i, span := range spans {
		input := func(slot int) *graph.Value { return n.Input(blockInput(i, slot)) }
		layers[i] = blockLayer{
			input(dialect.BlockCodes), input(dialect.BlockBias), input(dialect.BlockScales),
			input(dialect.BlockZeroPoints), span,
		}
	}
	return layers
}

func blockInput(layer, slot int) int { return 1 + layer*dialect.BlockInputs + slot }

// packsBlocks is the [graph.Op.Packs] of an operator with layers in blocks.
func packsBlocks(n *graph.Node) (inputs []int) {
	for i := range n.Ints("block_sizes") {
		inputs = append(inputs,
			blockInput(i, dialect.BlockCodes), blockInput(i, dialect.BlockScales), blockInput(i, dialect.BlockZeroPoints))
	}
	return inputs
}

// infer returns the type of l's result.
func (l blockLayer) infer(x graph.Type) (graph.Type, error) {
	codes, scales := l.codes.Const(), l.scales.Const()
	varies := func(v *graph.Value) bool { return v != nil && v.Const() == nil }
	if codes == nil || scales == nil || varies(l.bias) || varies(l.zeros) || codes.Rank() != 2 || codes.Len() == 0 {
		return x, errors.New("the weights must be a constant matrix, with constant scales, zero points and bias")
	}
	inputs, outputs := codes.Shape()[0], codes.Shape()[1]
	if l.span < inputs && (l.span <= 0 || l.span%blocks.Size != 0) {
		return x, fmt.Errorf("a block size is %d, want a multiple of %d", l.span, blocks.Size)
	}
	want := tensor.Shape{1 + (inputs-1)/l.span, outputs}
	if !slices.Equal(scales.Shape(), want) || l.zeros != nil && l.zeros.Const().Len() != scales.Len() {
		return x, fmt.Errorf("the scales and zero points must have the shape %v", want)
	}
	if bias := l.bias.Const(); bias != nil && bias.Len() != outputs {
		return x, fmt.Errorf("the bias is %v, want %d elements", bias, outputs)
	}
	input := graph.Operand{Type: x}
	y, err := productType(x, l.codes.Type())
	return y, cmp.Or(err,
		rule.DType("the input", input, tensor.Float32), rule.SameDType(input, l.bias.Operand(), l.scales.Operand()),
		rule.DType("the weight", l.codes.Operand(), tensor.Int4, tensor.Uint4, tensor.Int8, tensor.Uint8),
		rule.SameDType(l.codes.Operand(), l.zeros.Operand()))
}

// A blockKey is all that packed weights in blocks depend on.
type blockKey struct {
	codes, scales, zeros weak.Pointer[tensor.Tensor]
	span                 int
}

// slabKey is that of the memory that a session packs weights into.
type slabKey struct{}

// A packedLayer is a [blockLayer] as the kernels take it.
type packedLayer struct {
	*blocks.Weights
	bias            []float32
	inputs, outputs int
}

func packLayers(n *graph.Node, cache *graph.Cache) (layers []packedLayer) {
	slab := graph.Shared(cache, slabKey{}, func() *pages.Slab { return new(pages.Slab) })
	for _, l := range blockLayers(n) {
		m := l.matrix()
		key := blockKey{weak.Make(l.codes.Const()), weak.Make(l.scales.Const()), weak.Make(l.zeros.Const()), l.span}
		weights := graph.Shared(cache, key, func() *blocks.Weights { return blocks.Pack(m, slab) })
		bias := make([]float32, weights.Panels()*blocks.PanelColumns)
		copy(bias, byChannel[float32](l.bias.Const(), m.Outputs))
		layers = append(layers, packedLayer{weights, bias, m.Inputs, m.Outputs})
	}
	return layers
}

func (l blockLayer) matrix() blocks.Matrix {
	codes := l.codes.Const()
	m := blocks.Matrix{
		Inputs: codes.Shape()[0], Outputs: codes.Shape()[1],
		Bits: codes.DType().Bits(), Unsigned: codes.DType() == tensor.Uint4 || codes.DType() == tensor.Uint8,
		Codes: codes.Bytes(), Span: l.span, Scales: tensor.Data[float32](l.scales.Const()),
	}
	if l.zeros != nil {
		m.ZeroPoints = l.zeros.Const().Bytes()
	}
	return m
}

// blockWork describes the products of some layers with so many rows.
func blockWork(layers []packedLayer, rows int) graph.Work {
	work := graph.Work{Kernel: layers[0].Name(), Integer: true}
	for _, l := range layers {
		work.MACs += int64(rows) * int64(l.inputs) * int64(l.outputs)
	}
	return work
}
