package lower

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// evaluate returns what the last of nodes gives when source holds probe. Their other inputs must be constants, of
// which those of one element are taken as scalars, or the results of earlier ones.
func evaluate(m *passes.Match, nodes []*graph.Node, source *graph.Value, probe *tensor.Tensor) (*tensor.Tensor, error) {
	g := graph.New(m.Graph().Ops())
	b, copies := g.Append(), map[*graph.Value]*graph.Value{source: graph.Constant("", probe)}
	for _, n := range nodes {
		inputs := n.Inputs()
		for i, v := range inputs {
			switch {
			case v == nil || copies[v] != nil:
				inputs[i] = copies[v]
			case single(v):
				inputs[i] = b.Const(v.Const().Reshape())
			default:
				inputs[i] = b.Const(v.Const())
			}
		}
		for i, v := range b.Like(n, inputs...).Outputs() {
			copies[n.Output(i)] = v
		}
	}
	g.Return(copies[nodes[len(nodes)-1].Output(0)])
	if err := b.Err(); err != nil {
		return nil, passes.Decline("%v", err)
	}
	results, err := runtime.Evaluate(m.Context(), g, runtime.Options{Threads: 1, Limits: m.Env.Limits})
	if err != nil {
		return nil, passes.Decline("%v", err)
	}
	return results[0], nil
}

// limitsOf returns the least and the greatest result of a [graph.Clamp] node, taken through the nodes after it.
func limitsOf(m *passes.Match, nodes ...*graph.Node) (*tensor.Tensor, error) {
	x := nodes[0].Input(0)
	varies := func(v *graph.Value) bool { return v != nil && (v.Const() == nil || !single(v)) }
	if slices.ContainsFunc(nodes[0].Inputs()[1:], varies) {
		return nil, passes.Decline("the bounds are not constant scalars")
	}
	probe := tensor.Of([]float32{float32(math.Inf(-1)), float32(math.Inf(1))})
	if x.Type().DType == tensor.Uint8 {
		probe = tensor.Of([]uint8{0, math.MaxUint8})
	}
	return evaluate(m, nodes, x, probe)
}
