package reduce

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A fold is a reduction that has a kernel.
type fold struct {
	op   vec.Op
	mean bool // divides by the number of elements
}

func reductionOps() []*graph.Op {
	return []*graph.Op{
		fold{op: vec.Add}.define("ReduceSum", wide),
		fold{op: vec.Add, mean: true}.define("ReduceMean", wide),
		fold{op: vec.Mul}.define("ReduceProd", wide),
		fold{op: vec.Max}.define("ReduceMax", ordered),
		fold{op: vec.Min}.define("ReduceMin", ordered),

		composite("ReduceL1", false, func(r reducer, x *graph.Value) *graph.Value {
			return r.reduce("ReduceSum", r.Op("Abs", x))
		}),
		composite("ReduceSumSquare", false, func(r reducer, x *graph.Value) *graph.Value {
			return r.reduce("ReduceSum", r.Op("Mul", x, x))
		}),
		composite("ReduceL2", true, func(r reducer, x *graph.Value) *graph.Value {
			return r.Op("Sqrt", r.reduce("ReduceSum", r.Op("Mul", x, x)))
		}),
		composite("ReduceLogSum", true, func(r reducer, x *graph.Value) *graph.Value {
			return r.Op("Log", r.reduce("ReduceSum", x))
		}),
		composite("ReduceLogSumExp", true, expandLogSumExp),
	}
}

func reduction(name string, allowed []tensor.DType) *graph.Op {
	return &graph.Op{
		Name: name, Inputs: rule.Between(1, 2), Outputs: rule.Exactly(1), Static: []int{1},
		Attrs: graph.Attrs{"keepdims": 1, "noop_with_empty_axes": 0},
		Axes: func(n *graph.Node) (graph.AxisUse, bool) {
			use, listed := rule.ListedAxes(n, 1, 0)
			use.Drops = n.Int("keepdims") == 0
			return use, listed
		},
		Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			if err := rule.DType("the input", in[0], allowed...); err != nil {
				return nil, err
			}
			if err := rule.DType("axes", in[1], tensor.Int64); err != nil {
				return nil, err
			}
			return inferReduction(n, in[0], in[1])
		},
	}
}

func inferReduction(n *graph.Node, x, axesInput graph.Operand) ([]graph.Type, error) {
	if axesInput.Rank() > 1 {
		return nil, fmt.Errorf("axes is %v, want a vector", axesInput.Type)
	}
	keep := n.Int("keepdims") != 0
	listed, known := axesInput.Ints()
	known = known || !axesInput.Present() || axesInput.Dim(0) == graph.Fixed(0)
	switch {
	case x.Unranked, !known && !keep:
		return rule.Unranked(x.DType)
	case !known:
		return rule.One(x.DType, make([]graph.Dim, x.Rank()))
	}
	axes, err := reducedAxes(n, listed, x.Rank())
	return []graph.Type{{DType: x.DType, Dims: without(x.Dims, axes, keep)}}, err
}

// reducedAxes returns the axes that n reduces when it is given the listed ones, counted from the start.
func reducedAxes(n *graph.Node, listed []int, rank int) ([]int, error) {
	if len(listed) == 0 && n.Int("noop_with_empty_axes") == 0 {
		return rule.Span(0, rank), nil
	}
	return graph.Axes(listed, rank)
}

// without returns dims with the given axes dropped or, if they are kept, of size 1.
func without(dims []graph.Dim, axes []int, keep bool) []graph.Dim {
	var out []graph.Dim
	for axis, d := range dims {
		if !slices.Contains(axes, axis) {
			out = append(out, d)
		} else if keep {
			out = append(out, graph.Fixed(1))
		}
	}
	return out
}

func (f fold) define(name string, allowed []tensor.DType) *graph.Op {
	op := reduction(name, allowed)
	op.Prepare = forAnyType(func(k kernels, c *graph.Call, n *graph.Node) graph.Step {
		var listed []int
		if c.In[1] != nil {
			listed = c.In[1].Ints()
		}
		axes, _ := reducedAxes(n, listed, c.In[0].Rank()) // the shape rule has accepted them
		return k.reduce(c, f, axes)
	})
	return op
}

// passes returns the reductions of one axis each that, done in turn, reduce the given axes. Neighbouring axes are
// merged, and there is always a pass.
func passes(shape tensor.Shape, axes []int) []lanes {
	var all []lanes
	outer, inner, merging := 1, shape.Len(), false
	for axis, size := range shape {
		inner /= size
		switch {
		case size == 1:
		case !slices.Contains(axes, axis):
			outer, merging = outer*size, false
		case merging:
			last := &all[len(all)-1]
			last.size, last.inner = last.size*size, inner
		default:
			all, merging = append(all, lanes{outer, size, inner}), true
		}
	}
	if all == nil {
		return []lanes{{1, 1, outer}}
	}
	return all
}

func (t typed[T]) reduce(c *graph.Call, f fold, axes []int) graph.Step {
	src, out := elements[T](c.In[0]), elements[T](c.Out[0])
	if len(src) == 0 {
		return func() error {
			fill(out, t.ofNothing(f))
			return nil
		}
	}
	count := T(len(src) / len(out))
	var steps []graph.Step
	for _, pass := range passes(c.In[0].Shape(), axes) {
		dst, divisor := out, T(1)
		if size := pass.outer * pass.inner; size > len(out) {
			dst = split.Scratch[T](c, size)
		} else if f.mean {
			divisor = count
		}
		steps, src = append(steps, foldLanes(c, f.op, pass, dst, src, divisor)), dst
	}
	return split.Sequence(steps...)
}

// ofNothing returns the reduction of no elements.
func (t typed[T]) ofNothing(f fold) T {
	switch {
	case f.mean && float64(t.highest) == infinity:
		return T(math.NaN())
	case f.op == vec.Mul:
		return 1
	case f.op == vec.Max:
		return t.lowest
	case f.op == vec.Min:
		return t.highest
	}
	return 0
}

// foldLanes returns the step that sets dst to the fold of each lane of src, over divisor.
func foldLanes[T tensor.Number](c *graph.Call, op vec.Op, l lanes, dst, src []T, divisor T) graph.Step {
	block, short := l.size*l.inner, l.inner == 1 && l.size < shortRow
	var turned [][]T
	if short {
		turned = split.PerWorker[T](c, min(l.outer, turnedRows)*l.size)
	}
	return split.Range(c, l.outer, block, func(start, end, worker int) {
		switch {
		case short:
			for i := start; i < end; i += turnedRows {
				rows := min(turnedRows, end-i)
				vec.Transpose(turned[worker], rows, src[i*block:], block, rows, block)
				foldColumns(op, dst[i:][:rows], turned[worker][:rows*block])
			}
		case l.inner == 1:
			for i := start; i < end; i++ {
				dst[i] = foldRow(op, src[i*block:][:block])
			}
		default:
			for i := start; i < end; i++ {
				foldColumns(op, dst[i*l.inner:][:l.inner], src[i*block:][:block])
			}
		}
		done := dst[start*l.inner : end*l.inner]
		if divisor != 1 {
			eachElement(vec.Div, done, done, divisor)
		}
	})
}

// A reducer builds reductions over the same axes as a node's.
type reducer struct {
	graph.Builder
	attrs graph.Attrs
	axes  *graph.Value
}

func (r reducer) reduce(op string, x *graph.Value) *graph.Value {
	return r.With(r.attrs).Op(op, x, r.axes)
}

// composite defines a reduction by its expansion. If that needs real numbers, integers go through float64.
func composite(name string, needsReals bool, expand func(r reducer, x *graph.Value) *graph.Value) *graph.Op {
	op := reduction(name, wide)
	op.Expand = func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
		x := n.Input(0)
		if needsReals && !dtype(n).IsFloat() {
			x = cast(b, x, tensor.Float64)
		}
		return []*graph.Value{cast(b, expand(reducer{b, n.Attrs(), n.Input(1)}, x), dtype(n))}, nil
	}
	return op
}

func cast(b graph.Builder, x *graph.Value, to tensor.DType) *graph.Value {
	if x.Type().DType == to {
		return x
	}
	return b.With(graph.Attrs{"to": int(to)}).Op("Cast", x)
}

// expandLogSumExp takes the greatest element out first, unless it is infinite, so that Exp can't overflow.
func expandLogSumExp(r reducer, x *graph.Value) *graph.Value {
	keeping := r
	keeping.attrs = maps.Clone(r.attrs)
	delete(keeping.attrs, "keepdims")
	peak := keeping.reduce("ReduceMax", x)
	infinite := r.Op("IsInf", cast(r.Builder, peak, tensor.Float64)) // before opset 20, IsInf takes no float16
	peak = r.Op("Where", infinite, broadcast.Scalar(x.Type().DType, 0), peak)
	sum := r.reduce("ReduceSum", r.Op("Exp", r.Op("Sub", x, peak)))
	return r.Op("Add", r.Op("Log", sum), r.reduce("ReduceMax", peak))
}
