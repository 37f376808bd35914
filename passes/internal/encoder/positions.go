package encoder

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// SharePositions rewrites
//
//	Range(start, Gather(Shape(x), axis), step)  to  Range(start, Gather(Shape(origin), axis), step)
//
// where origin is the first value that x has that size from. Layers that each count their own positions to build a
// mask then build the same one, which is what lets padding be removed from all of them at once.
var SharePositions = passes.Rewrite("share-positions", "Count positions by the earliest length.", passes.Rule{
	Name:  "earliest-length",
	Match: "Range(start, Gather(shape:Shape(x), #axis), step)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, shape := m.Value("x"), m.Producer("shape")
		if m.Data("axis").Rank() != 0 || shape.Has("start") || shape.Has("end") {
			return nil, nil
		}
		origin := originOfSize(m, x, m.Data("axis").Ints()[0])
		if origin == x {
			return nil, nil
		}
		length := m.Op("Gather", m.Op("Shape", origin), m.Value("axis"))
		return m.Op("Range", m.Value("start"), length, m.Value("step")), nil
	},
})

// originOfSize follows v back for as long as an input is proven to have the same size along the axis.
func originOfSize(m *passes.Match, v *graph.Value, axis int) *graph.Value {
	size := m.Proven(v).Dim(axis)
	for size.Symbol() != "" && v.Producer() != nil {
		inputs := v.Producer().Inputs()
		same := slices.IndexFunc(inputs, func(in *graph.Value) bool { return m.Proven(in).Dim(axis) == size })
		if same < 0 {
			break
		}
		v = inputs[same]
	}
	return v
}
