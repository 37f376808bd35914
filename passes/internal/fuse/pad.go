package fuse

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// Pad rewrites
//
//	Conv(Pad(x, pads, 0), w, b)  to  Conv(x, w, b) with those pads added to its own.
var Pad = passes.Rewrite("fold-padding", "Fold zero padding into the convolution after it.", passes.Rule{
	Name:  "padding",
	Match: "Conv(padded:(Pad(x, #pads) | Pad(x, #pads, 0)), w, b?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		pads := m.Data("pads").Ints()
		begin, end := pads[:len(pads)/2], pads[len(pads)/2:]
		switch automatic := m.Root.Text("auto_pad"); {
		case m.Producer("padded").Text("mode") != "constant" || automatic != "NOTSET" && automatic != "VALID":
			return nil, passes.Decline("the padding is not zeros, or the convolution works out its own")
		case automatic == "VALID" && m.Root.Has("pads"):
			return nil, passes.Decline("the convolution has both pads and auto_pad")
		case len(begin) < 3 || slices.Min(pads) < 0 || slices.Max(slices.Concat(begin[:2], end[:2])) > 0:
			return nil, passes.Decline("it crops, or pads the batch or the channels")
		}
		total := slices.Concat(begin[2:], end[2:])
		for i, own := range m.Root.Ints("pads") {
			total[i] += own
		}
		attrs := m.Root.Attrs()
		attrs["pads"] = total
		delete(attrs, "auto_pad")
		return m.With(attrs).Op("Conv", m.Value("x"), m.Value("w"), m.Value("b")), nil
	},
})
