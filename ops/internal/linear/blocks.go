package linear

import (
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/blocks"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var blockLinear = sharing(&graph.Op{
	Name: dialect.BlockLinear, Inputs: rule.Between(2, graph.Many), Outputs: rule.Between(1, graph.Many), Packed: true,
	Attrs: graph.Attrs{"block_sizes": []int(nil)}, Required: []string{"block_sizes"},
	Infer: inferBlockLinear, Packs: packsBlocks,
}, prepareBlockLinear)

func inferBlockLinear(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	layers := blockLayers(n)
	if len(layers) != len(n.Outputs()) {
		return nil, fmt.Errorf("it has %d block sizes for %d results", len(layers), len(n.Outputs()))
	}
	results, errs := make([]graph.Type, len(layers)), make([]error, len(layers))
	for i, l := range layers {
		results[i], errs[i] = l.infer(in[X].Type)
	}
	return results, errors.Join(errs...)
}

func prepareBlockLinear(n *graph.Node, cache *graph.Cache) (graph.Kernel, error) {
	layers := packLayers(n, cache)
	return func(c *graph.Call) (graph.Step, error) {
		rows := c.In[X].Len() / layers[0].inputs
		c.Work = blockWork(layers, rows)
		x, round := roundRows(c, rows, layers[0].inputs)
		return split.Sequence(round, multiplyBlocks(c, layers, x, rows)), nil
	}, nil
}

// roundRows returns the blocks of c's input, and the step that makes them.
func roundRows(c *graph.Call, rows, inputs int) ([]blocks.Block, graph.Step) {
	x, count := tensor.Data[float32](c.In[X]), blocks.Count(inputs)
	rounded := split.Scratch[blocks.Block](c, rows*count)
	return rounded, split.Range(c, rows, inputs, func(start, end, _ int) {
		for row := start; row < end; row++ {
			blocks.Quantize(rounded[row*count:], x[row*inputs:][:inputs])
		}
	})
}

// multiplyBlocks returns the step that fills each of c's outputs with the product of x and a layer. All share one loop.
func multiplyBlocks(c *graph.Call, layers []packedLayer, x []blocks.Block, rows int) graph.Step {
	products, total := make([]blocks.Product, len(layers)), 0
	for i, l := range layers {
		products[i] = blocks.Product{Weights: l.Weights, X: x, Bias: l.bias, Dst: tensor.Data[float32](c.Out[i])}
		total += l.Panels()
	}
	edges := split.PerWorker[blocks.Edge](c, 1)
	grid := blockGrid{rows: rows, inputs: layers[0].inputs, parts: total, partOutputs: blocks.PanelColumns}
	return grid.step(c, func(rows, panels blocks.Range, worker int) {
		for i := range products {
			own := products[i].Weights.Panels()
			products[i].Run(rows, blocks.Range{Start: max(panels.Start, 0), End: min(panels.End, own)}, &edges[worker][0])
			panels = blocks.Range{Start: panels.Start - own, End: panels.End - own}
		}
	})
}

// A blockGrid is a product to cut into tasks. Its outputs come in parts.
type blockGrid struct{ rows, inputs, parts, partOutputs int }

// band returns the most rows in a task, which stay in cache while all the weights pass.
func (g blockGrid) band() int {
	const bandInputs = 96 << 10
	return min(max(bandInputs/g.inputs/blocks.TileRows, 1)*blocks.TileRows, g.rows)
}

// step returns the one that calls run for each task.
func (g blockGrid) step(c *graph.Call, run func(rows, parts blocks.Range, worker int)) graph.Step {
	const vectorMACs = 32 // the unit of work that tasks are sized in
	// Too few rows don't repay the fetching of weights, which counts as the work of a tile.
	band := g.band()
	work := int64(max(band, blocks.TileRows)) * int64(g.inputs) * int64(g.parts*g.partOutputs) / vectorMACs
	across := min(gemm.TaskCount(work, c.Workers()), g.parts)
	bands := (g.rows + band - 1) / band
	task := func(task, worker int) {
		row, part := task/across*band, task%across
		run(blocks.Range{Start: row, End: min(row+band, g.rows)},
			blocks.Range{Start: part * g.parts / across, End: (part + 1) * g.parts / across}, worker)
	}
	return func() error {
		c.Parallel(bands*across, task)
		return nil
	}
}
