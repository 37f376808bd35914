package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// splitTransposed rewrites
//
//	ConvTranspose(x, w, b)  to  Conv(x, mirrored w, b)                      at stride 1
//	                        or  Shuffle(Conv(x, columns of w, repeated b))  where taps never meet
//	                        or  Overlap(Conv(x, columns of w), b)
var splitTransposed = passes.Rewrite("split-transposed", "Turn ConvTranspose into Conv.", passes.Rule{
	Name:  "split-transposed",
	Match: "ConvTranspose(x, w, bias?)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		n, x, bias := m.Root, m.Value("x"), m.Value("bias")
		shape, _ := m.Value("w").Type().Shape()
		attrs, direct := dialect.AsConv(n, shape)
		arrange := dialect.Columns
		if direct {
			arrange = dialect.Mirrored
		}
		w := rearranged(m.Builder, m.Value("w"), func(t *tensor.Tensor) *tensor.Tensor {
			return arrange(t, n.Int("group"))
		})
		switch {
		case w == nil:
			return nil, passes.Decline("the weights are not constant, with scales by output channel")
		case direct:
			return m.With(attrs).Op("Conv", x, w, bias), nil
		case dialect.Tiles(n, shape):
			if bias != nil {
				bias = m.Op("Tile", bias, m.Ints(shape[2:].Len()))
			}
			columns := m.Op("Conv", x, w, bias)
			return m.With(graph.Attrs{"kernel_shape": []int(shape[2:])}).Op(dialect.Shuffle, columns), nil
		}
		attrs = n.Attrs()
		attrs["kernel_shape"] = []int(shape[2:])
		columns := m.With(graph.Attrs{"group": n.Int("group")}).Op("Conv", x, w)
		return m.With(attrs).Op(dialect.Overlap, columns, bias), nil
	},
})

// rearranged returns the weights w of a ConvTranspose as those of a Conv, whose output channels cycle through the
// second axis of w. It returns nil if it can't.
func rearranged(b graph.Builder, w *graph.Value, arrange func(*tensor.Tensor) *tensor.Tensor) *graph.Value {
	if t := w.Const(); t != nil && t.DType() == tensor.Float32 {
		return graph.Constant(w.Name(), arrange(t))
	}
	stored, ok := quant.Stored(w)
	if !ok || !inBytes(stored, 1) {
		return nil
	}
	codes := arrange(stored.Data())
	channels, scales, zeros := codes.Shape()[0], stored.Scales(), stored.ZeroPoints().Bytes()
	return quant.Scheme{
		Type: stored.Type, Granularity: quant.PerChannel,
		Scale:     b.Const(tensor.Of(slices.Repeat(scales, channels/len(scales)))),
		ZeroPoint: b.Const(tensor.Of(slices.Repeat(zeros, channels/len(zeros))).Cast(stored.Type)),
	}.Dequantize(b, graph.Constant(w.Name(), codes))
}
