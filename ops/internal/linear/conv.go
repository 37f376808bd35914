package linear

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/kernels/conv"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var (
	convAttrs        = window.Attrs(graph.Attrs{"group": 1})
	loweredConvAttrs = epilogueAttrs(window.Attrs(graph.Attrs{"group": 1, "channels_last": 0}))
)

var convOp = &graph.Op{
	Name: "Conv", Since: 1, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1), Attrs: convAttrs,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		t, err := convType(n, in, false)
		return []graph.Type{t}, err
	},
	Prepare:  prepareFloatConv,
	Packs:    packsWeights,
	Quantize: quantizeConv,
	Filter:   func(n *graph.Node) graph.Filter { return graph.Filter{OutputsFirst: true, Groups: n.Int("group")} },
}

var floatConv = &graph.Op{
	Name: dialect.FloatConv, Inputs: rule.Between(2, Residual+1), Outputs: rule.Exactly(1), Attrs: loweredConvAttrs,
	Infer: lowered(convType, false), Prepare: prepareFloatConv, Packs: packsWeights,
}

var intConv = &graph.Op{
	Name: dialect.IntConv, Inputs: rule.Between(2, slots), Outputs: rule.Exactly(1), Attrs: tunable(loweredConvAttrs),
	Infer: lowered(convType, true), Prepare: prepareIntConv, Packs: packsWeights,
}

// convInteger is an IntConv with its inputs in other places.
var convInteger = &graph.Op{
	Name: "ConvInteger", Since: 10, Inputs: rule.Between(2, 4), Outputs: rule.Exactly(1), Attrs: convAttrs,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		t, err := convType(n, dialect.IntegerSlots(in), true)
		return []graph.Type{t.As(tensor.Int32)}, err
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		kernel, err := prepareAs(n, intConv, n.Attrs(), dialect.IntegerSlots(n.Inputs())...)
		return func(c *graph.Call) (graph.Step, error) {
			return delegate(c, kernel, dialect.IntegerSlots(c.In), c.Out[0])
		}, err
	},
}

// lowered returns the shape rule of a lowered product from that of its sums.
func lowered(
	sums func(*graph.Node, []graph.Operand, bool) (graph.Type, error), integer bool,
) func(*graph.Node, []graph.Operand) ([]graph.Type, error) {
	return func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		t, err := sums(n, in, integer)
		if err != nil {
			return nil, err
		}
		return inferEpilogue(n, in, t)
	}
}

// An image is the dimensions of a convolution's input or output.
type image struct {
	batch, channels graph.Dim
	spatial         []graph.Dim
}

// imageOf takes t apart in n's layout. It has the given rank if its own is unknown.
func imageOf(n *graph.Node, t graph.Type, rank int) (image, error) {
	dims := t.Dims
	if t.Unranked {
		dims = make([]graph.Dim, rank)
	}
	switch {
	case len(dims) != rank || rank < 3 || rank > 5:
		return image{}, fmt.Errorf("the input is %v and the kernel has %d axes, want 1 to 3 spatial axes in both",
			t, rank-2)
	case hasChannelsLast(n):
		return image{dims[0], dims[rank-1], dims[1 : rank-1]}, nil
	}
	return image{dims[0], dims[1], dims[2:]}, nil
}

func (m image) dims(n *graph.Node) []graph.Dim {
	if hasChannelsLast(n) {
		return slices.Concat([]graph.Dim{m.batch}, m.spatial, []graph.Dim{m.channels})
	}
	return slices.Concat([]graph.Dim{m.batch, m.channels}, m.spatial)
}

// filterShape returns the shape of the weights if that is known, and checks their groups.
func filterShape(n *graph.Node, w graph.Type) (tensor.Shape, bool, error) {
	shape, known := w.Shape()
	if groups := n.Int("group"); groups < 1 || known && (len(shape) < 3 || shape.Len() == 0 || shape[0]%groups != 0) {
		return nil, false, fmt.Errorf("the weights are %v, want at least 3 axes, none empty, and %d groups", w, groups)
	}
	return shape, known, nil
}

// vagueImage is the result of a convolution whose weights have an unknown shape.
func vagueImage(x graph.Type) graph.Type {
	return graph.Type{DType: x.DType, Dims: make([]graph.Dim, len(x.Dims)), Unranked: x.Unranked}
}

func convType(n *graph.Node, in []graph.Operand, integer bool) (graph.Type, error) {
	if err := checkProduct(in, integer, in[W].Dim(0)); err != nil {
		return graph.Type{}, err
	}
	shape, known, err := filterShape(n, in[W].Type)
	if !known {
		return vagueImage(in[X].Type), err
	}
	x, err := imageOf(n, in[X].Type, len(shape))
	if err != nil {
		return graph.Type{}, err
	}
	if _, ok := graph.Unify(x.channels, graph.Fixed(shape[1]*n.Int("group"))); !ok {
		return graph.Type{}, fmt.Errorf("the input %v has %v channels, but the weights %v in %d groups want %d",
			in[X].Type, x.channels, shape, n.Int("group"), shape[1]*n.Int("group"))
	}
	w, err := window.Of(n, shape[2:])
	if err != nil {
		return graph.Type{}, err
	}
	spatial, err := w.Dims(x.spatial)
	return graph.Type{DType: in[X].DType, Dims: image{x.batch, graph.Fixed(shape[0]), spatial}.dims(n)}, err
}

func prepareFloatConv(n *graph.Node) (graph.Kernel, error) {
	if err := rule.Float32(n); err != nil {
		return nil, err
	}
	return convKernel(n, packing(n, func(in []*tensor.Tensor) binder {
		return convolve(conv.PackFloat(tensor.Data[float32](in[W]), convShape(n, in[W]), conv.Options{}), sliding(n))
	}, W)), nil
}

func prepareIntConv(n *graph.Node) (graph.Kernel, error) {
	return convKernel(n, integerProduct(n, false, func(in []*tensor.Tensor, xZero uint8) binder {
		shape := convShape(n, in[W])
		options := conv.Options{Int8Options: int8Options(in, shape.Outputs, xZero, tunedKernel(n))}
		options.Algorithm, options.Image = tunedAlgorithm(n), fixedImage(n, shape.Kernel)
		return convolve(conv.PackInt8(tensor.Data[int8](signed(in[W])), shape, options), sliding(n))
	})), nil
}

func convShape(n *graph.Node, w *tensor.Tensor) conv.Shape {
	shape, groups := w.Shape(), n.Int("group")
	return conv.Shape{Outputs: shape[0], Inputs: shape[1] * groups, Groups: groups, Kernel: shape[2:]}
}

// A placement puts a filter on an input that has channels last.
type placement func(in []*tensor.Tensor) conv.Geometry

// sliding returns the placement that n's attributes describe.
func sliding(n *graph.Node) placement {
	return func(in []*tensor.Tensor) conv.Geometry {
		x := in[X].Shape()
		return geometry(n, in[W].Shape()[2:], x[0], x[1:len(x)-1])
	}
}

func geometry(n *graph.Node, kernel []int, batch int, sizes []int) conv.Geometry {
	w, _ := window.Of(n, kernel) // the shape rule has checked it
	g := conv.Geometry{Batch: batch, Input: sizes, Strides: w.Strides, Dilations: w.Dilations}
	for _, a := range w.Over(g.Input) {
		g.Output, g.Pads = append(g.Output, a.Out), append(g.Pads, a.Before)
	}
	return g
}

// fixedImage returns the geometry of one of n's images, or nil if their size may vary.
func fixedImage(n *graph.Node, kernel []int) *conv.Geometry {
	x, err := imageOf(n, n.Input(X).Type(), len(kernel)+2)
	sizes, fixed := graph.Type{Dims: x.spatial}.Shape()
	if err != nil || !fixed {
		return nil
	}
	return new(geometry(n, kernel, 1, sizes))
}

func convolve[T conv.Element](filter *conv.Filter[T], place placement) binder {
	return func(c *graph.Call, out *gemm.Output) graph.Step {
		plan, x := filter.Plan(place(c.In), c.Workers()), tensor.Data[T](c.In[X])
		c.Work.Kernel = plan.Name()
		return runTasks(c, plan.Tasks(), plan.ScratchBytes(), func(task int, scratch []byte) {
			plan.Run(task, x, out, scratch)
		})
	}
}

func convKernel(n *graph.Node, multiply binder) graph.Kernel {
	return inLayout(n, product(n, multiply, func(in []*tensor.Tensor) (tensor.Shape, int) {
		g, w := sliding(n)(in), in[W].Shape()
		return slices.Concat([]int{g.Batch}, g.Output, w[:1]), w[1:].Len()
	}), X, Residual)
}
