package elementwise

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A curve is a function of one real number.
type curve struct {
	exact func(float64) float64
	fast  func(dst, src []float32) // optional; dst and src are apart
}

// A unary describes an operator of one input.
type unary struct {
	name  string
	since int
	attrs graph.Attrs

	curve curve
	// bind, if set, gives the curve of an operator that has attributes, and checks them.
	bind func(n *graph.Node) (curve, error)
	// plain, if set, extends the operator to the given types, and stands in for the exact curve.
	plain operation
	types []tensor.DType

	expand       func(b graph.Builder, n *graph.Node, x *graph.Value) *graph.Value
	quantization graph.Quantization
	gate         bool // see [graph.Op.Gate]
	homogeneous  bool // f(c·x) is c·f(x) for any positive c
}

var functions = []unary{
	{name: "Abs", curve: curve{fast: vec.Abs}, types: numbers, plain: func(l *loops) broadcast.Loop { return l.abs }},
	{name: "Neg", curve: curve{fast: vec.Neg}, types: signed, plain: func(l *loops) broadcast.Loop { return l.neg }},
	{name: "Sign", types: numbers, plain: func(l *loops) broadcast.Loop { return l.sign }},
	{name: "Ceil", curve: curve{exact: math.Ceil}},
	{name: "Floor", curve: curve{exact: math.Floor}},
	{name: "Round", curve: curve{exact: math.RoundToEven}},
	{name: "Sin", curve: curve{math.Sin, vec.Sin}},
	{name: "Cos", curve: curve{math.Cos, vec.Cos}},
	{name: "Tan", curve: curve{exact: math.Tan}},
	{name: "Asin", curve: curve{exact: math.Asin}},
	{name: "Acos", curve: curve{exact: math.Acos}},
	{name: "Atan", curve: curve{exact: math.Atan}},
	{name: "Sinh", curve: curve{exact: math.Sinh}},
	{name: "Cosh", curve: curve{exact: math.Cosh}},
	{name: "Asinh", curve: curve{exact: math.Asinh}},
	{name: "Acosh", curve: curve{exact: math.Acosh}},
	{name: "Atanh", curve: curve{exact: math.Atanh}},
	{name: "Erf", curve: curve{math.Erf, vec.Erf}},
	{name: "Exp", curve: curve{math.Exp, vec.Exp}},
	{name: "Log", curve: curve{math.Log, vec.Log}},
	{name: "Expm1", since: 29, curve: curve{exact: math.Expm1}},
	{name: "Log1p", since: 29, curve: curve{exact: math.Log1p}},
	{name: "Sqrt", curve: curve{math.Sqrt, vec.Sqrt}},
	{name: "Reciprocal", curve: curve{func(x float64) float64 { return 1 / x }, vec.Reciprocal}},
}

func (u unary) op() *graph.Op {
	infer := uniform(floats)
	if u.types != nil {
		infer = uniform(u.types)
	}
	op := pointwise(u.name, 1, func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if _, err := u.curveOf(n); err != nil {
			return nil, err
		}
		return infer(n, in)
	})
	op.Since, op.Attrs, op.Prepare, op.Gate = u.since, u.attrs, u.prepare, u.gate
	if u.homogeneous {
		op.Scaling = rule.Through([]int{0})
	}
	if u.expand != nil {
		op.Expand = func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
			return []*graph.Value{u.expand(b, n, n.Input(0))}, nil
		}
	}
	if u.quantization.Role != 0 {
		op.Quantize = quantized(u.quantization, nil)
	}
	return op
}

func (u unary) curveOf(n *graph.Node) (curve, error) {
	if u.bind == nil {
		return u.curve, nil
	}
	return u.bind(n)
}

func (u unary) prepare(n *graph.Node) (graph.Kernel, error) {
	f, err := u.curveOf(n)
	switch d := dtype(n); {
	case err != nil:
		return nil, err
	case d == tensor.Float32 && f.fast != nil:
		return mapping(f.fast), nil
	case u.plain != nil:
		return u.plain.prepare(n)
	case d == tensor.Float32:
		return mapping(oneByOne[float32](f.exact)), nil
	case d == tensor.Float64:
		return mapping(oneByOne[float64](f.exact)), nil
	default:
		return nil, noKernel(d)
	}
}

func oneByOne[T float](f func(float64) float64) func(dst, src []T) {
	return func(dst, src []T) {
		for i, x := range src {
			dst[i] = T(f(float64(x)))
		}
	}
}

// mapping returns the kernel that applies f to input 0, in blocks that stay in cache if f makes several passes.
func mapping[T float](f func(dst, src []T)) graph.Kernel {
	const block = 2 << 10
	return func(c *graph.Call) (graph.Step, error) {
		dst, src := tensor.Data[T](c.Out[0]), tensor.Data[T](c.In[0])
		if len(dst) <= block {
			return func() error {
				f(dst, src)
				return nil
			}, nil
		}
		return split.Range(c, (len(dst)+block-1)/block, block, func(first, last, _ int) {
			for i := first; i < last; i++ {
				start, end := i*block, min((i+1)*block, len(dst))
				f(dst[start:end], src[start:end])
			}
		}), nil
	}
}
