package quantize

import (
	"context"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func normalizes(n *graph.Node) bool { return n.Is("LayerNormalization", "RMSNormalization") }

// markUneven finds the layers in blocks that come before a model's first normalization, as a speech model's convolutions
// do. Their rows are as loud as the input was, and the normalization makes the quiet ones count as much as the rest.
func (net *Network) markUneven() {
	if net.target.BlockBits == 0 {
		return
	}
	nodes, after, before := slices.Collect(net.graph.Walk()), map[*graph.Node]bool{}, map[*graph.Node]bool{}
	for _, n := range nodes {
		after[n] = normalizes(n) || slices.ContainsFunc(n.Inputs(), func(v *graph.Value) bool { return after[v.Producer()] })
	}
	for _, n := range slices.Backward(nodes) {
		for _, v := range n.Inputs() {
			before[v.Producer()] = before[v.Producer()] || before[n] || normalizes(n)
		}
	}
	for _, s := range net.sites {
		s.uneven = net.takesBlocks(s) && len(s.matrices[0].users) == 1 && before[s.node] && !after[s.node]
	}
}

// Uneven reports whether [Level] could be of use to any layer.
func (net *Network) Uneven() bool {
	return slices.ContainsFunc(net.sites, func(s *site) bool { return s.uneven })
}

// level scales a row to a length of 1, unless it is all zeros or not finite.
func level(row []float32) {
	if factor := float32(1 / math.Sqrt(float64(vec.SumSquares(row)))); factor > 0 && factor <= math.MaxFloat32 {
		vec.Binary(vec.Mul, row, vec.Full(row), vec.Scalar(factor))
	}
}

// Level takes the place of [Balance] for the layers whose rows are uneven. That goes by the peaks of channels, which
// only the loudest rows reach; this goes by their power in a typical row. The old network must not be used again.
func Level(ctx context.Context, net *Network, data *Data, engine Engine) (*Network, error) {
	powers, err := net.typicalPowers(ctx, data, engine)
	if err != nil {
		return nil, err
	}
	const name = "level"
	pass := passes.Pass{
		Name: name, Doc: "Even out the channels of a layer whose rows are loud and quiet by turns.",
		Run: func(_ context.Context, _ *graph.Graph, env *passes.Env) error {
			for _, s := range net.sites {
				if factors := levelFactors(s, powers[s]); factors != nil && env.Allow(name, s.node) {
					smooth(s.node, factors)
				}
			}
			return nil
		},
	}
	if err := (passes.Pipeline{pass}).Run(ctx, net.graph, &engine.Env); err != nil {
		return nil, err
	}
	return Survey(net.graph, net.target), nil
}

// typicalPowers returns, for each uneven site, the power of each channel of its input once the rows are level.
func (net *Network) typicalPowers(ctx context.Context, data *Data, engine Engine) (map[*site][]float64, error) {
	const mostSamples = 8 // each has many rows
	powers := map[*site][]float64{}
	w, err := net.watch(ctx, engine, func(s *site, e runtime.Event) {
		if s == nil || !s.uneven {
			return
		}
		columns := s.matrices[0].columns
		if powers[s] == nil {
			powers[s] = make([]float64, columns)
		}
		for row := range slices.Chunk(tensor.Data[float32](e.In[dialect.ProductX].Clone()), columns) {
			level(row)
			for c, v := range row {
				powers[s][c] += float64(v * v)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return powers, w.runSome(ctx, data, mostSamples, "calibrating")
}

// levelFactors returns those that give the channels of an input the same sizes as the weights that read them, which
// makes the sum of both their noises least. It returns nil if the powers tell nothing.
func levelFactors(s *site, powers []float64) []float32 {
	const (
		most  = 16      // either way
		quiet = 1. / 16 // of the median power, which any channel is taken to have, since an idle one may wake
	)
	live := slices.DeleteFunc(slices.Sorted(slices.Values(powers)), func(power float64) bool { return !(power > 0) })
	if len(live) == 0 {
		return nil
	}
	m, ratios := s.matrices[0], make([]float64, len(powers))
	for c, power := range powers {
		weights := tensor.Data[float32](m.source.Const())[c*m.rows:][:m.rows]
		ratios[c] = math.Pow(float64(vec.SumSquares(weights))/max(power, quiet*live[len(live)/2]), 0.25)
	}
	median := slices.Sorted(slices.Values(ratios))[len(ratios)/2]
	factors := make([]float32, len(ratios))
	for c, ratio := range ratios {
		factors[c] = float32(min(max(ratio/median, 1./most), most))
	}
	if !vec.Finite(factors) {
		return nil
	}
	return factors
}

// smooth rewrites
//
//	Linear(x, w)  to  Linear(x*f, w/f)
func smooth(n *graph.Node, factors []float32) {
	x, w := n.Input(dialect.ProductX), n.Input(dialect.ProductW)
	b := graph.Before(n).Named(n.Name() + "_level")
	n.SetInput(dialect.ProductX, b.Op("Mul", x, graph.Constant(n.Name()+"_factors", tensor.Of(factors))))
	n.SetInput(dialect.ProductW, graph.Constant(w.Name(), layer.DivideInputs(n, w.Const(), factors)))
}
