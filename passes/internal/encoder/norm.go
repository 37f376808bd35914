package encoder

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// RecognizeNorms rewrites, with gain = 1/√(variance + ε) times any constant,
//
//	(x - mean) * gain, x*gain + (β - mean*gain)  to  LayerNormalization(x)
//	x / √(mean(x²) + ε)                          to  RMSNormalization(x)
//
// and folds into those the constant arithmetic that follows. A norm along another axis than the last stands between
// transposes.
var RecognizeNorms = passes.Rewrite("recognize-norms", "Recognize layer normalization and RMS normalization.",
	passes.Rule{Name: "quotient", Match: "Div(x, deviation)", Rewrite: func(m *passes.Match) (*graph.Value, error) {
		n, ok := deviationOf(m.Value("deviation"))
		return n.replace(m, m.Value("x"), ok)
	}},
	passes.Rule{Name: "product", Match: "Mul(x, gain)", Rewrite: func(m *passes.Match) (*graph.Value, error) {
		n, ok := gainOf(m.Value("gain"))
		return n.replace(m, m.Value("x"), ok)
	}},
	passes.Rule{
		Name:  "distributed",
		Match: "Add(Mul(x, gain), (Sub(#beta, Mul(mean, gain)) | Add(#beta, Mul(Neg(mean), gain))))",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			n, ok := gainOf(m.Value("gain"))
			if !ok || !n.centered || n.x != m.Value("x") || !n.isMean(m.Value("mean")) {
				return nil, nil
			}
			y, err := n.build(m)
			if err != nil {
				return nil, err
			}
			return m.Op("Add", y, m.Value("beta")), nil
		},
	},
	passes.Rule{
		Name:    "affine",
		Match:   "Mul|Add(back:Transpose?(y:LayerNormalization|RMSNormalization(x, #gamma, #beta?)), #c)",
		Rewrite: foldIntoNorm,
	},
)

// A statistic is the mean of x along one axis.
type statistic struct {
	x    *graph.Value
	axis int
}

// reshaped looks through the nodes that give a reduced value its axis back.
func reshaped(v *graph.Value) *graph.Value {
	for v.Producer().Is("Reshape", "Unsqueeze", "Expand") {
		v = v.Producer().Input(0)
	}
	return v
}

// meanOf recognizes a mean, also as a scaled sum.
func meanOf(v *graph.Value) (statistic, bool) {
	n := reshaped(v).Producer()
	sum, factor, isScaled := scaled(reshaped(v))
	if isScaled {
		n = reshaped(sum).Producer()
	}
	if isScaled && !n.Is("ReduceSum") || !isScaled && !n.Is("ReduceMean") {
		return statistic{}, false
	}
	x := n.Input(0)
	axes, _ := n.Input(1).Operand().Ints()
	if len(axes) != 1 || x.Type().Rank() < 1 {
		return statistic{}, false
	}
	size, _ := x.Type().Dim(axes[0]).Size()
	s := statistic{x, (axes[0] + x.Type().Rank()) % x.Type().Rank()}
	return s, !isScaled || size > 0 && isRounded(factor, 1/float64(size))
}

// linesUp reports whether v has a value for each of the statistic's, in the shape that broadcasts against x.
func (s statistic) linesUp(v *graph.Value) bool {
	dims := slices.Clone(s.x.Type().Dims)
	if n := v.Producer(); n.Is("Expand") && slices.Equal(dims, v.Type().Dims) && s.linesUp(n.Input(0)) {
		return true
	}
	dims[s.axis] = graph.Fixed(1)
	unknown := slices.DeleteFunc(slices.Clone(dims), func(d graph.Dim) bool { return d != graph.Dim{} })
	return slices.Equal(dims, v.Type().Dims) && (len(unknown) < 2 || !v.Producer().Is("Reshape", "Expand"))
}

func (s statistic) isMean(v *graph.Value) bool {
	other, ok := meanOf(v)
	return ok && other == s && s.linesUp(v)
}

// isCentered reports whether v is x less its mean.
func (s statistic) isCentered(v *graph.Value) bool {
	n := v.Producer()
	return n.Is("Sub") && n.Input(0) == s.x && s.isMean(n.Input(1))
}

// rootOf returns the value that v is the square of, or nil.
func rootOf(v *graph.Value) *graph.Value {
	n := v.Producer()
	if n.Is("Mul") && n.Input(0) == n.Input(1) {
		return n.Input(0)
	}
	if !n.Is("Pow") || n.Input(1).Const() == nil ||
		!slices.Equal(tensor.Data[float64](n.Input(1).Const().Cast(tensor.Float64)), []float64{2}) {
		return nil
	}
	return n.Input(0)
}

// A norm is what is known of a normalization from its divisor.
type norm struct {
	statistic
	centered bool
	epsilon  float64
	gamma    *graph.Value // or nil
}

// varianceOf recognizes mean(x²), mean((x - mean(x))²), and mean(x²) - mean(x)², which may be kept from going negative.
func varianceOf(v *graph.Value) (norm, bool) {
	v = reshaped(v)
	if inner, floor, ok := withNumber("Max", v); ok && floor == 0 {
		v = inner
	}
	difference := v.Producer()
	if difference.Is("Sub") {
		v = difference.Input(0)
	}
	squares, ok := meanOf(v)
	s := statistic{rootOf(squares.x), squares.axis}
	switch {
	case !ok || s.x == nil:
		return norm{}, false
	case difference.Is("Sub"):
		mean, ok := meanOf(rootOf(difference.Input(1)))
		aligned := slices.Equal(v.Type().Dims, difference.Input(1).Type().Dims)
		return norm{statistic: s, centered: true}, ok && mean == s && aligned
	case s.x.Producer().Is("Sub"):
		inner := statistic{s.x.Producer().Input(0), s.axis}
		if inner.x.Type().Rank() > s.axis && inner.isCentered(s.x) {
			return norm{statistic: inner, centered: true}, true
		}
	}
	return norm{statistic: s}, true
}

// spreadOf recognizes variance + ε.
func spreadOf(v *graph.Value) (norm, bool) {
	variance, epsilon, ok := withNumber("Add", v)
	if !ok {
		return norm{}, false
	}
	n, ok := varianceOf(variance)
	n.epsilon = epsilon
	return n, ok && n.linesUp(variance)
}

func deviationOf(v *graph.Value) (norm, bool) {
	if !v.Producer().Is("Sqrt") {
		return norm{}, false
	}
	return spreadOf(v.Producer().Input(0))
}

// gainOf recognizes a constant over a deviation.
func gainOf(v *graph.Value) (n norm, ok bool) {
	switch p := v.Producer(); {
	case p.Is("Reciprocal"):
		return deviationOf(p.Input(0))
	case p.Is("Div") && p.Input(0).Const() != nil:
		n, ok = deviationOf(p.Input(1))
		n.gamma = p.Input(0)
	case p.Is("Pow"):
		if spread, power, _ := withNumber("Pow", v); power == -0.5 && spread == p.Input(0) {
			return spreadOf(spread)
		}
	case p.Is("Mul"):
		for i := range 2 {
			if gain := p.Input(1 - i); p.Input(i).Const() != nil && !gain.Producer().Is("Mul") {
				n, ok = gainOf(gain)
				n.gamma, ok = p.Input(i), ok && n.gamma == nil
			}
		}
	}
	return n, ok
}

// replace builds the norm, if it was found and numerator is what it divides.
func (n norm) replace(m *passes.Match, numerator *graph.Value, found bool) (*graph.Value, error) {
	if !found {
		return nil, nil
	}
	if n.centered && !n.isCentered(numerator) || !n.centered && numerator != n.x {
		return nil, passes.Decline("the deviation is not that of the value which it divides")
	}
	return n.build(m)
}

func (n norm) build(m *passes.Match) (*graph.Value, error) {
	x, op := n.x, "RMSNormalization"
	size, fixed := x.Type().Dim(n.axis).Size()
	if !fixed || size == 0 {
		return nil, passes.Decline("the size of the normalized axis is not fixed")
	}
	if n.centered {
		op = "LayerNormalization"
	}
	swap := graph.Swap(x.Type().Rank(), n.axis, x.Type().Rank()-1)
	ones := m.Const(tensor.Of(slices.Repeat([]float32{1}, size)))
	y := m.With(graph.Attrs{"epsilon": float32(n.epsilon)}).Op(op, m.Transpose(x, swap...), ones)
	y = m.Transpose(y, swap...)
	if n.gamma != nil {
		y = m.Op("Mul", y, n.gamma)
	}
	return y, nil
}

// lastAxis reports whether n works along the last axis of its input alone.
func lastAxis(n *graph.Node) bool {
	rank := n.Input(0).Type().Rank()
	return n.Int("axis") == -1 || rank > 0 && n.Int("axis") == rank-1
}

func foldIntoNorm(m *passes.Match) (*graph.Value, error) {
	n, t := m.Producer("y"), m.Value("y").Type()
	result, axis, perm := t, -1, []int(nil)
	if back := m.Producer("back"); back != nil {
		perm, _ = dialect.Permutation(back, t.Rank())
		result, axis = back.Output(0).Type(), slices.Index(perm, t.Rank()-1)
	}
	c, ok := along(m.Data("c"), result, axis)
	gamma, plain := along(m.Data("gamma"), t, -1)
	beta, shifted := make([]float32, len(gamma)), m.Root.Is("Add")
	if m.Data("beta") != nil && plain {
		beta, plain = along(m.Data("beta"), t, -1)
		shifted = true
	}
	if !ok || !plain || !lastAxis(n) || shifted && n.Is("RMSNormalization") || m.Value("back") != nil && perm == nil {
		return nil, passes.Decline("the constant is no gain or bias that this norm can have")
	}
	for i := range c {
		if m.Root.Is("Add") {
			beta[i] += c[i]
		} else {
			gamma[i], beta[i] = gamma[i]*c[i], beta[i]*c[i]
		}
	}
	inputs := []*graph.Value{m.Value("x"), m.Const(tensor.Of(gamma)), nil}
	if shifted {
		inputs[2] = m.Const(tensor.Of(beta))
	}
	return m.Transpose(m.Like(n, inputs...).Output(0), perm...), nil
}
