package elementwise

import (
	"errors"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A binary is an operation on two operands of one type, in its two implementations.
type binary struct {
	fast  vec.Op
	plain operation
}

var (
	addition       = binary{vec.Add, func(l *loops) broadcast.Loop { return l.add }}
	subtraction    = binary{vec.Sub, func(l *loops) broadcast.Loop { return l.sub }}
	multiplication = binary{vec.Mul, func(l *loops) broadcast.Loop { return l.mul }}
	division       = binary{vec.Div, func(l *loops) broadcast.Loop { return l.div }}
	maximum        = binary{vec.Max, func(l *loops) broadcast.Loop { return l.max }}
	minimum        = binary{vec.Min, func(l *loops) broadcast.Loop { return l.min }}
	rectification  = binary{vec.PRelu, func(l *loops) broadcast.Loop { return l.prelu }}
)

func arithmeticOps() []*graph.Op {
	add := commutative(addition.op("Add", numbers, trackAdd))
	sub := subtraction.op("Sub", numbers, trackSub)
	mul := commutative(multiplication.op("Mul", numbers, trackMul))
	add.Scaling, sub.Scaling = rule.Through([]int{0, 1}), rule.Through([]int{0, 1})
	mul.Scaling = rule.Through([]int{0}, []int{1})
	quantizable := []*graph.Op{add, sub, mul}
	for _, op := range quantizable {
		q := graph.Quantization{Role: graph.Arithmetic, Inputs: []int{0, 1}, Twin: "qcompile.Int" + op.Name}
		op.Quantize = quantized(q, bothVary)
	}

	div := division.op("Div", numbers, trackDiv)
	div.Prepare = checkingDivisor(div.Prepare)

	mean := variadic(pointwise("Mean", 1, uniform(floats)))
	mean.Expand = func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
		in := n.Inputs()
		return []*graph.Value{b.Op("Div", b.Op("Sum", in...), broadcast.Scalar(dtype(n), float64(len(in))))}, nil
	}

	return append(quantizable,
		div, mean, modOp(), preluOp(),
		variadic(addition.op("Sum", floats, nil)),
		variadic(maximum.op("Max", numbers, whenFixed(func(a, b int) int { return max(a, b) }))),
		variadic(minimum.op("Min", numbers, whenFixed(func(a, b int) int { return min(a, b) }))),
	)
}

func commutative(op *graph.Op) *graph.Op {
	op.Commutative = true
	return op
}

func variadic(op *graph.Op) *graph.Op {
	op.Inputs = rule.Between(1, graph.Many)
	return commutative(op)
}

func bothVary(n *graph.Node) error {
	if n.Input(0).Const() != nil || n.Input(1).Const() != nil {
		return errors.New("an operand is constant")
	}
	return nil
}

// op defines the operator that folds its inputs from the left. track may be nil.
func (f binary) op(name string, allowed []tensor.DType, track func(a, b graph.Dim) graph.Dim) *graph.Op {
	op := pointwise(name, 2, uniform(allowed))
	op.Prepare = always(f.kernel)
	if track != nil {
		op.Track = trackFold(track)
	}
	return op
}

func (f binary) kernel(c *graph.Call) (graph.Step, error) {
	out, partial := c.Out[0], c.In[0]
	if len(c.In) == 1 {
		return conversion(c, out, partial), nil
	}
	var steps []graph.Step
	for _, next := range c.In[1:] {
		dst := out
		if shape := broadcast.Shape(partial.Shape(), next.Shape()); shape.Len() < out.Len() {
			dst = split.Tensor(c, out.DType(), shape...)
		}
		step, err := f.step(c, dst, partial, next)
		if err != nil {
			return nil, err
		}
		steps, partial = append(steps, step), dst
	}
	return split.Sequence(steps...), nil
}

// step returns the step that sets dst to a op b.
func (f binary) step(c *graph.Call, dst, a, b *tensor.Tensor) (graph.Step, error) {
	op := f.fast
	if dst.DType() == tensor.Float32 {
		return broadcast.Pair(c, dst, a, b, func(dst []float32, a, b vec.Operand[float32]) {
			vec.Binary(op, dst, a, b)
		}), nil
	}
	loop, err := f.plain.loop(dst.DType())
	if err != nil {
		return nil, err
	}
	return broadcast.Flat(c, loop, dst, a, b), nil
}

type prepareFunc = func(*graph.Node) (graph.Kernel, error)

// prepare evaluates a node by the operation's plain loop alone.
func (op operation) prepare(n *graph.Node) (graph.Kernel, error) {
	loop, err := op.loop(dtype(n))
	return flat(loop), err
}

func flat(loop broadcast.Loop) graph.Kernel {
	return func(c *graph.Call) (graph.Step, error) { return broadcast.Flat(c, loop, c.Out[0], c.In...), nil }
}

// checkingDivisor makes an integer 0 in input 1 an error.
func checkingDivisor(prepare prepareFunc) prepareFunc {
	return func(n *graph.Node) (graph.Kernel, error) {
		kernel, err := prepare(n)
		if err != nil || dtype(n).IsFloat() {
			return kernel, err
		}
		hasZero := loopsByType[dtype(n)].hasZero
		return func(c *graph.Call) (graph.Step, error) {
			divisor := c.In[1].Bytes()
			divide, err := kernel(c)
			return func() error {
				if hasZero(divisor) {
					return errors.New("integer division by zero")
				}
				return divide()
			}, err
		}, nil
	}
}

func modOp() *graph.Op {
	op := pointwise("Mod", 2, uniform(numbers))
	op.Attrs = graph.Attrs{"fmod": 0}
	op.Track = trackFold(trackMod)
	op.Prepare = checkingDivisor(func(n *graph.Node) (graph.Kernel, error) {
		return operation(func(l *loops) broadcast.Loop {
			if n.Int("fmod") != 0 {
				return l.fmod
			}
			return l.mod
		}).prepare(n)
	})
	return op
}

func preluOp() *graph.Op {
	op := rectification.op("PRelu", numbers, nil)
	infer := op.Infer
	op.Infer = func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if _, err := infer(n, in); err != nil {
			return nil, err
		}
		return []graph.Type{in[0].Type}, broadcast.Fits("the slope", in[1], in[0].Type)
	}
	op.Scaling = rule.Through([]int{0})
	op.Quantize = quantized(asTable, func(n *graph.Node) error {
		if slope := n.Input(1).Const(); slope == nil || slope.Len() != 1 {
			return errors.New("its slope is not one constant")
		}
		return nil
	})
	return op
}
