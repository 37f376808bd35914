package quantize

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// signs has what the graph shows of its values' signs. Samples can't prove that none is negative.
type signs map[*graph.Value]quant.Sign

// markSigns gives each convolution and dense layer the sign of its input.
func (net *Network) markSigns() {
	known := signs{}
	for n := range net.graph.Walk() {
		if sign := known.ofResult(n); sign != quant.Signed {
			known[n.Output(0)] = sign
		}
	}
	for _, s := range net.sites {
		if s.multiplies() && s.node.Op().Filter != nil {
			s.sign = known[s.node.Input(0)]
		}
	}
}

// of returns the sign of v, which may be nil.
func (known signs) of(v *graph.Value) quant.Sign {
	if t := v.Const(); t != nil && t.DType() == tensor.Float32 {
		if least, _ := vec.MinMax(tensor.Data[float32](t)); least >= 0 {
			return quant.Unsigned
		}
	}
	return known[v]
}

// ofResult returns the sign of n's first result, given those of its inputs.
func (known signs) ofResult(n *graph.Node) quant.Sign {
	const mildLeak = 0.2
	unsigned := func(input int) bool { return known.of(n.Input(input)) == quant.Unsigned }
	switch {
	case n.Is("Relu") || n.Op().Gate,
		n.Is("Clip") && unsigned(1) && (n.Input(2) == nil || unsigned(2)),
		n.Is("Add") && unsigned(0) && unsigned(1),
		n.Is("AveragePool", "GlobalAveragePool") && unsigned(0):
		return quant.Unsigned
	case n.Is("Gelu", "Swish", "HardSwish", "Mish") || n.Is("LeakyRelu") && n.Float("alpha") <= mildLeak || gatesItself(n):
		return quant.Skewed
	case n.Is("Mul") && (unsigned(0) || unsigned(1)), n.Moves() == graph.Joins:
		sign := quant.Unsigned
		for _, v := range n.Inputs() {
			sign = min(sign, known.of(v))
		}
		return sign
	case n.Op().View || n.Moves() != 0 && n.Op().Fill == 0:
		return known.of(n.Input(0))
	}
	return quant.Signed
}

// gatesItself reports whether n is a Swish that is spelled out.
func gatesItself(n *graph.Node) bool {
	gates := func(gate, x *graph.Value) bool { return gate.Producer().Is("Sigmoid") && gate.Producer().Input(0) == x }
	return n.Is("Mul") && (gates(n.Input(0), n.Input(1)) || gates(n.Input(1), n.Input(0)))
}

// rowScheme returns how an input of s is quantized with a range for each row.
func (s *site) rowScheme() quant.Scheme { return s.sign.PerRowFrom(s.ChannelAxis) }
