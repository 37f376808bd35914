package encoder

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/quant"
)

// tokenInputs returns which inputs of n are [batch, length, width], if n treats each token alike and by itself. Its
// other inputs are then the same for all tokens. It returns nil for any other node.
func tokenInputs(n *graph.Node) (indices []int) {
	switch {
	case n.Is(dialect.Linear) && n.Input(0).Type().Rank() == 3:
		return []int{0}
	case n.Is("LayerNormalization", "RMSNormalization", "Softmax", "LogSoftmax", quant.QuantizeRowsOp) && lastAxis(n):
	case hasOneScale(n):
	case !n.Op().Pointwise:
		return nil
	}
	for i, v := range n.Inputs() {
		switch {
		case v == nil || oneRow(v):
		case v.Type().Rank() == 3:
			indices = append(indices, i)
		default:
			return nil
		}
	}
	return indices
}

// hasOneScale reports whether n quantizes or dequantizes with one constant scale.
func hasOneScale(n *graph.Node) bool {
	t, ok := quant.Read(n)
	return ok && t.Granularity == quant.PerTensor && t.Scale.Const() != nil
}

// oneRow reports whether v is a parameter that broadcasts over batch and length.
func oneRow(v *graph.Value) bool {
	t := v.Type()
	_, quantized := quant.Stored(v)
	stored := quantized || v.Const() != nil
	return !t.Unranked && (t.Rank() < 3 || t.Rank() == 3 && stored) &&
		!slices.ContainsFunc(t.Dims[:max(0, t.Rank()-1)], func(d graph.Dim) bool { return d != graph.Fixed(1) })
}

// readsFirstToken reports whether a use takes only the first token of each sequence.
func readsFirstToken(u graph.Use) bool { return readsToken(u, firstToken) }

// readsToken reports whether a use takes only the token at one index of each sequence.
func readsToken(u graph.Use, token int) bool {
	n := u.Node
	if !n.Is("Gather", "Slice") || u.Index != 0 || n.Input(0).Type().Rank() != 3 {
		return false
	}
	if n.Is("Gather") {
		return (n.Int("axis")+3)%3 == 1 && isInt(n.Input(1), token)
	}
	return token == firstToken && isInt(n.Input(1), 0) && isInt(n.Input(2), 1) &&
		(isInt(n.Input(3), 1) || isInt(n.Input(3), -2))
}

// selecting returns pick(v), for a function that selects tokens. If v is dequantized it picks among the codes, so that
// a layer still sees what its input is dequantized from.
func selecting(b graph.Builder, v *graph.Value, pick func(*graph.Value) *graph.Value) *graph.Value {
	n := v.Producer()
	if !quant.Dequantizes(n) || tokenInputs(n) == nil {
		return pick(v)
	}
	inputs := n.Inputs()
	for _, i := range tokenInputs(n) {
		inputs[i] = pick(inputs[i])
	}
	return b.Like(n, inputs...).Output(0)
}
