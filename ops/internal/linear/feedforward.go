package linear

import (
	"cmp"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/blocks"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
)

// The layers of a [dialect.BlockFeedForward].
const (
	gateLayer = iota
	upLayer
	downLayer
	feedForwardLayers // how many there are
)

var blockFeedForward = sharing(&graph.Op{
	Name: dialect.BlockFeedForward, Inputs: rule.Between(2, 1+feedForwardLayers*dialect.BlockInputs),
	Outputs: rule.Exactly(1), Packed: true,
	Attrs: graph.Attrs{"block_sizes": []int(nil), "alpha": float32(1)}, Required: []string{"block_sizes"},
	Infer: inferFeedForward, Packs: packsBlocks,
}, prepareFeedForward)

func inferFeedForward(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	layers := blockLayers(n)
	if len(layers) != feedForwardLayers {
		return nil, fmt.Errorf("it has %d block sizes, want %d", len(layers), feedForwardLayers)
	}
	hidden, gateErr := layers[gateLayer].infer(in[X].Type)
	_, upErr := layers[upLayer].infer(in[X].Type)
	y, downErr := layers[downLayer].infer(hidden)
	if err := cmp.Or(gateErr, upErr, downErr); err != nil {
		return nil, err
	}
	gate, up := layers[gateLayer].codes.Type(), layers[upLayer].codes.Operand()
	return []graph.Type{y}, rule.Shaped("the weights that are gated", up, gate.Dims...)
}

func prepareFeedForward(n *graph.Node, cache *graph.Cache) (graph.Kernel, error) {
	layers := packLayers(n, cache)
	gate := layers[gateLayer]
	return func(c *graph.Call) (graph.Step, error) {
		rows, count := c.In[X].Len()/gate.inputs, blocks.Count(gate.outputs)
		c.Work = blockWork(layers, rows)
		x, round := roundRows(c, rows, gate.inputs)
		grid := blockGrid{rows: rows, inputs: gate.inputs, parts: count, partOutputs: 2 * blocks.Size}
		const stripElements = 2048 // that stay in the first-level cache
		h := &hiddenLayer{
			gate: gate, up: layers[upLayer], alpha: n.Float("alpha"),
			x: x, y: split.Scratch[blocks.Block](c, rows*count),
			strip: max(stripElements/blocks.Size/grid.band(), 1), edges: split.PerWorker[blocks.Edge](c, 1),
		}
		h.gates = split.PerWorker[float32](c, grid.band()*h.strip*blocks.Size)
		h.ups = split.PerWorker[float32](c, grid.band()*h.strip*blocks.Size)
		return split.Sequence(round, grid.step(c, h.run), multiplyBlocks(c, layers[downLayer:], h.y, rows)), nil
	}, nil
}

// A hiddenLayer computes the middle of a feed-forward layer a strip at a time, and keeps only its rounded blocks.
type hiddenLayer struct {
	gate, up packedLayer
	alpha    float32
	x, y     []blocks.Block
	strip    int // in blocks of y
	// By worker:
	gates, ups [][]float32
	edges      [][]blocks.Edge
}

// run fills some blocks of some rows of y.
func (h *hiddenLayer) run(rows, parts blocks.Range, worker int) {
	const blockPanels = blocks.Size / blocks.PanelColumns
	count := blocks.Count(h.gate.outputs)
	for first := parts.Start; first < parts.End; first += h.strip {
		end := min(first+h.strip, parts.End)
		panels := blocks.Range{Start: first * blockPanels, End: min(end*blockPanels, h.gate.Panels())}
		width := min(end*blocks.Size, h.gate.outputs) - first*blocks.Size
		size := (rows.End - rows.Start) * width
		gate, up := h.gates[worker][:size], h.ups[worker][:size]
		h.multiply(gate, h.gate, rows, panels, worker)
		h.multiply(up, h.up, rows, panels, worker)
		vec.Swish(gate, gate, h.alpha)
		vec.Binary(vec.Mul, gate, vec.Full(gate), vec.Full(up))
		for row := rows.Start; row < rows.End; row++ {
			blocks.Quantize(h.y[row*count+first:], gate[(row-rows.Start)*width:][:width])
		}
	}
}

// multiply sets dst to some rows and panels of a layer's product.
func (h *hiddenLayer) multiply(dst []float32, l packedLayer, rows, panels blocks.Range, worker int) {
	part := l.Part(panels)
	p := blocks.Product{
		Weights: &part, X: h.x[rows.Start*blocks.Count(l.inputs):], Bias: l.bias[panels.Start*blocks.PanelColumns:],
		Dst: dst,
	}
	p.Run(blocks.Range{End: rows.End - rows.Start}, blocks.Range{End: part.Panels()}, &h.edges[worker][0])
}
