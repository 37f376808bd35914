package reduce

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

func rankingOps() []*graph.Op {
	return []*graph.Op{argOp("ArgMax", true), argOp("ArgMin", false), {
		Name: "TopK", Inputs: rule.Exactly(2), Outputs: rule.Between(1, 2), Static: []int{1},
		Attrs: graph.Attrs{"axis": -1, "largest": 1, "sorted": 1},
		Infer: inferTopK, Prepare: forAnyType(kernels.topK),
	}}
}

func argOp(name string, largest bool) *graph.Op {
	return &graph.Op{
		Name: name, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1),
		Attrs: graph.Attrs{"axis": 0, "keepdims": 1, "select_last_index": 0},
		Infer: inferArg,
		Axes: func(n *graph.Node) (graph.AxisUse, bool) {
			return graph.AxisUse{Along: []int{n.Int("axis")}, Attr: "axis", Drops: n.Int("keepdims") == 0}, true
		},
		Prepare: forAnyType(func(k kernels, c *graph.Call, n *graph.Node) graph.Step {
			return k.argBest(c, n, largest)
		}),
	}
}

func inferArg(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	axis, err := checkAxis(in[0], numbers, n.Int("axis"))
	switch {
	case err != nil:
		return nil, err
	case in[0].Unranked:
		return rule.Unranked(tensor.Int64)
	case in[0].Dim(axis) == graph.Fixed(0):
		return nil, fmt.Errorf("axis %d of %v is empty", axis, in[0].Type)
	}
	return rule.One(tensor.Int64, without(in[0].Dims, []int{axis}, n.Int("keepdims") != 0))
}

func (typed[T]) argBest(c *graph.Call, n *graph.Node, largest bool) graph.Step {
	l := around(c.In[0].Shape(), n.Int("axis"))
	src, dst := elements[T](c.In[0]), elements[int64](c.Out[0])
	first, direction := 0, 1
	if n.Int("select_last_index") != 0 {
		first, direction = l.size-1, -1
	}
	return split.Range(c, len(dst), l.size, func(start, end, _ int) {
		for lane := start; lane < end; lane++ {
			at := l.start(lane) + first*l.inner
			dst[lane] = int64(first + direction*firstBest(src, at, direction*l.inner, l.size, largest))
		}
	})
}

// firstBest returns which of count elements, stride apart, is the first to be the greatest or the least.
func firstBest[T tensor.Number](x []T, at, stride, count int, largest bool) (index int) {
	if row, ok := any(x).([]float32); ok && stride == 1 && count >= 4*shortRow {
		row = row[at:][:count]
		sought, hi := vec.MinMax(row)
		if largest {
			sought = hi
		}
		if index := slices.Index(row, sought); index >= 0 { // unless there is a NaN
			return index
		}
	}
	best := x[at]
	for i := 1; i < count; i++ {
		at += stride
		if v := x[at]; largest && v > best || !largest && v < best {
			best, index = v, i
		}
	}
	return index
}

func inferTopK(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	axis, err := checkAxis(in[0], numbers, n.Int("axis"))
	if err = cmp.Or(err, rule.DType("k", in[1], tensor.Int64)); err != nil {
		return nil, err
	}
	var k graph.Dim
	if ks, ok := in[1].Ints(); ok {
		if len(ks) != 1 || ks[0] < 0 {
			return nil, errors.New("k must be one number that is not negative")
		}
		if size, fixed := in[0].Dim(axis).Size(); fixed && ks[0] > size {
			return nil, fmt.Errorf("k is %d, but axis %d has %d elements", ks[0], axis, size)
		}
		k = graph.Fixed(ks[0])
	}
	values := in[0].Type
	if !values.Unranked {
		values.Dims = slices.Clone(values.Dims)
		values.Dims[axis] = k
	}
	return []graph.Type{values, values.As(tensor.Int64)}, nil
}

// topK always sorts, with ties in order of index.
func (typed[T]) topK(c *graph.Call, n *graph.Node) graph.Step {
	in, out := around(c.In[0].Shape(), n.Int("axis")), around(c.Out[0].Shape(), n.Int("axis"))
	src, values, indices := elements[T](c.In[0]), elements[T](c.Out[0]), elements[int64](c.Out[1])
	largest, heaps := n.Int("largest") != 0, split.PerWorker[int64](c, out.size)
	return split.Range(c, in.outer*in.inner, 4*in.size, func(start, end, worker int) {
		for lane := start; lane < end; lane++ {
			x, at := src[in.start(lane):], out.start(lane)
			best(heaps[worker], in.size, func(i, j int64) bool {
				order := cmp.Compare(x[int(i)*in.inner], x[int(j)*in.inner])
				if order == 0 {
					return i > j
				}
				return order < 0 == largest
			})
			for rank, i := range heaps[worker] {
				values[at+rank*out.inner] = x[int(i)*in.inner]
				if indices != nil {
					indices[at+rank*out.inner] = i
				}
			}
		}
	})
}

// best fills heap with the best indices under count, best first. worse is a total order.
func best(heap []int64, count int, worse func(i, j int64) bool) {
	for i := range heap {
		heap[i] = int64(i)
	}
	for i := len(heap) / 2; i >= 0; i-- {
		sink(heap, i, worse)
	}
	for i := int64(len(heap)); i < int64(count); i++ {
		if worse(heap[0], i) {
			heap[0] = i
			sink(heap, 0, worse)
		}
	}
	for end := len(heap) - 1; end > 0; end-- {
		heap[0], heap[end] = heap[end], heap[0]
		sink(heap[:end], 0, worse)
	}
}

// sink moves an entry down to its place in a heap that has the worst at its root.
func sink(heap []int64, at int, worse func(i, j int64) bool) {
	for child := 2*at + 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && worse(heap[child+1], heap[child]) {
			child++
		}
		if !worse(heap[child], heap[at]) {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
	}
}
