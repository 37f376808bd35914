package linear

import (
	"errors"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/tensor"
)

// layer returns the quantization of a product, given what is particular to its weights.
func layer(n *graph.Node, channelAxis int, describe func(shape tensor.Shape) graph.Weight) (graph.Quantization, error) {
	w := n.Input(W).Const()
	if w == nil || w.DType() != tensor.Float32 || w.Len() == 0 {
		return graph.Quantization{}, errors.New("its weights are not a float32 constant")
	}
	weight := describe(w.Shape())
	weight.Input, weight.Lead, weight.Operand = W, 1, X
	if bias := n.Input(Bias).Const(); bias == nil || bias.Len() != w.Shape()[weight.Order[0]] {
		weight.Bias = 0
	}
	return graph.Quantization{
		Role: graph.Layer, Inputs: []int{X}, Weights: []graph.Weight{weight}, ChannelAxis: channelAxis,
	}, nil
}

func quantizeLinear(n *graph.Node) (graph.Quantization, error) {
	return layer(n, -1, func(shape tensor.Shape) graph.Weight {
		w := graph.Weight{Order: []int{1, 0}, Vectors: func(in, _ []*tensor.Tensor) (int, func(int, []float32)) {
			x, k := tensor.Data[float32](in[X]), shape[0]
			return len(x) / k, func(i int, dst []float32) { copy(dst, x[i*k:][:k]) }
		}}
		if n.Input(X).Type().Rank() == 2 { // only Gemm has a place for an int32 bias
			w.Bias = Bias
		}
		return w
	})
}

// kernelOrder puts a filter's output axis first, and its input axis after the taps.
func kernelOrder(rank, outputs, inputs int) []int {
	order := []int{outputs}
	for axis := 2; axis < rank; axis++ {
		order = append(order, axis)
	}
	return append(order, inputs)
}

func quantizeConv(n *graph.Node) (graph.Quantization, error) {
	return layer(n, 1, func(shape tensor.Shape) graph.Weight {
		groups := n.Int("group")
		return graph.Weight{
			Order: kernelOrder(len(shape), 0, 1), Bias: Bias, Groups: groups,
			Unpaired: groups > 1 && shape[0] == groups && shape[1] == 1,
			Vectors: func(in, out []*tensor.Tensor) (int, func(int, []float32)) {
				w, _ := window.Of(n, shape[2:]) // the shape rule has checked it
				return patches(in[X], out[0], groups, lift(w.Over(in[X].Shape()[2:])), window.Axis.At)
			},
		}
	})
}

// quantizeConvTranspose gives groups the same scales, since ONNX can only put those along one axis of the weights.
func quantizeConvTranspose(n *graph.Node) (graph.Quantization, error) {
	return layer(n, 1, func(shape tensor.Shape) graph.Weight {
		weight := graph.Weight{Order: kernelOrder(len(shape), 1, 0), Bias: Bias}
		if n.Int("group") > 1 {
			return weight
		}
		weight.Vectors = func(in, out []*tensor.Tensor) (int, func(int, []float32)) {
			w, _ := window.TransposedOf(n, shape[2:]) // the shape rule has checked it
			axes := spreadAxes(w, in[X].Shape()[2:])
			for i := range axes {
				axes[i].In, axes[i].Out = axes[i].Out, axes[i].In
			}
			return patches(in[X], out[0], 1, axes, func(a window.Axis, o, tap int) (int, bool) {
				reach := o + a.Before - tap*a.Dilation
				return reach / a.Stride, reach >= 0 && reach%a.Stride == 0 && reach/a.Stride < a.In
			})
		}
		return weight
	})
}

// patches returns the vectors of a convolution from x to y, which have channels first: one for each position of y,
// ordered (group, tap, channel). at finds the input of an output's tap along one axis.
func patches(
	x, y *tensor.Tensor, groups int, axes [3]window.Axis, at func(a window.Axis, o, tap int) (int, bool),
) (int, func(int, []float32)) {
	data, channels, plane := tensor.Data[float32](x), x.Shape()[1], x.Shape()[2:].Len()
	positions, taps, width := y.Shape()[2:].Len(), axes[0].Kernel*axes[1].Kernel*axes[2].Kernel, channels/groups
	return x.Shape()[0] * positions, func(i int, dst []float32) {
		clear(dst)
		sample := data[i/positions*channels*plane:]
		for tap := range taps {
			offset, stride, inside := 0, 1, true
			for axis, o, k := 2, i, tap; axis >= 0 && inside; axis-- {
				a, from := axes[axis], 0
				from, inside = at(a, o%a.Out, k%a.Kernel)
				offset, stride, o, k = offset+from*stride, stride*a.In, o/a.Out, k/a.Kernel
			}
			for g := 0; g < groups && inside; g++ {
				run, from := dst[(g*taps+tap)*width:][:width], sample[g*width*plane+offset:]
				for c := range run {
					run[c] = from[c*plane]
				}
			}
		}
	}
}
