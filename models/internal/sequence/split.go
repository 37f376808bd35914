package sequence

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

func splitToSequence(c call) (Value, error) {
	in, err := Tensors(c.in)
	if err != nil {
		return Value{}, err
	}
	x, split := in[0], cmp.Or(in[1], c.Const(tensor.Scalar[int64](1)))
	// ONNX ignores keepdims beside a split, but PyTorch writes unbind with a split of 1, where ONNX Runtime
	// obeys it.
	each, _ := split.Operand().Ints()
	single := split.Type().Rank() == 0 && slices.Equal(each, []int{1})
	s := cut{whole: x, axis: c.int("axis"), drops: single && c.int("keepdims") == 0}
	if err := s.check(split); err != nil {
		return Value{}, err
	}
	size := c.Op("Gather", c.Op("Shape", x), c.Ints(s.axis))
	split = toInt64(c.Builder, split)
	if split.Type().Rank() == 0 {
		starts := c.Op("Range", c.Const(tensor.Scalar[int64](0)), scalar(c.Builder, size), split)
		s.bounds = concat(c.Builder, 0, starts, size)
	} else {
		missing := c.Op("Sub", size, c.Op("ReduceSum", split))
		s.bounds = c.Op("Add", runningSums(c.Builder, split), mustBeZero(c.Builder, missing))
	}
	if sizes, count := s.partSizes(c.Builder, split); count > 0 && count <= maxListed {
		parts := slices.Clone(c.With(graph.Attrs{"axis": s.axis}).Node("Split", count, x, sizes).Outputs())
		for i := 0; s.drops && i < count; i++ {
			parts[i] = c.Op("Squeeze", parts[i], c.Ints(s.axis))
		}
		s.parts = &list{home: c.Builder, item: s.itemType(), values: parts}
	}
	return Value{sequence: s}, nil
}

func (c cut) check(split *graph.Value) error {
	rank := split.Type().Rank()
	if !isIndex(split) || rank != 0 && rank != 1 {
		return fmt.Errorf("split is %v, want a scalar or a vector of integers", split.Type())
	}
	if sizes, _ := split.Operand().Ints(); len(sizes) > 0 && slices.Min(sizes) < 1-rank {
		return fmt.Errorf("split has the size %d, want at least %d", slices.Min(sizes), 1-rank)
	}
	if c.whole.Type().Unranked {
		return nil
	}
	_, err := graph.Axis(c.axis, c.whole.Type().Rank())
	return err
}

// partSizes returns the vector of the slices' sizes and its length, or 0 if that is unknown or not worth listing.
func (c cut) partSizes(b graph.Builder, split *graph.Value) (sizes *graph.Value, count int) {
	if split.Type().Rank() == 1 {
		count, _ = split.Type().Dim(0).Size()
		return split, count
	}
	each, known := split.Operand().Ints()
	size, fixed := c.whole.Type().Dim(c.axis).Size()
	if !known || !fixed || size/each[0] > maxListed {
		return nil, 0
	}
	listed := slices.Repeat(each, size/each[0])
	if rest := size % each[0]; rest > 0 {
		listed = append(listed, rest)
	}
	return b.Ints(listed...), len(listed)
}

// noAxis is the default of an axis that must be given.
const noAxis = math.MinInt

func concatFromSequence(c call) (Value, error) {
	s, err := c.sequence()
	if err != nil {
		return Value{}, err
	}
	axis := c.int("axis")
	if axis == noAxis {
		return Value{}, errors.New(`attribute "axis" is required`)
	}
	part := func(b graph.Builder, v *graph.Value) *graph.Value {
		if c.int("new_axis") != 0 {
			return b.Op("Unsqueeze", v, b.Ints(axis))
		}
		return v
	}
	if items, _ := s.items(); len(items) > 0 {
		parts := make([]*graph.Value, len(items))
		for i, v := range items {
			parts[i] = part(c.Builder, v)
		}
		return Of(concat(c.Builder, axis, parts...)), nil
	}
	// The loop joins each later item to the first, which a run refuses to take from an empty sequence.
	first := part(c.Builder, s.at(c.Builder, c.Ints(0)))
	body := newLoop(c.Builder)
	joined := body.Graph().AddInput("", open(first.Type()))
	next := part(body.Builder, s.at(body.Builder, plus(body.Builder, body.index, 1)))
	count, result := plus(c.Builder, s.length(c.Builder), -1), concat(body.Builder, axis, joined, next)
	return Of(body.finish(c.Builder, count, []*graph.Value{first}, []*graph.Value{result})[0]), nil
}

// open returns t with none of its sizes.
func open(t graph.Type) graph.Type {
	t.Dims = make([]graph.Dim, len(t.Dims))
	return t
}
