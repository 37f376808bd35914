package quantize

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// markUnsigned finds the convolutions and dense layers whose input the graph proves never to be negative. Samples can't
// show that. A range by row then spends no steps below zero.
func (net *Network) markUnsigned() {
	known := map[*graph.Value]bool{}
	signed := func(v *graph.Value) bool {
		if t := v.Const(); t != nil && t.DType() == tensor.Float32 && t.Len() > 0 {
			least, _ := vec.MinMax(tensor.Data[float32](t))
			return !(least >= 0)
		}
		return !known[v]
	}
	for n := range net.graph.Walk() {
		switch in := n.Inputs(); {
		case n.Is("Relu") || n.Op().Gate:
			known[n.Output(0)] = true
		case n.Is("Clip"):
			known[n.Output(0)] = !signed(n.Input(1)) && (n.Input(2) == nil || !signed(n.Input(2)))
		case n.Is("Add", "Mul") || n.Moves() == graph.Joins:
			known[n.Output(0)] = !slices.ContainsFunc(in, signed)
		case n.Is("AveragePool", "GlobalAveragePool") || n.Op().View || n.Moves() != 0 && n.Op().Fill == 0:
			known[n.Output(0)] = !signed(in[0])
		}
	}
	for _, s := range net.sites {
		s.unsigned = s.multiplies() && s.node.Op().Filter != nil && known[s.node.Input(0)]
	}
}

// rowScheme returns how an input of s is quantized with a range for each row.
func (s *site) rowScheme() quant.Scheme {
	if s.unsigned {
		return quant.UnsignedRowsFrom(s.ChannelAxis)
	}
	return quant.PerRowFrom(s.ChannelAxis)
}
