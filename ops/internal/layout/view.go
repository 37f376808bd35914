package layout

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

var (
	reshapeOp = view(graph.Op{
		Name: "Reshape", Inputs: rule.Exactly(2), Static: []int{1}, Attrs: graph.Attrs{"allowzero": 0},
		Infer: inferReshape,
	})
	flattenOp   = view(graph.Op{Name: "Flatten", Inputs: one, Attrs: graph.Attrs{"axis": 1}, Infer: inferFlatten})
	squeezeOp   = view(graph.Op{Name: "Squeeze", Inputs: rule.Between(1, 2), Static: []int{1}, Infer: inferSqueeze})
	unsqueezeOp = view(graph.Op{Name: "Unsqueeze", Inputs: rule.Exactly(2), Static: []int{1}, Infer: inferUnsqueeze})
)

// view completes an operator that changes only its input's shape.
func view(op graph.Op) *graph.Op {
	op.Outputs, op.View, op.Moves, op.Quantize = one, true, graph.Rearranges, quantizeMovement
	op.Track = func(_ *graph.Node, in []graph.Operand) []graph.Dim {
		elems, _ := in[0].Elems()
		return elems
	}
	return &op
}

func inferReshape(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	if err := perAxis("the shape", in[1]); err != nil {
		return nil, err
	}
	asked, ok := in[1].Elems()
	if !ok {
		return rule.Unranked(x.DType)
	}
	mismatch := func() error { return fmt.Errorf("can't reshape %v to %v", x.Type, asked) }

	// Axes that are copied cancel even if nothing is known of them, so they stay out of both products.
	dims, from, to, free := slices.Clone(asked), slices.Clone(x.Dims), slices.Clone(asked), -1
	for i, d := range asked {
		switch size, fixed := d.Size(); {
		case !fixed:
		case size == -1 && free < 0:
			free, to[i] = i, graph.Fixed(1)
		case size < 0:
			return nil, mismatch()
		case size == 0 && n.Int("allowzero") == 0:
			if !x.Unranked && i >= x.Rank() {
				return nil, mismatch()
			}
			dims[i], to[i] = x.Dim(i), x.Dim(i)
			if !x.Unranked && dims[i] == (graph.Dim{}) {
				from[i], to[i] = graph.Fixed(1), graph.Fixed(1)
			}
		}
	}
	have, want := elementCount(graph.Type{Dims: from, Unranked: x.Unranked}), productOf(to...)
	rest, exact := have.over(want)
	if have.fixed() && want.fixed() && (free < 0 && have.factor != want.factor || free >= 0 && !exact) {
		return nil, mismatch()
	}
	if free >= 0 {
		dims[free] = graph.Dim{}
		if exact {
			dims[free] = rest.dim()
		}
	}
	return rule.One(x.DType, dims)
}

func inferFlatten(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, axis := in[0], n.Int("axis")
	if x.Unranked {
		return ofRank(x.DType, 2)
	}
	if axis != x.Rank() {
		var err error
		if axis, err = graph.Axis(axis, x.Rank()); err != nil {
			return nil, err
		}
	}
	return rule.One(x.DType, []graph.Dim{productOf(x.Dims[:axis]...).dim(), productOf(x.Dims[axis:]...).dim()})
}

func inferSqueeze(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	if err := integers("axes", in[1]); err != nil {
		return nil, err
	}
	axes, known := in[1].Ints()
	if !in[1].Present() || known && len(axes) == 0 {
		shape, ok := x.Shape()
		if !ok {
			return rule.Unranked(x.DType)
		}
		return rule.One(x.DType, graph.Dims(slices.DeleteFunc(shape, func(size int) bool { return size == 1 })...))
	}
	if !known || x.Unranked {
		return rule.Unranked(x.DType)
	}
	axes, err := graph.Axes(axes, x.Rank())
	if err != nil {
		return nil, err
	}
	var dims []graph.Dim
	for i, d := range x.Dims {
		if !slices.Contains(axes, i) {
			dims = append(dims, d)
		} else if _, ok := graph.Unify(d, graph.Fixed(1)); !ok {
			return nil, fmt.Errorf("axis %d of %v has size %v, want 1", i, x.Type, d)
		}
	}
	return rule.One(x.DType, dims)
}

func inferUnsqueeze(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	if err := integers("axes", in[1]); err != nil {
		return nil, err
	}
	axes, known := in[1].Ints()
	if !known || x.Unranked {
		return rule.Unranked(x.DType)
	}
	axes, err := graph.Axes(axes, x.Rank()+len(axes))
	if err != nil {
		return nil, err
	}
	slices.Sort(axes)
	dims := slices.Clone(x.Dims)
	for _, axis := range axes {
		dims = slices.Insert(dims, axis, graph.Fixed(1))
	}
	return rule.One(x.DType, dims)
}
