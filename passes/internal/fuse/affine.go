package fuse

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// Affine rewrites
//
//	Layer(x, w, b) * c, Layer(x, w, b) + c  to  Layer(x, w', b')
//
// where c has at most one value for each output channel. A batch norm has been expanded to those two by then.
var Affine = passes.Rewrite("fold-affine", "Fold batch norms and constant arithmetic into the layer before them.",
	arithmetic)

var arithmetic = passes.Rule{
	Name:  "arithmetic",
	Match: "Add|Sub|Mul|Div(layer:Conv|ConvTranspose|" + dialect.Linear + "(x, w, #b?), #c)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		c, ok := layer.PerChannel(m.Producer("layer"), m.Data("c"))
		if !ok {
			return nil, passes.Decline("the constant is not one value for each output channel")
		}
		if m.Root.Is("Mul", "Div") && len(m.Value("w").Uses()) > 1 {
			return nil, passes.Decline("the weights are shared")
		}
		for i := range c {
			if m.Root.Is("Sub") {
				c[i] = -c[i]
			} else if m.Root.Is("Div") {
				c[i] = 1 / c[i]
			}
		}
		if m.Root.Is("Add", "Sub") {
			return foldAffine(m, nil, c)
		}
		return foldAffine(m, c, nil)
	},
}

// foldAffine builds the layer whose result is the matched one's times scale plus shift. Either may be nil.
func foldAffine(m *passes.Match, scale, shift []float32) (*graph.Value, error) {
	n, w := m.Producer("layer"), m.Value("w")
	switch {
	case w.Type().DType != tensor.Float32 || !vec.Finite(slices.Concat(scale, shift)):
		return nil, passes.Decline("the layer is not float32, or the constant is not finite")
	case scale != nil && w.Const() == nil:
		return nil, passes.Decline("the weights are not float constants")
	}
	bias := make([]float32, max(len(scale), len(shift)))
	if b := m.Data("b"); b != nil {
		copy(bias, tensor.Data[float32](b))
	}
	if scale != nil {
		w = graph.Constant(w.Name(), layer.ScaleOutputs(n, w.Const(), scale))
	}
	for i := range scale {
		bias[i] *= scale[i]
	}
	for i := range shift {
		bias[i] += shift[i]
	}
	if !vec.Finite(bias) || scale != nil && !vec.Finite(tensor.Data[float32](w.Const())) {
		return nil, passes.Decline("the folded weights or bias would not be finite")
	}
	return m.Like(n, m.Value("x"), w, m.Const(tensor.Of(bias))).Output(0), nil
}
