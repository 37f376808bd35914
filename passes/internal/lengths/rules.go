package lengths

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// refine adds to what n's shape rule has found of its one result.
func (a *Analysis) refine(n *graph.Node, in []fact, y fact) fact {
	y.Dims = slices.Clone(y.Dims)
	switch {
	case n.Is("Concat"):
		return a.concat(n, in, y)
	case n.Is("Range"):
		return a.count(in, y)
	case n.Is("Slice"):
		return a.slice(n, in, y)
	case n.Is("Pad"):
		if pads, _ := a.elems(in[1]); len(pads) > 0 && slices.Equal(pads, make([]Affine, len(pads))) {
			return in[0]
		}
	case n.Is("ConstantOfShape"):
		y.formula = uniform(cmp.Or(n.Tensor("value"), tensor.Scalar[float32](0)))
	case n.Is("Expand") && spreads(in[0], y.Type):
		y.formula = in[0].formula
	case n.Is("ScatterND") && n.Text("reduction") == "none" && same(in[0].formula, in[2].formula):
		y.formula = in[0].formula
	case n.Is("ReduceSum"):
		y.formula = a.sum(in[0], in[1])
	case n.Is("CumSum") && n.Int("exclusive") == 0 && n.Int("reverse") == 0:
		y.formula = a.runningSum(in[0], in[1])
	case n.Op().Pointwise:
		y.formula = a.pointwise(n, in, y.Type)
	case n.Op().View:
		y.formula = reshaped(in[0], y.Type)
	case n.Moves() == graph.Rearranges || n.Moves() == graph.Selects || n.Moves() == graph.Repeats:
		if f := in[0].formula; f != nil && f.IsUniform() {
			y.formula = f
		}
	}
	return y
}

func (a *Analysis) concat(n *graph.Node, in []fact, y fact) fact {
	axis, err := graph.Axis(n.Int("axis"), y.Rank())
	if err != nil {
		return y
	}
	var total Affine
	for _, x := range in {
		size, known := a.size(x.Dim(axis))
		if !known {
			return y
		}
		total = total.Plus(size, 1)
	}
	y.Dims[axis] = a.dim(total)
	return y
}

// count refines a Range by steps of 1.
func (a *Analysis) count(in []fact, y fact) fact {
	start, startOK := in[0].formula.affine()
	limit, limitOK := in[1].formula.affine()
	step, _ := in[2].formula.affine()
	if size := limit.Plus(start, -1); startOK && limitOK && step == Number(1) && size.neverNegative() {
		y.Dims[0], y.formula = a.dim(size), &formula{Affine: start.Plus(column, 1)}
	}
	return y
}

// slice trusts no symbol of Slice's shape rule, which expects an end to be within its axis.
func (a *Analysis) slice(n *graph.Node, in []fact, y fact) fact {
	x := in[0]
	starts, _ := in[1].Elems()
	ends, _ := in[2].Elems()
	use, known := n.AxisUse()
	steps, stepsKnown := in[4].Ints()
	if !known || x.Rank() != n.Input(0).Type().Rank() || y.Unranked ||
		len(starts) != len(use.Along) || len(ends) != len(use.Along) {
		return fact{Operand: graph.Operand{Type: graph.Type{DType: y.DType, Unranked: true}}}
	}
	f := x.formula
	for i, axis := range use.Along {
		first, count, ok := a.cut(starts[i], ends[i], x.Dim(axis))
		ok = ok && (!in[4].Present() || stepsKnown && steps[i] == 1)
		if _, fixed := y.Dim(axis).Size(); ok {
			y.Dims[axis] = a.dim(count)
		} else if !fixed {
			y.Dims[axis] = graph.Dim{}
		}
		back := x.Rank() - 1 - axis
		switch {
		case f == nil || back >= maxRank || f.Index[back] == 0:
		case ok:
			f = &formula{f.Plus(first, f.Index[back]), f.cases}
		default:
			f = nil
		}
	}
	y.formula = f
	return y
}

// cut returns the part of an axis between two bounds, if it is known how they are clamped.
func (a *Analysis) cut(start, end, axis graph.Dim) (first, count Affine, ok bool) {
	size, sizeOK := a.size(axis)
	first, firstOK := a.size(start)
	last, lastOK := a.size(end)
	if far, _ := end.Size(); far > maxTerm || lastOK && last.Plus(size, -1).neverNegative() {
		last, lastOK = size, true
	}
	count = last.Plus(first, -1)
	return first, count, sizeOK && firstOK && lastOK &&
		first.neverNegative() && count.neverNegative() && size.Plus(last, -1).neverNegative()
}

// reshaped returns the formula of a view of x, if it is uniform or the view only adds and drops axes of size 1.
func reshaped(x fact, to graph.Type) *formula {
	if x.formula == nil || x.formula.IsUniform() {
		return x.formula
	}
	from, into := longAxes(x.Type), longAxes(to)
	if to.Unranked || len(from) != len(into) || max(x.Rank(), to.Rank()) > maxRank {
		return nil
	}
	f := *x.formula
	f.Index = [maxRank]int{}
	for i, back := range from {
		if d := x.Dim(-1 - back); d != to.Dim(-1-into[i]) || d == (graph.Dim{}) {
			return nil
		}
		f.Index[into[i]] = x.formula.Index[back]
	}
	return &f
}

// longAxes returns the axes, counted from the last, whose sizes may not be 1.
func longAxes(t graph.Type) (axes []int) {
	for back := range t.Rank() {
		if t.Dim(-1-back) != graph.Fixed(1) {
			axes = append(axes, back)
		}
	}
	return axes
}

// onesAlongRows reports whether x is all ones, and axes names its last axis alone. That is how masks are counted.
func onesAlongRows(x, axes fact) bool {
	value, _ := x.formula.affine()
	axis, known := axes.formula.affine()
	return value == Number(1) && known && graph.Product(axes.Dims...) == graph.Fixed(1) && x.Rank() > 0 &&
		(axis == Number(-1) || axis == Number(x.Rank()-1))
}

func (a *Analysis) sum(x, axes fact) *formula {
	if size, known := a.size(x.Dim(-1)); known && onesAlongRows(x, axes) {
		return &formula{Affine: size}
	}
	return nil
}

func (a *Analysis) runningSum(x, axis fact) *formula {
	if onesAlongRows(x, axis) {
		return &formula{Affine: column.Plus(Number(1), 1)}
	}
	return nil
}
