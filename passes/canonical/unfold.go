package canonical

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/patches"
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
			window, ok := patches.Of(m.Root, shape)
			switch {
			case shape[1] < minUnfoldedChannels || window.Taps() > maxUnfoldedTaps:
				return nil, passes.Decline("it has too few channels or too many taps")
			case !ok || window.Padded() || window.Dilated():
				return nil, passes.Decline("it has groups, padding or dilation")
			}
			name := m.Root.Name()
			b := m.Named(name + "_patches")
			rows := window.Take(b, b.Transpose(m.Value("x"), 0, 2, 1), nil)
			w := graph.Constant(m.Value("w").Name(), patches.Matrix(m.Data("w")))
			y := m.Named(name).Op(dialect.Linear, rows, w, m.Value("bias"))
			return m.Named(name+"_planes").Transpose(y, 0, 2, 1), nil
		},
	})
