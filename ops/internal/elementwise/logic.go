package elementwise

import (
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

func logicOps() []*graph.Op {
	below := comparison("Less", numbers, func(l *loops) broadcast.Loop { return l.less },
		whenFixed(func(a, b int) int { return truth(a < b) }))
	atMost := comparison("LessOrEqual", numbers, func(l *loops) broadcast.Loop { return l.lessOrEqual },
		whenFixed(func(a, b int) int { return truth(a <= b) }))

	negation := pointwise("Not", 1, uniform(booleans))
	negation.Prepare = always(flat(not))
	negation.Track = trackEach(func(args []graph.Dim) graph.Dim { return trackSub(one, args[0]) })

	return []*graph.Op{
		below, atMost, mirrored("Greater", below), mirrored("GreaterOrEqual", atMost), negation, whereOp(),
		commutative(comparison("Equal", anything, func(l *loops) broadcast.Loop { return l.equal }, trackEqual)),
		connective("And", func(l *loops) broadcast.Loop { return l.min }, func(a, b int) int { return a & b }),
		connective("Or", func(l *loops) broadcast.Loop { return l.max }, func(a, b int) int { return a | b }),
		connective("Xor", func(*loops) broadcast.Loop { return xor }, func(a, b int) int { return a ^ b }),
		classifier("IsNaN", nil, func(*graph.Node) (narrow, wide broadcast.Loop) {
			return isNaN[float32], isNaN[float64]
		}),
		classifier("IsInf", graph.Attrs{"detect_negative": 1, "detect_positive": 1},
			func(n *graph.Node) (narrow, wide broadcast.Loop) { return isInf[float32](n), isInf[float64](n) }),
	}
}

func always(kernel graph.Kernel) prepareFunc {
	return func(*graph.Node) (graph.Kernel, error) { return kernel, nil }
}

func comparison(name string, allowed []tensor.DType, plain operation, track func(a, b graph.Dim) graph.Dim) *graph.Op {
	op := pointwise(name, 2, predicate(allowed))
	op.Prepare = plain.prepare
	op.Track = trackEach(func(args []graph.Dim) graph.Dim { return track(args[0], args[1]) })
	return op
}

func connective(name string, plain operation, bits func(a, b int) int) *graph.Op {
	return commutative(comparison(name, booleans, plain, whenFixed(bits)))
}

// mirrored defines the operator that is another with its two inputs swapped.
func mirrored(name string, other *graph.Op) *graph.Op {
	op := pointwise(name, 2, other.Infer)
	op.Track = func(n *graph.Node, in []graph.Operand) []graph.Dim {
		return other.Track(n, []graph.Operand{in[1], in[0]})
	}
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) {
		kernel, err := other.Prepare(n)
		return func(c *graph.Call) (graph.Step, error) {
			swapped := *c
			swapped.In = []*tensor.Tensor{c.In[1], c.In[0]}
			return kernel(&swapped)
		}, err
	}
	return op
}

// classifier defines a test of floating-point values, from its loops for float32 and float64.
func classifier(name string, attrs graph.Attrs, loops func(*graph.Node) (narrow, wide broadcast.Loop)) *graph.Op {
	op := pointwise(name, 1, predicate(floats))
	op.Attrs = attrs
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) {
		switch narrow, wide := loops(n); dtype(n) {
		case tensor.Float32:
			return flat(narrow), nil
		case tensor.Float64:
			return flat(wide), nil
		}
		return nil, noKernel(dtype(n))
	}
	return op
}

func isInf[T float](n *graph.Node) broadcast.Loop {
	sought := func(attr string, sign int) T {
		if n.Int(attr) == 0 {
			return T(math.NaN()) // which nothing equals
		}
		return T(math.Inf(sign))
	}
	low, high := sought("detect_negative", -1), sought("detect_positive", 1)
	return func(dst, a, _, _ []byte) {
		out := broadcast.As[bool](dst)
		for i, x := range broadcast.As[T](a) {
			out[i] = x == low || x == high
		}
	}
}

func whereOp() *graph.Op {
	op := pointwise("Where", 3, func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if err := rule.DType("the condition", in[0], tensor.Bool); err != nil {
			return nil, err
		}
		if err := rule.SameDType(in[1:]...); err != nil {
			return nil, err
		}
		return broadcastAs(in[1].DType, in)
	})
	op.Track = trackEach(trackWhere)
	bySize := map[int]broadcast.Loop{1: choose[uint8], 2: choose[uint16], 4: choose[uint32], 8: choose[uint64]}
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) { return flat(bySize[n.Input(1).Type().DType.Size()]), nil }
	return op
}
