package decoder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var tensorScatterOp = &graph.Op{
	Name: "TensorScatter", Since: 24, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1),
	Attrs: graph.Attrs{"axis": -2, "mode": "linear"},
	Infer: inferTensorScatter, Prepare: split.Binder(tensorScatter).Prepare,
}

func inferTensorScatter(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	cache, update, starts := in[0], in[1], in[2]
	err := cmp.Or(
		rule.Choice(n, "mode", "linear", "circular"), rule.SameDType(cache, update),
		rule.DType("write_indices", starts, tensor.Int64), rule.Shaped("write_indices", starts, cache.Dim(0)),
	)
	if err != nil || cache.Unranked {
		return []graph.Type{cache.Type}, err
	}
	axis, err := graph.Axis(n.Int("axis"), cache.Rank())
	if err != nil {
		return nil, err
	}
	if axis == 0 {
		return nil, errors.New("axis is 0, which is the batch")
	}
	length, _ := update.Dim(axis).Size()
	if capacity, known := cache.Dim(axis).Size(); known && length > capacity {
		return nil, fmt.Errorf("the update has %d positions, and the cache only %d", length, capacity)
	}
	dims := slices.Clone(cache.Dims)
	dims[axis] = graph.Dim{}
	return []graph.Type{cache.Type}, rule.Shaped("the update", update, dims...)
}

func tensorScatter(n *graph.Node, c *graph.Call) (graph.Step, error) {
	shape := c.In[0].Shape()
	axis := (n.Int("axis") + len(shape)) % len(shape)
	capacity, length := shape[axis], c.In[1].Shape()[axis]
	position := shape[axis+1:].Len() * c.In[0].DType().Size() // in bytes
	starts := make([]int64, shape[0])
	if c.In[2] != nil {
		starts = tensor.Data[int64](c.In[2])
	}
	circular := n.Text("mode") == "circular"
	check := func() error {
		for _, start := range starts {
			if start < 0 || !circular && start > int64(capacity-length) {
				err := fmt.Errorf("%d positions from %d on don't fit in a cache of %d", length, start, capacity)
				return &graph.ElementError{Input: 2, Err: err}
			}
		}
		return nil
	}
	past, updates, present := c.In[0].Bytes(), c.In[1].Bytes(), c.Out[0].Bytes()
	laneBytes, lanesPerSample := capacity*position, shape[1:axis].Len()
	return split.Sequence(check, split.Range(c, shape[:axis].Len(), laneBytes/4, func(first, last, _ int) {
		for lane := first; lane < last; lane++ {
			dst, update := present[lane*laneBytes:][:laneBytes], updates[lane*length*position:][:length*position]
			copy(dst, past[lane*laneBytes:])
			start := int(starts[lane/lanesPerSample] % int64(capacity))
			written := copy(dst[start*position:], update)
			copy(dst, update[written:])
		}
	})), nil
}
