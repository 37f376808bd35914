package fuse

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// Affine rewrites
//
//	BatchNormalization(Layer(x, w, b), ...), Layer(x, w, b) * c, Layer(x, w, b) + c  to  Layer(x, w', b')
//
// where c has at most one value for each output channel.
var Affine = passes.Rewrite("fold-affine", "Fold batch norms and constant arithmetic into the layer before them.",
	batchNorm, arithmetic)

const anyLayer = "layer:Conv|ConvTranspose|qcompile.Linear(x, w, #b?)"

var batchNorm = passes.Rule{
	Name:  "batch-norm",
	Match: "BatchNormalization(" + anyLayer + ", #gamma, #beta, #mean, #variance)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if m.Producer("layer").Is(linear) && m.Value("layer").Type().Rank() != 2 {
			return nil, passes.Decline("the normalized axis is not the layer's channels")
		}
		wide := func(name string) []float64 { return tensor.Data[float64](m.Data(name).Cast(tensor.Float64)) }
		gamma, beta, mean, variance := wide("gamma"), wide("beta"), wide("mean"), wide("variance")
		scale, shift := make([]float32, len(gamma)), make([]float32, len(gamma))
		for i := range gamma {
			factor := gamma[i] / math.Sqrt(variance[i]+float64(m.Root.Float("epsilon")))
			scale[i], shift[i] = float32(factor), float32(beta[i]-float64(mean[i]*factor))
		}
		return foldAffine(m, scale, shift)
	},
}

var arithmetic = passes.Rule{
	Name:  "arithmetic",
	Match: "Add|Sub|Mul|Div(" + anyLayer + ", #c)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		c, ok := layer.PerChannel(m.Producer("layer"), m.Data("c"))
		if !ok {
			return nil, nil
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
	infinite := func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }
	switch {
	case w.Type().DType != tensor.Float32 || slices.ContainsFunc(slices.Concat(scale, shift), infinite):
		return nil, nil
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
	return m.Named(n.Name()).With(n.Attrs()).Op(n.Op().Name, m.Value("x"), w, m.Const(tensor.Of(bias))), nil
}
