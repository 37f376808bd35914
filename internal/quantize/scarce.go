package quantize

import (
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
)

// reasonScarce is why a convolution starts with a range for each sample, though it could be static.
const reasonScarce = "the samples have too few positions to show how far its input can go"

// scarce reports whether s is a wide convolution whose range calibration could not pin down.
//
// The last stage of an image classifier has thousands of rare features, and 49 positions for each in a picture. After a
// hundred pictures, a new one may still drive a feature to twice the range, and clipping it there changes the answer. A
// layer that wide does so much work for each element that finding a range costs next to nothing.
func (p Planner) scarce(s *site) bool {
	const (
		enoughPositions = 4096
		leastWork       = 384 // multiply-adds for each element that is read or written
	)
	if !s.node.Is("Conv") || !s.multiplies() || p.table == nil || !slices.ContainsFunc(s.candidates, byRow) {
		return false
	}
	key, _, _ := strings.Cut(s.key(0), layer.Rescaled) // balancing leaves the statistics under the value's first name
	stats := p.table.Values[key]
	if _, given := p.table.Overrides[key]; given || stats == nil || !unbounded(s.node.Input(0)) {
		return false
	}
	m := s.matrices[0]
	inputs := s.node.Input(1).Const().Shape()[1] * s.node.Int("group")
	return stats.Count() < int64(enoughPositions*inputs) && m.rows*m.columns >= leastWork*(inputs+m.rows)
}

// unbounded reports whether v is made in the graph, by anything but a function with a greatest value or a Q/DQ pair.
func unbounded(v *graph.Value) bool {
	n := v.Producer()
	if _, authored := explicit(v); authored || n == nil {
		return false
	}
	return !n.Op().Gate && !n.Is("Tanh") && (layer.Rule(n).Role != graph.Clamp || n.Input(2) == nil)
}
