package reduce

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

const defaultEpsilon = float32(1e-5)

// A layerNorm normalizes over the trailing axes: LayerNormalization if it is centered, and else RMSNormalization.
type layerNorm struct{ centered bool }

func layerNormOps() []*graph.Op {
	return []*graph.Op{
		layerNorm{centered: true}.define("LayerNormalization", 17, rule.Between(2, 3), rule.Between(1, 3)),
		layerNorm{}.define("RMSNormalization", 23, rule.Exactly(2), rule.Exactly(1)),
		{
			Name: "LpNormalization", Inputs: rule.Exactly(1), Outputs: rule.Exactly(1),
			Attrs: graph.Attrs{"axis": -1, "p": 2}, Infer: inferLpNorm, Expand: expandLpNorm,
		},
	}
}

func (norm layerNorm) define(name string, since int, inputs, outputs graph.Arity) *graph.Op {
	return &graph.Op{
		Name: name, Since: since, Inputs: inputs, Outputs: outputs,
		Attrs: graph.Attrs{"axis": -1, "epsilon": defaultEpsilon, "stash_type": 1},
		Infer: inferLayerNorm, Expand: norm.expand, Axes: rule.FromAxis,
		Scaling: func(*graph.Node) graph.Scaling { return graph.Scaling{Affine: []int{1, 2}} },
		Prepare: forFloats(norm.single, func(c *graph.Call, n *graph.Node) graph.Step {
			return layerNormInStages[float64](c, n, norm)
		}),
	}
}

func inferLayerNorm(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	axis, err := checkAxis(x, floats, n.Int("axis"))
	err = cmp.Or(err, checkStash(n), rule.SameDType(in...))
	for i, what := range []string{"the scale", "the bias"}[:len(in)-1] {
		err = cmp.Or(err, broadcast.Fits(what, in[1+i], x.Type))
	}
	stats := x.As(tensor.Float32)
	stats.Dims = without(x.Dims, rule.Span(axis, x.Rank()), true)
	return []graph.Type{x.Type, stats, stats}, err
}

// checkStash accepts statistics in float32. Those of float64 are computed in float64, which is no worse.
func checkStash(n *graph.Node) error {
	if stash := n.Int("stash_type"); stash != int(tensor.Float32) {
		return fmt.Errorf("stash_type is %d, want 1 (float32)", stash)
	}
	return nil
}

// normalized returns the shape of the axes that n normalizes over.
func normalized(c *graph.Call, n *graph.Node) tensor.Shape {
	shape := c.In[0].Shape()
	return shape[(n.Int("axis")+len(shape))%len(shape):]
}

// single is one vector kernel in the usual case: no statistics wanted, and a scale and a bias that are one row each.
func (norm layerNorm) single(c *graph.Call, n *graph.Node) graph.Step {
	row := normalized(c, n)
	cols := row.Len()
	unusual := func(t *tensor.Tensor) bool {
		return t != nil && (t.Len() != cols || t.Shape()[max(0, t.Rank()-len(row)):].Len() != cols)
	}
	if len(n.Outputs()) > 1 || slices.ContainsFunc(c.In[1:], unusual) {
		return layerNormInStages[float32](c, n, norm)
	}
	dst, src, scale := elements[float32](c.Out[0]), elements[float32](c.In[0]), elements[float32](c.In[1])
	var bias []float32
	if norm.centered {
		bias = elements[float32](c.In[2])
	}
	epsilon := n.Float("epsilon")
	return split.Range(c, len(dst)/cols, 2*cols, func(start, end, _ int) {
		y, x := dst[start*cols:end*cols], src[start*cols:end*cols]
		if norm.centered {
			vec.LayerNorm(y, x, scale, bias, epsilon)
		} else {
			vec.RMSNorm(y, x, scale, epsilon)
		}
	})
}

func layerNormInStages[T float](c *graph.Call, n *graph.Node, norm layerNorm) graph.Step {
	out := c.Out[0]
	dst, src, cols, epsilon := elements[T](out), elements[T](c.In[0]), normalized(c, n).Len(), n.Float("epsilon")
	var stats [2][]float32
	for i, t := range c.Out[1:] {
		stats[i] = elements[float32](t)
	}
	if cols == 0 {
		return func() error { return errors.New("the normalized axes are empty, and have no statistics") }
	}
	steps := []graph.Step{split.Range(c, len(dst)/cols, 4*cols, func(start, end, _ int) {
		for r := start; r < end; r++ {
			y := dst[r*cols:][:cols]
			mean, gain := center(y, src[r*cols:][:cols], norm.centered, epsilon)
			eachElement(vec.Mul, y, y, gain)
			for i, stat := range [2]T{mean, gain} {
				if stats[i] != nil {
					stats[i][r] = float32(stat)
				}
			}
		}
	})}
	for i, op := range []vec.Op{vec.Mul, vec.Add}[:len(c.In)-1] {
		if operand := c.In[1+i]; operand != nil {
			steps = append(steps, broadcast.Flat(c, func(dst, a, b, _ []byte) {
				eachRow(op, broadcast.As[T](dst), broadcast.As[T](a), broadcast.As[T](b))
			}, out, out, operand))
		}
	}
	return split.Sequence(steps...)
}

// center sets dst to src less its mean, which is taken as 0 unless centered. It returns that mean, and the gain that
// normalizes dst.
func center[T float](dst, src []T, centered bool, epsilon float32) (mean, gain T) {
	if centered {
		mean = foldRow(vec.Add, src) / T(len(src))
	}
	eachElement(vec.Sub, dst, src, mean)
	return mean, T(1 / math.Sqrt(float64(sumSquares(dst))/float64(len(dst))+float64(epsilon)))
}

// expand writes the form that PyTorch exports, which is the one that other runtimes recognize.
func (norm layerNorm) expand(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x, first := n.Input(0), n.Int("axis")
	if first >= 0 {
		if x.Type().Unranked {
			return nil, fmt.Errorf("axis %d can't be expanded for an input of unknown rank", first)
		}
		first -= x.Type().Rank()
	}
	if dtype(n) == tensor.Float16 {
		x = cast(b, x, tensor.Float32)
	}
	axes, d := b.Ints(rule.Span(first, 0)...), x.Type().DType
	var mean *graph.Value
	if norm.centered {
		mean = b.Op("ReduceMean", x, axes)
		x = b.Op("Sub", x, mean)
	}
	variance := b.Op("ReduceMean", b.Op("Pow", x, broadcast.Scalar(d, 2)), axes)
	deviation := b.Op("Sqrt", b.Op("Add", variance, broadcast.Scalar(d, float64(n.Float("epsilon")))))
	y := b.Op("Mul", cast(b, b.Op("Div", x, deviation), dtype(n)), n.Input(1))
	if bias := n.Input(2); bias != nil {
		y = b.Op("Add", y, bias)
	}
	out := []*graph.Value{y}
	if n.Output(1) != nil {
		out = append(out, cast(b, mean, tensor.Float32))
	}
	if n.Output(2) != nil {
		out = append(out, cast(b, b.Op("Reciprocal", deviation), tensor.Float32))
	}
	return out, nil
}

func inferLpNorm(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	if p := n.Int("p"); p != 1 && p != 2 {
		return nil, fmt.Errorf("p is %d, want 1 or 2", p)
	}
	_, err := checkAxis(in[0], floats, n.Int("axis"))
	return []graph.Type{in[0].Type}, err
}

// expandLpNorm gives zeros for a vector of zeros.
func expandLpNorm(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	x := n.Input(0)
	norm := b.Op(fmt.Sprint("ReduceL", n.Int("p")), x, b.Ints(n.Int("axis")))
	divisor := b.Op("Where", b.Op("Equal", norm, broadcast.Scalar(dtype(n), 0)), broadcast.Scalar(dtype(n), 1), norm)
	return []*graph.Value{b.Op("Div", x, divisor)}, nil
}
