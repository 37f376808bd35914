package layout

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var uniqueOp = &graph.Op{
	Name: "Unique", Inputs: one, Outputs: rule.Between(1, 4), Attrs: graph.Attrs{"axis": 0, "sorted": 1},
	Infer: inferUnique, Prepare: split.Binder(unique).Prepare,
}

func inferUnique(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0].Type
	y, items := graph.Type{DType: x.DType, Dims: []graph.Dim{{}}}, graph.Dim{}
	switch {
	case x.Unranked && n.Has("axis"):
		y = x
	case n.Has("axis"):
		axis, err := graph.Axis(n.Int("axis"), x.Rank())
		if err != nil {
			return nil, err
		}
		y.Dims, items = with(x.Dims, axis, graph.Dim{}), x.Dims[axis]
	case !x.Unranked:
		items = graph.Product(x.Dims...)
	}
	vector := func(d graph.Dim) graph.Type { return graph.Type{DType: tensor.Int64, Dims: []graph.Dim{d}} }
	return []graph.Type{y, vector(graph.Dim{}), vector(items), vector(graph.Dim{})}, nil
}

// A grouping sorts the slices of a tensor along an axis, which are its items, into groups of equal ones.
type grouping struct {
	compare func(i, j int) int // two items
	order   []int              // the items, sorted
	leader  []int              // for each item, the first that equals it
	leaders []int              // room for one from each group
	place   []int              // for each leader, its group's place in the outputs
}

// group returns the first item of each group, in order of value or else of position.
func (g *grouping) group(byValue bool) []int {
	for i := range g.order {
		g.order[i] = i
	}
	slices.SortStableFunc(g.order, g.compare)
	leaders := g.leaders[:0]
	for i, item := range g.order {
		if i == 0 || g.compare(g.order[i-1], item) != 0 {
			leaders = append(leaders, item)
		}
		g.leader[item] = leaders[len(leaders)-1]
	}
	if !byValue {
		slices.Sort(leaders)
	}
	for place, leader := range leaders {
		g.place[leader] = place
	}
	return leaders
}

func unique(n *graph.Node, c *graph.Call) (graph.Step, error) {
	x, shape, axis := c.In[0], tensor.Shape{c.In[0].Len()}, 0
	if n.Has("axis") {
		shape, axis = slices.Clone(x.Shape()), axisOf(n, x.Rank())
	}
	outer, items, inner := shape[:axis].Len(), shape[axis], shape[axis+1:].Len()
	ints := func() []int { return split.Scratch[int](c, items) }
	g := &grouping{order: ints(), leader: ints(), leaders: ints(), place: ints()}
	var keys *tensor.Tensor // x in a type that orders all its values
	switch {
	case x.DType().IsFloat():
		keys = split.Tensor(c, tensor.Float64, x.Len())
		g.compare = compareItems(tensor.Data[float64](keys), items, inner)
	case x.DType() == tensor.Uint64:
		keys = split.Tensor(c, tensor.Uint64, x.Len())
		g.compare = compareItems(tensor.Data[uint64](keys), items, inner)
	default:
		keys = split.Tensor(c, tensor.Int64, x.Len())
		g.compare = compareItems(tensor.Data[int64](keys), items, inner)
	}
	byValue, run := n.Int("sorted") != 0, inner*x.DType().Size()
	return func() error {
		tensor.Convert(keys, x)
		leaders := g.group(byValue)
		shape[axis] = len(leaders)
		y, err := c.Output(0, x.DType(), shape)
		if err != nil {
			return err
		}
		for block := range outer {
			for place, leader := range leaders {
				copy(y.Bytes()[(block*len(leaders)+place)*run:][:run], x.Bytes()[(block*items+leader)*run:])
			}
		}
		return g.describe(c, leaders, len(n.Outputs()), shape[axis:axis+1])
	}, nil
}

// describe fills the outputs after the first, of which the node has so many in all. perGroup is the shape of leaders.
func (g *grouping) describe(c *graph.Call, leaders []int, outputs int, perGroup tensor.Shape) error {
	if outputs > 1 {
		firsts, err := c.Output(1, tensor.Int64, perGroup)
		if err != nil {
			return err
		}
		for place, leader := range leaders {
			tensor.Data[int64](firsts)[place] = int64(leader)
		}
	}
	if outputs > 2 {
		places := tensor.Data[int64](c.Out[2])
		for item, leader := range g.leader {
			places[item] = int64(g.place[leader])
		}
	}
	if outputs > 3 {
		counts, err := c.Output(3, tensor.Int64, perGroup)
		if err != nil {
			return err
		}
		clear(counts.Bytes())
		for _, leader := range g.leader {
			tensor.Data[int64](counts)[g.place[leader]]++
		}
	}
	return nil
}

// compareItems orders the slices of [outer, items, inner] by their first difference. As in NumPy, NaN comes last.
func compareItems[T tensor.Number](data []T, items, inner int) func(i, j int) int {
	ascending := func(a, b T) int {
		if a != a || b != b {
			return cmp.Compare(b, a)
		}
		return cmp.Compare(a, b)
	}
	return func(i, j int) int {
		for block := 0; block < len(data); block += items * inner {
			order := slices.CompareFunc(data[block+i*inner:][:inner], data[block+j*inner:][:inner], ascending)
			if order != 0 {
				return order
			}
		}
		return 0
	}
}
