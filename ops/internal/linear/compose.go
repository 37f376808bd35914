package linear

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// prepareAs prepares a node of another operator in n's stead. Each input is a constant or stands for its type.
func prepareAs(n *graph.Node, op *graph.Op, attrs graph.Attrs, inputs ...*graph.Value) (graph.Kernel, error) {
	g := graph.New(new(graph.OpSet).With(op))
	for i, v := range inputs { // nodes are prepared concurrently, so n's own values must gain no uses
		if t := v.Const(); t != nil {
			inputs[i] = graph.Constant("", t)
		} else if v != nil {
			inputs[i] = g.AddInput("", v.Type())
		}
	}
	b := g.Append().Named(n.Name())
	stand := b.With(attrs).Node(op.Name, 1, inputs...)
	if b.Err() != nil {
		return nil, b.Err()
	}
	return op.Prepare(stand)
}

// delegate binds a kernel to other tensors, and counts its work as c's.
func delegate(c *graph.Call, kernel graph.Kernel, in []*tensor.Tensor, out *tensor.Tensor) (graph.Step, error) {
	inner := &graph.Call{In: in, Out: []*tensor.Tensor{out}, Host: c.Host}
	step, err := kernel(inner)
	c.Work = inner.Work
	return step, err
}

// hasChannelsLast reports whether n's images have their channels last, which only a lowered operator's can.
func hasChannelsLast(n *graph.Node) bool {
	return n.Has("channels_last") && n.Int("channels_last") != 0
}

// inLayout adapts a kernel that wants channels last, in the given inputs and in its output, to the layout of n.
func inLayout(n *graph.Node, kernel graph.Kernel, images ...int) graph.Kernel {
	if hasChannelsLast(n) {
		return kernel
	}
	return func(c *graph.Call) (graph.Step, error) {
		in := slices.Clone(c.In)
		var steps []graph.Step
		for _, i := range images {
			if i < len(in) && in[i] != nil {
				in[i] = channelsLast(c, c.In[i])
				steps = append(steps, transposeImages(c, in[i], c.In[i], c.In[i].Shape()[1]))
			}
		}
		y := channelsLast(c, c.Out[0])
		step, err := delegate(c, kernel, in, y)
		return split.Sequence(append(steps, step, transposeImages(c, c.Out[0], y, c.Out[0].Shape()[2:].Len()))...), err
	}
}

// channelsLast returns room for t with its channels last: t's own storage, if that moves nothing.
func channelsLast(c *graph.Call, t *tensor.Tensor) *tensor.Tensor {
	s := t.Shape()
	shape := slices.Concat(s[:1], s[2:], s[1:2])
	if s[1] == 1 || s[2:].Len() == 1 {
		return t.Reshape(shape...)
	}
	return split.Tensor(c, t.DType(), shape...)
}

// transposeImages returns the step, if one is needed, that transposes each image of src, a matrix of so many rows.
func transposeImages(c *graph.Call, dst, src *tensor.Tensor, rows int) graph.Step {
	if src.Len() == 0 || &dst.Bytes()[0] == &src.Bytes()[0] {
		return nil
	}
	cols := src.Shape()[1:].Len() / rows
	switch src.DType() {
	case tensor.Float32:
		return transposeEach(c, tensor.Data[float32](dst), tensor.Data[float32](src), rows, cols)
	case tensor.Int32:
		return transposeEach(c, tensor.Data[int32](dst), tensor.Data[int32](src), rows, cols)
	}
	return transposeEach(c, dst.Bytes(), src.Bytes(), rows, cols)
}

// transposeEach returns the step that transposes consecutive matrices, in strips across their longer side.
func transposeEach[T vec.Element](c *graph.Call, dst, src []T, rows, cols int) graph.Step {
	const strip = 256
	size, strips := rows*cols, (max(rows, cols)+strip-1)/strip
	return split.Range(c, len(src)/max(size, 1)*strips, size/max(strips, 1), func(start, end, _ int) {
		for i := start; i < end; i++ {
			d, s, at := dst[i/strips*size:], src[i/strips*size:], i%strips*strip
			if rows > cols {
				vec.Transpose(d[at:], rows, s[at*cols:], cols, min(strip, rows-at), cols)
			} else {
				vec.Transpose(d[at*rows:], rows, s[at:], cols, rows, min(strip, cols-at))
			}
		}
	})
}
