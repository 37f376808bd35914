package balance

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// carried returns the inputs of n, which may be nil, such that a positive factor on a channel of them all is one on
// that channel of its result.
func (g *group) carried(n *graph.Node) []int {
	scaling := n.Scaling()
	if scaling.Through == nil || len(n.Outputs()) > 1 || !g.fits(n.Output(0)) ||
		slices.Contains(scaling.Mixed, g.channelAxis(n.Output(0))) {
		return nil
	}
	unfit := func(input int) bool { return n.Input(input).Const() != nil || !g.fits(n.Input(input)) }
	for _, set := range scaling.Through {
		// In a product, any operand could take the factor. It goes to the one that has a scale of its own.
		competes := func(input int) bool { return !slices.Contains(set, input) && !isGate(n.Input(input)) }
		if !slices.ContainsFunc(set, unfit) && !slices.ContainsFunc(slices.Concat(scaling.Through...), competes) {
			return set
		}
	}
	return nil
}

// isGate reports whether v is a factor between 0 and 1.
func isGate(v *graph.Value) bool { return v.Producer() != nil && v.Producer().Op().Gate }

// channelAxis returns where v would have the group's channels.
func (g *group) channelAxis(v *graph.Value) int { return v.Type().Rank() - 1 - g.trailing }

// fits reports whether v has the group's channels.
func (g *group) fits(v *graph.Value) bool {
	axis := g.channelAxis(v)
	return axis >= 0 && (g.trailing == 0 || axis == 1) && v.Type().Dim(axis) == graph.Fixed(g.width)
}
