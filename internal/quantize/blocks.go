package quantize

import (
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/internal/rounding"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// takesBlocks reports whether the target gives s weights in blocks, and so no other integer candidate.
func (net *Network) takesBlocks(s *site) bool { return net.fitsBlocks(s) && !net.manyRows(s) }

func (net *Network) fitsBlocks(s *site) bool {
	return net.target.BlockBits != 0 && s.node.Is(dialect.Linear) && s.multiplies() &&
		s.matrices[0].columns >= plan.BlockSize
}

// NeedsRanges reports whether calibration could be of use to any layer. It is of none to those in blocks or in float.
func (net *Network) NeedsRanges() bool {
	byChannel := func(s *site) bool {
		return s.multiplies() && slices.ContainsFunc(s.candidates, (*plan.Candidate).Integer)
	}
	return net.target.BlockBits == 0 || slices.ContainsFunc(net.sites, byChannel)
}

// tieTables finds each table whose transpose is the weights of a layer in blocks, as a language model's embedding often
// is of its last layer. One copy then serves both. It keeps 8 bits, since a lookup has no sum to average its errors.
func (net *Network) tieTables() {
	for _, table := range net.sites {
		if table.Role != graph.Layer || !table.node.Is("Gather") || table.node.Input(1).Type().Unranked {
			continue
		}
		for _, s := range net.sites {
			if net.takesBlocks(s) && areTransposes(table.matrices[0].source.Const(), s.matrices[0].source.Const()) {
				table.tiedTo = s
				s.candidates = slices.DeleteFunc(s.candidates, fourBit)
				break
			}
		}
	}
}

func fourBit(c *plan.Candidate) bool { return c.Precision == plan.Blocks4 }

// reasonSmall is why a layer starts with 8 bits, though it could have 4.
const reasonSmall = "it is so small that 4 bits would save little"

// markSmall finds the layers that could have 4 bits, and have under half the weights of the median one. A small layer
// adds about as much noise as a large one, as the keys and values of grouped attention show.
func (net *Network) markSmall() {
	layers := slices.DeleteFunc(slices.Clone(net.sites), func(s *site) bool { return !fourBit(s.candidates[0]) })
	slices.SortFunc(layers, func(a, b *site) int { return a.weights() - b.weights() })
	for _, s := range layers {
		s.small = 2*s.weights() < layers[(len(layers)-1)/2].weights()
	}
}

func areTransposes(a, b *tensor.Tensor) bool {
	rows, columns := a.Shape()[0], a.Shape()[1]
	if !slices.Equal(b.Shape(), tensor.Shape{columns, rows}) {
		return false
	}
	x, y := tensor.Data[float32](a), tensor.Data[float32](b)
	for i, v := range x {
		if v != y[i%columns*rows+i/columns] {
			return false
		}
	}
	return true
}

// roundBlocks returns the matrix of a dense layer under a scheme with blocks.
func (b *Builder) roundBlocks(ctx context.Context, m *matrix, scheme quant.Scheme) (*rounded, error) {
	key := roundingKey{matrix: m, blockBits: scheme.Bits()}
	if r := b.rounded[key]; r != nil {
		return r, nil
	}
	solution := rounding.RoundBlocks(ctx, b.pool, rounding.BlockProblem{
		Transposed: tensor.Data[float32](m.source.Const()), Rows: m.rows, Columns: m.columns,
		Bits: scheme.Bits(), Block: scheme.Block, Moments: b.profile.moments[m],
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b.rounded[key] = &rounded{
		weights: tensor.Of(solution.Weights, m.columns, m.rows).Cast(scheme.Type),
		scales:  tensor.Of(solution.Scales, len(solution.Scales)/m.rows, m.rows),
		noise:   solution.Noise,
		mean:    b.profile.moments[m].DominantMean(),
	}
	if layer.Large(b.graph) {
		if b.target.BlockBits == 8 { // there is no other width to round it to
			delete(b.profile.moments, m)
		}
		runtime.GC() // at its own pace, the collector would let the garbage of many layers pile up
	}
	return b.rounded[key], nil
}

// blockNoise returns the relative noise that a candidate with blocks adds to the product of s. It is inferred from the
// cheapest one, so that only the layers which step down are rounded again.
func (b *Builder) blockNoise(ctx context.Context, s *site, c *plan.Candidate) (float64, error) {
	const activations = 3e-5 // of the rounding that the runtime adds
	cheapest := s.candidates[slices.IndexFunc(s.candidates, (*plan.Candidate).InBlocks)].Weights
	r, err := b.roundBlocks(ctx, s.matrices[0], cheapest)
	if err != nil {
		return 0, err
	}
	return activations + r.noise/math.Pow(4, float64(c.Weights.Bits()-cheapest.Bits())), nil
}

// blocks returns the weights of the dense layer s, whose candidate has blocks.
func (in *inserter) blocks(s *site) (quant.Tensor, error) {
	m, scheme := s.matrices[0], in.choice[in.index[s.node]].Weights
	r, err := in.roundBlocks(in.ctx, m, scheme)
	if err != nil {
		return quant.Tensor{}, err
	}
	if _, ok := in.stored[r]; !ok {
		scheme.Scale = graph.Constant(m.source.Name()+"_scale", r.scales)
		in.stored[r] = quant.Tensor{Codes: graph.Constant(m.source.Name()+"_q", r.weights), Scheme: scheme}
	}
	return in.stored[r], nil
}

// layerInBlocks rewrites n, the clone of s's node. Its input stays in float, for the runtime to round:
//
//	Linear(x, w, b)  to  Linear(x, DQ(codes, scales), b)
func (in *inserter) layerInBlocks(b graph.Builder, n *graph.Node, s *site) error {
	w, err := in.blocks(s)
	if err != nil {
		return err
	}
	n.SetInput(dialect.ProductW, named(s.matrices[0].source.Name()+"_dq", w.Real(b)))
	if isOutput(n.Output(0)) {
		key := roundingKey{matrix: s.matrices[0], blockBits: w.Bits()}
		centre(b, n, key.matrix, in.rounded[key].mean)
	}
	return b.Err()
}

func isOutput(v *graph.Value) bool {
	return slices.ContainsFunc(v.Uses(), func(u graph.Use) bool { return u.Node == nil })
}

// centre rewrites a last layer whose input is mostly a constant, as GPT-2's is:
//
//	Linear(x, rounded, b)  to  Linear(x - mean, rounded, b + mean·w)
//
// The constant's product is then exact. Otherwise the noise of rounding it would swamp what varies, with no later
// layer to average that out. mean is nil for any other input.
func centre(b graph.Builder, n *graph.Node, m *matrix, mean []float32) {
	if bias := n.Input(dialect.ProductBias); mean == nil || bias != nil && bias.Const() == nil {
		return
	}
	sums := make([]float64, m.rows)
	for column, x := range mean {
		for row, w := range tensor.Data[float32](m.source.Const())[column*m.rows:][:m.rows] {
			sums[row] += float64(x) * float64(w)
		}
	}
	correct(n, tensor.Data[float32](tensor.Of(sums).Cast(tensor.Float32)))
	centred := b.Op("Sub", n.Input(dialect.ProductX), graph.Constant(n.Name()+"_mean", tensor.Of(mean)))
	n.SetInput(dialect.ProductX, centred)
}

// lookUpTied rewrites n, the clone of a table's node, to read the columns of the layer that the table is tied to:
//
//	Gather(table, i)  to  DQ(Gather(codes, i), Gather(scales, i)), with its first axis last
func (in *inserter) lookUpTied(b graph.Builder, n *graph.Node, layer *site) error {
	w, err := in.blocks(layer)
	if err != nil {
		return err
	}
	columns, indices := b.With(graph.Attrs{"axis": 1}), n.Input(1)
	w.Codes, w.Scale = columns.Op("Gather", w.Codes, indices), columns.Op("Gather", w.Scale, indices)
	order := make([]int, 1+indices.Type().Rank())
	for i := range order {
		order[i] = (i + 1) % len(order)
	}
	rows := b.Transpose(w.Real(b), order...)
	rows.SetName(n.Output(0).Name())
	n.Output(0).ReplaceWith(rows)
	return b.Err()
}
