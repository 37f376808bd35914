package linear

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// Short names for the inputs of a product.
const (
	X        = dialect.ProductX
	W        = dialect.ProductW
	Bias     = dialect.ProductBias
	Residual = dialect.ProductResidual
	XZero    = dialect.ProductXZero
	WZero    = dialect.ProductWZero
	Offset   = dialect.ProductOffset
	Scale    = dialect.ProductScale
	RowScale = dialect.ProductRowScale
	slots    = dialect.ProductInputs
)

// A binder returns the step that multiplies c.In[X] by weights that it holds, and leaves the sums to out.
type binder func(c *graph.Call, out *gemm.Output) graph.Step

// operands returns the constant inputs of n, by slot.
func operands(n *graph.Node) []*tensor.Tensor {
	in := make([]*tensor.Tensor, slots)
	for i, v := range n.Inputs() {
		in[i] = v.Const()
	}
	return in
}

// packing calls pack now if the weights are constant, and otherwise whenever a run finds that they have changed.
// The weights are the given inputs of n.
func packing(n *graph.Node, pack func(in []*tensor.Tensor) binder, weights ...int) binder {
	if !computed(n, weights...) {
		return pack(operands(n))
	}
	return func(c *graph.Call, out *gemm.Output) graph.Step {
		var run graph.Step
		packed := make([]*tensor.Tensor, slots)
		late := &graph.Call{In: c.In, Out: c.Out, Host: heapHost{c.Host}}
		return func() error {
			for _, i := range weights {
				if !packed[i].Equal(c.In[i]) {
					packed[i], run = c.In[i].Clone(), nil
				}
			}
			if run == nil {
				run = pack(packed)(late, out)
			}
			return run()
		}
	}
}

// A heapHost lets a step be bound during a run, when it is too late to ask for scratch.
type heapHost struct{ graph.Host }

func (heapHost) Scratch(bytes int) []byte { return make([]byte, bytes) }

// runTasks returns the step that runs a plan's tasks, each with its worker's scratch.
func runTasks(c *graph.Call, tasks, scratchBytes int, run func(task int, scratch []byte)) graph.Step {
	if tasks == 1 {
		scratch := c.Scratch(scratchBytes)
		return func() error {
			run(0, scratch)
			return nil
		}
	}
	scratch := split.PerWorker[byte](c, scratchBytes)
	task := func(task, worker int) { run(task, scratch[worker]) }
	return func() error {
		c.Parallel(tasks, task)
		return nil
	}
}

// byChannel returns an element of t for each of n channels, or nil if t is nil.
func byChannel[T tensor.Number](t *tensor.Tensor, n int) []T {
	switch {
	case t == nil:
		return nil
	case t.Len() == n:
		return tensor.Data[T](t)
	}
	return slices.Repeat(tensor.Data[T](t), n)
}

// signed returns 8-bit weights or their zero points as int8.
func signed(t *tensor.Tensor) *tensor.Tensor {
	if t.DType() == tensor.Int8 {
		return t
	}
	flipped := tensor.New(tensor.Int8, t.Shape()...)
	vec.FlipSign(tensor.Data[int8](flipped), t.Bytes())
	return flipped
}

// int8Options describes the sums of an integer product with n output channels, for weights that are made [signed].
// xZero is the zero point of X if that is constant.
func int8Options(in []*tensor.Tensor, n int, xZero uint8, choice kernelChoice) gemm.Int8Options {
	wZero := in[WZero]
	if wZero == nil {
		wZero = tensor.New(in[W].DType())
	}
	return gemm.Int8Options{
		ZeroPoint: xZero, WeightZeroPoints: byChannel[int8](signed(wZero), n), Bias: byChannel[int32](in[Offset], n),
		Loop: choice.loop, Tile: choice.tile,
	}
}

// integerProduct is [packing] for an integer product. It presents X to the packed weights as uint8. The zero point of X
// is packed with them, unless it varies or they are shared with other nodes.
func integerProduct(n *graph.Node, shared bool, pack func(in []*tensor.Tensor, xZero uint8) binder) binder {
	var xZero uint8
	zero := n.Input(XZero)
	late := zero != nil && (shared || zero.Const() == nil)
	if !late && n.Input(X).Type().DType == tensor.Int8 {
		xZero = 128
	}
	if !late && zero != nil {
		xZero += zero.Const().Bytes()[0]
	}
	bind := packing(n, func(in []*tensor.Tensor) binder { return pack(in, xZero) }, W, WZero, Offset)
	return func(c *graph.Call, out *gemm.Output) graph.Step {
		var flipX, flipZero graph.Step
		c.In[X], flipX = split.Unsigned(c, c.In[X])
		if late {
			c.In[XZero], flipZero = split.Unsigned(c, c.In[XZero])
			out.ZeroPoints = c.In[XZero].Bytes()
		}
		return split.Sequence(flipX, flipZero, bind(c, out))
	}
}

// checkProduct checks the operands of a product, which are in the order of its slots, against its output channels.
func checkProduct(in []graph.Operand, integer bool, channels graph.Dim) error {
	in = append(slices.Clip(in), make([]graph.Operand, slots-len(in))...)
	data, real := []tensor.DType{in[X].DType}, in[X].DType
	if integer {
		data, real = []tensor.DType{tensor.Uint8, tensor.Int8}, tensor.Float32
	} else if !real.IsFloat() {
		return fmt.Errorf("the input is %v, want a float", real)
	}
	one := graph.Fixed(1)
	for _, c := range []struct {
		name    string
		slot    int
		allowed []tensor.DType
		count   graph.Dim // of elements, unless there is one
	}{
		{"the input", X, data, graph.Dim{}},
		{"the weight", W, data, graph.Dim{}},
		{"the bias", Bias, []tensor.DType{real}, channels},
		{"the residual", Residual, []tensor.DType{tensor.Float32, tensor.Uint8}, graph.Dim{}},
		{"the input's zero point", XZero, []tensor.DType{in[X].DType}, one},
		{"the weight's zero point", WZero, []tensor.DType{in[W].DType}, channels},
		{"the integer bias", Offset, []tensor.DType{tensor.Int32}, channels},
		{"the scale", Scale, []tensor.DType{tensor.Float32}, channels},
		{"the scale of rows", RowScale, []tensor.DType{tensor.Float32}, graph.Dim{}},
	} {
		o := in[c.slot]
		if err := rule.DType(c.name, o, c.allowed...); err != nil {
			return err
		}
		if count := graph.Product(o.Dims...); count != one {
			if _, ok := graph.Unify(count, c.count); !ok {
				return fmt.Errorf("%s is %v, want %v elements", c.name, o.Type, c.count)
			}
		}
	}
	return nil
}
