package recurrent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// parameters are the inputs that are packed.
var parameters = []int{W, R, B, Peepholes, Projection, WScale, RScale, ProjectionScale}

// A direction is the packed parameters of one pass over the sequence. Runs share it, and never change it.
type direction struct {
	variant
	backward                   bool
	gates, cellSize, stateSize int
	hidden, inner              quant.Params
	input                      *product
	stages                     []stage

	// These are for packing.
	node    *graph.Node
	sources []*tensor.Tensor // the parameters of all directions, by slot
	index   int
}

func (k *kind) prepare(n *graph.Node) (graph.Kernel, error) {
	if err := k.checkRunnable(n); err != nil {
		return nil, err
	}
	constants, varying := make([]*tensor.Tensor, slots), []int(nil)
	for _, i := range parameters {
		constants[i] = n.Input(i).Const()
		if constants[i] == nil && n.Input(i) != nil {
			varying = append(varying, i)
		}
	}
	if varying == nil {
		packed := k.pack(n, constants)
		return func(c *graph.Call) (graph.Step, error) { return newEngine(n, c, packed).run, nil }, nil
	}
	// Parameters that are true inputs count as zeros until a run finds otherwise. Their shapes alone decide what the
	// engine needs, so it can go on with new ones.
	return func(c *graph.Call) (graph.Step, error) {
		seen := slices.Clone(constants)
		for _, i := range varying {
			seen[i] = tensor.New(c.In[i].DType(), c.In[i].Shape()...)
		}
		e := newEngine(n, c, k.pack(n, seen))
		return func() error {
			if slices.ContainsFunc(varying, func(i int) bool { return !seen[i].Equal(c.In[i]) }) {
				for _, i := range varying {
					copy(seen[i].Bytes(), c.In[i].Bytes())
				}
				e.directions = k.pack(n, seen)
			}
			return e.run()
		}, nil
	}, nil
}

// packsMatrices is the [graph.Op.Packs] of a layer.
func packsMatrices(n *graph.Node) []int {
	if slices.ContainsFunc(parameters, func(i int) bool { return n.Input(i) != nil && n.Input(i).Const() == nil }) {
		return nil
	}
	return []int{W, R, Projection}
}

// checkRunnable refuses what the shape rule admits and the engine lacks.
func (k *kind) checkRunnable(n *graph.Node) error {
	if !dialect.IsIntegerRNN(n) {
		return rule.DType("X", n.Input(X).Operand(), tensor.Float32)
	}
	for matrix, scale := range map[int]int{W: WScale, R: RScale, Projection: ProjectionScale} {
		if n.Input(matrix) == nil {
			continue
		}
		if n.Input(matrix).Const() == nil || n.Input(scale) == nil {
			return errors.New("its 8-bit weights must be constants, with scales")
		}
		if n.Input(matrix).Const().Shape()[2] > dialect.RNNMaxDepth {
			return fmt.Errorf("rows of more than %d weights could overflow int32", dialect.RNNMaxDepth)
		}
	}
	return nil
}

func (k *kind) pack(n *graph.Node, sources []*tensor.Tensor) []*direction {
	variants, _ := k.variants(n) // the shape rule has checked them
	var all []*direction
	for i, backward := range directions(n) {
		columns := sources[R].Shape()[1]
		d := &direction{
			variant: variants[i], backward: backward,
			gates: k.gates, cellSize: columns / k.gates, stateSize: sources[R].Shape()[2],
			hidden: paramsOf(n, dialect.HiddenParams), inner: paramsOf(n, dialect.UnprojectedParams),
			node: n, sources: sources, index: i,
		}
		d.Peepholes = share[float32](d, Peepholes)
		d.input = d.pack(W, WScale, 0, columns, paramsOf(n, dialect.XParams), d.inputBias())
		d.stages = k.stages(d)
		d.sources = nil
		all = append(all, d)
	}
	return all
}

// share returns d's part of a parameter, or nil if that is omitted.
func share[T float32 | int8](d *direction, slot int) []T {
	t := d.sources[slot]
	if t == nil {
		return nil
	}
	size := t.Shape()[1:].Len()
	return tensor.Data[T](t)[d.index*size:][:size]
}

// resetsAfter reports whether d is a GRU whose reset gate scales a product, together with its bias.
func (d *direction) resetsAfter() bool {
	return d.node.Has("linear_before_reset") && d.node.Int("linear_before_reset") != 0
}

func (d *direction) recurrentBias() []float32 {
	both := share[float32](d, B)
	return both[len(both)/2:]
}

// inputBias returns the input's bias, with the recurrent one added if nothing has to scale that.
func (d *direction) inputBias() []float32 {
	both := share[float32](d, B)
	bias := slices.Clone(both[:len(both)/2])
	if !d.resetsAfter() {
		for j, v := range d.recurrentBias() {
			bias[j] += v
		}
	}
	return bias
}

// recurrent packs the rows of R for some consecutive gates.
func (d *direction) recurrent(first, gates int, operand quant.Params) *product {
	return d.pack(R, RScale, first*d.cellSize, gates*d.cellSize, operand, nil)
}

// pack packs some rows of a matrix. In an integer layer, their operand is on the given grid or has one for each row.
func (d *direction) pack(matrix, scale, first, rows int, operand quant.Params, bias []float32) *product {
	depth := d.sources[matrix].Shape()[2]
	if d.sources[matrix].DType() == tensor.Float32 {
		weights := share[float32](d, matrix)[first*depth:]
		w := gemm.PackFloat(gemm.Matrix[float32]{Data: weights, Stride: depth}, gemm.NK, rows, depth)
		return completed(product{layout: w, real: w, bias: bias}, weights)
	}
	operand = cmp.Or(operand, quant.Params{Scale: 1, ZeroPoint: quant.RowZeroPoint})
	scales := slices.Clone(share[float32](d, scale)[first:][:rows])
	for i := range scales {
		scales[i] *= operand.Scale
	}
	weights := share[int8](d, matrix)[first*depth:]
	w := gemm.PackInt8(weights, rows, depth, gemm.Int8Options{ZeroPoint: operand.ZeroPoint})
	return completed(product{layout: w, codes: w, scale: scales, bias: bias}, weights)
}
