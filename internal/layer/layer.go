// Package layer works on the channels of the nodes that have a [graph.Filter], and knows the names that layers and
// their values go by.
package layer

import (
	"iter"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Outputs returns the number of a layer's output channels, and how many axes follow them in its result.
func Outputs(n *graph.Node) (channels, trailing int, ok bool) {
	w, ok := n.Input(1).Type().Shape()
	if !ok {
		return 0, 0, false
	}
	_, channels = count(n, w)
	return channels, len(w) - 2, true
}

// Inputs returns the number of input channels of a layer with constant weights.
func Inputs(n *graph.Node) int {
	channels, _ := count(n, n.Input(1).Const().Shape())
	return channels
}

// count returns the channels of a layer whose weights have the shape w.
func count(n *graph.Node, w tensor.Shape) (inputs, outputs int) {
	filter := n.Op().Filter(n)
	if filter.OutputsFirst {
		return w[1] * filter.Groups, w[0]
	}
	return w[0], w[1] * filter.Groups
}

// PerChannel returns a new slice of c's value for each of a layer's output channels, if c is float32 and broadcasts
// against the layer's result along no other axis.
func PerChannel(n *graph.Node, c *tensor.Tensor) ([]float32, bool) {
	channels, trailing, ok := Outputs(n)
	if !ok || c.DType() != tensor.Float32 || c.Rank() > max(1+trailing, n.Output(0).Type().Rank()) {
		return nil, false
	}
	if c.Len() == 1 {
		return slices.Repeat(tensor.Data[float32](c), channels), true
	}
	axis := c.Rank() - 1 - trailing
	return slices.Clone(tensor.Data[float32](c)), axis >= 0 && c.Shape()[axis] == channels && c.Len() == channels
}

// Is reports whether n is a layer whose weights, and any bias, are float32 constants.
func Is(n *graph.Node) bool {
	constant := func(t *tensor.Tensor) bool { return t != nil && t.DType() == tensor.Float32 && t.Len() > 0 }
	return n != nil && n.Op().Filter != nil && constant(n.Input(1).Const()) &&
		(n.Input(2) == nil || constant(n.Input(2).Const()))
}

// A Link is an input channel and an output channel that it contributes to.
type Link struct{ Input, Output int }

// Links yields each link of a layer with its part of the weights w: one for each tap.
func Links(n *graph.Node, w *tensor.Tensor) iter.Seq2[Link, []float32] {
	return func(yield func(Link, []float32) bool) {
		data, rows, columns, taps := tensor.Data[float32](w), w.Shape()[0], w.Shape()[1], w.Shape()[2:].Len()
		filter := n.Op().Filter(n)
		rowsInGroup := rows / filter.Groups
		for row := range rows {
			first := row / rowsInGroup * columns // each group has its own part of the second axis's channels
			for column := range columns {
				link := Link{row, first + column}
				if filter.OutputsFirst {
					link = Link{first + column, row}
				}
				if !yield(link, data[(row*columns+column)*taps:][:taps]) {
					return
				}
			}
		}
	}
}

// ScaleOutputs returns a copy of a layer's weights w, with those of each output channel multiplied by its factor.
func ScaleOutputs(n *graph.Node, w *tensor.Tensor, factors []float32) *tensor.Tensor {
	return scale(n, w, func(l Link) float32 { return factors[l.Output] })
}

// ScaleInputs is like [ScaleOutputs] for input channels.
func ScaleInputs(n *graph.Node, w *tensor.Tensor, factors []float32) *tensor.Tensor {
	return scale(n, w, func(l Link) float32 { return factors[l.Input] })
}

// DivideInputs returns the weights w of n that make up for its input channels having been multiplied by factors.
func DivideInputs(n *graph.Node, w *tensor.Tensor, factors []float32) *tensor.Tensor {
	inverse := make([]float32, len(factors))
	for c, f := range factors {
		inverse[c] = 1 / f
	}
	return ScaleInputs(n, w, inverse)
}

func scale(n *graph.Node, w *tensor.Tensor, factor func(Link) float32) *tensor.Tensor {
	w = w.Clone()
	for link, taps := range Links(n, w) {
		for i := range taps {
			taps[i] *= factor(link)
		}
	}
	return w
}

// Large reports whether g has so many bytes of constants that quantizing it should trade time and gain for memory.
func Large(g *graph.Graph) bool {
	const limit = 1 << 30
	total := 0
	for _, v := range g.Constants() {
		total += len(v.Const().Bytes())
	}
	return total > limit
}
