package recurrent

import (
	"errors"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/tensor"
)

// quantization gives each matrix a scale for each direction and row, and each of their operands a range. The cell
// state stays in float.
func (k *kind) quantization(n *graph.Node) (graph.Quantization, error) {
	q := graph.Quantization{Role: graph.Layer, ChannelAxis: -1, Carried: map[int]int{}}
	matrices := []struct{ input, operand, output int }{{W, X, -1}, {R, InitialH, Y}, {Projection, Carrier, Unprojected}}
	if !k.projects() {
		matrices = matrices[:2]
	}
	for _, m := range matrices {
		weights := n.Input(m.input).Const()
		switch {
		case weights == nil:
			return q, errors.New("its weights are not constants")
		case weights.Shape()[2] > dialect.RNNMaxDepth:
			return q, errors.New("its sums could overflow int32")
		case n.Input(m.operand) == nil || m.output >= len(n.Outputs()):
			return q, errors.New("it has no input to carry the range of its state: canonicalize the graph first")
		}
		w := graph.Weight{Input: m.input, Order: []int{0, 1, 2}, Lead: 2, Operand: m.operand}
		if m.operand == X {
			w.Vectors = inputVectors(weights.Shape()[2])
			if n.Input(B).Const() != nil {
				w.Bias = B
			}
		} else {
			w.Groups, w.Vectors = weights.Shape()[0], stateVectors(m.output, n.Int("layout") == 1)
			q.Carried[m.operand] = m.output
		}
		q.Inputs, q.Weights = append(q.Inputs, m.operand), append(q.Weights, w)
	}
	return q, nil
}

// A vectorSource is a [graph.Weight]'s Vectors.
type vectorSource = func(in, out []*tensor.Tensor) (int, func(i int, dst []float32))

func inputVectors(width int) vectorSource {
	return func(in, _ []*tensor.Tensor) (int, func(int, []float32)) {
		x := tensor.Data[float32](in[X])
		return len(x) / width, func(i int, dst []float32) { copy(dst, x[i*width:][:width]) }
	}
}

// stateVectors returns the rows of an output, with the directions side by side. The hidden states that a run gives
// stand for those that it multiplies, which are the same but for the first and the last.
func stateVectors(output int, batchFirst bool) vectorSource {
	return func(_, out []*tensor.Tensor) (int, func(int, []float32)) {
		y, shape := tensor.Data[float32](out[output]), out[output].Shape()
		count, batch, width := shape[1], shape[2], shape[3]
		if batchFirst {
			count, batch = shape[2], 1
		}
		return len(y) / (count * width), func(i int, dst []float32) {
			for d := range count {
				copy(dst[d*width:][:width], y[((i/batch*count+d)*batch+i%batch)*width:])
			}
		}
	}
}
