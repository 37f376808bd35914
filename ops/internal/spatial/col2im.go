package spatial

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var col2ImOp = &graph.Op{
	Name: "Col2Im", Since: 18, Inputs: rule.Exactly(3), Outputs: rule.Exactly(1), Static: []int{1, 2},
	Attrs: window.Attrs(nil),
	Infer: inferCol2Im, Prepare: split.ByPrecision(col2Im[float32], col2Im[float64]),
}

func inferCol2Im(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, imageShape, blockShape := in[0], in[1], in[2]
	err := cmp.Or(
		rule.Floating(x), rule.Shaped("the input", x, make([]graph.Dim, 3)...),
		rule.DType("image_shape", imageShape, tensor.Int64), rule.Shaped("image_shape", imageShape, graph.Dim{}),
		rule.DType("block_shape", blockShape, tensor.Int64), rule.Shaped("block_shape", blockShape, imageShape.Dim(0)),
	)
	image, counted := imageShape.Elems()
	if err != nil || !counted && imageShape.Data == nil {
		return []graph.Type{{DType: x.DType, Unranked: true}}, err
	}
	dims := slices.Concat([]graph.Dim{x.Dim(0), {}}, image)
	block, known := blockShape.Ints()
	if !known {
		return rule.One(x.DType, dims)
	}
	w, err := window.Of(n, block)
	if err != nil {
		return nil, err
	}
	if rows, known := x.Dim(1).Size(); known {
		for _, taps := range block {
			if rows%taps != 0 {
				return nil, fmt.Errorf("the input is %v, whose rows don't make blocks of %v", x.Type, block)
			}
			rows /= taps
		}
		dims[1] = graph.Fixed(rows)
	}
	blocks, err := w.Dims(image)
	return []graph.Type{{DType: x.DType, Dims: dims}},
		cmp.Or(err, rule.Shaped("the input", x, x.Dim(0), x.Dim(1), graph.Product(blocks...)))
}

func col2Im[T split.Float](n *graph.Node, c *graph.Call) (graph.Step, error) {
	block, image := tensor.Shape(c.In[2].Ints()), c.Out[0].Shape()[2:]
	w, err := window.Of(n, block)
	if err != nil {
		return nil, err
	}
	axes, taps, pixels, blocks := w.Over(image), block.Len(), image.Len(), c.In[0].Shape()[2]
	x, y := tensor.Data[T](c.In[0]), tensor.Data[T](c.Out[0])
	return split.Range(c, len(y)/pixels, pixels+taps*blocks, func(start, end, _ int) {
		for plane := start; plane < end; plane++ {
			dst := y[plane*pixels:][:pixels]
			clear(dst)
			for tap := range taps {
				spread(dst, x[(plane*taps+tap)*blocks:][:blocks], axes, tap, taps)
			}
		}
	}), nil
}

// spread adds src, which has one tap of every block, to the pixels that it came from. tap counts among so many.
func spread[T split.Float](image, src []T, axes []window.Axis, tap, taps int) {
	a := axes[0]
	if len(src) == 0 {
		return
	}
	pixels, blocks, later := len(image)/a.In, len(src)/a.Out, taps/a.Kernel
	for o := range a.Out {
		switch at, inside := a.At(o, tap/later); {
		case !inside:
		case len(axes) == 1:
			image[at] += src[o]
		default:
			spread(image[at*pixels:][:pixels], src[o*blocks:][:blocks], axes[1:], tap%later, later)
		}
	}
}
