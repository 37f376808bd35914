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
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var convTranspose = &graph.Op{
	Name: "ConvTranspose", Since: 1, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1),
	Attrs: window.Attrs(graph.Attrs{"group": 1, "output_padding": []int(nil), "output_shape": []int(nil)}),
	Infer: inferConvTranspose, Prepare: prepareConvTranspose, Packs: packsWeights, Quantize: quantizeConvTranspose,
	Filter: func(n *graph.Node) graph.Filter { return graph.Filter{Groups: n.Int("group")} },
}

// spreadAxes returns three axes for an input's spatial sizes.
func spreadAxes(t window.Transposed, sizes []int) [3]window.Axis {
	axes := make([]window.Axis, len(sizes))
	for i, size := range sizes {
		axes[i] = t.Along(i, size)
	}
	return lift(axes)
}

// lift puts unit axes in front, to make three.
func lift(axes []window.Axis) [3]window.Axis {
	lifted := [3]window.Axis{window.Unit, window.Unit, window.Unit}
	copy(lifted[3-len(axes):], axes)
	return lifted
}

// spreadType returns the type of a transposed convolution's result.
func spreadType(n *graph.Node, d tensor.DType, x image, kernel []int, channels graph.Dim) ([]graph.Type, error) {
	w, err := window.TransposedOf(n, kernel)
	if err != nil {
		return nil, err
	}
	spatial := make([]graph.Dim, len(kernel))
	for i, dim := range x.spatial {
		if size, fixed := dim.Size(); fixed || len(w.Sizes) > 0 {
			spatial[i] = graph.Fixed(w.Along(i, size).In)
		}
	}
	return rule.One(d, image{x.batch, channels, spatial}.dims(n))
}

func inferConvTranspose(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	channels := graph.Product(in[W].Dim(1), graph.Fixed(n.Int("group")))
	if err := checkProduct(in, false, channels); err != nil {
		return nil, err
	}
	shape, known, err := filterShape(n, in[W].Type)
	if !known {
		return []graph.Type{vagueImage(in[X].Type)}, err
	}
	x, err := imageOf(n, in[X].Type, len(shape))
	if err != nil {
		return nil, err
	}
	if _, ok := graph.Unify(x.channels, graph.Fixed(shape[0])); !ok {
		return nil, fmt.Errorf("the input %v has %v channels, but the weights %v want %d",
			in[X].Type, x.channels, shape, shape[0])
	}
	return spreadType(n, in[X].DType, x, shape[2:], channels)
}

func prepareConvTranspose(n *graph.Node) (graph.Kernel, error) {
	if err := rule.Float32(n); err != nil {
		return nil, err
	}
	groups := n.Int("group")
	first := packing(n, func(in []*tensor.Tensor) binder {
		w := dialect.Columns(in[W], groups)
		return convolve(conv.PackFloat(tensor.Data[float32](w), convShape(n, w), conv.Options{}), pointwise)
	}, W)
	return inLayout(n, func(c *graph.Call) (graph.Step, error) {
		x, w := c.In[X].Shape(), c.In[W].Shape()
		width := groups * w[1:].Len()
		columns := split.Tensor(c, tensor.Float32, append(slices.Clone(x[:len(x)-1]), width)...)
		c.Work.MACs = int64(columns.Len()) * int64(w[0]/groups)
		multiply := first(c, &gemm.Output{Float32: matrix[float32](columns, width)})
		return split.Sequence(multiply, addOverlaps(c, n, w[2:], columns, c.In[Bias])), nil
	}, X), nil
}

// pointwise is the placement of a 1×1 filter.
func pointwise(in []*tensor.Tensor) conv.Geometry {
	x := in[X].Shape()
	return conv.Geometry{Batch: x[0], Input: x[1 : len(x)-1], Output: x[1 : len(x)-1]}
}
