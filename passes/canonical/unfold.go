package canonical

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
)

// An unfolded convolution has at least so many input channels, and at most so many taps, each of which is a copy.
const minUnfoldedChannels, maxUnfoldedTaps = 32, 8

// UnfoldConvolutions rewrites a convolution along one axis as a dense layer with a row for each step of its result:
//
//	Conv(x, w, bias)  to  Transpose(Linear(Concat(a Slice of Transpose(x) for each tap), w', bias))
//
// Each step can then be rounded over a range of its own. It is no part of [Pipeline], and follows it.
var UnfoldConvolutions = passes.Rewrite("unfold-convolutions", "Write convolutions over time as dense layers.",
	passes.Rule{
		Name:  "unfold",
		Match: "Conv(x, #w, bias?)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			shape := m.Data("w").Shape()
			if len(shape) != 3 {
				return nil, nil
			}
			outputs, channels, taps := shape[0], shape[1], shape[2]
			switch {
			case channels < minUnfoldedChannels || taps > maxUnfoldedTaps:
				return nil, passes.Decline("it has too few channels or too many taps")
			case !isPlain(m.Root):
				return nil, passes.Decline("it has groups, padding or dilation")
			}
			name, stride := m.Root.Name(), append(slices.Clone(m.Root.Ints("strides")), 1)[0]
			b := m.Named(name + "_patches")
			steps := b.Transpose(m.Value("x"), 0, 2, 1)
			columns := make([]*graph.Value, taps)
			for tap := range columns {
				end := tap + 1 - taps
				if end == 0 {
					end = math.MaxInt32
				}
				columns[tap] = b.Op("Slice", steps, b.Ints(tap), b.Ints(end), b.Ints(1), b.Ints(stride))
			}
			patches := b.With(graph.Attrs{"axis": 2}).Op("Concat", columns...)
			w := graph.Constant(m.Value("w").Name(), m.Data("w").Transpose(2, 1, 0).Reshape(taps*channels, outputs))
			y := m.Named(name).Op(dialect.Linear, patches, w, m.Value("bias"))
			return m.Named(name+"_planes").Transpose(y, 0, 2, 1), nil
		},
	})

func isPlain(conv *graph.Node) bool {
	all := func(attr string, want int) bool {
		return !slices.ContainsFunc(conv.Ints(attr), func(v int) bool { return v != want })
	}
	padded := !all("pads", 0) || !slices.Contains([]string{"", "NOTSET", "VALID"}, conv.Text("auto_pad"))
	return conv.Int("group") == 1 && all("dilations", 1) && !padded
}
