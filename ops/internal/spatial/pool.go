package spatial

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// A pool is one of the pooling operators.
type pool struct {
	average      bool // and otherwise the maximum
	global       bool // the window is the whole image
	integer      bool // an average of uint8 codes
	channelsLast bool
}

func pools() []pool {
	var all []pool
	for _, last := range []bool{false, true} {
		for _, global := range []bool{false, true} {
			for _, p := range []pool{{}, {average: true}, {average: true, integer: true}} {
				p.global, p.channelsLast = global, last
				all = append(all, p)
			}
		}
	}
	return all
}

// name returns a name from "MaxPool" to "qcompile.IntGlobalAveragePoolNHWC".
func (p pool) name() string {
	name := "MaxPool"
	if p.average {
		name = "AveragePool"
	}
	if p.global {
		name = "Global" + name
	}
	if p.integer {
		name = "Int" + name
	}
	if p.channelsLast {
		name += "NHWC"
	}
	if p.integer || p.channelsLast {
		name = "qcompile." + name
	}
	return name
}

// vectorized reports whether the vector kernels can do n.
func (p pool) vectorized(n *graph.Node, x graph.Type) bool {
	return (x.DType == tensor.Float32 || x.DType == tensor.Uint8) && len(n.Outputs()) == 1 && len(p.window(n)) <= 2
}

// window returns the shape of n's window, or nil if that is the whole image.
func (p pool) window(n *graph.Node) []int {
	if p.global {
		return nil
	}
	return n.Ints("kernel_shape")
}

// storageOrder returns how n counts the indices that it returns. Only a MaxPool can.
func storageOrder(n *graph.Node) int {
	if !n.Has("storage_order") {
		return 0
	}
	return n.Int("storage_order")
}

// pooledAxes returns the axes that n's window moves along.
func (p pool) pooledAxes(n *graph.Node) []int {
	return spatialAxes(p, rule.Span(0, max(n.Input(0).Type().Rank(), 2)))
}

func (p pool) axes(n *graph.Node) (graph.AxisUse, bool) {
	use := graph.AxisUse{Along: p.pooledAxes(n)}
	if !p.channelsLast && p.vectorized(n, n.Input(0).Type()) {
		p.channelsLast = true
		use.ChannelsLast = p.name()
	}
	return use, len(n.Outputs()) == 1 // indices count along every axis
}

func (p pool) scaling(n *graph.Node) graph.Scaling {
	if p.integer || n.Input(0).Type().Unranked {
		return graph.Scaling{}
	}
	return rule.Mixing(p.pooledAxes(n))
}

func (p pool) op() *graph.Op {
	op := &graph.Op{Name: p.name(), Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Infer: p.infer}
	op.Axes, op.Scaling = p.axes, p.scaling
	if !p.average {
		op.Moves = graph.Maximizes
	}
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) { return p.kernel(n, c) }, nil
	}
	switch {
	case p.global:
	case p.average:
		op.Attrs = window.Attrs(graph.Attrs{"ceil_mode": 0, "count_include_pad": 0})
		op.Required = []string{"kernel_shape"}
	default:
		op.Attrs = window.Attrs(graph.Attrs{"ceil_mode": 0, "storage_order": 0})
		op.Required = []string{"kernel_shape"}
		if !p.channelsLast {
			op.Outputs.Max = 2
		}
	}
	if p.integer {
		op.Inputs, op.Static = rule.Exactly(codeInputs), []int{1, 2, 3, 4}
	} else if !p.channelsLast {
		op.Quantize = p.quantize
	}
	return op
}

func (p pool) quantize(n *graph.Node) (graph.Quantization, error) {
	switch {
	case len(n.Outputs()) > 1:
		return graph.Quantization{}, errors.New("it returns indices")
	case !p.average:
		return graph.Quantization{Role: graph.Movement, Inputs: []int{0}}, rule.Float32(n)
	case len(p.window(n)) > 2:
		return graph.Quantization{}, errors.New("its window has more than two axes")
	case n.Is("AveragePool") && n.Int("ceil_mode") != 0 && n.Int("count_include_pad") != 0:
		return graph.Quantization{}, errors.New("ONNX Runtime's int8 kernel divides its last windows by the wrong count")
	case n.Is("AveragePool") && n.Has("dilations"):
		return graph.Quantization{}, errors.New("ONNX Runtime's int8 kernel has no dilations")
	}
	p.integer = true
	return graph.Quantization{Role: graph.Arithmetic, Inputs: []int{0}, Twin: p.name()}, rule.Float32(n)
}

// spatialAxes returns the part of a shape that is neither batch nor channels.
func spatialAxes[T any](p pool, shape []T) []T {
	if p.channelsLast {
		return shape[1 : len(shape)-1]
	}
	return shape[2:]
}

func (p pool) check(n *graph.Node, in []graph.Operand) error {
	x := in[0]
	switch order := storageOrder(n); {
	case !x.Unranked && x.Rank() < 3:
		return fmt.Errorf("the input is %v, want a batch, channels and at least one spatial axis", x.Type)
	case order != 0 && order != 1:
		return fmt.Errorf("storage_order is %d, want 0 or 1", order)
	case len(p.window(n)) > 3 || (p.integer || p.channelsLast) && !p.vectorized(n, x.Type):
		return fmt.Errorf("a window of %v over %v is not supported", p.window(n), x.Type)
	case p.integer:
		return checkCodeInputs(in)
	case p.average:
		return rule.DType("the input", x, tensor.Float32, tensor.Float64, tensor.Float16)
	}
	return rule.DType("the input", x, tensor.Float32, tensor.Float64, tensor.Float16, tensor.Uint8, tensor.Int8)
}

func (p pool) infer(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	if err := p.check(n, in); err != nil {
		return nil, err
	}
	y := in[0].Type
	if y.Unranked && p.global {
		return []graph.Type{y}, nil
	}
	y.Dims = slices.Clone(y.Dims)
	if y.Unranked {
		y = graph.Type{DType: y.DType, Dims: make([]graph.Dim, 2+len(p.window(n)))}
	}
	image := spatialAxes(p, y.Dims)
	pooled := slices.Repeat(graph.Dims(1), len(image))
	if !p.global {
		w, err := window.Of(n, nil)
		if err != nil {
			return nil, err
		}
		if pooled, err = w.Dims(image); err != nil {
			return nil, err
		}
	}
	copy(image, pooled)
	return []graph.Type{y, y.As(tensor.Int64)}, nil
}

func (p pool) kernel(n *graph.Node, c *graph.Call) (graph.Step, error) {
	paths, err := p.paths(n, spatialAxes(p, c.In[0].Shape()))
	switch {
	case err != nil:
		return nil, err
	case !p.vectorized(n, graph.TypeOf(c.In[0])):
		return p.plain(c, paths, storageOrder(n) == 1), nil
	case p.global && !p.channelsLast && c.In[0].DType() == tensor.Float32:
		return p.planes(c), nil
	}
	return p.vector(c, paths[1], paths[2])
}

// A path is a window's way along one axis.
type path struct {
	window.Axis
	stops []stop // one for each output
}

// A stop is the part of the input that one output pools.
type stop struct {
	first, taps int
	divisor     int // the taps that an average counts
}

// paths returns a node's paths over an image, lifted to three axes.
func (p pool) paths(n *graph.Node, image []int) (paths [3]path, err error) {
	pixels := tensor.Shape(image).Len()
	axes := []window.Axis{{In: pixels, Out: 1, Kernel: pixels, Stride: 1, Dilation: 1}}
	if !p.global {
		w, err := window.Of(n, nil)
		if err != nil {
			return paths, err
		}
		axes = w.Over(image)
	}
	for i, a := range append(slices.Repeat([]window.Axis{window.Unit}, len(paths)-len(axes)), axes...) {
		paths[i] = path{a, make([]stop, a.Out)}
		for o := range a.Out {
			start := o*a.Stride - a.Before
			tapsBefore := func(limit int) int { return min(max(limit-start+a.Dilation-1, 0)/a.Dilation, a.Kernel) }
			s := stop{first: start + tapsBefore(0)*a.Dilation, taps: tapsBefore(a.In) - tapsBefore(0)}
			if s.taps == 0 {
				return paths, fmt.Errorf("a window covers no element of the image %v", image)
			}
			s.divisor = s.taps
			if n.Has("count_include_pad") && n.Int("count_include_pad") != 0 {
				s.divisor = tapsBefore(a.In + a.After)
			}
			paths[i].stops[o] = s
		}
	}
	return paths, nil
}
