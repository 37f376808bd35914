package layout

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

// An addressing says which runs of the data a tensor of indices selects. That tensor is a list of tuples, and each
// tuple selects one run. Strides and positions are counted in runs.
type addressing struct {
	run             int   // elements
	bounds, strides []int // for each index of a tuple
	// The tuples form an array of this shape. A tuple's place in it, times these strides, adds to its position.
	grid, gridStrides []int
}

// table returns the positions that input 1 of a call selects, and the step that finds them. That step is nil if
// the indices are constant.
func (a addressing) table(n *graph.Node, c *graph.Call) (strided.Table, graph.Step, error) {
	count := tensor.Shape(a.grid).Len()
	t := strided.Table{Run: a.run * c.In[0].DType().Size(), Final: n.Input(1).Const() != nil}
	if t.Final {
		t.Positions = make([]int64, count)
	} else {
		t.Positions = split.Scratch[int64](c, count)
	}
	locate := locator[int64]
	if c.In[1].DType() == tensor.Int32 {
		locate = locator[int32]
	}
	step := locate(a, t.Positions, c.In[1])
	if t.Final {
		return t, nil, step()
	}
	return t, step, nil
}

func locator[I int32 | int64](a addressing, positions []int64, t *tensor.Tensor) graph.Step {
	indices, width := tensor.Data[I](t), len(a.bounds)
	return func() error {
		fillGrid(positions, 0, a.grid, a.gridStrides)
		for k, bound := range a.bounds {
			bound, stride := int64(bound), int64(a.strides[k])
			for i := range positions {
				index := int64(indices[i*width+k])
				if index < -bound || index >= bound {
					err := fmt.Errorf("index %d is out of range for an axis of size %d", index, bound)
					return &graph.ElementError{Input: 1, Err: err}
				}
				if index < 0 {
					index += bound
				}
				positions[i] += index * stride
			}
		}
		return nil
	}
}

// fillGrid sets each element of an array to base plus its coordinates times strides.
func fillGrid(dst []int64, base int, shape, strides []int) {
	if len(shape) == 1 {
		for i := range dst {
			dst[i] = int64(base + i*strides[0])
		}
		return
	}
	for i := range shape[0] {
		inner := len(dst) / shape[0]
		fillGrid(dst[i*inner:][:inner], base+i*strides[0], shape[1:], strides[1:])
	}
}

// byElements is the addressing of GatherElements and ScatterElements.
func byElements(n *graph.Node, data, indices tensor.Shape) addressing {
	axis, strides := axisOf(n, len(data)), data.Strides()
	return addressing{1, data[axis : axis+1], strides[axis : axis+1], indices, with(strides, axis, 0)}
}

// checkElements checks the data and indices of GatherElements and ScatterElements.
func checkElements(n *graph.Node, data, indices graph.Operand) error {
	if err := checkIndices(indices); err != nil || data.Unranked || indices.Unranked {
		return err
	}
	axis, err := graph.Axis(n.Int("axis"), data.Rank())
	if err != nil {
		return err
	}
	fits := indices.Rank() == data.Rank()
	for i, d := range data.Dims {
		size, fixed := d.Size()
		reach, _ := indices.Dim(i).Size()
		fits = fits && (i == axis || !fixed || reach <= size)
	}
	if !fits {
		return fmt.Errorf("indices %v don't fit data %v", indices.Type, data.Type)
	}
	return nil
}

// batchAxes returns the number of leading axes that the data and the indices share. ScatterND has none.
func batchAxes(n *graph.Node) int {
	if !n.Has("batch_dims") {
		return 0
	}
	return n.Int("batch_dims")
}

// byTuples is the addressing of GatherND and ScatterND.
func byTuples(n *graph.Node, data, indices tensor.Shape) addressing {
	batch, last := batchAxes(n), len(indices)-1
	bounds := data[batch : batch+indices[last]]
	return addressing{
		data[batch+len(bounds):].Len(), bounds, bounds.Strides(),
		[]int{indices[:batch].Len(), indices[batch:last].Len()}, []int{bounds.Len(), 0},
	}
}

// tupleSelection returns the type of what the indices of GatherND or ScatterND select.
func tupleSelection(n *graph.Node, data, indices graph.Operand) (graph.Type, error) {
	vague := graph.Type{DType: data.DType, Unranked: true}
	if err := checkIndices(indices); err != nil || data.Unranked || indices.Unranked {
		return vague, err
	}
	batch := batchAxes(n)
	width, fixed := indices.Dim(-1).Size()
	fits := batch >= 0 && batch < indices.Rank() && width <= data.Rank()-batch
	for i := 0; fits && i < batch; i++ {
		_, fits = graph.Unify(data.Dims[i], indices.Dims[i])
	}
	if !fits {
		return vague, fmt.Errorf("indices %v don't fit data %v with %d batch axes", indices.Type, data.Type, batch)
	}
	if !fixed {
		return vague, nil
	}
	dims := slices.Concat(indices.Dims[:indices.Rank()-1], data.Dims[batch+width:])
	return graph.Type{DType: data.DType, Dims: dims}, nil
}

func checkIndices(o graph.Operand) error {
	return rule.DType("the index type", o, tensor.Int32, tensor.Int64)
}
