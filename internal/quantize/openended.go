package quantize

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// reasonOpenEnded is why a layer starts with a range for each row, though it could be static.
const reasonOpenEnded = "a rare input could exceed any range that samples show"

// markOpenEnded finds the dense layers whose inputs samples can't bound, and that can have a range for each row.
//
// In a transformer, each unit of a feed-forward layer detects something. One that no sample set off looks idle, and on
// a rare token it fires far past the range of the rest. So do the features that a classifier pools from a picture. What
// comes from an embedding table, a normalization or a global pool is therefore open-ended, and stays so until it passes
// through a function with a bounded result, or a layer of another kind.
func (net *Network) markOpenEnded() {
	open := map[*graph.Value]bool{}
	for n := range net.graph.Walk() {
		inherits := !n.Op().ShapeOnly && slices.ContainsFunc(n.Inputs(), func(v *graph.Value) bool { return open[v] })
		var s *site
		if i, ok := net.index[n]; ok && net.sites[i].Role == graph.Layer {
			s = net.sites[i]
		}
		switch {
		case normalizes(n) || n.Is("GlobalAveragePool", "GlobalMaxPool") || s != nil && !s.multiplies():
			inherits = true
		case n.Op().Gate || n.Is("Tanh") || s != nil && !n.Is("qcompile.Linear"):
			inherits = false
		case s != nil:
			s.openEnded = open[n.Input(0)] && slices.ContainsFunc(s.candidates, byRow)
		}
		for _, v := range n.Outputs() {
			open[v] = inherits && v.Type().DType.IsFloat()
		}
	}
}

func byRow(c *plan.Candidate) bool { return c.Integer() && !c.Calibrated() }

// rowWise returns a test for the layers that will not be static: the open-ended ones, unless a given plan says so.
func (net *Network) rowWise(given *plan.Plan) func(*graph.Node) bool {
	static := map[string]bool{}
	for _, d := range cmp.Or(given, &plan.Plan{}).Nodes {
		static[d.Node] = d.Precision == plan.Static
	}
	return func(n *graph.Node) bool {
		i, ok := net.index[n]
		return ok && net.sites[i].openEnded && !static[n.Name()]
	}
}

// distrustIdleChannels widens, in a table of the network's own, the range of each channel of an open-ended input to at
// least the median one. Balancing would otherwise amplify a channel that the samples left idle.
func (net *Network) distrustIdleChannels(table *calib.Table) {
	done := map[string]bool{}
	for _, s := range net.sites {
		if !s.openEnded || done[s.key(0)] || table.Values[s.key(0)] == nil {
			continue
		}
		var peaks []float32
		for _, r := range table.Values[s.key(0)].Channels() {
			peaks = append(peaks, max(r.Max, -r.Min))
		}
		if len(peaks) == 0 {
			continue
		}
		slices.Sort(peaks)
		median, all := peaks[len(peaks)/2], table.Values[s.key(0)].Range()
		if -all.Min > all.Max {
			median = -median
		}
		widened := new(calib.Stats)
		widened.Merge(table.Values[s.key(0)])
		widened.ObserveChannels(tensor.Of(slices.Repeat([]float32{median}, len(peaks))), 0)
		table.Values[s.key(0)], done[s.key(0)] = widened, true
	}
}
