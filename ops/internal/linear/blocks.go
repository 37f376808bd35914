package linear

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/blocks"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var blockLinear = sharing(&graph.Op{
	Name: dialect.BlockLinear, Inputs: rule.Between(2, dialect.BlockInputs), Outputs: rule.Exactly(1), Packed: true,
	Attrs: graph.Attrs{"block_size": 0}, Required: []string{"block_size"}, Infer: inferBlockLinear,
}, prepareBlockLinear)

func inferBlockLinear(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	codes := n.Input(W).Const()
	scales, zeros := n.Input(dialect.BlockScales).Const(), n.Input(dialect.BlockZeroPoints).Const()
	constant := codes != nil && scales != nil && !computed(n, Bias, dialect.BlockZeroPoints)
	if !constant || codes.Rank() != 2 || codes.Len() == 0 {
		return nil, errors.New("the weights must be a constant matrix, with constant scales, zero points and bias")
	}
	inputs, outputs, span := codes.Shape()[0], codes.Shape()[1], n.Int("block_size")
	if span < inputs && (span <= 0 || span%blocks.Size != 0) {
		return nil, fmt.Errorf("block_size is %d, want a multiple of %d", span, blocks.Size)
	}
	want := tensor.Shape{1 + (inputs-1)/span, outputs}
	if !slices.Equal(scales.Shape(), want) || zeros != nil && zeros.Len() != scales.Len() {
		return nil, fmt.Errorf("the scales and zero points must have the shape %v", want)
	}
	if bias := n.Input(Bias).Const(); bias != nil && bias.Len() != outputs {
		return nil, fmt.Errorf("the bias is %v, want %d elements", bias, outputs)
	}
	y, err := productType(in[X].Type, in[W].Type)
	return []graph.Type{y}, cmp.Or(err,
		rule.DType("the input", in[X], tensor.Float32), rule.SameDType(in[X], in[Bias], in[dialect.BlockScales]),
		rule.DType("the weight", in[W], tensor.Int4, tensor.Uint4, tensor.Int8, tensor.Uint8),
		rule.SameDType(in[W], in[dialect.BlockZeroPoints]))
}

// A blockKey is all that weights in blocks depend on.
type blockKey struct {
	codes, scales, zeros *tensor.Tensor
	span                 int
}

func (k blockKey) pack() *blocks.Weights {
	m := blocks.Matrix{
		Inputs: k.codes.Shape()[0], Outputs: k.codes.Shape()[1], Bits: k.codes.DType().Bits(),
		Codes: centered(k.codes), Span: k.span, Scales: tensor.Data[float32](k.scales),
	}
	if d := k.codes.DType(); k.zeros != nil || d == tensor.Uint4 || d == tensor.Uint8 {
		m.ZeroPoints = centered(cmp.Or(k.zeros, tensor.New(d, k.scales.Len())))
	}
	return blocks.Pack(m)
}

// centered returns codes of 4 or 8 bits as signed ones of that width.
func centered(t *tensor.Tensor) []int8 {
	if !t.DType().IsPacked() {
		return tensor.Data[int8](signed(t))
	}
	const middle = 8
	var flip byte // makes a code unsigned
	if t.DType() == tensor.Int4 {
		flip = middle<<4 | middle
	}
	var pairs [256][2]int8
	for i := range pairs {
		unsigned := byte(i) ^ flip
		pairs[i] = [2]int8{int8(unsigned&0xf) - middle, int8(unsigned>>4) - middle}
	}
	codes := make([][2]int8, len(t.Bytes()))
	for i, b := range t.Bytes() {
		codes[i] = pairs[b]
	}
	return unsafe.Slice(&codes[0][0], t.Len())
}

func prepareBlockLinear(n *graph.Node, cache *graph.Cache) (graph.Kernel, error) {
	in := operands(n)
	key := blockKey{in[W], in[dialect.BlockScales], in[dialect.BlockZeroPoints], n.Int("block_size")}
	weights := graph.Shared(cache, key, key.pack)
	inputs, outputs := in[W].Shape()[0], in[W].Shape()[1]
	bias := make([]float32, weights.Panels()*blocks.PanelColumns)
	copy(bias, byChannel[float32](in[Bias], outputs))
	return func(c *graph.Call) (graph.Step, error) {
		x, count := tensor.Data[float32](c.In[X]), blocks.Count(inputs)
		rows := len(x) / inputs
		c.Work = graph.Work{Kernel: weights.Name(), MACs: int64(len(x)) * int64(outputs), Integer: true}
		p := &blocks.Product{
			Weights: weights, X: split.Scratch[blocks.Block](c, rows*count), Bias: bias,
			Dst: tensor.Data[float32](c.Out[0]),
		}
		quantize := split.Range(c, rows, inputs, func(start, end, _ int) {
			for row := start; row < end; row++ {
				blocks.Quantize(p.X[row*count:], x[row*inputs:][:inputs])
			}
		})
		return split.Sequence(quantize, multiplyBlocks(c, p, rows, inputs)), nil
	}, nil
}

// multiplyBlocks returns the step that runs a product in bands of rows, which stay in cache while all the panels pass.
func multiplyBlocks(c *graph.Call, p *blocks.Product, rows, inputs int) graph.Step {
	const (
		bandInputs = 96 << 10
		vectorMACs = 32 // the unit of work that tasks are sized in
	)
	panels, edges := p.Weights.Panels(), split.PerWorker[blocks.Edge](c, 1)
	band := max(bandInputs/inputs/blocks.TileRows, 1) * blocks.TileRows
	// Too few rows don't repay the fetching of weights, which counts as the work of a tile.
	height := max(min(rows, band), blocks.TileRows)
	work := int64(height) * int64(inputs) * int64(panels*blocks.PanelColumns) / vectorMACs
	across := min(gemm.TaskCount(work, c.Workers()), panels)
	task := func(task, worker int) {
		row, part := task/across*band, task%across
		p.Run(blocks.Range{Start: row, End: min(row+band, rows)},
			blocks.Range{Start: part * panels / across, End: (part + 1) * panels / across}, &edges[worker][0])
	}
	return func() error {
		c.Parallel((rows+band-1)/band*across, task)
		return nil
	}
}
