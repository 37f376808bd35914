package layout

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

var concatOp = &graph.Op{
	Name: "Concat", Inputs: rule.Between(1, graph.Many), Outputs: one,
	Attrs: graph.Attrs{"axis": 0}, Required: []string{"axis"},
	Infer: inferConcat, Track: trackConcat, Quantize: quantizeConcat,
	Moves: graph.Joins, Axes: concatAxes(1),
	NoOp: func(n *graph.Node) bool { return len(n.Inputs()) == 1 },
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		steps := make([]graph.Step, len(c.In))
		for i, place := range places(n, c.Out[0], c.In) {
			steps[i] = strided.Copy(c, place, strided.Of(c.In[i]))
		}
		return split.Sequence(steps...), nil
	}),
}

// concatAxes describes an operator that has the given number of inputs for each part, the data first.
func concatAxes(stride int) func(*graph.Node) (graph.AxisUse, bool) {
	return func(n *graph.Node) (graph.AxisUse, bool) {
		use, known := rule.AlongAxis(n)
		for part := range len(n.Inputs()) / stride {
			use.Data = append(use.Data, part*stride)
		}
		return use, known
	}
}

// places returns where each of the parts lies in the whole, along n's axis.
func places(n *graph.Node, whole *tensor.Tensor, parts []*tensor.Tensor) []strided.View {
	views, axis, at := make([]strided.View, len(parts)), axisOf(n, whole.Rank()), 0
	for i, part := range parts {
		views[i] = strided.Of(whole).Slice(axis, at, part.Shape()[axis], 1)
		at += part.Shape()[axis]
	}
	return views
}

func inferConcat(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	if i := slices.IndexFunc(in, func(o graph.Operand) bool { return !o.Present() }); i >= 0 {
		return nil, fmt.Errorf("input %d is required", i)
	}
	if err := rule.SameDType(in...); err != nil {
		return nil, err
	}
	ranked := slices.IndexFunc(in, func(o graph.Operand) bool { return !o.Unranked })
	if ranked < 0 {
		return rule.Unranked(in[0].DType)
	}
	first := in[ranked].Type
	axis, err := graph.Axis(n.Int("axis"), first.Rank())
	if err != nil {
		return nil, err
	}
	dims := with(first.Dims, axis, graph.Fixed(0))
	for _, o := range in {
		fits := o.Unranked || o.Rank() == first.Rank()
		for i := 0; fits && i < len(dims); i++ {
			if i == axis {
				dims[i] = sum(dims[i], o.Dim(i))
			} else {
				dims[i], fits = graph.Unify(dims[i], o.Dim(i))
			}
		}
		if !fits {
			return nil, fmt.Errorf("can't join %v and %v along axis %d", first, o.Type, axis)
		}
	}
	return rule.One(first.DType, dims)
}

// sum adds two dimensions: a symbol survives only beside a zero. It saturates, so that overflow is refused.
func sum(a, b graph.Dim) graph.Dim {
	x, aFixed := a.Size()
	y, bFixed := b.Size()
	switch {
	case aFixed && bFixed && x > 0 && y > math.MaxInt-x:
		return graph.Fixed(math.MaxInt)
	case aFixed && bFixed:
		return graph.Fixed(x + y)
	case aFixed && x == 0:
		return b
	case bFixed && y == 0:
		return a
	}
	return graph.Dim{}
}

func trackConcat(_ *graph.Node, in []graph.Operand) []graph.Dim {
	var all []graph.Dim
	for _, o := range in {
		elems, _ := o.Elems()
		all = append(all, elems...)
	}
	return all
}

func quantizeConcat(n *graph.Node) (graph.Quantization, error) {
	inputs := n.Inputs()
	if slices.ContainsFunc(inputs, func(v *graph.Value) bool { return v.Const() != nil }) {
		return graph.Quantization{}, errors.New("an input is constant")
	}
	q := graph.Quantization{Role: graph.Arithmetic, Inputs: firstAxes(len(inputs)), Twin: intConcatOp.Name}
	return q, rule.Float32(n)
}

// intConcatOp takes data, a scale and a zero point for each part, and then the result's scale and zero point.
var intConcatOp = &graph.Op{
	Name: "qcompile.IntConcat", Inputs: rule.Between(5, graph.Many), Outputs: one,
	Attrs: graph.Attrs{"axis": 0}, Required: []string{"axis"},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if len(in)%3 != 2 {
			return nil, fmt.Errorf("has %d inputs, want three for each part and two more", len(in))
		}
		return inferConcat(n, intParts(in))
	},
	Prepare: prepareIntConcat, Axes: concatAxes(3),
}

// intParts returns the data among IntConcat's inputs.
func intParts[T any](in []T) []T {
	parts := make([]T, len(in)/3)
	for i := range parts {
		parts[i] = in[3*i]
	}
	return parts
}

func prepareIntConcat(n *graph.Node) (graph.Kernel, error) {
	in := n.Inputs()
	tables := make([]*[256]uint8, len(in)/3)
	for i := range tables {
		var err error
		if tables[i], err = recoding(in[3*i:3*i+3], in[len(in)-2:]); err != nil {
			return nil, fmt.Errorf("part %d: %w", i, err)
		}
	}
	return func(c *graph.Call) (graph.Step, error) {
		var steps []graph.Step
		parts := intParts(c.In)
		for i, place := range places(n, c.Out[0], parts) {
			data := parts[i].Bytes()
			if table := tables[i]; table != nil {
				src, dst := data, c.Scratch(len(data))
				steps = append(steps, split.Range(c, len(src), 1, func(start, end, _ int) {
					vec.Lookup(dst[start:end], src[start:end], table)
				}))
				data = dst
			}
			steps = append(steps, strided.Copy(c, place, strided.Dense(data, 1, parts[i].Shape()...)))
		}
		return split.Sequence(steps...), nil
	}, nil
}

// recoding returns the table from a part's codes to the result's, or nil if they are the same.
func recoding(part, result []*graph.Value) (*[256]uint8, error) {
	if err := rule.DType("the data", part[0].Operand(), tensor.Uint8); err != nil {
		return nil, err
	}
	scale, zeroPoint, errIn := encoding(part[1].Const(), part[2].Const())
	outScale, outZeroPoint, errOut := encoding(result[0].Const(), result[1].Const())
	if err := cmp.Or(errIn, errOut); err != nil {
		return nil, err
	}
	var codes, table [256]uint8
	var reals [256]float32
	for i := range codes {
		codes[i] = uint8(i)
	}
	vec.Dequantize(reals[:], codes[:], vec.Scalar(scale), zeroPoint)
	vec.Quantize(table[:], reals[:], vec.Scalar(outScale), outZeroPoint)
	if table == codes {
		return nil, nil
	}
	return &table, nil
}

func encoding(scale, zeroPoint *tensor.Tensor) (float32, uint8, error) {
	if scale == nil || scale.DType() != tensor.Float32 || scale.Len() != 1 ||
		zeroPoint == nil || zeroPoint.DType() != tensor.Uint8 || zeroPoint.Len() != 1 {
		return 0, 0, errors.New("want one constant float32 scale and one constant uint8 zero point")
	}
	return tensor.Data[float32](scale)[0], zeroPoint.Bytes()[0], nil
}
