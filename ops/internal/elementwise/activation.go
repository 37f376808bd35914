package elementwise

import (
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
)

var activations = []unary{
	{
		name: "Relu", quantization: asClamp, types: numbers, homogeneous: true,
		curve: curve{fast: func(dst, src []float32) { vec.Clamp(dst, src, 0, infinity) }},
		plain: func(l *loops) broadcast.Loop { return l.relu },
	},
	{name: "Sigmoid", quantization: asTable, curve: curve{sigmoid, vec.Sigmoid}, gate: true},
	{name: "Tanh", quantization: asTable, curve: curve{math.Tanh, vec.Tanh}},
	{name: "Softplus", quantization: asTable, curve: curve{softplus, fastSoftplus}},
	{name: "Softsign", quantization: asTable, curve: curve{softsign, fastSoftsign}},
	{name: "LeakyRelu", quantization: asTable, attrs: alphaOf(0.01), bind: leakyRelu, homogeneous: true},
	{name: "ThresholdedRelu", quantization: asTable, attrs: alphaOf(1), bind: thresholdedRelu},
	{
		name: "Shrink", quantization: asTable, bind: shrink,
		attrs: graph.Attrs{"lambd": float32(0.5), "bias": float32(0)},
	},
	{
		name: "HardSigmoid", quantization: asTable, bind: hardSigmoid, gate: true,
		attrs: graph.Attrs{"alpha": float32(0.2), "beta": float32(0.5)},
	},
	{
		name: "Elu", quantization: asTable, attrs: alphaOf(1),
		bind: func(n *graph.Node) (curve, error) { return exponentialUnit(1, n.Float("alpha"), 1), nil },
	},
	{
		name: "Celu", quantization: asTable, attrs: alphaOf(1),
		bind: func(n *graph.Node) (curve, error) {
			return exponentialUnit(1, n.Float("alpha"), 1/n.Float("alpha")), nil
		},
	},
	{
		name: "Selu", quantization: asTable,
		attrs: graph.Attrs{"alpha": float32(1.67326319), "gamma": float32(1.05070102)},
		bind: func(n *graph.Node) (curve, error) {
			return exponentialUnit(n.Float("gamma"), n.Float("gamma")*n.Float("alpha"), 1), nil
		},
	},
	{
		name: "HardSwish", since: 14, quantization: asTable,
		curve: curve{func(x float64) float64 { return x * ramp(x/6+0.5) }, vec.HardSwish},
		expand: func(b graph.Builder, _ *graph.Node, x *graph.Value) *graph.Value {
			return b.Op("Mul", x, b.With(alphaOf(1.0/6)).Op("HardSigmoid", x))
		},
	},
	{
		name: "Mish", since: 18, quantization: asTable,
		curve: curve{func(x float64) float64 { return x * math.Tanh(softplus(x)) }, fastMish},
		expand: func(b graph.Builder, _ *graph.Node, x *graph.Value) *graph.Value {
			return b.Op("Mul", x, b.Op("Tanh", b.Op("Softplus", x)))
		},
	},
	{name: "Swish", since: 24, quantization: asTable, attrs: alphaOf(1), bind: swish, expand: expandSwish},
	{name: "Gelu", since: 20, attrs: graph.Attrs{"approximate": "none"}, bind: gelu, expand: expandGelu},
}

func alphaOf(alpha float32) graph.Attrs { return graph.Attrs{"alpha": alpha} }

func sigmoid(x float64) float64  { return 1 / (1 + math.Exp(-x)) }
func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
func softsign(x float64) float64 { return x / (1 + math.Abs(x)) }
func ramp(x float64) float64     { return min(max(x, 0), 1) }

func leakyRelu(n *graph.Node) (curve, error) {
	alpha := n.Float("alpha")
	return curve{
		func(x float64) float64 { return prelu(x, float64(alpha)) },
		func(dst, src []float32) { vec.LeakyRelu(dst, src, alpha) },
	}, nil
}

func thresholdedRelu(n *graph.Node) (curve, error) {
	alpha := float64(n.Float("alpha"))
	return curve{exact: func(x float64) float64 {
		if x > alpha {
			return x
		}
		return 0
	}}, nil
}

func shrink(n *graph.Node) (curve, error) {
	lambda, bias := float64(n.Float("lambd")), float64(n.Float("bias"))
	return curve{exact: func(x float64) float64 {
		switch {
		case x < -lambda:
			return x + bias
		case x > lambda:
			return x - bias
		}
		return 0
	}}, nil
}

func hardSigmoid(n *graph.Node) (curve, error) {
	alpha, beta := n.Float("alpha"), n.Float("beta")
	return curve{
		func(x float64) float64 { return ramp(float64(alpha)*x + float64(beta)) },
		func(dst, src []float32) { vec.HardSigmoid(dst, src, alpha, beta) },
	}, nil
}

// exponentialUnit is slope*x where x is positive, and depth * (exp(rate*x) - 1) elsewhere.
func exponentialUnit(slope, depth, rate float32) curve {
	return curve{
		func(x float64) float64 {
			return float64(slope)*max(x, 0) + float64(depth)*math.Expm1(float64(rate)*min(x, 0))
		},
		func(dst, src []float32) { fastExponentialUnit(dst, src, slope, depth, rate) },
	}
}

func swish(n *graph.Node) (curve, error) {
	alpha := n.Float("alpha")
	return curve{
		func(x float64) float64 { return x * sigmoid(float64(alpha)*x) },
		func(dst, src []float32) { vec.Swish(dst, src, alpha) },
	}, nil
}

func expandSwish(b graph.Builder, n *graph.Node, x *graph.Value) *graph.Value {
	gate := x
	if alpha := n.Float("alpha"); alpha != 1 {
		gate = b.Op("Mul", x, broadcast.Scalar(dtype(n), float64(alpha)))
	}
	return b.Op("Mul", x, b.Op("Sigmoid", gate))
}

// The constants of Gelu's approximation by tanh.
const (
	geluGain  = math.Sqrt2 / math.SqrtPi
	geluCubic = 0.044715
)

func gelu(n *graph.Node) (curve, error) {
	switch mode := n.Text("approximate"); mode {
	case "none":
		return curve{func(x float64) float64 { return x / 2 * math.Erfc(-x/math.Sqrt2) }, vec.Gelu}, nil
	case "tanh":
		return curve{func(x float64) float64 { return x * sigmoid(2*geluGain*(x+geluCubic*x*x*x)) }, vec.GeluTanh}, nil
	default:
		return curve{}, fmt.Errorf(`approximate is %q, want "none" or "tanh"`, mode)
	}
}

// expandGelu writes the forms that PyTorch exports, which are those that other runtimes recognize.
func expandGelu(b graph.Builder, n *graph.Node, x *graph.Value) *graph.Value {
	constant := func(v float64) *graph.Value { return broadcast.Scalar(dtype(n), v) }
	var bend *graph.Value
	if n.Text("approximate") == "tanh" {
		cubic := b.Op("Mul", b.Op("Pow", x, constant(3)), constant(geluCubic))
		bend = b.Op("Tanh", b.Op("Mul", b.Op("Add", x, cubic), constant(geluGain)))
	} else {
		bend = b.Op("Erf", b.Op("Div", x, constant(math.Sqrt2)))
	}
	return b.Op("Mul", b.Op("Mul", x, b.Op("Add", bend, constant(1))), constant(0.5))
}
